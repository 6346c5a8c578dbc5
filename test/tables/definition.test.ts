import { expect, it } from 'vitest';
import { z } from 'zod';
import * as diascope from '../../src/index.js';
import { eachDatabase } from '../support/databases.js';
import { plainSql } from '../support/plain-sql.js';
import { board, CommentAdded, openApp, ProjectSaved, rowsOf, saved, TaskDeleted, TaskSaved } from './taskboard.js';

// Without types, as a JavaScript program would call them.
const { column, defineEvent, defineTable, delta, fullState, group, lookup, open, tombstone } = diascope as any;

const title = fullState(TaskSaved, (e: any) => ({ title: e.title }));
const task = (options = {}) => group({ version: 'version', owns: { title: column.text() }, on: [title], ...options });
const define = (options = {}, name = 'tasks') =>
  defineTable(name, { key: { taskId: column.text() }, groups: { task: task() }, ...options });
const counted = delta(CommentAdded, () => ({ n: 1 }));
const parent = (options = {}) =>
  lookup({
    by: 'title',
    aggregateKey: 'projectId',
    version: 'version',
    owns: {},
    on: [fullState(ProjectSaved, () => ({}))],
    ...options,
  });
const versioned = (version: z.ZodType) =>
  task({ on: [fullState(defineEvent('x.v1', z.object({ taskId: z.string(), version })), () => ({}))] });

function codesOf(make: () => unknown): string[] {
  try {
    make();
    return [];
  } catch (error) {
    expect(error).toBeInstanceOf(diascope.DefinitionError);
    return (error as diascope.DefinitionError).faults.map(({ code }) => code);
  }
}

it.each<[string, string, object]>([
  ['a key that declares the tenant', 'DUPLICATE_COLUMN', { key: { tenantId: column.text(), taskId: column.text() } }],
  ['an empty key', 'INVALID_KEY', { key: {} }],
  ['a nullable key', 'INVALID_KEY', { key: { taskId: column.text().nullable() } }],
  ['a column of two groups', 'DUPLICATE_COLUMN', { groups: { a: task(), b: task() } }],
  [
    'a column that is owned and insertOnly',
    'DUPLICATE_COLUMN',
    { groups: { a: task({ insertOnly: { title: column.text() } }) } },
  ],
  ['two groups with one version column', 'DUPLICATE_COLUMN', { groups: { aB: task(), a_b: task({ owns: {} }) } }],
  ['a bare function as a rule', 'INVALID_RULE', { groups: { a: task({ on: [() => ({})] }) } }],
  ['two rules for one event', 'DUPLICATE_EVENT', { groups: { a: task({ on: [title, title] }) } }],
  [
    'a delta beside a tombstone',
    'UNSAFE_DELTA',
    { groups: { a: group({ owns: { n: column.integer() }, on: [counted, tombstone(TaskDeleted)] }) } },
  ],
  ['a delta on a real', 'UNSAFE_DELTA', { groups: { a: group({ owns: { n: column.real() }, on: [counted] }) } }],
  [
    'a tombstone without a deleted column',
    'INVALID_NAME',
    { groups: { a: task({ on: [title, tombstone(TaskDeleted)] }) }, deletedColumn: '' },
  ],
  [
    'a deleted column that a group owns',
    'DUPLICATE_COLUMN',
    { groups: { a: task({ on: [title, tombstone(TaskDeleted)] }) }, deletedColumn: 'title' },
  ],
  ['a group without a version', 'MISSING_VERSION', { groups: { a: task({ version: undefined }) } }],
  ['an event without the version', 'MISSING_FIELD', { groups: { a: task({ version: 'revision' }) } }],
  ['an optional version', 'MISSING_FIELD', { groups: { a: versioned(z.int().optional()) } }],
  ['a nullable version', 'MISSING_FIELD', { groups: { a: versioned(z.int().nullable()) } }],
  ['a version that is text', 'INVALID_VERSION', { groups: { a: versioned(z.string()) } }],
  ['an event without the aggregate key', 'MISSING_FIELD', { groups: { a: task({ aggregateKey: 'orderId' }) } }],
  ['an event without the key', 'MISSING_FIELD', { key: { id: column.text() } }],
  ['an index on no column', 'UNKNOWN_COLUMN', { indexes: [['colour']] }],
  ['a lookup by no column', 'UNKNOWN_COLUMN', { groups: { a: task(), b: parent({ by: 'colour' }) } }],
  ['a lookup as the first group', 'INVALID_ANCHOR', { groups: { b: parent(), a: task() } }],
  ['a column name that is not a word', 'INVALID_NAME', { groups: { a: task({ owns: { 'a"b': column.text() } }) } }],
  ['a column that is not called', 'INVALID_COLUMN', { groups: { a: task({ owns: { title: column.text } }) } }],
  ['a misspelt option', 'UNKNOWN_OPTION', { index: [] }],
])('refuses %s', (_, code, options) => {
  expect(codesOf(() => define(options))).toContain(code);
});

it('reports every fault together, and none in a sound definition', () => {
  expect(codesOf(() => define({ version: 0, indexes: [['colour']] }, 'a b'))).toEqual([
    'INVALID_NAME',
    'INVALID_VERSION',
    'UNKNOWN_COLUMN',
  ]);
  expect(codesOf(() => define({ groups: { a: task(), b: parent() } }))).toEqual([]);
});

it('refuses two tables with one SQL name', async () => {
  await expect(open({ database: ':memory:', tables: [define({}, 'a.b'), define({}, 'a_b')] })).rejects.toThrow(
    'Set `sqlName`',
  );
});

eachDatabase('a stored table', (database) => {
  it('is created once by processes that open together', async () => {
    const target = await database.create();
    const apps = await Promise.all([1, 2, 3].map(() => openApp(target)));
    await apps[0]!.tenant('acme').append([saved('t1'), CommentAdded({ taskId: 't1' })]);
    expect(await Promise.all(apps.map((app) => rowsOf(app)))).toMatchObject(apps.map(() => [{ comments: 1 }]));
  });

  it('refuses a change at the same version, with the fix', async () => {
    const target = await database.create();
    await openApp(target, { tables: [define()] });
    const changed = await openApp(target, { tables: [define({ indexes: [['title']] })] });
    await expect(changed.start()).rejects.toMatchObject({
      code: 'DEFINITION_CHANGED',
      message: expect.stringContaining('version: 2'),
    });
  });

  it("leaves alone an application's table of the same name", async () => {
    const target = await database.create();
    await openApp(target, {});
    await plainSql(target, 'create table tasks (id integer)');
    await expect(open({ database: target, tables: [define()] })).rejects.toMatchObject({ code: 'NAME_TAKEN' });
    const app = await openApp(target, { tables: [define({ sqlName: 'task_rows' })] });
    expect(() => app.tenant('acme').table(board)).toThrow('No table is named "taskboard.board"');
  });
});
