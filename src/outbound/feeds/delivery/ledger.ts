import { CompiledQuery } from 'kysely';
import type { Database, Executor, Transaction } from '../../../db/database.js';
import { pagesOf } from '../../../db/keyed-pages.js';
import { columnList, type Row } from '../../../db/row-shape.js';
import { storeShape } from '../../../db/store-tables.js';

/** Which other states of a record have gone out. Its receiver may hold one of them while the newest is parked. */
export const EARLIER = { none: 0, ofItsRow: 1, ofOtherRows: 2 } as const;

/** The newest revision of a record that a stream has set out to send. Until it arrives, the queue lists it as undelivered. */
export interface LedgerEntry {
  readonly identity: string;
  readonly rowKey: string;
  readonly hash: string;
  readonly revision: number;
  readonly deleted: boolean;
  /** The time of the change. It is stored only when it cannot be derived from the rows again. */
  readonly changedAt: number | null;
  /** One of {@link EARLIER}. It never decreases. */
  readonly earlier: number;
  /** The keys of other live rows that give this record. One of them takes over when `rowKey` no longer does. */
  readonly rivals: readonly string[];
}

const LEDGER = storeShape('diascope_feed_ledger');

export interface LedgerRange {
  readonly after?: string | undefined;
  readonly tenant?: string | undefined;
  /** Only records that are not deleted, and were last sent at or before this revision. */
  readonly liveThrough?: number;
}

export const hasEarlierState = ({ earlier }: LedgerEntry): boolean => earlier !== EARLIER.none;

/** Whether the receiver may have been sent an entry's record from one of these rows, or without them from any. */
export function reachedBy(rowKeys: ReadonlySet<string> | undefined): (entry: LedgerEntry) => boolean {
  return ({ rowKey, earlier }) => !rowKeys || rowKeys.has(rowKey) || earlier === EARLIER.ofOtherRows;
}

/** The ledger of one stream. It holds keys and hashes, and no values. */
export class Ledger {
  readonly #prefix: string;

  constructor(stream: number) {
    this.#prefix = String(stream);
  }

  async load(db: Pick<Database, 'loadRows'>, identities: readonly string[]): Promise<LedgerEntry[]> {
    if (identities.length === 0) return [];
    const rows = await db.loadRows(
      LEDGER,
      identities.map((identity) => [this.#prefix + identity]),
    );
    return rows.filter((row) => row !== undefined).map(this.#toEntry);
  }

  /** The records that these rows gave. */
  async ofRows(db: Executor, rowKeys: readonly string[]): Promise<LedgerEntry[]> {
    if (rowKeys.length === 0) return [];
    const { oneOf, parameter, table } = db.dialect;
    const among = oneOf(
      'row_key',
      parameter(1),
      rowKeys.map((key) => this.#prefix + key),
    );
    // Planned at each call: a plan that was kept from when the ledger was small would scan it.
    const query = CompiledQuery.raw(
      `select ${columnList(LEDGER.columns)} from ${table(LEDGER.table)} where ${among.sql}`,
      [among.parameter],
    );
    return this.#entries((await db.all({ compile: () => query })) as object[]);
  }

  async page(db: Executor, { after, tenant, liveThrough }: LedgerRange, limit: number): Promise<LedgerEntry[]> {
    const start = tenant === undefined ? '[' : `[${JSON.stringify(tenant)},`;
    // Every identity goes on with a quotation mark, which sorts just before `#`.
    let query = db.sql
      .selectFrom('diascope_feed_ledger')
      .select(['record', 'row_key', 'hash', 'revision', 'deleted', 'changed_at', 'earlier', 'rivals'])
      .where('record', '>', this.#prefix + (after ?? start))
      .where('record', '<', `${this.#prefix}${start}#`);
    if (liveThrough !== undefined) query = query.where('deleted', '=', 0).where('revision', '<=', liveThrough);
    return this.#entries(await db.all(query.orderBy('record').limit(limit)));
  }

  /** All the entries of one tenant, or of all. */
  pages(db: Executor, tenant: string | undefined, limit: number): AsyncGenerator<LedgerEntry[]> {
    return pagesOf(limit, (last) => this.page(db, { after: last?.identity, tenant }, limit));
  }

  write(tx: Transaction, entries: readonly LedgerEntry[]): Promise<void> {
    const prefix = this.#prefix;
    return tx.upsertRows(
      LEDGER,
      entries
        .toSorted((a, b) => (a.identity < b.identity ? -1 : 1))
        .map((each) => [
          prefix + each.identity,
          prefix + each.rowKey,
          each.hash,
          each.revision,
          +each.deleted,
          each.changedAt,
          each.earlier,
          each.rivals.join('\n') || null,
        ]),
    );
  }

  /** Drops the entries that still have these revisions. */
  async forget(tx: Transaction, sent: readonly Pick<LedgerEntry, 'identity' | 'revision'>[]): Promise<void> {
    if (sent.length === 0) return;
    const keys = sent.map(({ identity }) => [this.#prefix + identity]);
    const stored = (await tx.loadRows(LEDGER, keys)).map((row) => row && this.#toEntry(row));
    await tx.deleteRows(
      LEDGER,
      keys.filter((_, at) => stored[at]?.revision === sent[at]?.revision),
    );
  }

  /** Records that the receiver may hold other states of every record than the ledger knows of. */
  async doubt(tx: Transaction): Promise<void> {
    const ledger = tx.sql.updateTable('diascope_feed_ledger').set({ earlier: EARLIER.ofItsRow });
    const own = ledger.where('record', '>', `${this.#prefix}[`).where('record', '<', `${this.#prefix}[#`);
    await tx.run(own.where('earlier', '=', EARLIER.none));
  }

  async clear(tx: Transaction): Promise<void> {
    const ledger = tx.sql.deleteFrom('diascope_feed_ledger');
    await tx.run(ledger.where('record', '>', `${this.#prefix}[`).where('record', '<', `${this.#prefix}[#`));
  }

  #entries(rows: readonly object[]): LedgerEntry[] {
    return rows.map((row) => this.#toEntry(Object.values(row)));
  }

  readonly #toEntry = ([record, rowKey, hash, revision, deleted, changedAt, earlier, rivals]: Row): LedgerEntry => ({
    identity: (record as string).slice(this.#prefix.length),
    rowKey: (rowKey as string).slice(this.#prefix.length),
    hash: hash as string,
    revision: revision as number,
    deleted: deleted === 1,
    changedAt: changedAt as number | null,
    earlier: earlier as number,
    rivals: (rivals as string | null)?.split('\n') ?? [],
  });
}
