// One pass over the work of a stream. While a page is being sent, the next is prepared.
//
//   find a page ─▶ reconcile ─▶ reserve: ledger, cursor, undelivered keys ─▶ send ─▶ take the keys off the queue
//
// The ledger is written before anything is sent, so a receiver never has a state that the ledger has not heard of, and a
// revision never stands for two states. Rows are read after the stream's revision, and reserved only if that is still
// the same. So a higher revision always carries a later reading, whichever process made it.

import { randomBytes } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { backoffMs } from '../../../common/backoff.js';
import { DiascopeError, messageOf } from '../../../common/errors.js';
import type { Logger } from '../../../common/logger.js';
import type { Database, Transaction } from '../../../db/database.js';
import { closedTenants } from '../../../log/moved-tenants.js';
import { CheckpointMovedError } from '../../../runner/checkpoints.js';
import type { Feed } from '../define/define-feed.js';
import type { FeedMessage } from '../destination.js';
import type { DomainSource } from '../source/domain-source.js';
import { envelopeOf, type RowProjector } from '../source/project-rows.js';
import type { Retraction } from '../wire/retraction.js';
import { markUndelivered } from './earlier-generations.js';
import type { Search, Work } from './find-work.js';
import { Ledger, type LedgerEntry } from './ledger.js';
import type { PageSize } from './page-size.js';
import { findParked, park, unpark } from './parked.js';
import { dequeue, enqueue, shorten, UNDELIVERED } from './queue.js';
import { reconcile } from './reconcile.js';
import { completeRetraction, endOfLoss, RETRACTION_REJECTED } from './retract.js';
import { type Outcome, sendAll } from './send-all.js';
import { lockStream, type Progress, type Stream } from './streams.js';

const ROUNDS_PER_PASS = 10;
const LONGEST_RETRY_MS = 60_000;
const LONGEST_PAUSE_MS = 3_600_000;

export type Finder = (search: Search) => Promise<Work | undefined>;

interface Message extends FeedMessage {
  readonly identity: string;
  readonly rowKey: string;
}

/** A page that is reserved. `items` are the queue's items that list its messages. */
interface ReservedPage {
  readonly messages: readonly Message[];
  readonly items: readonly string[];
  readonly attempts: number;
  readonly retraction: Retraction | undefined;
}

export interface PassParts {
  readonly db: Database;
  readonly logger: Logger;
  readonly feed: Feed;
  readonly source: DomainSource;
  readonly projector: RowProjector;
  readonly pageSize: PageSize;
  readonly signal: AbortSignal;
  /** Is told what has been written to the ledger, before it is sent. */
  onReserved(revision: number, entries: readonly LedgerEntry[]): void;
  /** Is told how many records of a page the receiver took or rejected. */
  onAnswered(count: number): void;
}

export class StreamPass {
  readonly #parts: PassParts;
  readonly #stream: Stream;
  readonly #ledger: Ledger;
  readonly #sender: string;
  #revision: number;
  #progress: Progress;
  /** When a tenant's move changes this set, it also raises the stream's revision. */
  #closed: ReadonlyMap<string, unknown> | undefined;

  constructor(parts: PassParts, stream: Stream) {
    this.#parts = parts;
    this.#stream = stream;
    this.#ledger = new Ledger(stream.id);
    this.#sender = stream.sender ?? randomBytes(8).toString('hex');
    this.#revision = stream.revision;
    this.#progress = JSON.parse(stream.progress);
  }

  /** Gives each finder a page in turn, and says whether one may have more. */
  async run(finders: readonly Finder[]): Promise<boolean> {
    const { db, feed, source, pageSize, signal } = this.#parts;
    const fixed = { db, feed, source, stream: this.#stream.id, ledger: this.#ledger };
    let sending: Promise<void> | undefined;
    let inFlight: readonly string[] = [];
    const active = new Set(finders);
    try {
      for (let round = 0; round < ROUNDS_PER_PASS && active.size > 0; round++) {
        for (const find of active) {
          if (signal.aborted) return false;
          const work = await find({
            ...fixed,
            revision: this.#revision,
            progress: this.#progress,
            limit: pageSize.rows,
            inFlight,
          }).catch((error: unknown) => pageSize.narrow(error));
          if (work === 'narrowed') continue;
          if (!work) {
            active.delete(find);
            continue;
          }
          const flight = await this.#reserve(await this.#withoutMoved(work));
          pageSize.adapt(work.rows.length, flight.messages);
          await sending;
          inFlight = flight.items;
          sending = this.#send(flight);
          // If this fails, the error is thrown where it is next awaited.
          sending.catch(() => {});
          await nextTurn();
        }
      }
      return active.size > 0;
    } finally {
      await sending;
    }
  }

  /** A tenant's records are sent only by the store that the tenant lives in. */
  async #withoutMoved(work: Work): Promise<Work> {
    this.#closed ??= await closedTenants(this.#parts.db);
    const closed = this.#closed;
    if (closed.size === 0) return work;
    const rows = work.rows.filter(({ tenantId }) => !closed.has(tenantId));
    return { ...work, rows, entries: work.entries.filter(({ identity }) => !closed.has(JSON.parse(identity)[0])) };
  }

  async #reserve(work: Work): Promise<ReservedPage> {
    const { db, logger, feed } = this.#parts;
    const { id: stream, domain } = this.#stream;
    // Revisions follow the clock, so that they go on rising when a store is restored or reset.
    const revision = Math.max(this.#revision + 1, Date.now());
    const { outgoing, written, faults } = await reconcile({ ...this.#parts, ledger: this.#ledger }, work, revision);
    const fresh = outgoing.filter((each) => each.revision === revision).map(({ projection }) => projection.identity);
    const fixed = await findParked(db, stream, [...work.rows.map(({ key }) => key), ...(work.gone ?? [])], fresh);
    const progress = { ...this.#progress, ...work.progress };
    const { items = [], retraction } = work;
    const sender = this.#sender;
    const idsOf = (isUndelivered: boolean): string[] =>
      items.filter(({ kind }) => (kind === UNDELIVERED) === isUndelivered).map(({ id }) => id);
    const sent = outgoing.length > 0 && { sender, sent_revision: revision };
    const undelivered = await db.transaction(async (tx) => {
      const own = tx.sql.updateTable('diascope_feed_streams').where('id', '=', stream);
      const moved = own.set({
        revision,
        progress: JSON.stringify(progress),
        lost_through: endOfLoss(revision),
        ...sent,
      });
      if ((await tx.run(moved.where('revision', '=', this.#revision))) === 0) throw new CheckpointMovedError();
      await this.#ledger.write(tx, written);
      await unpark(tx, fixed);
      await park(tx, stream, faults);
      if (items[0]?.rest) await shorten(tx, stream, items[0]);
      else await dequeue(tx, stream, idsOf(false));
      const queued = await enqueue(tx, stream, UNDELIVERED, fresh);
      const endsFirstWalk = this.#progress.nextWalkAt === undefined && progress.nextWalkAt !== undefined;
      if (endsFirstWalk) await markUndelivered(tx, stream);
      return queued;
    });
    this.#parts.onReserved(revision, written);
    this.#revision = revision;
    this.#progress = progress;
    if (faults.length > 0)
      logger.warn({ feed: feed.name, domain, count: faults.length }, 'Parked rows that gave no record');
    const fields = JSON.stringify({ sender, retraction }).slice(1, -1);
    const messages = outgoing.map(({ projection, revision }): Message => {
      const { identity, rowKey, tenantId, sourceId } = projection;
      const { id, body } = envelopeOf(projection, revision, fields);
      return { id, domain, tenantId, sourceId, revision, body, identity, rowKey };
    });
    return {
      messages,
      items: [...idsOf(true), ...undelivered],
      attempts: Math.max(0, ...items.map(({ attempts }) => attempts)),
      retraction,
    };
  }

  async #send(flight: ReservedPage): Promise<void> {
    if (flight.items.length === 0) return;
    const { db, logger, feed, signal } = this.#parts;
    const outcome = await sendAll(feed.to, flight.messages, { feed: feed.name, signal });
    await db.transaction((tx) => this.#recordOutcome(tx, flight, outcome));
    this.#parts.onAnswered(flight.messages.length - outcome.failed.length - outcome.unsent.length);
    const count = outcome.rejected.size;
    if (count > 0) logger.warn({ feed: feed.name, domain: this.#stream.domain, count }, 'Parked rejected records');
    if (outcome.errors.length > 0 && !signal.aborted) throw outcome.errors[0];
  }

  /** It touches only items that are still queued and revisions that are still the newest, so a stale holder can run it. */
  async #recordOutcome(
    tx: Transaction,
    flight: ReservedPage,
    { rejected, failed, unsent, errors }: Outcome<Message>,
  ): Promise<void> {
    const stream = this.#stream.id;
    const asked = errors.map((error) => Number((error as { retryAfterMs?: number } | undefined)?.retryAfterMs) || 0);
    const pauseMs = Math.ceil(Math.min(Math.max(0, ...asked), LONGEST_PAUSE_MS));
    // The stream is locked first, as in a reservation, so that the two cannot deadlock.
    await lockStream(tx, stream, pauseMs > 0 ? { retry_at: Date.now() + pauseMs } : {});
    const dequeued = await dequeue(tx, stream, flight.items);
    const { retraction } = flight;
    if (rejected.size + failed.length + unsent.length === 0)
      return retraction && completeRetraction(tx, stream, retraction);
    const ours = new Set(dequeued.flatMap((keys) => keys.split('\n')));
    const identities = (messages: Iterable<Message>): string[] =>
      [...messages].map(({ identity }) => identity).filter((identity) => ours.has(identity));
    // Those that failed wait longer each time, so that one record which breaks the receiver holds up no other.
    const attempts = flight.attempts + 1;
    const dueAt = attempts < 3 ? 0 : Date.now() + backoffMs(attempts, 50, LONGEST_RETRY_MS, 0);
    await enqueue(tx, stream, UNDELIVERED, identities(unsent));
    await enqueue(tx, stream, UNDELIVERED, identities(failed), { attempts, dueAt });
    const entries = await this.#ledger.load(tx, identities(rejected.keys()));
    const newest = new Map(entries.map(({ identity, revision }) => [identity, revision]));
    const standing = [...rejected].filter(([{ identity, revision }]) => newest.get(identity) === revision);
    await park(
      tx,
      stream,
      standing.map(([message, error]) => ({
        ...message,
        error: retraction ? new DiascopeError(RETRACTION_REJECTED, messageOf(error)) : error,
      })),
    );
  }
}
