// After a loss of writes, a stream knows which of its revisions may have been lost, though not which records had them.
// Once every record has been sent again, a receiver that still holds such a revision holds what only lost writes made.
// The retraction of those revisions travels in the envelope of a real record, so a receiver that does not know of
// retractions sees only one more repeat.

import { type Expression, sql } from 'kysely';
import type { Database, Executor, Transaction } from '../../../db/database.js';
import { closedTenants } from '../../../log/moved-tenants.js';
import type { Retraction } from '../wire/retraction.js';
import { type Search, type Work, withRows } from './find-work.js';
import { Ledger, type LedgerEntry } from './ledger.js';
import { forgetConfirmed } from './parked.js';
import { hasItems, PAGE_SIZE, UNDELIVERED } from './queue.js';

export const RETRACTION_REJECTED = 'RETRACTION_REJECTED';

/** The `lost_through` of a stream that reserves `revision`. The first page after a loss ends the lost revisions. */
export function endOfLoss(revision: number): Expression<number | null> {
  return sql`case when lost_after is not null then coalesce(lost_through, ${revision - 1}) end`;
}

/** It waits until every live record has arrived under a later revision, or the receiver could delete one. */
export async function fromRetraction(search: Search): Promise<Work | undefined> {
  const { db, stream, progress, source } = search;
  if (progress.nextWalkAt === undefined || progress.generations !== source.generations) return undefined;
  const retraction = await db.snapshot(async (snapshot) =>
    (await hasUndelivered(snapshot, stream)) ? undefined : loadRetraction(snapshot, stream),
  );
  const carrier = retraction && (await findCarrier(db, stream));
  if (!carrier) return undefined;
  return { ...(await withRows(search, [carrier])), resend: new Set([carrier.identity]), retraction };
}

/** A later loss has widened the range, so its retraction is still pending. */
export async function completeRetraction(tx: Transaction, stream: number, { through }: Retraction): Promise<void> {
  const own = tx.sql.updateTable('diascope_feed_streams').where('id', '=', stream);
  await tx.run(own.set({ lost_after: null, lost_through: null }).where('lost_through', '=', through));
  await forgetConfirmed(tx);
}

/** False also when the stream has no record to send it with, since no waiting would help then. */
export async function hasPendingRetraction(db: Database, stream: number): Promise<boolean> {
  if (!(await loadRetraction(db, stream))) return false;
  return (await hasUndelivered(db, stream)) || (await findCarrier(db, stream)) !== undefined;
}

async function loadRetraction(db: Executor, stream: number): Promise<Retraction | undefined> {
  const streams = db.sql.selectFrom('diascope_feed_streams').where('id', '=', stream);
  const lost = streams.select(['sender', 'lost_after as after', 'lost_through as through']);
  return (await db.all(lost.where('lost_through', 'is not', null).$castTo<Retraction>()))[0];
}

/** Whether a record is queued, is a dead letter, or was passed over because its tenant is being moved. */
async function hasUndelivered(db: Executor, stream: number): Promise<boolean> {
  if ([...(await closedTenants(db)).values()].some((state) => state !== 'removed')) return true;
  const parked = db.sql.selectFrom('diascope_feed_parked').select('released').where('stream', '=', stream);
  const [first] = await db.all(parked.orderBy('released').limit(1));
  if (first?.released === 0) return true;
  // The retry of a row that gave no record is queued as a change. Other changes do not count, since they may never end.
  return hasItems(db, stream, first ? ['resend', UNDELIVERED, 'changed'] : ['resend', UNDELIVERED]);
}

/** The first record that the stream may send, and that is not parked, discarded or confirmed as erased. */
async function findCarrier(db: Database, stream: number): Promise<LedgerEntry | undefined> {
  const closed = await closedTenants(db);
  const parked = db.sql.selectFrom('diascope_feed_parked').select('row_key').where('stream', '=', stream);
  for await (const entries of new Ledger(stream).pages(db, undefined, PAGE_SIZE)) {
    const open = entries.filter(({ identity }) => !closed.has(JSON.parse(identity)[0]));
    if (open.length === 0) continue;
    const keys = open.map(({ rowKey }) => rowKey);
    const unfit = new Set((await db.all(parked.where('row_key', 'in', keys))).map(({ row_key }) => row_key));
    const carrier = open.find(({ rowKey }) => !unfit.has(rowKey));
    if (carrier) return carrier;
  }
  return undefined;
}
