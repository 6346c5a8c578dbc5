import { hash } from 'node:crypto';
import { showIds } from '../../../common/text.js';
import type { Database, Snapshot, Transaction } from '../../../db/database.js';
import { pagesById } from '../../../db/keyed-pages.js';
import type { Row } from '../../../db/row-shape.js';
import { storeShape } from '../../../db/store-tables.js';
import { describeFault } from '../../../log/fault.js';
import { hasEarlierState, Ledger, type LedgerEntry, reachedBy } from './ledger.js';
import { PAGE_SIZE } from './queue.js';

/** A row that gave no record, or with `identity` a record that the receiver rejected. */
export interface Parked {
  readonly tenantId: string;
  readonly rowKey: string;
  readonly identity?: string;
  readonly error: unknown;
}

/** A parked record, perhaps a discarded one, of which the receiver may hold an older state. */
export interface Outdated {
  readonly id: string;
  readonly released: number;
}

/** The `released` of a record that the operator has deleted at the receiver. */
export const CONFIRMED = 2;

const PARKED = storeShape('diascope_feed_parked');

const idOf = (stream: number, subject: string): string => hash('sha256', stream + subject).slice(0, 20);

export function park(tx: Transaction, stream: number, items: readonly Parked[]): Promise<void> {
  const rows = items.map(({ tenantId, rowKey, identity, error }): Row => {
    const { code, message } = describeFault(error, 'HANDLER_FAILED');
    const id = idOf(stream, identity ?? `row${rowKey}`);
    return [id, stream, tenantId, rowKey, identity ?? null, code, message, Date.now(), 0];
  });
  return tx.upsertRows(PARKED, rows);
}

/** The keys of what is parked for these rows and records, for {@link unpark}. */
export async function findParked(
  db: Database,
  stream: number,
  rowKeys: readonly string[],
  identities: readonly string[],
): Promise<Row[]> {
  const any = db.sql.selectFrom('diascope_feed_parked').select('id').where('stream', '=', stream).limit(1);
  if (rowKeys.length + identities.length === 0 || (await db.all(any)).length === 0) return [];
  const keys = [...rowKeys.map((key) => `row${key}`), ...identities].map((subject) => [idOf(stream, subject)]);
  return (await db.loadRows(PARKED, keys)).filter((row) => row !== undefined);
}

/** Those of the records that are parked, discarded or confirmed as erased. */
export async function parkedAmong(db: Snapshot, stream: number, identities: readonly string[]): Promise<string[]> {
  const keys = identities.map((identity) => [idOf(stream, identity)]);
  const rows = await db.loadRows(PARKED, keys);
  return identities.filter((_, index) => rows[index]);
}

export function unpark(tx: Transaction, keys: readonly Row[]): Promise<void> {
  return tx.deleteRows(PARKED, keys);
}

/**
 * Those of a tenant's parked records whose older state may have come from one of these rows, or without them from any. The
 * receiver rejected the newer state, or a row that gave it a record gives none now.
 */
export async function findOutdated(
  db: Snapshot,
  stream: number,
  tenant: string,
  rowKeys: ReadonlySet<string> | undefined,
): Promise<Outdated[]> {
  const isReached = reachedBy(rowKeys);
  const found: Outdated[] = [];
  for await (const { page, rejected, unfit } of parkedPages(db, stream, tenant)) {
    const records = new Set(rejected.filter(isReached).map(({ identity }) => identity));
    const rows = new Set(unfit.filter(isReached).map(({ rowKey }) => rowKey));
    found.push(...page.filter(({ record, row_key }) => (record ? records.has(record) : rows.has(row_key))));
  }
  return found;
}

interface ParkedPage {
  readonly page: readonly (Outdated & { readonly row_key: string; readonly record: string | null })[];
  /** The entries of its rejected records of which another state has gone out. */
  readonly rejected: readonly LedgerEntry[];
  /** The live entries of its rows that give no record now. */
  readonly unfit: readonly LedgerEntry[];
}

/** What a stream has parked, for one tenant or for all. */
export async function* parkedPages(db: Snapshot, stream: number, tenant?: string): AsyncGenerator<ParkedPage> {
  const ledger = new Ledger(stream);
  const all = db.sql.selectFrom('diascope_feed_parked').where('stream', '=', stream).where('released', '<', CONFIRMED);
  const parked = tenant === undefined ? all : all.where('tenant', '=', tenant);
  for await (const page of pagesById(db, parked.select(['id', 'row_key', 'record', 'released']), PAGE_SIZE)) {
    const rejected = await ledger.load(
      db,
      page.flatMap(({ record }) => record ?? []),
    );
    const unfit = await ledger.ofRows(
      db,
      page.flatMap(({ record, row_key }) => (record ? [] : row_key)),
    );
    yield { page, rejected: rejected.filter(hasEarlierState), unfit: unfit.filter(({ deleted }) => !deleted) };
  }
}

/** A confirmed record is kept only for as long as its stream has a retraction pending. */
export async function forgetConfirmed(tx: Transaction): Promise<void> {
  const withoutLoss = tx.sql.selectFrom('diascope_feed_streams').select('id').where('lost_after', 'is', null);
  await tx.run(
    tx.sql.deleteFrom('diascope_feed_parked').where('released', '=', CONFIRMED).where('stream', 'in', withoutLoss),
  );
}

/** Makes dead letters again of those that were discarded. */
export async function parkAgain(db: Database, deadLetters: readonly Outdated[]): Promise<void> {
  const ids = deadLetters.filter(({ released }) => released).map(({ id }) => id);
  const parked = db.sql.updateTable('diascope_feed_parked').where('released', '=', 1);
  const back = parked.set({ released: 0, message: 'It was discarded, but an erasure waits for it.' });
  while (ids.length > 0) await db.run(back.where('id', 'in', ids.splice(0, PAGE_SIZE)));
}

/** Tells the operator what to do about the dead letters that an erasure waits for. Their ids reveal no values. */
export function adviceFor(feed: string, deadLetters: readonly Outdated[]): string {
  return `Retry those dead letters. Or delete the records at the receiver, and run: diascope feed confirm-erased ${feed} ${showIds(deadLetters)}`;
}
