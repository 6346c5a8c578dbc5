import { randomUUID } from 'node:crypto';
import type { Transaction } from '../db/database.js';
import { STORE_TABLES } from './table-list.js';

/**
 * Empties the store and gives it a new ID. Read models keep their generations and start again from nothing, so that
 * workers in other processes carry on.
 */
export async function reset(tx: Transaction): Promise<{ storeId: string }> {
  const storeId = randomUUID();
  await tx.lockSchema();
  // These two come first: they wait for the commits and batches under way, and fail those that were prepared before.
  await tx.run(tx.sql.updateTable('diascope_store').set({ store_id: storeId }));
  await tx.run(
    tx.sql.updateTable('diascope_checkpoints').set((column) => ({ position: 0, revision: column('revision', '+', 1) })),
  );
  const tables = STORE_TABLES.filter(({ role }) => role !== 'setup').map(({ name }) => name);
  await tx.script(tables.map((name) => `delete from ${tx.dialect.table(name)}`));
  tx.notify('log');
  tx.notify('progress');
  return { storeId };
}
