import { expect, it } from 'vitest';
import { renewStoreId } from '../../src/db/former-ids.js';
import type { StoredEvent } from '../../src/events/envelope.js';
import { eachDatabase, onPostgres } from '../support/databases.js';
import { LISTENERS, queryOnce } from '../support/postgres.js';
import { event, openLog, payloadsOf, range, sequencesOf } from './open-log.js';

function collect(subscription: AsyncIterable<StoredEvent>) {
  const events: StoredEvent[] = [];
  const ended = (async () => {
    for await (const one of subscription) events.push(one);
  })();
  return { events, ended };
}

eachDatabase('a subscription', (database) => {
  const fresh = async () => openLog(await database.create());

  it('gives stored events and then live ones, each once and in order', async () => {
    const { log, target } = await fresh();
    const other = (await openLog(target)).log;
    await log.append('t', Array(600).fill(event('')));
    const seen = [
      collect(log.subscribe('t', { afterSequence: 10 })),
      collect(log.subscribe('t', { afterSequence: 10 })),
    ];
    await Promise.all(
      [log, other].map(async (writer) => {
        for (const _ of range(1, 40)) await writer.append('t', [event('')]);
      }),
    );
    for (const one of seen) await expect.poll(() => sequencesOf(one)).toEqual(range(11, 680));
  });

  it("gives only its tenant's matching events", async () => {
    const { log } = await fresh();
    const write = async (payload: string) => {
      await log.append('other', [event('no', { metadata: { k: 'v' } })]);
      await log.append('t', [event('no', { identifiers: { k: 'v' } }), event(payload, { metadata: { k: 'v' } })]);
    };
    await write('stored');
    const seen = collect(log.subscribe('t', { query: [{ metadata: [{ name: 'k', value: 'v' }] }] }));
    await expect.poll(() => payloadsOf(seen)).toEqual(['stored']);
    await write('live');
    await expect.poll(() => payloadsOf(seen)).toEqual(['stored', 'live']);
  });

  it('ends at its signal, and when the log closes', async () => {
    const { log } = await fresh();
    await log.append('t', [event('a')]);
    const abort = new AbortController();
    const [aborted, closed] = [collect(log.subscribe('t', { signal: abort.signal })), collect(log.subscribe('t'))];
    await expect.poll(() => aborted.events.length).toBe(1);
    abort.abort();
    await aborted.ended;
    await log.append('t', [event('b')]);
    await expect.poll(() => closed.events.length).toBe(2);
    await log.close();
    await closed.ended;
    expect(payloadsOf(aborted)).toEqual(['a']);
  });

  it('fails when the store is replaced under it', async () => {
    const { log, db } = await fresh();
    await log.append('t', [event('a')]);
    const subscription = log.subscribe('t');
    await subscription.next();
    await db.transaction((tx) => renewStoreId(tx, 'reset'));
    await log.append('t', [event('b')]);
    await expect(subscription.next()).rejects.toMatchObject({ code: 'STORE_CHANGED' });
  });
});

onPostgres('a subscription', (database) => {
  it('outlives the loss of its connections', async () => {
    const { log, target } = await openLog(await database.create());
    const seen = collect(log.subscribe('t'));
    const others = 'pg_stat_activity where datname = current_database() and pid <> pg_backend_pid()';
    await expect.poll(() => queryOnce(target, `select ${LISTENERS}`)).toHaveLength(1);
    await queryOnce(target, `select pg_terminate_backend(pid) from ${others}`);
    await (await openLog(target)).log.append('t', [event('a')]);
    await expect.poll(() => payloadsOf(seen)).toEqual(['a']);
  });
});
