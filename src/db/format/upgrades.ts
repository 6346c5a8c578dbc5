import type { Executor } from '../database.js';
import type { Dialect } from '../dialect.js';
import { DECLARED_TABLES } from '../store-tables.js';
import { numericViewsSql } from './decimal-views.js';
import { addColumnsSql, indexesSql, type TableDeclarations, tableSql } from './table-declaration.js';

export const FORMAT_VERSION = 2;

/** A change that does not follow from the declarations. It runs once the new tables, columns and indexes are there. */
interface UpgradeStep {
  /** The first format that has the change. */
  readonly format: number;
  /** True if it rewrites rows that a backup keeps. It then runs after the restore of an older backup too. */
  readonly afterRestore?: true;
  sql(dialect: Dialect): readonly string[];
}

/** A released step never changes, and none may rewrite the events. */
const STEPS: readonly UpgradeStep[] = [
  { format: 2, sql: (dialect) => dialect.identifyRows(dialect.table('diascope_store')) },
  { format: 2, sql: linkRollups },
  { format: 2, sql: pauseByName },
  { format: 2, sql: ({ table }) => [`drop index if exists ${table('diascope_document_holds_by_event')}`] },
];

/** The statements that bring a store of an older format to the newest. `db` is only read. */
export async function upgradeSql(db: Executor, from: number): Promise<string[]> {
  const { dialect } = db;
  const indexes = new Set((await db.rows(dialect.indexNames, [])).flat());
  return [
    ...(await missingColumnsSql(db, DECLARED_TABLES)),
    ...Object.entries(DECLARED_TABLES).flatMap(([name, each]) => indexesSql(dialect, name, each, indexes)),
    ...(from < 2 ? await numericViewsSql(db) : []),
    ...STEPS.filter(({ format }) => format > from).flatMap((step) => step.sql(dialect)),
    ...dialect.routines,
    ...dialect.formatGuard,
    // The leases of the older release are freed at once.
    `delete from ${dialect.table('diascope_workers')}`,
    `update ${dialect.table('diascope_store')} set format = ${FORMAT_VERSION}`,
  ];
}

/** The statements that bring the rows restored from a backup of the format `from` to the newest. */
export function upgradeRestoredSql(dialect: Dialect, from: number): string[] {
  return STEPS.filter(({ format, afterRestore }) => afterRestore && format > from).flatMap((step) => step.sql(dialect));
}

/** The statements that add what `db` lacks of these tables and their columns. */
export async function missingColumnsSql(db: Executor, tables: TableDeclarations): Promise<string[]> {
  const { dialect } = db;
  const found = await db.rows(dialect.columnNames, []);
  return Object.entries(tables).flatMap(([name, declaration]) => {
    const columns = new Set(found.filter(([table]) => table === name).map(([, column]) => column));
    if (columns.size > 0) return addColumnsSql(dialect, name, declaration, columns);
    return [...tableSql(dialect, name, declaration), ...(dialect.rowSecurity?.seal(dialect.table(name)) ?? [])];
  });
}

/** In format 1 a read model's pause was a column of its live generation. */
function pauseByName({ table, now }: Dialect): string[] {
  return [
    `insert into ${table('diascope_paused_jobs')} (name, paused_at)
     select name, ${now} from ${table('diascope_generations')} where paused = 1 and state = 'live' on conflict do nothing`,
  ];
}

/** In format 1 a rollup named its table only in its shape, and had missed changes wherever it stood apart from that table. */
function linkRollups({ table }: Dialect): string[] {
  const [generations, checkpoints] = [table('diascope_generations'), table('diascope_checkpoints')];
  return [
    `update ${generations} as rollups set inputs = '[' || coalesce((
       select id from ${generations} source where source.state = 'live' and rollups.state = 'live'
         and replace(rollups.shape, '"from":"' || source.name || '"', '') <> rollups.shape), 0) || ']'
     where kind = 'rollup' and state <> 'retired'`,
    `update ${checkpoints} as own set position = -1 where exists (
       select 1 from ${generations} rollups join ${checkpoints} source on rollups.inputs = '[' || source.generation || ']'
       where rollups.id = own.generation and source.partition = own.partition and source.position <> own.position)`,
  ];
}
