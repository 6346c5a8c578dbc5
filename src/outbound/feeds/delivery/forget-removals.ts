import type { Database } from '../../../db/database.js';
import type { RowProjector } from '../source/project-rows.js';
import { Ledger } from './ledger.js';
import { parkedAmong } from './parked.js';
import { PAGE_SIZE, undeliveredRecords } from './queue.js';
import { lockStream } from './streams.js';

/** Drops from the ledger those of a tenant's records of which the receiver has only the id. */
export async function forgetRemovals(
  db: Database,
  stream: number,
  tenant: string,
  projector: RowProjector,
): Promise<void> {
  const ledger = new Ledger(stream);
  for await (const entries of ledger.pages(db, tenant, PAGE_SIZE)) {
    const removals = entries.filter((entry) => projector.isRemoval(entry));
    if (removals.length === 0) continue;
    await db.transaction(async (tx) => {
      await lockStream(tx, stream);
      const identities = removals.map(({ identity }) => identity);
      const rejected = await parkedAmong(tx, stream, identities);
      const undelivered = new Set([...(await undeliveredRecords(tx, stream, tenant)), ...rejected]);
      await ledger.forget(
        tx,
        removals.filter(({ identity }) => !undelivered.has(identity)),
      );
    });
  }
}
