import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { z } from 'zod';
import {
  type App,
  defineDomain,
  defineFeed,
  type FeedEnvelope,
  isRetracted,
  parseEnvelope,
  RecordRejectedError,
  type Retraction,
} from '../../src/index.js';
import { eachLossyDatabase, type LossyDatabase, lossySqlite } from '../support/failover.js';
import { scratchDirectory } from '../support/scratch-directory.js';
import { Booked, book, openSeats, seats } from './seats.js';

const domain = defineDomain('seats', {
  table: seats,
  record: z.object({ guest: z.string().nullable() }),
  project: ({ seat, guest }) => ({ sourceId: seat, guest }),
});

type Envelope = FeedEnvelope<typeof domain>;

/** A receiver as the guide describes it. `hooks.check` may throw, to refuse an envelope. */
function receiver() {
  const held = new Map<string, Envelope & { isGone?: boolean }>();
  const retractions: Retraction[] = [];
  const retracted: string[] = [];
  const hooks: { check(envelope: Envelope): unknown } = { check() {} };
  async function take(envelope: Envelope): Promise<void> {
    await hooks.check(envelope);
    const { retraction, record, revision } = envelope;
    if (retraction) retractions.push(retraction);
    for (const [seat, each] of held) {
      if (!retraction || each.isGone || !isRetracted(each, retraction)) continue;
      each.isGone = true;
      retracted.push(seat);
    }
    if (retractions.some((each) => isRetracted(envelope, each))) return;
    if (revision > (held.get(record.sourceId)?.revision ?? 0))
      held.set(record.sourceId, { ...envelope, isGone: !!envelope.tombstone });
  }
  const feeds = [defineFeed('out', { domains: [domain], to: (wire) => take(parseEnvelope(domain, wire)) })];
  const state = () =>
    Object.fromEntries([...held].flatMap(([seat, { record, isGone }]) => (isGone ? [] : [[seat, record.guest]])));
  return { feeds, state, hooks, retractions, retracted };
}

const bookIn = (app: App, tenant: string, guest: string, seat: string) =>
  app.tenant(tenant).append([Booked({ seat, guest })]);

type Receiver = ReturnType<typeof receiver>;
type Work = (app: App) => Promise<unknown>;

/** Keeps the seats a, b and c, and loses `work`. */
async function lose(
  lossy: LossyDatabase,
  out: Receiver,
  work: Work = (app) => book(app, 'lost', 'b', 'z'),
): Promise<App> {
  const app = await openSeats(lossy, { feeds: out.feeds });
  await book(app, 'kept', 'a', 'b', 'c');
  await app.catchUp();
  return loseAgain(app, lossy, out, work);
}

/** Sends and loses `work`, and gives a new app that remembers nothing of what was sent. */
async function loseAgain(app: App, lossy: LossyDatabase, { feeds }: Receiver, work: Work): Promise<App> {
  await lossy.copy();
  await work(app);
  await app.catchUp();
  await app.close();
  await lossy.goBack();
  rmSync(`${lossy.database}-sends`, { force: true });
  return openSeats(lossy, { feeds });
}

const KEPT = { a: 'kept', b: 'kept', c: 'kept' };

eachLossyDatabase('a feed that has forgotten its lost records', (create) => {
  it("retracts them once, in every tenant, and no record of another store's", async () => {
    const out = receiver();
    const other = await openSeats(lossySqlite(), { feeds: out.feeds });
    const app = await lose(await create(), out, async (first) => {
      await book(first, 'lost', 'b', 'z');
      await bookIn(first, 'unknown', 'lost', 'y');
      await book(other, 'other', 'o');
      await other.catchUp();
    });
    await book(app, 'new', 'n');
    await app.catchUp();
    await app.catchUp();
    expect(out.state()).toEqual({ ...KEPT, n: 'new', o: 'other' });
    expect(out.retracted.sort()).toEqual(['y', 'z']);
    expect(out.retractions).toHaveLength(1);
  });

  it('waits for a record that fails or is parked, and repeats a retraction that fails', async () => {
    const out = receiver();
    const app = await lose(await create(), out);
    const refuse = (error: Error, isRefused: (envelope: Envelope) => unknown): void => {
      out.hooks.check = (envelope) => {
        if (isRefused(envelope)) throw error;
      };
    };
    refuse(new Error('Down.'), ({ record }) => record.sourceId === 'b');
    await expect(app.catchUp()).rejects.toThrow('Down.');
    refuse(new RecordRejectedError('No.'), ({ record }) => record.sourceId === 'b');
    await app.catchUp();
    expect(out.state()).toEqual({ ...KEPT, b: 'lost', z: 'lost' });
    refuse(new Error('Down.'), ({ retraction }) => retraction);
    await expect(app.deadLetters.retry('out', { all: true })).rejects.toThrow('Down.');
    expect(out.retractions).toEqual([]);
    out.hooks.check = () => {};
    await app.catchUp();
    expect(out.state()).toEqual(KEPT);
    expect(out.retracted).toEqual(['z']);
  });

  it('goes on with another record once a dead letter is discarded', async () => {
    const out = receiver();
    const app = await lose(await create(), out);
    out.hooks.check = ({ record }) => {
      if (record.sourceId === 'a') throw new RecordRejectedError('No.');
    };
    await app.catchUp();
    await app.deadLetters.discard('out', { all: true });
    await app.catchUp();
    expect(out.state()).toEqual(KEPT);
  });

  it('goes on with another record once a dead letter is confirmed as erased', async () => {
    const out = receiver();
    const app = await lose(await create(), out);
    out.hooks.check = ({ record }) => {
      if (record.sourceId === 'a') throw new RecordRejectedError('No.');
    };
    await app.catchUp();
    expect((await app.tenant('default').erase({ identifiers: { seat: 'a' } })).complete).toBe(false);
    expect(await app.feeds.confirmErased('out', { tenantId: 'default', all: true })).toBe(1);
    await app.catchUp();
    await app.catchUp();
    expect(out.retracted).toContain('z');
    expect((await app.deadLetters.list()).deadLetters).toEqual([]);
    expect((await app.status()).erasures).toEqual([]);
  });

  it('covers a second loss, and a rebuild, that come before the retraction has arrived', async () => {
    const [out, lossy] = [receiver(), await create()];
    const first = await lose(lossy, out);
    out.hooks.check = ({ retraction }) => {
      if (retraction) throw new RecordRejectedError('No.');
    };
    await book(first, 'new', 'n');
    await first.catchUp();
    const app = await loseAgain(first, lossy, out, (each) => book(each, 'lost', 'c', 'y'));
    out.hooks.check = () => {};
    await app.rebuild('seats');
    await app.catchUp();
    expect(out.state()).toEqual({ ...KEPT, n: 'new' });
    expect(out.retracted.sort()).toEqual(['y', 'z']);
  });

  it('is finished by the next process if one ends in the middle of the resend', async () => {
    const [out, lossy] = [receiver(), await create()];
    const first = await lose(lossy, out);
    let isStalled = false;
    out.hooks.check = ({ record }) => {
      isStalled ||= record.sourceId === 'b';
      return isStalled && new Promise(() => {});
    };
    await first.start();
    await expect.poll(() => isStalled).toBe(true);
    await first.close();
    out.hooks.check = () => {};
    await (await openSeats(lossy, { feeds: out.feeds })).catchUp();
    expect(out.state()).toEqual(KEPT);
    expect(out.retracted).toEqual(['z']);
  });

  it('waits for a tenant whose move has frozen it', async () => {
    const out = receiver();
    const app = await lose(await create(), out, (first) => bookIn(first, 'acme', 'lost', 'm'));
    await bookIn(app, 'acme', 'again', 'm');
    const [to, stop] = [await openSeats(lossySqlite()), new AbortController()];
    let folds = 0;
    const onProgress = ({ phase }: { phase: string }): void => {
      // The target folds once before the tenant is frozen, and once after.
      if (phase === 'folding' && ++folds === 2) stop.abort();
    };
    await expect(app.moveTenant('acme', { to, signal: stop.signal, onProgress })).rejects.toMatchObject({
      name: 'AbortError',
    });
    await app.catchUp();
    expect(out.state()).toEqual({ ...KEPT, m: 'lost' });
    await app.cancelMove('acme', { to });
    await app.catchUp();
    expect(out.state()).toEqual({ ...KEPT, m: 'again' });
    expect([out.retractions.length, out.retracted]).toEqual([1, []]);
  });

  it('parks one record if the retraction is rejected, and keeps an erasure unfinished until its retry', async () => {
    const out = receiver();
    const app = await lose(await create(), out);
    out.hooks.check = ({ retraction }) => {
      if (retraction) throw new RecordRejectedError('No.');
    };
    await app.catchUp();
    const erase = () => app.tenant('default').erase({ identifiers: { seat: 'z' } });
    expect((await erase()).pending).toMatchObject([{ name: 'out' }]);
    expect((await app.deadLetters.list()).deadLetters).toMatchObject([{ code: 'RETRACTION_REJECTED' }]);
    out.hooks.check = () => {};
    await app.deadLetters.retry('out', { all: true });
    expect((await erase()).complete).toBe(true);
    expect(out.state()).toEqual(KEPT);
  });

  it('retracts them when it is resumed', async () => {
    const out = receiver();
    const app = await lose(await create(), out);
    await app.pause('out');
    await app.catchUp();
    expect(out.retractions).toEqual([]);
    await app.resume('out');
    await app.start();
    await expect.poll(out.state).toEqual(KEPT);
  });

  it('retracts nothing that a failover has kept', async () => {
    const out = receiver();
    await (await lose(await create(), out, async () => {})).catchUp();
    expect(out.state()).toEqual(KEPT);
    expect(out.retracted).toEqual([]);
  });
});

it('retracts at each restore elsewhere what the backup lacks, but not a tenant that had moved out', async () => {
  const out = receiver();
  const file = join(scratchDirectory(), 'backup');
  let app = await openSeats(lossySqlite(), { feeds: out.feeds });
  await book(app, 'kept', 'a');
  await bookIn(app, 'acme', 'moved', 'm');
  await app.catchUp();
  await app.moveTenant('acme', { to: await openSeats(lossySqlite()) });
  await app.backup(file);
  for (const seat of ['y', 'z']) {
    await book(app, 'lost', seat);
    await app.catchUp();
    await app.close();
    app = await openSeats(lossySqlite(), { feeds: out.feeds });
    await app.restore(file);
    await app.catchUp();
    expect(out.state()).toEqual({ a: 'kept', m: 'moved' });
  }
});

it('retracts what a copy of a SQLite file lacks, once, where it has none of the files beside it', async () => {
  const [out, lossy] = [receiver(), lossySqlite()];
  const first = await openSeats(lossy, { feeds: out.feeds });
  await book(first, 'kept', 'a', 'b', 'c');
  await first.catchUp();
  await lossy.copy();
  await book(first, 'lost', 'b', 'z');
  await first.catchUp();
  await first.close();
  for (let start = 0; start < 2; start++) {
    const app = await openSeats(lossySqlite(`${lossy.database}.copy`), { feeds: out.feeds });
    await app.catchUp();
    await app.close();
    expect(out.state()).toEqual(KEPT);
    expect(out.retractions).toHaveLength(1);
  }
});
