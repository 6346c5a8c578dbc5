// Putting records that have been sent back into a stream's queue.

import { DiascopeError } from '../../../common/errors.js';
import { show } from '../../../common/text.js';
import type { Database, Executor, Transaction } from '../../../db/database.js';
import type { RowKeys } from '../../../log/data-holder.js';
import type { Transact } from '../../../runner/rebuild/rebuild-types.js';
import { holdStream } from './hold-streams.js';
import { Ledger, type LedgerEntry, reachedBy } from './ledger.js';
import { enqueue, PAGE_SIZE, type QueueKind } from './queue.js';
import { loadStreams, type Stream } from './streams.js';

interface Selection {
  readonly stream: number;
  readonly kind: QueueKind;
  readonly tenant?: string | undefined;
  readonly isPicked?: (entry: LedgerEntry) => boolean;
}

/** Queues entries of the ledger a page at a time, and gives their number. */
export async function requeue(db: Executor, transact: Transact, selection: Selection): Promise<number> {
  const { stream, kind, tenant, isPicked = () => true } = selection;
  let count = 0;
  for await (const entries of new Ledger(stream).pages(db, tenant, PAGE_SIZE)) {
    const picked = entries.filter(isPicked).map(({ identity }) => identity);
    if (picked.length > 0) await transact(async (tx) => void (await enqueue(tx, stream, kind, picked)));
    count += picked.length;
  }
  return count;
}

/** Queues the records that have these source ids, and gives their number. If an id has none, it queues nothing. */
export async function resendNamed(
  db: Database,
  streams: readonly Stream[],
  tenant: string | undefined,
  sourceIds: readonly string[],
): Promise<number> {
  const [wanted, missing] = [new Set(sourceIds), new Set(sourceIds)];
  const found = streams.map(({ id }) => ({ id, identities: [] as string[] }));
  for (const { id, identities } of found) {
    for await (const entries of new Ledger(id).pages(db, tenant, PAGE_SIZE)) {
      for (const { identity } of entries) {
        const [, , sourceId] = JSON.parse(identity);
        if (wanted.has(sourceId)) identities.push(identity);
        missing.delete(sourceId);
      }
    }
  }
  if (missing.size > 0) {
    const domains = streams.map(({ domain }) => domain).join(' or ');
    throw new DiascopeError(
      'UNKNOWN_RECORD',
      `${streams[0]?.feed} knows no sent record of ${domains}${tenant === undefined ? '' : ` for tenant ${show(tenant)}`} ` +
        `with the source id ${[...missing].map((id) => show(id)).join(' or ')}. Nothing was queued.`,
    );
  }
  await db.transaction(async (tx) => {
    for (const { id, identities } of found) await enqueue(tx, id, 'resend', identities);
  });
  return found.flatMap(({ identities }) => identities).length;
}

/** A ledger that was restored, or has lost writes, cannot know what was sent later, so none of it says what a receiver has. */
export async function resendAll(tx: Transaction): Promise<void> {
  for (const { id } of await loadStreams(tx)) await resendStream(tx, id);
}

export async function resendStream(tx: Transaction, stream: number): Promise<void> {
  // The new revision voids a page that is being prepared.
  const streams = tx.sql.updateTable('diascope_feed_streams').where('id', '=', stream);
  await tx.run(
    streams.set((column) => ({
      origin: null,
      revision: column('revision', '+', 1),
      lost_after: column.fn.coalesce('lost_after', 'sent_revision'),
      lost_through: null,
    })),
  );
  await holdStream(tx, stream);
  await new Ledger(stream).doubt(tx);
  await requeue(tx, (work) => work(tx), { stream, kind: 'resend' });
}

/**
 * Call this after an erasure has recomputed the tenant's rows. Live records follow their rows, but a tombstone that
 * has been sent outlasts its row, with its last known state. So may the key of a row that is parked, or is a rival.
 */
export async function requeueErased(
  db: Database,
  stream: number,
  tenant: string,
  keys: RowKeys,
  hasBookkeeping: boolean,
): Promise<void> {
  await db.transaction(async (tx) => {
    // The new revision voids any page that was read before the rows were recomputed.
    const streams = tx.sql.updateTable('diascope_feed_streams').where('id', '=', stream);
    await tx.run(streams.set((column) => ({ revision: column('revision', '+', 1) })));
    const parked = tx.sql.selectFrom('diascope_feed_parked').select('row_key').where('stream', '=', stream);
    const rows = await tx.all(parked.where('tenant', '=', tenant));
    await enqueue(
      tx,
      stream,
      'changed',
      rows.map(({ row_key }) => row_key),
    );
  });
  const transact: Transact = (work) => db.transaction(work);
  const outlastsRow = ({ deleted, rivals }: LedgerEntry): boolean => deleted || rivals.length > 0;
  await requeue(db, transact, { stream, kind: 'erased', tenant, isPicked: outlastsRow });
  // The ledger cannot tell that a bookkeeping field has changed.
  if (hasBookkeeping) await requeue(db, transact, { stream, kind: 'resend', tenant, isPicked: reachedBy(keys) });
}
