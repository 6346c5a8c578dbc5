import type { Transaction } from '../database.js';
import { quote, type ViewShape } from '../dialect.js';

/** SQLite looks into a view only when it is used, so those that are built on this one are tried before and after. */
export async function replaceView(tx: Transaction, oldName: string, view: ViewShape): Promise<void> {
  const attempt = (name: unknown): Promise<void> => tx.script([`select * from ${quote(name as string)} limit 0`]);
  const working: unknown[] = [];
  for (const [name] of await tx.rows("select name from sqlite_schema where type = 'view' and name <> ?", [oldName]))
    await attempt(name).then(
      () => working.push(name),
      () => {},
    );
  await tx.script([
    `drop view ${quote(oldName)}`,
    `create view ${quote(view.name)} as select ${[...view.columns.values()].join(', ')} ${view.from}`,
  ]);
  for (const name of working) await attempt(name);
}
