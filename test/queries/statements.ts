import { vi } from 'vitest';
import { type App, engineOf } from '../../src/app.js';

/** Records the statements of the app's queries, in a snapshot or not. `after` runs before a statement's rows are used. */
export function spyOnStatements(app: App, after?: (rows: unknown[][]) => unknown) {
  const { db } = engineOf(app);
  const statements: [sql: string, parameters: any][] = [];
  const recording = (read: any) => async (sql: string, parameters: any, tenant?: string) => {
    statements.push([sql, parameters]);
    const rows = await read(sql, parameters, tenant);
    await after?.(rows);
    return rows;
  };
  const [timedRows, timedSnapshot] = [db.timedRows.bind(db), db.timedSnapshot.bind(db)];
  vi.spyOn(db, 'timedRows').mockImplementation(recording(timedRows));
  vi.spyOn(db, 'timedSnapshot').mockImplementation((work, tenant) =>
    timedSnapshot((snapshot) => work({ rows: recording(snapshot.rows.bind(snapshot)) } as any), tenant),
  );
  return statements;
}
