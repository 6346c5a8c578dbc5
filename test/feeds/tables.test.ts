import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it, vi } from 'vitest';
import { z } from 'zod';
import { engineOf } from '../../src/app.js';
import {
  column,
  defineDomain,
  defineEvent,
  defineRollup,
  defineTable,
  fullState,
  group,
  hasMany,
  parseEnvelope,
  RecordRejectedError,
  tombstone,
} from '../../src/index.js';
import { eachDatabase } from '../support/databases.js';
import { plainSql } from '../support/plain-sql.js';
import { scratchDirectory } from '../support/scratch-directory.js';
import { board, CommentAdded, openApp, ProjectSaved, saved, TaskDeleted, TaskSaved } from '../tables/taskboard.js';
import { collector, PATIENTLY, tasks } from './fixtures.js';

const at = (day: number) => ({ occurredAt: new Date(Date.UTC(2020, 0, day)) });

eachDatabase('a feed of one of our tables', (database) => {
  async function setUp(domains: any[] = [tasks], feed: any = {}, tables: any[] = [board]) {
    const url = await database.create();
    const sink = collector(domains, { feed });
    const app = await openApp(url, { tables, feeds: [sink.feed] });
    await app.catchUp();
    async function write(...events: any[]) {
      await app.tenant('acme').append(events);
      await app.catchUp();
    }
    return { url, sink, app, write };
  }

  it("sends a row in its envelope, with its events' times, and a deleted one with its last state", async () => {
    const { sink, write } = await setUp();
    await write(TaskSaved({ taskId: 't1', projectId: 'p1', title: 'Ship', version: 1 }, at(1)));
    const record = {
      source_id: 't1',
      source_system: 'diascope',
      created_at: '2020-01-01T00:00:00.000Z',
      updated_at: '2020-01-01T00:00:00.000Z',
      custom_attributes: {},
      title: 'Ship',
      project_name: null,
    };
    const common = {
      id: expect.any(String),
      revision: expect.any(Number),
      sender: expect.any(String),
      domain: 'tasks',
      tenant_id: 'acme',
    };
    expect(sink.take()).toEqual([{ ...common, record, changed_at: record.created_at }]);

    await write(ProjectSaved({ projectId: 'p1', name: 'Launch', version: 1 }, at(2)));
    const named = { ...record, project_name: 'Launch' };
    expect(sink.take()).toEqual([{ ...common, record: named, changed_at: '2020-01-02T00:00:00.000Z' }]);

    await write(TaskDeleted({ taskId: 't1', version: 2 }, at(3)));
    const time = '2020-01-03T00:00:00.000Z';
    expect(sink.take()).toEqual([
      { ...common, record: named, changed_at: time, tombstone: { deleted_at: time, reason: null } },
    ]);

    await write(saved('t1', 3));
    expect(sink.brief()).toEqual(['t1=v3']);
  });

  it('sends nothing when no value of the record changes, or the row is not listed yet', async () => {
    const { sink, write } = await setUp();
    await write(saved('t1', 1, 'same'));
    sink.take();
    await write(saved('t1', 2, 'same'), CommentAdded({ taskId: 't1' }), CommentAdded({ taskId: 'unborn' }));
    expect(sink.take()).toEqual([]);
  });

  it('sends nothing after a rebuild, and a change and its undoing under ids of their own', async () => {
    const { sink, app, write } = await setUp();
    await write(...Array.from({ length: 100 }, (_, n) => saved(`t${n}`, 1, 'A')));
    const first = sink.take();
    expect(first).toHaveLength(100);
    await app.rebuild(board.name);
    await app.catchUp();
    await write(saved('t0', 2, 'B'));
    await write(saved('t0', 3, 'A'));
    const sent = [first.find(({ record }) => record.source_id === 't0'), ...sink.take()];
    expect(sent.map(({ record }) => record.title)).toEqual(['A', 'B', 'A']);
    expect(new Set(sent.map(({ id }) => id)).size).toBe(3);
    expect(sent[0].revision < sent[1].revision && sent[1].revision < sent[2].revision).toBe(true);
  });

  it('sends a tombstone with only the key for a row that a rebuild removed', async () => {
    const { url, sink, app, write } = await setUp();
    await write(saved('t1'), saved('t2'));
    sink.take();
    await plainSql(url, 'update diascope_events set payload = null where sequence = 1');
    await app.rebuild(board.name);
    await app.catchUp();
    const [envelope, ...others] = sink.take();
    expect(others).toEqual([]);
    expect(envelope.record).toEqual({ source_id: 't1', source_system: 'diascope' });
    expect(parseEnvelope(tasks, envelope)).toMatchObject({
      record: { sourceId: 't1' },
      tombstone: { reason: 'removed' },
    });
  });

  it('holds up a purge until the tombstone is delivered, and sends nothing more after it', async () => {
    const { url, sink, app, write } = await setUp();
    const withoutFeed = await openApp(url, { tables: [board] });
    const purge = () => withoutFeed.purge(board.name, { olderThan: '30d' });
    const refusal = { code: 'UNDELIVERED_TOMBSTONES' };
    await write(saved('t1'), saved('t2'));
    sink.take();
    await app.tenant('acme').append([TaskDeleted({ taskId: 't1', version: 2 }, at(1))]);
    await expect(purge()).rejects.toMatchObject(refusal);
    sink.fail = () => Promise.reject(new Error('down'));
    await expect(app.catchUp()).rejects.toThrow('down');
    await expect(purge()).rejects.toMatchObject(refusal);
    sink.fail = () => Promise.reject(new RecordRejectedError('No.'));
    await app.catchUp();
    await expect(purge()).rejects.toMatchObject(refusal);
    sink.fail = () => {};
    await app.deadLetters.retry('crm', { all: true });
    await app.tenant('acme').append([saved('t2', 2)]);
    expect(await purge()).toMatchObject({ purged: 1 });
    await app.catchUp();
    await app.rebuild(board.name);
    await app.catchUp();
    expect(sink.brief()).toEqual(['t1=v1†', 't2=v2']);
  });

  it('follows a refold of one tenant', async () => {
    const { url, sink, app, write } = await setUp();
    await write(saved('t1'), saved('t2'), saved('t2', 2));
    sink.take();
    await plainSql(url, 'update diascope_events set payload = null where sequence <> 2');
    await app.rebuild(board.name, { tenantId: 'acme' });
    await app.catchUp();
    expect(sink.brief()).toEqual(['t1=undefined†', 't2=v1']);
  });

  it('goes on from a backup: no old state on the way, and what was owed or is gone still arrives', async () => {
    const { url, sink, app, write } = await setUp();
    await write(saved('gone'), saved('same'), saved('same', 2), saved('owed'));
    const highest = Math.max(...sink.take().map(({ revision }) => revision));
    sink.fail = () => Promise.reject(new Error('down'));
    await expect(write(saved('owed', 2))).rejects.toThrow('down');
    sink.fail = () => {};
    await plainSql(url, 'update diascope_events set payload = null where sequence = 1');
    const file = join(scratchDirectory(), 'store.backup');
    await app.backup(file);

    const restored = await openApp(database, { tables: [board], feeds: [sink.feed], batchSize: 1 });
    await restored.restore(file);
    await expect(restored.catchUp({ names: ['crm'] })).rejects.toThrow('records left to send');
    expect(sink.got).toEqual([]);
    await restored.catchUp();
    expect(sink.got.every(({ revision }) => revision > highest)).toBe(true);
    expect(sink.brief()).toEqual(['gone=undefined†', 'owed=v2', 'same=v2']);
  });

  it('brings the receiver back to the state of an older backup, under revisions and ids that are new', async () => {
    const { sink, app, write } = await setUp();
    await write(saved('changed'), saved('deleted'), saved('revived'), TaskDeleted({ taskId: 'revived', version: 2 }));
    const file = join(scratchDirectory(), 'store.backup');
    await app.backup(file);
    await write(saved('changed', 2), TaskDeleted({ taskId: 'deleted', version: 2 }), saved('revived', 3));
    const before = sink.take();

    const restored = await openApp(database, { tables: [board], feeds: [sink.feed] });
    await restored.restore(file);
    await restored.catchUp();
    for (const { id, revision } of sink.got)
      expect(before.filter((old) => old.id === id || old.revision >= revision)).toEqual([]);
    expect(sink.brief()).toEqual(['changed=v1', 'deleted=v1', 'revived=v1†']);
  });

  it('sends nothing while any process has paused it, and then the newest state', async () => {
    const { url, sink, app, write } = await setUp();
    await write(saved('t1'));
    sink.take();
    const operator = await openApp(url, {});
    await operator.pause('crm');
    for (const version of [2, 3]) await write(saved('t1', version));
    expect(sink.got).toEqual([]);
    expect(await operator.status()).toMatchObject({
      feeds: [{ state: 'paused', lag: 2 }],
      intakes: [{ name: 'outbox' }],
    });
    await operator.resume('crm');
    await app.catchUp();
    expect(sink.brief()).toEqual(['t1=v3']);
  });

  it("sends a rollup's groups when their sums change, and takes back one that empties", async () => {
    const load = defineRollup('load', {
      from: board,
      key: { projectId: column.text() },
      sums: { tasks: column.integer() },
      row: ({ projectId }) => ({ projectId, tasks: 1 }),
    });
    const loads = defineDomain('loads', {
      table: load,
      record: z.object({ title: z.number() }),
      project: (row) => ({ sourceId: row.projectId, title: row.tasks }),
    });
    const { sink, app, write } = await setUp([loads], {}, [board, load]);
    await write({ ...saved('t1'), occurredAt: '2020-01-01T00:00:00Z' }, saved('t2'), saved('t3', 1, 'x', 'p2'));
    expect(sink.brief()).toEqual(['p1=2', 'p2=1']);
    await write(saved('t3', 2));
    expect(sink.brief()).toEqual(['p1=3', 'p2=undefined†']);
    await write(TaskDeleted({ taskId: 't1', version: 2 }));
    expect(sink.brief()).toEqual(['p1=2']);
    for (const { name } of [load, board]) await app.rebuild(name);
    await app.catchUp();
    expect(sink.take()).toEqual([]);
  });

  it('loses nothing that a process without the feed applies, before or after the feed is added', async () => {
    const url = await database.create();
    const applier = await openApp(url, { tables: [board] });
    async function apply(...events: any[]) {
      await applier.tenant('acme').append(events);
      await applier.catchUp();
    }
    await apply(saved('before'));
    const sink = collector();
    const sender = await openApp(url, { tables: [board], feeds: [sink.feed] });
    await sender.catchUp({ names: ['crm'] });
    expect(sink.brief()).toEqual(['before=v1']);
    await apply(saved('after'), saved('before', 2));
    expect((await applier.status()).feeds).toEqual([
      { name: 'crm', domain: 'tasks', state: 'live', lag: 2, deadLetters: 0 },
    ]);
    await sender.catchUp({ names: ['crm'] });
    expect(sink.brief()).toEqual(['after=v1', 'before=v2']);

    for (const options of [{}, { domain: 'tasks' }])
      await expect(sender.feeds.remove('crm', options)).rejects.toThrow('The config still defines');
    await applier.feeds.remove('crm');
    await apply(saved('unwatched'));
    for (const table of ['streams', 'queue', 'ledger'])
      expect(await plainSql(url, `select * from diascope_feed_${table}`)).toEqual([]);
  });

  it('lets a holder that was overtaken write nothing', async () => {
    const { url, sink, app, write } = await setUp();
    const other = await openApp(url, { tables: [board], feeds: [sink.feed] });
    await app.tenant('acme').append([saved('t1', 1, 'old')]);
    await app.catchUp({ names: [board.name] });
    // The slow process has read the old row, and stalls just before it writes the ledger.
    const { db } = engineOf(other);
    const transaction = db.transaction.bind(db);
    vi.spyOn(db, 'transaction').mockImplementationOnce(async (work) => {
      await write(saved('t1', 2, 'new'));
      return transaction(work);
    });
    await other.catchUp({ names: ['crm'] });
    expect(sink.brief()).toEqual(['t1=new']);
  });

  it('comes to rest with the newest states when two processes run one feed', async () => {
    const { url, sink, app } = await setUp([tasks], { pollMs: 20 });
    const other = await openApp(url, { tables: [board], feeds: [sink.feed] });
    let calls = 0;
    sink.fail = () => sleep(calls++ % 3);
    await Promise.all([app.start(), other.start()]);
    for (let version = 1; version <= 15; version++)
      await [app, other][version % 2]!.tenant('acme').append(['a', 'b', 'c'].map((id) => saved(id, version)));
    await Promise.all([app.catchUp(), other.catchUp()]);
    await vi.waitFor(async () => expect((await app.status()).feeds).toMatchObject([{ lag: 0 }]), PATIENTLY);
    await Promise.all([app.close(), other.close()]);
    for (const id of ['a', 'b', 'c']) {
      const own = sink.got.filter(({ record }) => record.source_id === id).sort((x, y) => x.revision - y.revision);
      const versions = own.map(({ record }) => Number(record.title.slice(1)));
      expect(versions).toEqual(versions.toSorted((x, y) => x - y));
      expect(versions.at(-1)).toBe(15);
    }
  });

  it('corrects a receiver that took a state whose answer was lost', async () => {
    const { sink, write } = await setUp();
    await write(saved('t1', 1, 'A'));
    sink.fail = (envelope) => {
      sink.got.push(envelope);
      throw new Error('the answer was lost');
    };
    await expect(write(saved('t1', 2, 'B'))).rejects.toThrow('the answer was lost');
    await expect(write(saved('t1', 2, 'B'))).rejects.toThrow('the answer was lost');
    sink.fail = () => {};
    await write(saved('t1', 3, 'A'));
    const sent = sink.take();
    expect(sent.map(({ record }) => record.title)).toEqual(['A', 'B', 'B', 'A']);
    expect(sent[1].id).toBe(sent[2].id);
    expect(sent[3].revision).toBeGreaterThan(sent[2].revision);
  });

  it('filters tenants and records, echoes nothing, and takes back a record that stops passing', async () => {
    const mirrored = defineDomain('tasks', {
      table: board,
      record: z.object({ title: z.string() }),
      project: ({ taskId, title }) => ({ sourceId: taskId, title, sourceSystem: taskId === 'theirs' ? 'crm' : null }),
    });
    const filter = ({ tenantId, record }: any) => tenantId === 'acme' && record.title !== 'secret';
    const { sink, app, write } = await setUp([mirrored], { filter });
    await app.tenant('other').append([saved('t1')]);
    await write(saved('t1'), saved('t2', 1, 'secret'), saved('theirs'));
    expect(sink.brief()).toEqual(['t1=v1']);
    await write(saved('t1', 2, 'secret'));
    expect(sink.brief()).toEqual(['t1=undefined†']);
  });

  it('takes back the old record when a row gets another source id', async () => {
    const byTitle = defineDomain('tasks', {
      table: board,
      record: z.object({}),
      project: ({ title }) => ({ sourceId: title }),
    });
    const { sink, write } = await setUp([byTitle]);
    await write(saved('t1', 1, 'old'));
    sink.take();
    await write(saved('t1', 2, 'new'));
    expect(sink.brief()).toEqual(['new=undefined', 'old=undefined†']);
  });

  it('sends a parent when its children change, move or go', async () => {
    const projectRows = defineTable('projects', {
      key: { projectId: column.text() },
      groups: {
        project: group({
          version: 'version',
          owns: { name: column.text() },
          on: [fullState(ProjectSaved, ({ name }) => ({ name }))],
        }),
      },
    });
    const projects = defineDomain('projects', {
      table: projectRows,
      relations: { tasks: hasMany(board, { by: 'projectId', orderBy: 'title' }) },
      record: z.object({ title: z.string() }),
      project: ({ projectId }, { tasks }) => ({ sourceId: projectId, title: tasks.map(({ title }) => title).join() }),
    });
    const { sink, app, write } = await setUp([projects], {}, [board, projectRows]);
    await app.tenant('other').append([saved('t9', 1, 'foreign')]);
    await write(
      ...['p1', 'p2'].map((projectId) => ProjectSaved({ projectId, name: '', version: 1 })),
      saved('t1', 1, 'b'),
      saved('t2', 1, 'a'),
    );
    expect(sink.brief()).toEqual(['p1=a,b', 'p2=']);
    await write(saved('t1', 2, 'b', 'p2'));
    expect(sink.brief()).toEqual(['p1=a', 'p2=b']);
    await write(saved('t2', 2, 'c'));
    await write(TaskDeleted({ taskId: 't2', version: 3 }));
    const [renamed, emptied] = sink.got.map(({ changed_at }) => Date.parse(changed_at));
    expect(emptied).toBeGreaterThan(renamed!);
    expect(sink.brief()).toEqual(['p1=', 'p1=c']);
    await app.feeds.resend('crm', { sourceIds: ['p1'] });
    await app.catchUp();
    expect(sink.take().map(({ changed_at }) => Date.parse(changed_at))).toEqual([emptied]);
  });

  it('walks keys of any type, over many pages', async () => {
    const Read = defineEvent('meter.read.v1', z.object({ at: z.string(), serial: z.string(), amount: z.string() }));
    const Void = defineEvent('meter.void.v1', z.object({ at: z.string(), serial: z.string(), amount: z.string() }));
    const readings = defineTable('readings', {
      key: { at: column.timestamp(), serial: column.bigint(), amount: column.decimal() },
      groups: {
        reading: group({
          version: 'log',
          owns: { title: column.text() },
          on: [fullState(Read, () => ({ title: 'x' })), tombstone(Void)],
        }),
      },
    });
    const domain = defineDomain('readings', {
      table: readings,
      record: z.object({}),
      project: (row) => ({ sourceId: `${row.serial}` }),
    });
    const key = (n: number) => ({
      at: '2020-01-01T00:00:00.001Z',
      serial: String(2n ** 60n + BigInt(n)),
      amount: '-1.5',
    });
    const sink = collector([domain]);
    const app = await openApp(database, { tables: [readings], feeds: [sink.feed] });
    await app.tenant('acme').append(Array.from({ length: 2500 }, (_, n) => Read(key(n))));
    await app.catchUp();
    expect(new Set(sink.brief()).size).toBe(2500);
    await app.tenant('acme').append([Void(key(7))]);
    await app.feeds.backfill('crm');
    await app.catchUp();
    expect(sink.take()).toMatchObject([{ record: { source_id: key(7).serial, custom_attributes: {} }, tombstone: {} }]);
  });

  it('parks a rejected record and a row that gives none, keeps no values, and sends them when retried', async () => {
    let broken = true;
    const fragile = defineDomain('tasks', {
      table: board,
      record: z.object({ title: z.string() }),
      project: ({ taskId, title }) => ({ sourceId: taskId, title: broken && taskId === 'bad' ? (7 as any) : title }),
    });
    const { url, sink, app, write } = await setUp([fragile]);
    sink.fail = ({ record }) => {
      if (broken && record.source_id === 'refused') throw new RecordRejectedError('No.');
    };
    await write(saved('bad', 1, 'private'), saved('refused', 1, 'private'), saved('t1'));
    expect(sink.brief()).toEqual(['t1=v1']);
    const { deadLetters } = await app.deadLetters.list({ name: 'crm' });
    expect(deadLetters.map(({ code }) => code).sort()).toEqual(['INVALID_RECORD', 'RECORD_REJECTED']);
    expect((await app.status()).feeds).toMatchObject([{ lag: 0, deadLetters: 2 }]);
    for (const table of ['ledger', 'parked'])
      expect(JSON.stringify(await plainSql(url, `select * from diascope_feed_${table}`))).not.toContain('private');

    expect(await app.deadLetters.retry('crm', { all: true })).toEqual({ applied: 0, failed: 2 });
    broken = false;
    await write(saved('refused', 2, 'mended'));
    expect(await app.deadLetters.retry('crm', { all: true })).toEqual({ applied: 1, failed: 0 });
    expect(sink.brief()).toEqual(['bad=private', 'refused=mended']);
  });

  it('goes on with the table, other feeds and other records while a receiver hangs or fails', async () => {
    const [hung, choosy] = [collector([tasks], { name: 'hung' }), collector([tasks], { feed: { pollMs: 20 } })];
    hung.fail = () => new Promise(() => {});
    choosy.fail = ({ record }) => record.source_id === 'a' && Promise.reject(new Error('it broke'));
    const app = await openApp(database, { tables: [board], feeds: [hung.feed, choosy.feed] });
    await app.start();
    await app.tenant('acme').append([saved('a'), saved('b')]);
    await vi.waitFor(() => expect(choosy.got).toHaveLength(1), PATIENTLY);
    await app.tenant('acme').append([saved('c')]);
    await vi.waitFor(() => expect(choosy.got).toHaveLength(2), PATIENTLY);
    expect((await app.status()).feeds.find(({ name }) => name === 'crm')).toMatchObject({
      state: 'retrying',
      error: expect.any(String),
    });
    choosy.fail = () => {};
    await vi.waitFor(() => expect(choosy.got).toHaveLength(3), PATIENTLY);
    await app.close();
  });

  it('resends chosen records under new revisions, and everything after a reset', async () => {
    const { sink, app, write } = await setUp();
    await app.tenant('acme2').append([saved('t1')]);
    await write(saved('t1'), saved('t2'));
    const highest = Math.max(...sink.take().map(({ revision }) => revision));
    await expect(app.feeds.resend('crm', { sourceIds: ['t2', 't3'] })).rejects.toMatchObject({
      code: 'UNKNOWN_RECORD',
      message: expect.stringContaining('source id "t3".'),
    });
    await expect(app.feeds.resend('crm', { tenantId: 'acne' })).rejects.toMatchObject({ code: 'UNKNOWN_RECORD' });
    expect(await app.feeds.resend('crm', { tenantId: 'acme', sourceIds: ['t1'] })).toBe(1);
    await app.catchUp();
    expect(sink.got[0].revision).toBeGreaterThan(highest);
    expect(sink.brief()).toEqual(['t1=v1']);
    await expect(app.feeds.resend('erp')).rejects.toMatchObject({ code: 'UNKNOWN_FEED' });
    await expect(app.feeds.backfill('crm', { domain: 'baskets' })).rejects.toMatchObject({ code: 'UNKNOWN_DOMAIN' });

    await app.reset();
    await write(saved('t1'));
    expect(sink.got[0].revision).toBeGreaterThan(highest);
    await write(saved('t1', 2));
    expect(sink.brief()).toEqual(['t1=v1', 't1=v2']);
  });
});
