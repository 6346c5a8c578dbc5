import type { Database } from '../../../db/database.js';
import type { DomainSource } from '../source/domain-source.js';
import { type Projection, type RowProjector, withChangedAt } from '../source/project-rows.js';
import type { SourceRow } from '../source/source.js';
import { Contest } from './contest.js';
import { EARLIER, type Ledger, type LedgerEntry } from './ledger.js';
import type { Parked } from './parked.js';

/** Some rows, and the ledger's entries that they gave before. An entry's row is among the rows, unless it is gone. */
export interface Page {
  readonly rows: readonly SourceRow[];
  readonly entries: readonly LedgerEntry[];
  /** The keys that were asked for and have no row. */
  readonly gone?: readonly string[];
  /** Records to send even if they are unchanged: under the revision that they have, or under a new one. */
  readonly undelivered?: ReadonlySet<string>;
  readonly resend?: ReadonlySet<string>;
  /** Tombstones that an erasure may have reached. One that no row gives any more is replaced by a removal. */
  readonly erased?: ReadonlySet<string>;
}

export interface Outgoing {
  readonly projection: Projection;
  readonly revision: number;
}

export interface Reconciled {
  readonly outgoing: Outgoing[];
  readonly written: LedgerEntry[];
  readonly faults: Parked[];
}

export interface ReconcileParts {
  readonly db: Database;
  readonly ledger: Ledger;
  readonly source: DomainSource;
  readonly projector: RowProjector;
}

/** Compares what the rows give now with the ledger. What differs goes out under `revision`. */
export async function reconcile(parts: ReconcileParts, page: Page, revision: number): Promise<Reconciled> {
  const { db, ledger, source, projector } = parts;
  const { projections, faults } = await projector.project(source, page.rows);
  const entries = new Map(page.entries.map((entry) => [entry.identity, entry]));
  const contest = new Contest();
  const current = contest.winners;
  contest.enter(
    projections,
    page.rows.map(({ key }) => key),
  );
  const others = new Set(page.entries.flatMap(({ rivals }) => rivals));
  // Sorted keys read the ledger's index in sequence, which is faster than random access.
  const unknown = [...current.keys()].filter((identity) => !entries.has(identity)).sort();
  for (const entry of await ledger.load(db, unknown)) {
    const { rowKey, deleted } = current.get(entry.identity) as Projection;
    entries.set(entry.identity, entry);
    if (entry.rowKey !== rowKey) others.add(entry.rowKey);
    if (deleted) for (const rival of entry.rivals) others.add(rival);
  }
  if (others.size > 0) {
    const loaded = await projector.project(source, await source.own.load([...others]));
    contest.enter(
      loaded.projections.filter(({ identity }) => current.has(identity) || entries.has(identity)),
      others,
    );
  }

  const result: Reconciled = { outgoing: [], written: [], faults: [] };
  const faulty = new Map<string, SourceRow>();
  for (const [row, error] of faults) {
    faulty.set(row.key, row);
    result.faults.push({ tenantId: row.tenantId, rowKey: row.key, error });
  }
  for (const entry of page.entries) {
    const { identity, rowKey } = entry;
    if (current.has(identity)) continue;
    const isWanted = page.undelivered?.has(identity) || page.resend?.has(identity);
    const isErased = entry.deleted && page.erased?.has(identity);
    const row = faulty.get(rowKey);
    // Nobody knows what the receiver has, so whatever the row gives once it is fixed must go out.
    if (row && !row.deletion && !isErased) isWanted && result.written.push({ ...entry, hash: '' });
    else if (!entry.deleted || isWanted || isErased) {
      const isRepeat = projector.isRemoval(entry) && !page.resend?.has(identity);
      current.set(identity, projector.removal(identity, rowKey, isRepeat ? entry.revision : revision, row?.deletion));
    }
  }
  for (const winner of current.values()) {
    const entry = entries.get(winner.identity);
    const projection = projector.asRecorded(winner, entry?.hash);
    const { identity, rowKey, hash, deleted } = projection;
    const rivals = contest.rivalsOf(projection, entry?.rivals);
    if (entry?.hash !== hash || page.resend?.has(identity)) {
      const sent = keepingSignal(projection, entry, revision);
      const changedAt = source.losesTimes ? sent.changedAt : null;
      result.outgoing.push({ projection: sent, revision });
      result.written.push({
        identity,
        rowKey,
        hash,
        revision,
        deleted,
        changedAt,
        earlier: earlierOf(projection, entry, projector.hashesAll),
        rivals,
      });
      continue;
    }
    if (page.undelivered?.has(identity))
      result.outgoing.push({ projection: keepingSignal(projection, entry, revision), revision: entry.revision });
    if (entry.rowKey !== rowKey) result.written.push({ ...entry, rowKey, rivals, earlier: EARLIER.ofOtherRows });
    else if (rivals.join() !== entry.rivals.join()) result.written.push({ ...entry, rivals });
  }
  return result;
}

function earlierOf({ rowKey, hash }: Projection, entry: LedgerEntry | undefined, hashesAll: boolean): number {
  if (!entry) return EARLIER.none;
  if (entry.rowKey !== rowKey) return EARLIER.ofOtherRows;
  return hashesAll && entry.hash === hash ? entry.earlier : Math.max(entry.earlier, EARLIER.ofItsRow);
}

/** A change that leaves no later time in the rows, as when a child goes, is dated by when it was found. */
function keepingSignal(projection: Projection, entry: LedgerEntry | undefined, now: number): Projection {
  if (!entry || entry.changedAt === null || projection.changedAt > entry.changedAt) return projection;
  return withChangedAt(
    projection,
    entry.hash === projection.hash ? entry.changedAt : Math.max(now, entry.changedAt + 1),
  );
}
