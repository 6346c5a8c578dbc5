import { type App, engineOf } from '../../src/app.js';
import { column, defineTable, delta, fullState, group, tombstone } from '../../src/index.js';
import { CommentAdded, TaskDeleted, TaskSaved } from '../tables/taskboard.js';

export const NAME = 'taskboard.tasks';

/** A counter beside a last value. `owns` and `map` replace the columns of the first group. */
export function tasks({ owns, map, count, ...options }: any = {}): any {
  return defineTable(NAME, {
    key: { taskId: column.text() },
    groups: {
      task: group({
        version: 'version',
        owns: owns ?? { title: column.text() },
        on: [fullState(TaskSaved, map ?? ((e) => ({ title: e.title }))), tombstone(TaskDeleted)] as any,
      }),
      activity: group({
        owns: { comments: column.integer() },
        on: [delta(CommentAdded, count ?? ((e) => ({ comments: e.count })))] as any,
      }),
    },
    ...options,
  });
}

export const comment = (taskId: string, count = 1) => CommentAdded({ taskId, count });

/** Runs SQL in which {name} is one of the store's tables, and {rows} the live generation's. */
export async function sql(app: App, text: string): Promise<any[]> {
  const { db } = engineOf(app);
  const live = (await app.status()).readModels.find(({ state }) => state === 'live');
  const statement = text.replace(/\{(\w+)\}/g, (_, name) =>
    db.dialect.table(name === 'rows' ? `diascope_g${live?.generation}` : name),
  );
  if (statement.startsWith('select')) return db.rows(statement, []);
  await db.transaction((tx) => tx.script([statement]));
  return [];
}

export async function generationTables(app: App): Promise<string[]> {
  const names = (await sql(app, engineOf(app).db.dialect.tableNames.trim())).flat();
  return names.filter((name) => /^diascope_g\d/.test(name)).sort();
}
