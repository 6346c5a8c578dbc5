// A ledger that has lost writes, or comes from a backup, no longer says what its receiver has. The receiver may hold later
// states of the records that the ledger knows, so those are all sent again. It may also hold records that the ledger has
// never heard of. The process that sent those remembers them, and so does the database's journal if it has one. They are
// put back into the ledger, which then removes the ones without a row.

import { groupBy } from '../../../common/group-by.js';
import type { Logger } from '../../../common/logger.js';
import type { Database, Executor, FirstSends, SendJournal, Transaction } from '../../../db/database.js';
import { wasSuperseded } from '../../../db/former-ids.js';
import { holdStream } from './hold-streams.js';
import { EARLIER, Ledger, type LedgerEntry } from './ledger.js';
import { enqueue, PAGE_SIZE } from './queue.js';
import { resendStream } from './requeue.js';
import { loadStreams, lockStream, type Stream } from './streams.js';

/** The memory for one feed's recent pages. */
const MAX_BYTES = 16 * 2 ** 20;
const ORIGIN_EVERY_MS = 1000;
const RESENT = 'The database may have lost writes, so a feed is sent again';

interface ReservedPage {
  readonly domain: string;
  readonly revision: number;
  readonly entries: readonly LedgerEntry[];
}

interface SentPage extends Omit<ReservedPage, 'entries'> {
  readonly storeId: string;
  /** The entries, outside the heap. As long-lived objects, they would make it grow by several times their size. */
  readonly json: Buffer;
}

/** What this process has lately sent for one feed, and the repair of its streams after a loss of writes. */
export class LostSends {
  readonly #db: Database;
  readonly #logger: Logger;
  readonly #feed: string;
  /** Oldest first. */
  readonly #pages = new Set<SentPage>();
  /** By domain. */
  readonly #newest = new Map<string, Pick<SentPage, 'storeId' | 'revision'>>();
  /** For each ID that a reset has ended, the store's ID when that was last looked up. */
  readonly #resetIn = new Map<string, string>();
  #bytes = 0;
  /** The store ID under which the journal has been looked through. */
  #journalReadIn: string | undefined;
  /** The database's origin when this process last sent, and when it asked. */
  #origin: string | undefined;
  #askedAt = Number.NEGATIVE_INFINITY;

  constructor(db: Database, logger: Logger, feed: string) {
    this.#feed = feed;
    this.#db = db;
    this.#logger = logger;
  }

  note({ storeId, domain, revision, entries }: ReservedPage & Pick<SentPage, 'storeId'>, stream: number): void {
    if (entries.length === 0) return;
    if (this.#db.sends) {
      const first = entries.filter(({ earlier, deleted }) => earlier === EARLIER.none && !deleted);
      const keys = first.map(({ identity, rowKey }) => [identity, rowKey] as const);
      this.#db.sends.append({ storeId, feed: this.#feed, domain, stream, revision, keys });
    }
    const json = Buffer.from(JSON.stringify(entries));
    this.#pages.add({ storeId, domain, revision, json });
    this.#newest.set(domain, { storeId, revision });
    this.#bytes += json.length;
    for (const oldest of this.#pages) {
      if (this.#bytes <= MAX_BYTES) break;
      this.#forget(oldest);
    }
  }

  /** Runs after the store's own repair has queued every record in the ledgers. It does not need the feed's lease. */
  async afterRewind(storeId: string, streams: () => Promise<readonly Stream[]>): Promise<void> {
    const former = [...this.#pages].filter((page) => page.storeId !== storeId);
    for (const [formerId, pages] of groupBy(former, (page) => page.storeId)) {
      if (this.#resetIn.get(formerId) === storeId) continue;
      // Nothing is sent to receivers after a reset, but a restore may follow it.
      if (!(await wasSuperseded(this.#db, formerId))) {
        this.#resetIn.set(formerId, storeId);
        continue;
      }
      const reserved = pages.map(parsed);
      for (const stream of await streams()) await this.#db.transaction((tx) => restoreEntries(tx, stream, reserved));
      for (const page of pages) this.#forget(page);
    }
  }

  /** Looks through what earlier processes have sent, once for each store ID. True if it has changed a stream. */
  async #checkJournal(storeId: string): Promise<boolean> {
    const journal = this.#db.sends;
    if (!journal || this.#journalReadIn === storeId) return false;
    // The streams are read afterwards, so a page that another process is sending cannot seem to be lost.
    const own = journal.read().filter(({ feed }) => feed === this.#feed);
    const superseded = await ofSupersededIds(this.#db, own);
    let isChanged = false;
    for (const stream of await loadStreams(this.#db, this.#feed)) {
      const { id, feed, domain, revision } = stream;
      // A stream without a revision is new, as after its feed was removed.
      const isAhead = (page: FirstSends): boolean =>
        page.storeId === storeId && page.domain === domain && revision > 0 && page.revision > revision;
      const ahead = own.filter(isAhead);
      // The store was put here without its journal, and may be an older copy.
      const isUnknown =
        stream.sent_revision !== null && stream.lost_after === null && !own.some((page) => page.domain === domain);
      const mustResend = ahead.length > 0 || isUnknown;
      if (!mustResend && superseded.length === 0) continue;
      await this.#db.transaction(async (tx) => {
        if (mustResend) await resendStream(tx, id);
        await restoreEntries(tx, stream, [...superseded, ...ahead].map(reservedPageOf));
      });
      if (mustResend) this.#logger.warn({ feed, domain }, RESENT);
      isChanged = true;
    }
    // They are kept under the new ID, since a still older copy may be put back next.
    const formerIds = new Set(superseded.map((page) => page.storeId));
    if (formerIds.size > 0)
      journal.rewrite((page) =>
        page.feed === this.#feed && formerIds.has(page.storeId) ? { ...page, storeId } : page,
      );
    this.#journalReadIn = storeId;
    return isChanged;
  }

  /** Looks for a loss that the log does not show, before a step. True if it has changed a stream. */
  async check(storeId: string, streams: readonly Stream[]): Promise<boolean> {
    if (await this.#checkJournal(storeId)) return true;
    const origin = await this.#readOrigin();
    let isChanged = false;
    for (const stream of streams) {
      const { id, feed, domain, revision } = stream;
      const newest = this.#newest.get(domain);
      const hasLostSends = newest?.storeId === storeId && newest.revision > revision;
      const hasMoved = origin !== undefined && origin !== stream.origin;
      if (!hasLostSends && !hasMoved) continue;
      // A process that sent before the database was replaced would know of a loss. A later one cannot rule it out.
      const mustResend = hasLostSends || (stream.origin !== null && stream.origin !== this.#origin);
      const isLost = (page: SentPage): boolean => page.revision > revision && !this.#resetIn.has(page.storeId);
      await this.#db.transaction(async (tx) => {
        if (mustResend) {
          await resendStream(tx, id);
          await restoreEntries(tx, stream, [...this.#pages].filter(isLost).map(parsed));
        }
        await lockStream(tx, id, { origin: origin ?? this.#origin ?? null });
      });
      if (mustResend) this.#logger.warn({ feed, domain }, RESENT);
      isChanged = true;
    }
    this.#origin = origin ?? this.#origin;
    if (origin !== undefined) this.#askedAt = performance.now();
    return isChanged;
  }

  /** Makes the next check read the database's origin, even if the last check has just done so. */
  hurry(): void {
    this.#askedAt = Number.NEGATIVE_INFINITY;
  }

  async #readOrigin(): Promise<string | undefined> {
    return performance.now() - this.#askedAt < ORIGIN_EVERY_MS ? undefined : this.#db.origin?.();
  }

  #forget(page: SentPage): void {
    if (this.#pages.delete(page)) this.#bytes -= page.json.length;
  }
}

/** For the store's repair and for a restore, so that no erasure takes these keys for ones that the ledgers have forgotten. */
export async function restoreJournal(tx: Transaction, journal: SendJournal | undefined): Promise<void> {
  const pages = await ofSupersededIds(tx, journal?.read() ?? []);
  for (const stream of await loadStreams(tx))
    await restoreEntries(tx, stream, pages.filter(({ feed }) => feed === stream.feed).map(reservedPageOf));
}

async function ofSupersededIds(db: Executor, pages: readonly FirstSends[]): Promise<FirstSends[]> {
  const superseded = new Set<string>();
  for (const id of new Set(pages.map(({ storeId }) => storeId))) if (await wasSuperseded(db, id)) superseded.add(id);
  return pages.filter(({ storeId }) => superseded.has(storeId));
}

function parsed({ domain, revision, json }: SentPage): ReservedPage {
  return { domain, revision, entries: JSON.parse(json.toString()) };
}

function reservedPageOf({ domain, revision, keys }: FirstSends): ReservedPage {
  const unknownState = { hash: '', revision, deleted: false, changedAt: null, earlier: EARLIER.ofItsRow, rivals: [] };
  return { domain, revision, entries: keys.map(([identity, rowKey]) => ({ identity, rowKey, ...unknownState })) };
}

/** Gives the ledger those live records of the pages that it lacks, and lifts the stream's revision above all of them. */
async function restoreEntries(tx: Transaction, { id, domain }: Stream, pages: readonly ReservedPage[]): Promise<void> {
  const own = pages.filter((page) => page.domain === domain);
  const highest = own.at(-1)?.revision;
  if (highest === undefined) return;
  // A table that has yet to catch up would show rows that seem to be gone.
  await holdStream(tx, id);
  const stream = tx.sql.updateTable('diascope_feed_streams').where('id', '=', id);
  await tx.run(stream.set((column) => ({ revision: column('revision', '+', 1) })));
  await tx.run(stream.set({ revision: highest + 1 }).where('revision', '<=', highest));
  const ledger = new Ledger(id);
  const latest = new Map(own.flatMap(({ entries }) => entries.map((entry) => [entry.identity, entry] as const)));
  const live = [...latest.values()].filter(({ deleted }) => !deleted);
  for (let at = 0; at < live.length; at += PAGE_SIZE) {
    const some = live.slice(at, at + PAGE_SIZE);
    const stored = await ledger.load(
      tx,
      some.map(({ identity }) => identity),
    );
    const known = new Set(stored.map(({ identity }) => identity));
    const missing = some.filter(({ identity }) => !known.has(identity));
    await ledger.write(
      tx,
      missing.map((entry) => ({ ...entry, earlier: Math.max(entry.earlier, EARLIER.ofItsRow) })),
    );
    await enqueue(
      tx,
      id,
      'resend',
      missing.map(({ identity }) => identity),
    );
  }
  tx.notify('progress');
}
