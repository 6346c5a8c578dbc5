import {
  belongsTo,
  column,
  defineConsumer,
  defineDocument,
  defineDomain,
  defineEvent,
  defineJoin,
  defineProjector,
  defineRollup,
  defineTable,
  defineTimer,
  defineView,
  delta,
  evolve,
  fullState,
  group,
  lookup,
  monotonicDelete,
  monotonicUpsert,
  reduce,
  tombstone,
} from 'diascope';
import { redisStore } from 'diascope/redis';
import { z } from 'zod';

const [text, int] = [z.string(), z.int()];
const event = (type, fields) => defineEvent(type, z.object({ ...fields, owner: text }));
const Saved = event('task.saved', { taskId: text, projectId: text, title: text, version: int });
const Deleted = event('task.deleted', { taskId: text, version: int });
const Commented = event('task.commented', { taskId: text });
const ProjectSaved = event('project.saved', { projectId: text, name: text, version: int });
export const Paid = event('paid', { account: text, amount: int });
const Ticked = event('ticked', { lane: text });
const Rang = defineEvent('rang', z.object({ lane: text, at: int, part: int, noise: z.number() }));
export const EVENTS = [Saved, Deleted, Commented, ProjectSaved, Paid, Ticked];

const boardNamed = (name) =>
  defineTable(name, {
    key: { taskId: column.text() },
    groups: {
      task: group({
        version: 'version',
        owns: { title: column.text(), projectId: column.text(), owner: column.text() },
        on: [fullState(Saved, ({ title, projectId, owner }) => ({ title, projectId, owner })), tombstone(Deleted)],
      }),
      activity: group({ owns: { comments: column.integer() }, on: [delta(Commented, () => ({ comments: 1 }))] }),
      project: lookup({
        by: 'projectId',
        version: 'version',
        owns: { projectName: column.text() },
        on: [fullState(ProjectSaved, ({ name }) => ({ projectName: name }))],
      }),
    },
  });

/** A rebuild would repair what a fault had broken, so only the second is ever rebuilt. */
export const board = boardNamed('board');
export const rebuilt = boardNamed('rebuilt');

export const load = defineRollup('load', {
  from: board,
  key: { projectId: column.text() },
  sums: { tasks: column.integer(), comments: column.integer() },
  row: ({ projectId, comments }) => ({ projectId, tasks: 1, comments }),
});

/** A task with the sums of its project. Its inputs are `board` twice over, directly and through `load`. */
export const shares = defineJoin('shares', {
  from: board,
  relations: { project: belongsTo(load, { by: 'projectId' }) },
  columns: { siblings: column.integer(), comments: column.integer() },
  row: ({ comments }, { project }) => ({ siblings: project.tasks - 1, comments }),
});

export const spread = defineRollup('spread', {
  from: shares,
  key: { siblings: column.integer() },
  sums: { tasks: column.integer() },
  maximums: { comments: column.integer() },
  row: ({ siblings, comments }) => ({ siblings, tasks: 1, comments }),
});

/** How many writes each lane has made. */
export const ticks = defineTable('ticks', {
  key: { lane: column.text() },
  groups: { total: group({ owns: { count: column.integer() }, on: [delta(Ticked, () => ({ count: 1 }))] }) },
});

/** The number of each lane's last write, in Redis. */
export const latest = defineTable('latest', {
  store: 'redis',
  key: { lane: column.text() },
  groups: {
    write: group({
      version: 'log',
      owns: { n: column.integer() },
      on: [fullState(Ticked, (_, { id }) => ({ n: Number(id.split('-')[1]) }))],
    }),
  },
});

const titles = defineConsumer('titles', {
  key: { taskId: column.text() },
  groups: { task: { owns: { title: column.text() } } },
  on: (handle) => [
    handle(Saved, async ({ taskId, title, version }, unit) =>
      monotonicUpsert(unit, 'task', { key: { taskId }, version, values: { title } }),
    ),
    handle(Deleted, ({ taskId, version }, unit) => monotonicDelete(unit, 'task', { key: { taskId }, version })),
  ],
});

/** Every fifth write of a lane gives it a new time, which has long passed. Racing workers make different events of it. */
export const alarmAt = ({ count }) => Math.floor(count / 5);
const alarm = defineTimer('alarm', {
  from: ticks,
  since: 'start',
  at: (row) => new Date(alarmAt(row)),
  append: ({ lane }, { at }) => [0, 1].map((part) => Rang({ lane, at: at.getTime(), part, noise: Math.random() })),
});

const { release, redis } = JSON.parse(process.env.CHAOS);

/** The same counts, times the version that made them. The code of a bad release fails on the events of one lane. */
export const released = defineTable('released', {
  version: release.version,
  key: { lane: column.text() },
  groups: {
    total: group({
      owns: { count: column.integer(), weight: column.integer() },
      on: [
        delta(Ticked, ({ lane }) => {
          if (release.isBad && lane === 'a0') throw new Error('This release has a bug');
          return { count: 1, weight: release.version };
        }),
      ],
    }),
  },
});

export const Ticks = defineDocument('ticks', z.object({ count: int }));
export const [Atomic, Eventual] = ['atomic', 'eventual'].map((type) =>
  defineDocument(type, z.object({ balance: int, last: int })),
);
const pay = (document) =>
  evolve(Paid, document, {
    id: ({ account }) => account,
    apply: (account, { amount }) => ({ balance: (account?.balance ?? 0) + amount, last: amount }),
  });
const tick = evolve(Ticked, Ticks, { id: ({ lane }) => lane, apply: (ticks) => ({ count: (ticks?.count ?? 0) + 1 }) });

export const tickView = defineView('chaos/ticks', {
  version: '1',
  initial: () => ({}),
  on: [reduce(Ticked, (counts, { lane }) => ({ ...counts, [lane]: (counts[lane] ?? 0) + 1 }))],
});

export const domains = [board, rebuilt].map((table) =>
  defineDomain(table.name, {
    table,
    record: z.object({ title: text, owner: text, comments: int, project: text.nullable() }),
    project: ({ taskId, title, owner, comments, projectName }) => ({
      sourceId: taskId,
      title,
      owner,
      comments,
      project: projectName,
    }),
  }),
);

/** Without `released`, which only the workers apply. */
export const models = {
  tables: [board, rebuilt, load, shares, spread, ticks, latest, titles],
  stores: { redis: redisStore({ url: redis }) },
  projectors: [
    defineProjector('atomic', { mode: 'atomic', on: [pay(Atomic)] }),
    defineProjector('eventual', { mode: 'eventual', on: [pay(Eventual), tick] }),
  ],
  timers: [alarm],
  views: [tickView],
  authorize: () => ({ allowed: true }),
};
