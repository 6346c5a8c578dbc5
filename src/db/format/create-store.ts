import { randomBytes, randomUUID } from 'node:crypto';
import type { Transaction } from '../database.js';
import { documentTables } from './document-tables.js';
import { feedTables } from './feed-tables.js';
import { intakeTables } from './intake-tables.js';
import { logTables } from './log-tables.js';
import { rebuildTables } from './rebuild-tables.js';
import { runnerTables } from './runner-tables.js';
import { viewTables } from './view-tables.js';

/** Format 1. */
export async function createStore(tx: Transaction): Promise<void> {
  const { dialect } = tx;
  const parts = [logTables, intakeTables, documentTables, runnerTables, rebuildTables, viewTables, feedTables];
  await tx.script([...dialect.beforeTables, ...parts.flatMap((part) => part(dialect)), ...dialect.afterTables]);
  const store = { format: 1, rules: 0, store_id: randomUUID(), token_key: randomBytes(32).toString('base64url') };
  await tx.run(tx.sql.insertInto('diascope_store').values(store));
}
