// What a table does to the database's schema over the life of a generation.

import { DiascopeError, hasCode, messageOf } from '../../../common/errors.js';
import { cannotCarry } from '../../../db/carry-over.js';
import type { Database, Executor, Transaction } from '../../../db/database.js';
import { isUnavailable } from '../../../db/database-error.js';
import type { Dialect } from '../../../db/dialect.js';
import { columnList } from '../../../db/row-shape.js';
import { type Generation, liveGeneration } from '../../../runner/generations.js';
import type { Lifecycle } from '../../../runner/read-model.js';
import { TablePlan } from '../fold/table-plan.js';
import { storedSqlName, storedTable } from './table-shape.js';
import { physicalName, type TableStorage } from './table-storage.js';

const DEPENDENT_OBJECTS = '2BP01';

export function storageLifecycle(storageOf: (generation: number) => TableStorage): Required<Omit<Lifecycle, 'sweep'>> {
  return {
    create: (tx, generation) => createStorage(tx, storageOf(generation.id), generation),
    async finish(tx, { id }) {
      const storage = storageOf(id);
      await createIndexes(tx, storage);
      const { table, columns } = storage.rows;
      if (tx.dialect.roughStatistics) await tx.script(tx.dialect.roughStatistics(table, columnList(columns)));
    },
    clearForSwap,
    activate: (tx, { id }, previous) => publishStorage(tx, storageOf(id), previous as Generation),
    drop: dropStorage,
  };
}

/**
 * A building generation gets the view when it is swapped in, and its read indexes when it is full. A join or a rollup has
 * those from the start, since the writers of its inputs would wait while they were made.
 */
function creationSql(dialect: Dialect, storage: TableStorage, state: Generation['state']): string[] {
  const read = state === 'live' || storage.plan.table.kind !== 'table';
  const tables = [...storage.createTables(dialect, { read }), ...securitySql(dialect, storage)];
  return state === 'live' ? [...tables, viewSql(dialect, storage)] : tables;
}

function viewSql(dialect: Dialect, storage: TableStorage): string {
  const { name, columns, from } = storage.view(dialect);
  return `create view ${dialect.table(name)}${dialect.rowSecurity?.viewOptions ?? ''} as select ${[...columns.values()].join(', ')} ${from}`;
}

function securitySql({ rowSecurity, table }: Dialect, { rows, shapes, plan, visible }: TableStorage): string[] {
  if (!rowSecurity) return [];
  return [
    ...shapes.flatMap((shape) => rowSecurity.seal(table(shape.table))),
    ...rowSecurity.admit(table(rows.table), table(plan.table.sqlName), visible),
  ];
}

async function createStorage(tx: Transaction, storage: TableStorage, { state }: Generation): Promise<void> {
  const { name, sqlName } = storage.plan.table;
  const replaced = state === 'live' ? undefined : await liveGeneration(tx, name);
  if ((!replaced || storedSqlName(replaced.shape) !== sqlName) && (await tx.hasTable(sqlName))) {
    throw new DiascopeError(
      'NAME_TAKEN',
      `${name} needs the SQL name ${sqlName}, which the database already has. Give the table another \`sqlName\`.`,
    );
  }
  await tx.script(creationSql(tx.dialect, storage, state));
}

/**
 * No limit is set on the texts in a relation's index, so PostgreSQL may refuse one. Queries work without those indexes, and
 * a job adds the ones that fit once the generation is live.
 */
async function createIndexes(tx: Transaction, storage: TableStorage): Promise<void> {
  try {
    await tx.script(['savepoint indexes', ...storage.createIndexes(tx.dialect)]);
  } catch (error) {
    if (!hasCode(error, 'DATA_REFUSED')) throw error;
    await tx.script(['rollback to savepoint indexes', ...storage.createIndexes(tx.dialect, [])]);
  }
}

/** Points the table's name at `storage`, which inherits what users have added to the generation before. */
async function publishStorage(tx: Transaction, storage: TableStorage, previous: Generation): Promise<void> {
  await refusingSwap(previous, async () => {
    const view = storedSqlName(previous.shape);
    await refuseAddedColumns(tx, previous);
    const successors = await tablesOf(tx, storage.generation);
    for (const table of await tablesOf(tx, previous.id)) {
      const successor = table.replace(physicalName(previous.id), storage.rows.table);
      if (successors.includes(successor)) await tx.handOver(table, successor, view);
    }
    // A user may have dropped the view, and a rebuild is how it is brought back.
    if (await tx.hasTable(view)) await tx.replaceView(view, storage.view(tx.dialect));
    else await tx.script([viewSql(tx.dialect, storage)]);
  });
}

/** No event gives the values of a column that a user has added. The engine's own columns start with an underscore. */
async function refuseAddedColumns(tx: Transaction, previous: Generation): Promise<void> {
  const own = new TablePlan(storedTable(previous)).layout.columns.map(({ name }) => name);
  const stored = (await tx.rows(tx.dialect.columnNames, [])) as [table: string, column: string][];
  const [, added] =
    stored.find(
      ([table, name]) => table === physicalName(previous.id) && !name.startsWith('_') && !own.includes(name),
    ) ?? [];
  if (added) throw cannotCarry(`column ${added}`, 'a rebuild has no values for it.');
}

export async function dropStorage(tx: Transaction, generation: Generation): Promise<void> {
  const own = await tablesOf(tx, generation.id);
  await refusingSwap(generation, () => tx.script(own.map((name) => `drop table ${tx.dialect.table(name)}`)));
}

/**
 * PostgreSQL vacuums a table that has just been filled. A swap would wait for that, and live writes would wait for the
 * swap.
 */
export async function clearForSwap(db: Database, generation: Generation): Promise<void> {
  for (const name of await tablesOf(db, generation.id)) {
    await db.interruptUpkeep?.(name).catch((error: unknown) => {
      // Another process has made the swap.
      if (!hasCode(error, 'MISSING_TABLE')) throw error;
    });
  }
}

async function tablesOf(db: Executor, id: number): Promise<string[]> {
  const prefix = physicalName(id);
  const names = (await db.rows(db.dialect.tableNames, [])).flat() as string[];
  return names.filter((name) => name === prefix || name.startsWith(`${prefix}_`));
}

async function refusingSwap({ name }: Generation, work: () => Promise<void>): Promise<void> {
  try {
    await work();
  } catch (error) {
    if (isUnavailable(error)) throw error;
    // PostgreSQL names the objects that depend on a table only in the error's detail.
    const { code, detail } = ((error as Error).cause ?? {}) as { code?: string; detail?: string };
    throw new DiascopeError(
      'SWAP_REFUSED',
      `The new rows of ${name} cannot be swapped in, since something that was added to the table does not fit them. ` +
        `Change or drop it, and rebuild again. The old rows go on serving. ${messageOf(error)}` +
        (code === DEPENDENT_OBJECTS ? `: ${detail}` : ''),
      { cause: error },
    );
  }
}
