import { randomUUID } from 'node:crypto';
import type { Executor, Transaction } from './executor.js';

/** Gives the store a new ID. It waits for the commits under way, and fails those that were prepared before. */
export async function renewStoreId(tx: Transaction, cause: 'reset' | 'rewind'): Promise<string> {
  const storeId = randomUUID();
  const [store] = await tx.all(tx.sql.selectFrom('diascope_store').select('store_id'));
  await tx.run(tx.sql.updateTable('diascope_store').set({ store_id: storeId }));
  await retire(tx, store?.store_id as string, cause);
  return storeId;
}

export async function retire(tx: Transaction, store_id: string, cause: 'reset' | 'rewind'): Promise<void> {
  const row = { store_id, cause, time: Date.now(), details: null };
  await tx.run(
    tx.sql
      .insertInto('diascope_former_ids')
      .values(row)
      .onConflict((conflict) => conflict.doNothing()),
  );
}

/** Whether the store gave up this ID because it had lost writes. */
export async function wasRewound(db: Executor, storeId: string): Promise<boolean> {
  return (await causeOf(db, storeId)) === 'rewind';
}

/** Whether the store has gone back from what it held under this ID, by losing writes or by the restore of a backup. */
export async function wasSuperseded(db: Executor, storeId: string): Promise<boolean> {
  const cause = await causeOf(db, storeId);
  return cause === 'rewind' || cause === 'restore';
}

/** Records that a backup has taken the place of all that was reset here, and of the stores with the `others` IDs. */
export async function supersede(tx: Transaction, others: Iterable<string>): Promise<void> {
  for (const id of others) await retire(tx, id, 'reset');
  await tx.run(tx.sql.updateTable('diascope_former_ids').set({ cause: 'restore' }).where('cause', '=', 'reset'));
}

async function causeOf(db: Executor, storeId: string): Promise<string | undefined> {
  const former = db.sql.selectFrom('diascope_former_ids').select('cause').where('store_id', '=', storeId);
  return (await db.all(former))[0]?.cause;
}

export async function formerIds(db: Executor): Promise<string[]> {
  return (await db.all(db.sql.selectFrom('diascope_former_ids').select('store_id'))).map(({ store_id }) => store_id);
}
