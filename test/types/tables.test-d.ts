import { expectTypeOf } from 'vitest';
import { z } from 'zod';
import {
  clear,
  column,
  defineEvent,
  defineTable,
  delta,
  fullState,
  group,
  lookup,
  type RowOf,
  type Tenant,
  tombstone,
} from '../../src/index.js';
import { type board, CommentAdded, ProjectSaved, TaskDeleted, TaskSaved } from '../tables/taskboard.js';

expectTypeOf<RowOf<typeof board>>().toEqualTypeOf<{
  taskId: string;
  title: string;
  projectId: string;
  comments: number;
  projectName: string | null;
}>();

const key = { taskId: column.text() };
const owns = { title: column.text() };
const title = fullState(TaskSaved, (e) => ({ title: e.title }));
const task = group({ version: 'version', owns, on: [title] });
const other = group({
  version: 'log',
  owns: { at: column.timestamp() },
  on: [fullState(CommentAdded, (_, event) => ({ at: event.occurredAt }))],
});

const unsure = defineTable('t', { key, groups: { task, other } });
expectTypeOf<RowOf<typeof unsure>>().toEqualTypeOf<{ taskId: string; title: string | null; at: Date | null }>();
const anchored = defineTable('t', {
  key,
  anchor: 'task',
  groups: { task, other },
  times: { created: 'since' },
  indexes: [['since']],
});
expectTypeOf<RowOf<typeof anchored>>().toEqualTypeOf<{ taskId: string; title: string; at: Date | null; since: Date }>();
const cleared = defineTable('t', {
  key,
  groups: { task: group({ version: 'version', owns, on: [title, clear(TaskDeleted)] }) },
});
expectTypeOf<RowOf<typeof cleared>['title']>().toEqualTypeOf<string | null>();
const first = defineTable('t', {
  key: { id: column.text() },
  groups: {
    task: group({
      version: 'version',
      owns: {},
      insertOnly: { first: column.text() },
      on: [fullState(TaskSaved, (e) => ({ first: e.title }), { key: (e) => ({ id: e.taskId }) })],
    }),
  },
});
expectTypeOf<RowOf<typeof first>>().toEqualTypeOf<{ id: string; first: string | null }>();

const Loose = defineEvent('loose.v1', z.object({ taskId: z.string(), version: z.int().optional() }));
const counted = delta(CommentAdded, () => ({ n: 1 }));
const named = fullState(ProjectSaved, (e) => ({ name: e.name }));

// @ts-expect-error: the event has no such field
fullState(TaskSaved, (e) => ({ title: e.name }));
// @ts-expect-error: an owned column is left out
group({ version: 'version', owns, on: [fullState(TaskSaved, () => ({}))] });
// @ts-expect-error: a column that is not owned
group({ version: 'version', owns, on: [fullState(TaskSaved, () => ({ title: '', extra: 1 }))] });
// @ts-expect-error: a value of the wrong type
group({ version: 'version', owns, on: [fullState(TaskSaved, () => ({ title: 1 }))] });
// @ts-expect-error: no version
group({ owns, on: [title] });
// @ts-expect-error: the event lacks the version
group({ version: 'revision', owns, on: [title] });
// @ts-expect-error: the version is optional
group({ version: 'version', owns, on: [title, tombstone(Loose)] });
// @ts-expect-error: the event lacks the aggregate key
group({ version: 'version', aggregateKey: 'orderId', owns, on: [title] });
// @ts-expect-error: a bare function
group({ version: 'version', owns, on: [() => ({ title: '' })] });
// @ts-expect-error: a delta beside a tombstone
group({ version: 'version', owns: { n: column.integer() }, on: [counted, tombstone(TaskDeleted)] });
// @ts-expect-error: a delta on a real
group({ owns: { n: column.real() }, on: [counted] });
// @ts-expect-error: the event does not name the aggregate
lookup({ by: 'title', version: 'version', owns: { name: column.text() }, on: [named] });
// @ts-expect-error: a column with two owners
defineTable('t', { key, groups: { task, again: task } });
// @ts-expect-error: a column that is owned and insertOnly
defineTable('t', { key, groups: { task: group({ version: 'version', owns, insertOnly: owns, on: [title] }) } });
// @ts-expect-error: the event lacks the key
defineTable('t', { key: { id: column.text() }, groups: { task } });
// @ts-expect-error: the key has another type
defineTable('t', { key: { taskId: column.integer() }, groups: { task } });
// @ts-expect-error: an index on no column
defineTable('t', { key, groups: { task }, indexes: [['colour']] });
const project = lookup({ by: 'projectId', version: 'version', owns: { name: column.text() }, on: [named] });
// @ts-expect-error: a lookup by no column
defineTable('t', { key, groups: { task, project } });

declare const acme: Tenant;
declare const defined: typeof board;
const rows = acme.table(defined);
rows.query({ where: { comments: { gte: 1 }, projectName: null, title: { in: ['a'] } }, orderBy: { comments: 'desc' } });
expectTypeOf(rows.get({ taskId: 't1' })).resolves.toEqualTypeOf<RowOf<typeof board> | undefined>();
// @ts-expect-error: no such column
rows.query({ where: { colour: 'red' } });
// @ts-expect-error: a value of the wrong type
rows.query({ where: { comments: '1' } });
// @ts-expect-error: no such column
rows.query({ orderBy: 'colour' });
// @ts-expect-error: not the key
rows.get({ title: 'a' });
