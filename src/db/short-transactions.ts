import { setTimeout as sleep } from 'node:timers/promises';
import type { Database, Transaction } from './database.js';

/** Writers in other processes poll for SQLite's lock, so they get it only in a gap that is longer than their poll. */
const GAP_MS = 4;
const MS_BETWEEN_GAPS = 50;

/** Does long work as one transaction after another, until `step` says that it is done. Other writers get their turns. */
export async function inShortTransactions<Tx extends Transaction>(
  db: Pick<Database, 'dialect'> & { transaction(work: (tx: Tx) => Promise<boolean>): Promise<boolean> },
  signal: AbortSignal | undefined,
  step: (tx: Tx) => Promise<boolean>,
): Promise<void> {
  for (let gapAt = performance.now(); ; ) {
    signal?.throwIfAborted();
    if (await db.transaction(step)) return;
    if (!db.dialect.hasOneWriter || performance.now() - gapAt < MS_BETWEEN_GAPS) continue;
    await sleep(GAP_MS);
    gapAt = performance.now();
  }
}
