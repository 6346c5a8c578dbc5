import { type Addition, cannotCarry, carryOver, mentionsOf } from '../carry-over.js';
import type { Transaction } from '../database.js';
import { quote, type ViewShape } from '../dialect.js';

/** A row of `sqlite_schema`. */
export type SchemaObject = [type: string, name: string, table: string, sql: string];

/** The engine makes its own indexes with each table, and triggers while it adds one. */
const OWN_INDEX = /^diascope_g\d+(_of_.+)?_(i|by)\d+(_draft_\w+)?$/;
const TRIGGER_EVENT = /\s(insert|delete|update)\s+(?:of\s(.+?)\s)?\s*on\s/is;

async function schemaObjects(tx: Transaction): Promise<SchemaObject[]> {
  const objects = await tx.rows('select type, name, tbl_name, sql from sqlite_schema where sql is not null', []);
  return objects as SchemaObject[];
}

export async function handOver(tx: Transaction, from: string, to: string, view: string): Promise<void> {
  const objects = (await schemaObjects(tx)).filter(
    ([, name, , sql]) => name !== from && name !== view && !OWN_INDEX.test(name) && mentionsOf(from).test(sql),
  );
  for (const [type, name] of objects)
    if (type === 'view' || type === 'table')
      throw cannotCarry(`${type} ${name}`, `it refers to ${from}, which every rebuild replaces. Use ${view} instead.`);
  await keepingWorking(tx, () =>
    carryOver(
      objects.map(([type, name, , sql]) => [
        `${type} ${name}`,
        `drop ${type} ${quote(name)}; ${sql.replace(mentionsOf(from), to)}`,
      ]),
      (sql) => tx.script([sql]),
    ),
  );
}

/** SQLite looks into a view or a trigger only when it is used, so each is compiled before and after the change. */
async function keepingWorking(tx: Transaction, change: () => Promise<void>): Promise<void> {
  const compile = (sql: string): Promise<void> => tx.script([`explain ${sql}`]);
  const working = new Set<string>();
  for (const [name, sql] of await probes(tx))
    await compile(sql).then(
      () => working.add(name),
      () => {},
    );
  await change();
  await carryOver(
    (await probes(tx)).filter(([name]) => working.has(name)),
    compile,
  );
}

/** For each view and trigger, a statement that uses it. */
async function probes(tx: Transaction): Promise<Addition[]> {
  const found: Addition[] = [];
  for (const [type, name, table, sql] of await schemaObjects(tx)) {
    if (type === 'view') found.push([`view ${name}`, `select * from ${quote(name)}`]);
    if (type === 'trigger') found.push([`trigger ${name}`, await firing(tx, table, sql)]);
  }
  return found;
}

async function firing(tx: Transaction, table: string, trigger: string): Promise<string> {
  const [, event = '', columns] = TRIGGER_EVENT.exec(trigger) ?? [];
  if (/insert/i.test(event)) return `insert into ${quote(table)} default values`;
  if (/delete/i.test(event)) return `delete from ${quote(table)}`;
  const [[first = 'rowid'] = []] = await tx.rows('select name from pragma_table_info(?)', [table]).catch(() => []);
  const changed = columns?.split(',') ?? [quote(first as string)];
  return `update ${quote(table)} set ${changed.map((column) => `${column} = null`)}`;
}

export async function replaceView(tx: Transaction, oldName: string, view: ViewShape): Promise<void> {
  // Dropping a view drops its triggers.
  const triggers = (await schemaObjects(tx)).filter(
    ([type, , table]) => type === 'trigger' && table.toLowerCase() === oldName,
  );
  const target = new RegExp(`(?<=\\son\\s*\\W?)${mentionsOf(oldName).source}`, 'i');
  await keepingWorking(tx, async () => {
    await tx.script([
      `drop view ${quote(oldName)}`,
      `create view ${quote(view.name)} as select ${[...view.columns.values()].join(', ')} ${view.from}`,
    ]);
    await carryOver(
      triggers.map(([, name, , sql]) => [`trigger ${name}`, sql.replace(target, view.name)]),
      (sql) => tx.script([sql]),
    );
  });
}
