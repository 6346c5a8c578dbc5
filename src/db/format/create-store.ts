import type { Transaction } from '../database.js';
import type { Dialect } from '../dialect.js';
import { documentTables } from './document-tables.js';
import { erasureTables } from './erasure-tables.js';
import { feedTables } from './feed-tables.js';
import { intakeTables } from './intake-tables.js';
import { logTables } from './log-tables.js';
import { rebuildTables } from './rebuild-tables.js';
import { runnerTables } from './runner-tables.js';
import { targetTables } from './target-tables.js';
import { viewTables } from './view-tables.js';

/** Format 1. */
export function createStore(tx: Transaction): Promise<void> {
  return tx.script(createStoreSql(tx.dialect));
}

/** The database makes the store's ID and key, so that these statements hold no secret. */
export function createStoreSql(dialect: Dialect): string[] {
  const { table, randomUuid, beforeTables, afterTables } = dialect;
  const parts = [
    logTables,
    intakeTables,
    documentTables,
    runnerTables,
    rebuildTables,
    targetTables,
    viewTables,
    erasureTables,
    feedTables,
  ];
  const store = `insert into ${table('diascope_store')} (format, rules, store_id, token_key)
    values (1, 0, ${randomUuid}, ${randomUuid} || ${randomUuid})`;
  return [...beforeTables, ...parts.flatMap((part) => part(dialect)), ...afterTables, store];
}
