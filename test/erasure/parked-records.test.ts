import { expect, it } from 'vitest';
import { z } from 'zod';
import {
  column,
  defineDomain,
  defineEvent,
  defineTable,
  fullState,
  group,
  hasMany,
  RecordRejectedError,
  tombstone,
} from '../../src/index.js';
import { collector, tasks } from '../feeds/fixtures.js';
import { eachDatabase } from '../support/databases.js';
import { board, openApp, ProjectSaved, saved, TaskSaved } from '../tables/taskboard.js';
import { ANN, eraseAnn, Noted, noted, notes, Struck } from './people.js';

const PARKED = { complete: false, pending: [{ name: 'crm', reason: expect.stringContaining('parked') }] };
const COMPLETE = { complete: true };

/** The rows `n1` and `n1/again` give the same record. */
function project({ id, text }: { id: string; text: string }) {
  if (text === 'unfit') throw new Error('no record');
  return { sourceId: id.split('/')[0]!, title: text };
}

const domain = defineDomain('notes', { table: notes, record: z.object({ title: z.string() }), project });

eachDatabase("an erasure and a feed's parked records", (database) => {
  /** The receiver takes the `taken` events' records, and rejects those of the others from then on. */
  async function setUp(taken: any[], rejected: any[], ids = ['n1'], domains: any[] = [domain]) {
    const sink = collector(domains);
    const app = await openApp(database, { tables: [notes, board], feeds: [sink.feed] });
    const acme = app.tenant('acme');
    for (const events of [taken, rejected]) {
      if (events.length > 0) await acme.append(events);
      await app.catchUp();
      sink.fail = ({ record }) => ids.includes(record.source_id) && Promise.reject(new RecordRejectedError('no'));
    }
    sink.take();
    const letters = async () => (await app.deadLetters.list({ name: 'crm' })).deadLetters.map(({ id }) => id);
    return { sink, app, letters, erase: () => eraseAnn(app) };
  }

  it.each([
    ['was rejected', noted('bob', 'n1', 'newer', 2)],
    ['gives no record', noted('bob', 'n1', 'unfit', 2)],
    ['was deleted', Struck({ id: 'n1', version: 2 })],
  ])("does not wait for somebody else's row that %s", async (_, change) => {
    const { sink, letters, erase } = await setUp([noted('bob', 'n1'), noted('ann', 'n2')], [change]);
    expect(await erase()).toMatchObject(COMPLETE);
    expect(sink.brief()).toEqual(['n2=undefined†']);
    expect(await letters()).toHaveLength(1);
  });

  it("does not wait for the rejected removal of somebody else's record, which can still be retried", async () => {
    const longAgo = { occurredAt: new Date(Date.now() - 40 * 86_400_000) };
    const his = [noted('bob', 'n1', 'his', 1, longAgo), Struck({ id: 'n1', version: 2 }, longAgo)];
    const { sink, app, erase } = await setUp([...his, noted('ann', 'n2')], []);
    await app.purge(notes.name, { olderThan: '30d' });
    expect(await erase()).toMatchObject(COMPLETE);
    sink.fail = () => {};
    await app.deadLetters.retry('crm', { all: true });
    expect(sink.brief()).toEqual(['n1=undefined†', 'n2=undefined†']);
  });

  const overwritten = [noted('bob', 'n1', 'first'), noted('ann', 'n1', 'private', 2)];
  const lax = defineDomain('notes', {
    table: notes,
    record: z.object({ title: z.string() }),
    bookkeeping: ['title'],
    project: ({ id, text }) => ({ sourceId: id, title: text }),
  });

  it('corrects a value whose own change sends nothing, and no record of other rows', async () => {
    const taken = [...overwritten, noted('bob', 'n2')];
    const { sink, erase } = await setUp(taken, [noted('bob', 'n1', 'later', 3)], [], [lax]);
    expect(await erase()).toMatchObject(COMPLETE);
    expect(sink.brief()).toEqual(['n1=later']);
  });

  it('waits for such a correction when the receiver rejects it', async () => {
    const { erase } = await setUp(overwritten, [noted('bob', 'n1', 'later', 3)], ['n1'], [lax]);
    expect(await erase()).toMatchObject(PARKED);
  });

  it('waits for a record that it leaves as it is, when the receiver has an older state that it erased', async () => {
    const { erase } = await setUp(overwritten, [noted('bob', 'n1', 'public', 3)]);
    expect(await erase()).toMatchObject(PARKED);
  });

  it('waits for a record that the receiver has from an erased row, though another row gives it now', async () => {
    const { erase } = await setUp([noted('ann', 'n1')], [Struck({ id: 'n1', version: 2 }), noted('bob', 'n1/again')]);
    expect(await erase()).toMatchObject(PARKED);
  });

  const hers = ProjectSaved({ projectId: 'hers', name: "Ann's", version: 1 }, ANN);

  it('waits for a record that the receiver has with the values of an erased parent', async () => {
    const { erase } = await setUp([hers, saved('t1', 1, 'v1', 'hers')], [saved('t1', 2)], ['t1'], [tasks]);
    expect(await erase()).toMatchObject(PARKED);
  });

  it('waits for a record that the receiver has with an erased child, which has moved since', async () => {
    const listing = defineDomain('notes', {
      table: notes,
      relations: { tasks: hasMany(board, { by: 'projectId' }) },
      record: z.object({ title: z.string() }),
      project: ({ id }, { tasks }) => ({ sourceId: id, title: tasks.map(({ title }) => title).join() }),
    });
    const child = TaskSaved({ taskId: 't1', projectId: 'n1', title: "Ann's", version: 1 }, ANN);
    const { erase } = await setUp([noted('bob', 'n1'), child], [saved('t1', 2)], ['n1'], [listing]);
    expect(await erase()).toMatchObject(PARKED);
  });

  it('does not wait for an unchanged record of which no other state was ever sent', async () => {
    const { app, erase } = await setUp([hers, saved('t2', 1, 'v1', 'hers')], [saved('t1')], ['t1'], [tasks]);
    expect(await app.deadLetters.retry('crm', { all: true })).toEqual({ applied: 0, failed: 1 });
    expect(await erase()).toMatchObject(COMPLETE);
  });

  it('lets no record that it waits for be discarded, and completes once that is erased at the receiver', async () => {
    const { app, letters, erase } = await setUp([noted('ann', 'n1')], [noted('bob', 'n2')], ['n1', 'n2']);
    const others = await letters();
    expect(await erase()).toMatchObject(PARKED);
    const ids = (await letters()).filter((id) => !others.includes(id));
    await app.deadLetters.retry('crm', { all: true });
    await expect(app.deadLetters.discard('crm', { all: true })).rejects.toMatchObject({
      code: 'ERASURE_PENDING',
      message: expect.stringContaining(`diascope feed confirm-erased crm ${ids}`),
    });
    expect(await app.deadLetters.discard('crm', { ids: others })).toEqual({ discarded: 1 });
    await expect(app.feeds.confirmErased('crm', { ids: [...ids, 'f00'] })).rejects.toThrow('f00');
    expect(await erase()).toMatchObject(PARKED);
    await expect(app.feeds.confirmErased('crm', { all: true })).rejects.toThrow('Name the tenant');
    expect(await app.feeds.confirmErased('crm', { ids })).toBe(1);
    expect(await erase()).toMatchObject(COMPLETE);
    expect(await letters()).toEqual([]);
  });

  it.each(['public', 'unfit'])('brings back a record that was discarded before it, as %s', async (text) => {
    const { sink, app, letters, erase } = await setUp(overwritten, [noted('bob', 'n1', text, 3)]);
    const ids = await letters();
    expect(await app.deadLetters.discard('crm', { ids })).toEqual({ discarded: 1 });
    expect(await app.deadLetters.discard('crm', { all: true })).toEqual({ discarded: 0 });
    expect([await letters(), (await app.status()).feeds[0]?.deadLetters]).toEqual([[], 0]);
    expect(await erase()).toMatchObject(PARKED);
    expect(await letters()).toEqual(ids);
    sink.fail = () => {};
    await app.tenant('acme').append([noted('bob', 'n1', 'mended', 4)]);
    await app.catchUp();
    expect(await erase()).toMatchObject(COMPLETE);
  });
});

eachDatabase('an erasure of what an earlier version of a table has sent', (database) => {
  const Quoted = defineEvent('people.quoted.v1', z.object({ id: z.string(), version: z.int(), text: z.string() }));
  const textOf = ({ text }: { text: string }) => ({ text });
  const NEXT_RULES = {
    'writes to another row': [fullState(Quoted, textOf, { key: ({ id }) => ({ id: `quote of ${id}` }) })],
    'is no longer read': [],
  };

  function release(version: number, rules: any[]) {
    const on = [fullState(Noted, textOf), ...rules];
    const groups = { note: group({ version: 'version', owns: { text: column.text() }, on }) };
    const table = defineTable(notes.name, { version, key: { id: column.text() }, groups });
    const sink = collector([defineDomain('notes', { table, record: z.object({ title: z.string() }), project })]);
    return { sink, config: { tables: [table], feeds: [sink.feed] } };
  }

  /** The receiver has Ann's text in Bob's record, which version 2 gives as `his`. */
  async function setUp(rules: any[], his: string) {
    const target = await database.create();
    const first = await openApp(target, release(1, [fullState(Quoted, textOf)]).config);
    await first.tenant('acme').append([noted('bob', 'n1', his), Quoted({ id: 'n1', version: 2, text: 'hers' }, ANN)]);
    await first.catchUp();
    await first.close();
    const { sink, config } = release(2, rules);
    sink.fail = ({ record }) => record.source_id === 'n1' && Promise.reject(new RecordRejectedError('no'));
    return { sink, app: await openApp(target, config) };
  }

  it.each(Object.entries(NEXT_RULES))('waits for a rejected record, though the event now %s', async (_, rules) => {
    const { sink, app } = await setUp(rules, 'his');
    await app.catchUp();
    expect(await eraseAnn(app)).toMatchObject(PARKED);
    sink.fail = () => {};
    await app.deadLetters.retry('crm', { all: true });
    expect(await eraseAnn(app)).toMatchObject(COMPLETE);
    expect(sink.brief()).toContain('n1=his');
  });

  it('waits for a row that now gives no record', async () => {
    const { app } = await setUp([], 'unfit');
    await app.catchUp();
    expect(await eraseAnn(app)).toMatchObject(PARKED);
  });

  it('waits for a feed that has yet to see the new version', async () => {
    const { app } = await setUp([], 'his');
    await app.pause('crm');
    await app.catchUp();
    expect(await eraseAnn(app)).toMatchObject({ complete: false, pending: [{ name: 'crm' }] });
  });

  it('replaces a tombstone with the values of an event that is no longer read', async () => {
    const target = await database.create();
    const old = release(1, [fullState(Quoted, textOf), tombstone(Struck)]);
    const first = await openApp(target, old.config);
    for (const event of [Quoted({ id: 'n1', version: 1, text: 'hers' }, ANN), Struck({ id: 'n1', version: 2 })]) {
      await first.tenant('acme').append([event]);
      await first.catchUp();
    }
    await first.close();
    expect(old.sink.brief()).toContain('n1=hers†');
    const { sink, config } = release(2, []);
    const app = await openApp(target, config);
    await app.catchUp();
    await app.catchUp();
    expect(await eraseAnn(app)).toMatchObject(COMPLETE);
    expect(sink.brief()).toEqual(['n1=undefined†']);
  });

  it('does not wait once the receiver has the new version, whatever it rejects later', async () => {
    const { sink, app } = await setUp([], 'his');
    sink.fail = () => {};
    await app.tenant('acme').append([noted('bob', 'n2')]);
    await app.catchUp();
    sink.fail = () => Promise.reject(new RecordRejectedError('no'));
    await app.tenant('acme').append([noted('bob', 'n2', 'newer', 2)]);
    await app.catchUp();
    expect(await eraseAnn(app)).toMatchObject(COMPLETE);
  });
});
