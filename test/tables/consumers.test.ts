import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, it } from 'vitest';
import {
  column,
  defineConsumer,
  defineRollup,
  monotonicDelete,
  monotonicUpdate,
  monotonicUpsert,
  OutageError,
} from '../../src/index.js';
import { eachDatabase } from '../support/databases.js';
import { openApp, ProjectSaved, rowsOf, saved, TaskDeleted, TaskSaved } from './taskboard.js';

const consumer = (after: (e: any, unit: any) => unknown = () => {}, batchSize = 1000) =>
  defineConsumer('hand.tasks', {
    batchSize,
    key: { taskId: column.text() },
    groups: {
      task: { owns: { title: column.text(), projectId: column.text() }, insertOnly: { firstTitle: column.text() } },
      project: { owns: { projectName: column.text() } },
    },
    matchBy: [['projectId']],
    on: (handle) => [
      handle(TaskSaved, async (e, unit) => {
        const { taskId, version, title, projectId } = e;
        await nextTurn();
        monotonicUpsert(unit, 'task', { key: { taskId }, version, values: { title, projectId, firstTitle: title } });
        await after(e, unit);
      }),
      handle(TaskDeleted, ({ taskId, version }, unit) => monotonicDelete(unit, 'task', { key: { taskId }, version })),
      handle(ProjectSaved, ({ projectId, version, name }, unit) =>
        monotonicUpdate(unit, 'project', { match: { projectId }, version, values: { projectName: name } }),
      ),
    ],
  });
const renamed = (version: number, projectId = 'p1') => ProjectSaved({ projectId, name: `name ${version}`, version });

eachDatabase('a hand-written consumer', (database) => {
  it.each([1, 2, 1000])('guards each write by its version, within its tenant, in batches of %i', async (batchSize) => {
    const table = consumer(undefined, batchSize);
    const app = await openApp(database, { tables: [table] });
    await app.tenant('aXb').append([saved('t1', 9)]);
    await app
      .tenant('a_b')
      .append([
        ...[1, 3, 2, 3].map((version) => saved('t1', version)),
        TaskDeleted({ taskId: 'gone', version: 2 }),
        saved('gone', 1),
        saved('revived'),
        TaskDeleted({ taskId: 'revived', version: 2 }),
        saved('other', 1, 'v1', 'p2'),
        renamed(2),
        renamed(1),
        renamed(1, 'nobody'),
        saved('revived', 3),
        saved('later'),
      ]);
    for (const _ of ['live', 'rebuilt']) {
      expect((await rowsOf(app, table, 'a_b')).map(Object.values)).toEqual([
        ['later', 'v1', 'p1', 'v1', null],
        ['other', 'v1', 'p2', 'v1', null],
        ['revived', 'v3', 'p1', 'v1', 'name 2'],
        ['t1', 'v3', 'p1', 'v1', 'name 2'],
      ]);
      expect(await rowsOf(app, table, 'aXb')).toMatchObject([{ title: 'v9', projectName: null }]);
      expect(await app.verify(table.name)).toMatchObject({ rows: 6, differing: 0 });
      await app.rebuild(table.name, { tenantId: 'aXb' });
      expect(await rowsOf(app, table, 'aXb')).toHaveLength(1);
      await app.rebuild(table.name);
    }
  });

  it('feeds a rollup, and forgets an erased event', async () => {
    const table = consumer();
    const load = defineRollup('hand.load', {
      from: table,
      key: { projectId: column.text() },
      sums: { tasks: column.integer() },
      row: ({ projectId }) => ({ projectId: projectId!, tasks: 1 }),
    });
    const app = await openApp(database, { tables: [table, load] });
    const acme = app.tenant('acme');
    await acme.append([saved('t1'), { ...saved('t2'), identifiers: { customer: 'c7' } }, renamed(1)]);
    expect(await rowsOf(app, load)).toEqual([{ projectId: 'p1', tasks: 2 }]);
    await acme.erase({ identifiers: { customer: 'c7' } });
    expect(await rowsOf(app, table)).toMatchObject([{ taskId: 't1', projectName: 'name 1' }]);
    expect(await rowsOf(app, load)).toEqual([{ projectId: 'p1', tasks: 1 }]);
  });

  it('fans an update out to more rows than one page', async () => {
    const table = consumer();
    const app = await openApp(database, { tables: [table] });
    await app.tenant('acme').append([...Array.from({ length: 5100 }, (_, n) => saved(`t${n}`)), renamed(1)]);
    await app.catchUp();
    expect(
      await app
        .tenant('acme')
        .table(table)
        .count({ where: { projectName: 'name 1' } }),
    ).toBe(5100);
  });

  it('parks an event whose handler fails, with none of its writes, until it is retried', async () => {
    const write = { key: { taskId: 'x' }, version: 1, values: { projectName: 'x' } };
    let first: any;
    let faults: Record<string, (unit: any) => unknown> = {
      thrown: () => Promise.reject(new Error('no')),
      foreign: (unit) => monotonicUpsert(unit, 'project', { ...write, tenantId: 'globex' }),
      moved: (unit) =>
        monotonicUpsert(unit, 'project', { ...write, values: { projectName: 'x', tenant_id: 'globex' } }),
      unowned: (unit) => monotonicUpsert(unit, 'project', { ...write, values: { projectName: 'x', title: 'x' } }),
      unmatched: (unit) => monotonicUpdate(unit, 'project', { ...write, match: {} }),
      unversioned: (unit) => monotonicDelete(unit, 'task', { key: write.key } as any),
      late: () => monotonicUpsert(first, 'project', write),
    };
    const table = consumer((e, unit) => {
      first ??= unit;
      return faults[e.taskId]?.(unit);
    });
    const app = await openApp(database, { tables: [table] });
    await app.tenant('acme').append(['good', ...Object.keys(faults)].map((id) => saved(id)));
    expect(await rowsOf(app, table)).toMatchObject([{ taskId: 'good' }]);
    expect((await app.deadLetters.list()).deadLetters.map(({ code }) => code)).toEqual([
      'HANDLER_FAILED',
      'TENANT_MISMATCH',
      'INVALID_MAPPING',
      'INVALID_MAPPING',
      'INVALID_WRITE',
      'INVALID_VALUE',
      'INVALID_WRITE',
    ]);
    faults = {};
    expect(await app.deadLetters.retry(table.name, { all: true })).toEqual({ applied: 7, failed: 0 });
    expect(await rowsOf(app, table)).toHaveLength(8);
  });

  it('waits out an outage, and keeps the batches that it had finished', async () => {
    const seen: string[] = [];
    const table = consumer(({ taskId }) => {
      if (seen.push(taskId) === 2) throw new OutageError('the directory is down');
    }, 1);
    const app = await openApp(database, { tables: [table] });
    const acme = app.tenant('acme');
    const { token } = await acme.append([saved('t1'), saved('t2')]);
    await app.start();
    expect(await acme.table(table).query({ token, waitMs: 20_000 })).toMatchObject({
      stale: false,
      rows: { length: 2 },
    });
    expect(seen).toEqual(['t1', 't2', 't2']);
  });
});

it("reports all of a consumer's faults together", () => {
  const groups = { a: { owns: { x: column.text() } }, b: { owns: { x: column.text() } } };
  const define = () =>
    defineConsumer('bad', { key: { id: column.text() }, groups, matchBy: [['nope']], on: [] } as any);
  const codes = ['INVALID_RULE', 'DUPLICATE_COLUMN', 'UNKNOWN_COLUMN'];
  expect(define).toThrow(expect.objectContaining({ faults: codes.map((code) => expect.objectContaining({ code })) }));
});
