import { type App, column, defineRollup } from '../../src/index.js';
import type { TestDatabase } from '../support/databases.js';
import { board, openApp, saved } from '../tables/taskboard.js';

export const loadOf = (options: object = {}, from: any = board): any =>
  defineRollup('taskboard.load', {
    from,
    key: { projectId: column.text() },
    sums: { tasks: column.integer(), comments: column.integer() },
    row: ({ projectId, comments }: any) => ({ projectId, tasks: 1, comments }),
    ...options,
  });
export const load = loadOf();
/** It fails on a task whose title is `bad`. */
export const fussy = loadOf({
  row: ({ projectId, title, comments }: any) => ({ projectId, tasks: title === 'bad' ? 0.5 : 1, comments }),
});

export const group = (projectId: string, tasks: number, comments = 0) => ({ projectId, tasks, comments });
export const write = (app: App, ...events: any[]) => app.tenant('acme').append(events);
/** Without catching up. */
export const stored = async (app: App, table: any = load) => (await app.tenant('acme').table(table).query()).rows;
export const statusOf = async (app: App, name = load.name) =>
  (await app.status()).readModels.find((each) => each.name === name);

/** A store with two tasks of p1, applied by an app that is closed again. */
export async function storeWith(database: TestDatabase, ...tables: any[]): Promise<string> {
  const target = await database.create();
  const app = await openApp(target, { tables });
  await write(app, saved('t1'), saved('t2'));
  await app.catchUp();
  await app.close();
  return target;
}
