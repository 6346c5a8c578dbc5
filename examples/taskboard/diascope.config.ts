import {
  column,
  defineConfig,
  defineEvent,
  defineRollup,
  defineTable,
  defineView,
  delta,
  fullState,
  group,
  lookup,
  reduce,
  tombstone,
} from 'diascope';
import { z } from 'zod';

export const ProjectSaved = defineEvent(
  'tasks.project.saved.v1',
  z.object({ projectId: z.string(), name: z.string(), version: z.int() }),
);
export const TaskSaved = defineEvent(
  'tasks.task.saved.v1',
  z.object({
    taskId: z.string(),
    projectId: z.string(),
    title: z.string(),
    status: z.enum(['open', 'doing', 'done']),
    version: z.int(),
  }),
);
export const TaskDeleted = defineEvent('tasks.task.deleted.v1', z.object({ taskId: z.string(), version: z.int() }));
export const CommentAdded = defineEvent('tasks.comment.added.v1', z.object({ taskId: z.string(), text: z.string() }));

/** One row a task, made from three aggregates whose events may arrive in any order, and more than once. */
export const board = defineTable('taskboard.board', {
  key: { taskId: column.text() },
  groups: {
    task: group({
      version: 'version',
      owns: { title: column.text(), status: column.text(), projectId: column.text() },
      on: [
        fullState(TaskSaved, (e) => ({ title: e.title, status: e.status, projectId: e.projectId })),
        tombstone(TaskDeleted),
      ],
    }),
    project: lookup({
      by: 'projectId',
      version: 'version',
      owns: { projectName: column.text() },
      on: [fullState(ProjectSaved, (e) => ({ projectName: e.name }))],
    }),
    activity: group({ owns: { comments: column.integer() }, on: [delta(CommentAdded, () => ({ comments: 1 }))] }),
  },
  indexes: [['projectId']],
});

/** Each project's unfinished tasks, and the comments on them. It follows tasks as they move, finish or go. */
export const load = defineRollup('taskboard.load', {
  from: board,
  key: { projectId: column.text() },
  sums: { tasks: column.integer(), comments: column.integer() },
  row: ({ projectId, status, comments }) => (status === 'done' ? undefined : { projectId, tasks: 1, comments }),
});

type Status = 'open' | 'doing' | 'done';

const noProgress = () => ({
  counts: { open: 0, doing: 0, done: 0 },
  /** Each task's newest version, with its status while it is in the project. */
  tasks: new Map<string, { version: number; status: Status | undefined }>(),
});

/** A reducer gets events in log order, so it passes over late ones itself. */
function move(
  state: ReturnType<typeof noProgress>,
  { taskId, version }: { taskId: string; version: number },
  status?: Status,
) {
  const known = state.tasks.get(taskId);
  if (known && known.version >= version) return state;
  if (known?.status) state.counts[known.status]--;
  if (status) state.counts[status]++;
  state.tasks.set(taskId, { version, status });
  return state;
}

/** One project's tasks by status, reduced when somebody asks. */
export const progress = defineView('taskboard/progress', {
  version: '1',
  parameterSchema: z.object({ projectId: z.string() }),
  initial: noProgress,
  on: [
    reduce(TaskSaved, (state, e, { parameters }) =>
      move(state, e, e.projectId === parameters.projectId ? e.status : undefined),
    ),
    reduce(TaskDeleted, (state, e) => move(state, e)),
  ],
});

export default defineConfig({
  database: './taskboard.db',
  tables: [board, load],
  views: [progress],
  // Everybody in a tenant may see all of its projects.
  authorize: () => ({ allowed: true }),
});
