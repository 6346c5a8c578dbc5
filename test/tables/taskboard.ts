import { onTestFinished } from 'vitest';
import { z } from 'zod';
import {
  type App,
  type Config,
  column,
  defineEvent,
  defineTable,
  delta,
  fullState,
  group,
  lookup,
  open,
  tombstone,
} from '../../src/index.js';
import type { TestDatabase } from '../support/databases.js';

export const TaskSaved = defineEvent(
  'tasks.task.saved.v1',
  z.object({ taskId: z.string(), projectId: z.string(), title: z.string(), version: z.int() }),
);
export const TaskDeleted = defineEvent('tasks.task.deleted.v1', z.object({ taskId: z.string(), version: z.int() }));
export const CommentAdded = defineEvent(
  'tasks.comment.added.v1',
  z.object({ taskId: z.string(), count: z.number().default(1) }),
);
export const ProjectSaved = defineEvent(
  'tasks.project.saved.v1',
  z.object({ projectId: z.string(), name: z.string(), version: z.int() }),
);
export const ProjectDeleted = defineEvent(
  'tasks.project.deleted.v1',
  z.object({ projectId: z.string(), version: z.int() }),
);

export const board = defineTable('taskboard.board', {
  key: { taskId: column.text() },
  groups: {
    task: group({
      version: 'version',
      owns: { title: column.text(), projectId: column.text() },
      on: [fullState(TaskSaved, (e) => ({ title: e.title, projectId: e.projectId })), tombstone(TaskDeleted)],
    }),
    activity: group({
      owns: { comments: column.integer() },
      on: [delta(CommentAdded, (e) => ({ comments: e.count }))],
    }),
    project: lookup({
      by: 'projectId',
      version: 'version',
      owns: { projectName: column.text() },
      on: [fullState(ProjectSaved, (e) => ({ projectName: e.name })), tombstone(ProjectDeleted)],
    }),
  },
  indexes: [['projectId']],
});

export const saved = (taskId: string, version = 1, title = `v${version}`, projectId = 'p1') =>
  TaskSaved({ taskId, projectId, title, version });

/** Opens an app that is closed when the test ends: on a new database, or on the path or URL given. */
export async function openApp(database: TestDatabase | string, config: Config = { tables: [board] }): Promise<App> {
  const app = await open({ ...config, database: typeof database === 'string' ? database : await database.create() });
  onTestFinished(() => app.close());
  return app;
}

/** Catches up, and gives all of a tenant's rows in key order. */
export async function rowsOf(app: App, table: any = board, tenant = 'acme'): Promise<any[]> {
  await app.catchUp();
  const rows: unknown[] = [];
  let cursor: string | undefined;
  do {
    const page = await app.tenant(tenant).table(table).query({ limit: 5000, cursor });
    rows.push(...page.rows);
    cursor = page.nextCursor;
  } while (cursor);
  return rows;
}
