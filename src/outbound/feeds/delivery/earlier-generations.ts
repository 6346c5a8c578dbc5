// An erasure asks the live generation which rows its events wrote to, and an earlier one may have written them to other
// rows. A receiver holds an earlier generation's state until the stream has walked the new one and the record has arrived.

import type { Transaction } from '../../../db/database.js';
import { generationsInUse } from '../../../runner/generations.js';
import { EARLIER, hasEarlierState, Ledger, type LedgerEntry } from './ledger.js';
import { parkedPages } from './parked.js';
import { PAGE_SIZE, undeliveredRecords } from './queue.js';
import type { Progress, Stream, Watch } from './streams.js';

/** For the transaction that ends the first walk of a generation. Every later erasure then counts the marked records. */
export async function markUndelivered(tx: Transaction, stream: number): Promise<void> {
  for await (const entries of undelivered(tx, stream)) {
    const marked = entries.map((entry) => ({ ...entry, earlier: EARLIER.ofOtherRows }));
    if (marked.length > 0) await new Ledger(stream).write(tx, marked);
  }
}

/** Whether the receiver may hold states of the tenant's records that no row of the live generations accounts for. */
export async function mayHoldEarlierRows(tx: Transaction, stream: Stream, tenant: string): Promise<boolean> {
  const tables = (JSON.parse(stream.watches) as Watch[]).map(({ table }) => table);
  if (tables.length === 0) return false;
  const { generations = '', nextWalkAt }: Progress = JSON.parse(stream.progress);
  const live = (await generationsInUse(tx)).filter(({ name, state }) => state === 'live' && tables.includes(name));
  if (nextWalkAt === undefined || live.some(({ id }) => !generations.split(',').includes(String(id))))
    return (await new Ledger(stream.id).page(tx, { tenant }, 1)).length > 0;
  for await (const entries of undelivered(tx, stream.id, tenant))
    if (entries.some(({ earlier }) => earlier === EARLIER.ofOtherRows)) return true;
  return false;
}

/** The entries of the parked and unsent records of which the receiver may hold another state than their rows give. */
async function* undelivered(tx: Transaction, stream: number, tenant?: string): AsyncGenerator<LedgerEntry[]> {
  const ledger = new Ledger(stream);
  // Records move from the unsent to the parked ones, so reading in this order misses none.
  const queued = await undeliveredRecords(tx, stream, tenant);
  while (queued.length > 0) yield (await ledger.load(tx, queued.splice(0, PAGE_SIZE))).filter(hasEarlierState);
  for await (const { rejected, unfit } of parkedPages(tx, stream, tenant)) yield [...rejected, ...unfit];
}
