import { retry } from '../common/backoff.js';
import { DiascopeError } from '../common/errors.js';
import type { Database, Executor } from './database.js';
import { isUnavailable } from './database-error.js';
import type { Dialect } from './dialect.js';
import { indexesSql, tableSql } from './format/table-declaration.js';
import { FORMAT_VERSION, upgradeSql } from './format/upgrades.js';
import { DECLARED_TABLES } from './store-tables.js';

/** An upgrade locks many tables, and may lose a deadlock to a process that is still at work on them. */
const ATTEMPTS = 5;

/** Brings the store to the newest format, in one transaction. Racing processes take turns, and the later find it done. */
export async function migrate(db: Database): Promise<void> {
  if ((await storedFormat(db)) === FORMAT_VERSION) return;
  await retry(ATTEMPTS, isUnavailable, () =>
    db.transaction(async (tx) => {
      await tx.lockSchema();
      const statements = await formatSql(tx);
      if (statements.length > 0) await tx.script(statements);
    }),
  );
}

/** The statements that create the store, or bring it to the newest format. `db` is only read. */
export async function formatSql(db: Executor): Promise<string[]> {
  const format = await storedFormat(db);
  if (format === FORMAT_VERSION) return [];
  return format === 0 ? createStoreSql(db.dialect) : upgradeSql(db, format);
}

async function storedFormat(db: Executor): Promise<number> {
  if (!(await db.hasTable('diascope_store'))) {
    if (!(await db.hasTable('diascope_backup'))) return 0;
    throw new DiascopeError(
      'CANNOT_OPEN',
      'This file is a backup, not a store. Make one from it with diascope restore.',
    );
  }
  const [store] = await db.all(db.sql.selectFrom('diascope_store').select('format'));
  if (!store) {
    await refuseBoundRole(db);
    throw new DiascopeError('STORE_DAMAGED', 'The table diascope_store is empty. Restore the store from a backup.');
  }
  checkFormat(store.format);
  return store.format;
}

export function checkFormat(format: number): void {
  if (format > FORMAT_VERSION) {
    throw new DiascopeError(
      'FORMAT_TOO_NEW',
      `The store has format ${format}, and this release reads formats up to ${FORMAT_VERSION}. Upgrade diascope.`,
    );
  }
}

/** A store of the newest format. The database makes its ID and key, so that these statements hold no secret. */
function createStoreSql(dialect: Dialect): string[] {
  const { table, randomUuid, beforeTables, afterTables, routines, formatGuard } = dialect;
  const tables = Object.entries(DECLARED_TABLES).flatMap(([name, each]) => [
    ...tableSql(dialect, name, each),
    ...indexesSql(dialect, name, each),
  ]);
  const store = `insert into ${table('diascope_store')} (format, rules, store_id, token_key)
    values (${FORMAT_VERSION}, 0, ${randomUuid}, ${randomUuid} || ${randomUuid})`;
  return [...beforeTables, ...tables, ...routines, ...afterTables, ...formatGuard, store];
}

/** The engine scopes its reads itself. Under the policies it would find every table empty, and say nothing. */
export async function refuseBoundRole(db: Executor): Promise<void> {
  const { rowSecurity } = db.dialect;
  if (!rowSecurity || (await db.rows(rowSecurity.hiddenTables, [])).length === 0) return;
  throw new DiascopeError(
    'NOT_OWNER',
    "Row-level security hides the store's rows from this role. Connect Diascope as its owner, or as a member of that " +
      'role, and keep this one for plain SQL.',
  );
}
