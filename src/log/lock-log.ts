import type { Transaction } from '../db/database.js';

/** Makes every commit to the log wait until `tx` ends. Its later statements see all that came before. */
export async function lockLog(tx: Transaction): Promise<void> {
  await tx.run(tx.sql.updateTable('diascope_store').set((store) => ({ rules: store.ref('rules') })));
}
