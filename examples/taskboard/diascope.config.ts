import { column, defineConfig, defineEvent, defineTable, delta, fullState, group, lookup, tombstone } from 'diascope';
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

export default defineConfig({ database: './taskboard.db', tables: [board] });
