import { expect, it, onTestFinished, vi } from 'vitest';
import { z } from 'zod';
import { engineOf } from '../../src/app.js';
import { type App, defineDomain, RecordRejectedError } from '../../src/index.js';
import { collector, PATIENTLY } from '../feeds/fixtures.js';
import { eachDatabase } from '../support/databases.js';
import { openApp } from '../tables/taskboard.js';
import { ANN, eraseAnn, noted, notes, Struck } from './people.js';

const LONG_AGO = { occurredAt: new Date(Date.now() - 40 * 86_400_000) };
const domain = defineDomain('notes', {
  table: notes,
  record: z.object({ title: z.string() }),
  project({ id, text }) {
    if (text === 'unfit') throw new Error('no record');
    return { sourceId: id, title: text };
  },
});

/** All that the store keeps for its feeds. */
async function feedRows(app: App): Promise<string> {
  const { db } = engineOf(app);
  const tables = ['ledger', 'queue', 'parked'].map((name) => db.dialect.table(`diascope_feed_${name}`));
  return JSON.stringify(await Promise.all(tables.map((table) => db.rows(`select * from ${table}`, []))));
}

function fastClock() {
  const { now } = Date;
  const clock = vi.spyOn(Date, 'now').mockImplementation(() => now() + 3_600_000);
  onTestFinished(() => clock.mockRestore());
  return clock;
}

eachDatabase('an erasure and a feed', (database) => {
  async function setUp(feed = {}) {
    const [sink, target] = [collector([domain], { feed }), await database.create()];
    const app = await openApp(target, { tables: [notes], feeds: [sink.feed] });
    const write = async (...events: any[]) => {
      await app.tenant('acme').append(events);
      await app.catchUp();
    };
    const erase = async () => {
      sink.take();
      const receipt = await eraseAnn(app);
      await app.catchUp();
      return receipt;
    };
    return { sink, app, target, write, erase };
  }

  it('leaves no id of an erased record in the store, and sends the record if it comes again', async () => {
    const { sink, app, write, erase } = await setUp();
    await write(noted('ann', 'ann-1'), noted('ann', 'ann-2'), noted('ann', 'ann-3', 'unfit'), noted('bob', 'bob-1'));
    await write(Struck({ id: 'ann-2', version: 2 }, ANN));
    expect(await erase()).toMatchObject({ complete: true });
    expect(sink.brief()).toEqual(['ann-1=undefined†', 'ann-2=undefined†']);
    expect(await feedRows(app)).toContain('bob-1');
    expect(await feedRows(app)).not.toContain('ann-');
    await write(noted('ann', 'ann-1'));
    expect(sink.brief()).toEqual(['ann-1=by ann']);
  });

  it('replaces the tombstone of a row that has since been purged, and leaves other tombstones alone', async () => {
    const { sink, app, write, erase } = await setUp();
    await write(noted('ann', 'n1', 'private', 1, LONG_AGO), Struck({ id: 'n1', version: 2 }, LONG_AGO));
    await write(noted('bob', 'n2'), Struck({ id: 'n2', version: 2 }));
    expect(await app.purge(notes.name, { olderThan: '30d' })).toMatchObject({ purged: 1 });
    await erase();
    expect(sink.brief()).toEqual(['n1=undefined†']);
  });

  it.each(['unfit', 'filtered'])(
    'replaces the tombstone of a row that falls back to a state that is %s',
    async (text) => {
      const { sink, write, erase } = await setUp({ filter: ({ record }: any) => record.title !== 'filtered' });
      await write(noted('bob', 'n1', text), noted('ann', 'n1', 'private', 2), Struck({ id: 'n1', version: 3 }));
      expect(sink.brief()).toEqual(['n1=private†']);
      await erase();
      expect(sink.brief()).toEqual(['n1=undefined†']);
    },
  );

  it('replaces a tombstone when a rebuild is what takes the erasure in', async () => {
    const { sink, app, write } = await setUp();
    await write(noted('ann', 'n1'), Struck({ id: 'n1', version: 2 }), noted('ann', 'ann-2', 'unfit'));
    sink.take();
    await app.tenant('acme').erase(ANN, { wait: false });
    await app.rebuild(notes.name);
    await app.catchUp();
    expect(sink.brief()).toEqual(['n1=undefined†']);
    expect(await feedRows(app)).toBe('[[],[],[]]');
  });

  it('is not complete until the receiver has been told, under one id however often that is tried', async () => {
    const { sink, app, target, write } = await setUp();
    await write(noted('ann', 'n1'), Struck({ id: 'n1', version: 2 }));
    const attempts = new Set<string>();
    sink.take();
    sink.fail = (envelope) => {
      attempts.add(JSON.stringify(envelope));
      throw new Error('down');
    };
    const withoutFeed = await openApp(target, { tables: [notes] });
    for (const each of [withoutFeed, app])
      expect(await each.tenant('acme').erase(ANN)).toMatchObject({ complete: false, pending: [{ name: 'crm' }] });
    expect(await app.status()).toMatchObject({ erasures: [{ pending: ['crm'] }] });
    sink.fail = () => {};
    await app.start();
    await expect.poll(async () => (await app.status()).erasures, PATIENTLY).toEqual([]);
    expect(sink.got.map((envelope) => JSON.stringify(envelope))).toEqual([...attempts]);
  });

  const PARKED = { complete: false, pending: [{ name: 'crm', reason: expect.stringContaining('parked') }] };

  it.each([
    ['tombstone', [noted('ann', 'n1', 'private')], 'n1=undefined†'],
    ['corrected record', [noted('bob', 'n1', 'public'), noted('ann', 'n1', 'private', 2)], 'n1=public'],
  ])('is not complete while the receiver rejects its %s', async (_, events, correction) => {
    const { sink, app, write, erase } = await setUp();
    await write(...events);
    sink.fail = () => Promise.reject(new RecordRejectedError('no'));
    expect(await erase()).toMatchObject(PARKED);
    expect(await app.deadLetters.retry('crm', { all: true })).toEqual({ applied: 0, failed: 1 });
    expect(await erase()).toMatchObject(PARKED);
    expect(await app.status()).toMatchObject({ erasures: [{ pending: ['crm'] }] });
    sink.fail = () => {};
    expect(await app.deadLetters.retry('crm', { all: true })).toEqual({ applied: 1, failed: 0 });
    await app.catchUp();
    expect(sink.brief()).toEqual([correction]);
    expect((await app.status()).erasures).toEqual([]);
    if (correction.endsWith('†')) expect(await feedRows(app)).toBe('[[],[],[]]');
  });

  it('is not complete while a row that was sent falls back to a state that gives no record', async () => {
    const { sink, app, write, erase } = await setUp();
    await write(noted('bob', 'n1', 'unfit'), noted('ann', 'n1', 'private', 2));
    expect(await erase()).toMatchObject(PARKED);
    expect(await app.status()).toMatchObject({ erasures: [{ pending: ['crm'] }] });
    await write(noted('bob', 'n1', 'mended', 3));
    await app.catchUp();
    expect(sink.brief()).toEqual(['n1=mended']);
    expect((await app.status()).erasures).toEqual([]);
  });

  it("does not wait for another tenant's parked record, or for a parked row that was never sent", async () => {
    const { sink, app, write, erase } = await setUp();
    sink.fail = ({ tenant_id }) => tenant_id === 'other' && Promise.reject(new RecordRejectedError('no'));
    await app.tenant('other').append([noted('ann', 'n1')]);
    await write(noted('ann', 'n1'), noted('bob', 'n2', 'unfit'));
    expect(await erase()).toMatchObject({ complete: true });
    expect((await app.status()).feeds).toMatchObject([{ deadLetters: 2 }]);
  });

  it("forgets a page of removed records without reading the tenant's other dead letters", async () => {
    const { sink, app, write } = await setUp();
    await write(noted('ann', 'ann-1'), noted('ann', 'ann-2'));
    sink.fail = ({ record }) => record.source_id === 'bob-1' && Promise.reject(new RecordRejectedError('no'));
    await write(noted('bob', 'bob-1'), noted('bob', 'bob-2', 'unfit'));
    const { db } = engineOf(app);
    const transaction = db.transaction.bind(db);
    const read: unknown[] = [];
    vi.spyOn(db, 'transaction').mockImplementation((work, ...rest) =>
      transaction(
        (tx) => {
          const all = tx.all.bind(tx);
          tx.all = async (query: any): Promise<any> => {
            const rows = await all(query);
            read.push(...rows);
            return rows;
          };
          return work(tx);
        },
        ...rest,
      ),
    );
    expect(await eraseAnn(app)).toMatchObject({ complete: true });
    expect(await feedRows(app)).not.toContain('ann-');
    expect(read).not.toContainEqual({ record: expect.stringContaining('bob-1') });
  });

  it('waits for a correction that a machine with a fast clock has queued', async () => {
    const { sink, app, write, erase } = await setUp();
    await write(noted('ann', 'n1'));
    await app.pause('crm');
    const clock = fastClock();
    await erase();
    clock.mockRestore();
    expect(await erase()).toMatchObject({ complete: false });
    await app.resume('crm');
    await app.catchUp();
    expect(sink.brief()).toEqual(['n1=undefined†']);
    expect(await erase()).toMatchObject({ complete: true });
  });

  it('waits for a correction that a machine with a fast clock is still sending', async () => {
    const { sink, app, target, write } = await setUp();
    const other = await openApp(target, { tables: [notes], feeds: [sink.feed] });
    await write(noted('bob', 'n1', 'public'), noted('ann', 'n1', 'private', 2));
    const clock = fastClock();
    let answer = () => {};
    const sending = new Promise<void>((arrived) => {
      sink.fail = () =>
        new Promise<void>((resolve) => {
          answer = resolve;
          arrived();
        });
    });
    const erasing = app.tenant('acme').erase(ANN);
    await sending;
    clock.mockRestore();
    await other.pause('crm');
    const receipt = await other.tenant('acme').erase(ANN);
    sink.fail = () => {};
    answer();
    await erasing;
    expect(receipt).toMatchObject({ complete: false, pending: [{ name: 'crm' }] });
  });

  it('says so when it waits for a feed that is paused', async () => {
    const { app, write, erase } = await setUp();
    await write(noted('ann', 'n1'));
    await app.pause('crm');
    expect(await erase()).toMatchObject({ pending: [{ name: 'crm', reason: expect.stringContaining('paused') }] });
  });

  it('is finished by removing a feed that no config has any more', async () => {
    const { target, write } = await setUp();
    await write(noted('ann', 'n1'));
    const app = await openApp(target, { tables: [notes] });
    expect(await app.tenant('acme').erase(ANN)).toMatchObject({ complete: false });
    await app.feeds.remove('crm');
    await app.catchUp();
    expect((await app.status()).erasures).toEqual([]);
  });
});
