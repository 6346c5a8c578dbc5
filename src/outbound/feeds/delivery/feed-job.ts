import { hasCode } from '../../../common/errors.js';
import type { Logger } from '../../../common/logger.js';
import type { Database } from '../../../db/database.js';
import { describeFault } from '../../../log/fault.js';
import { readPosition } from '../../../log/position.js';
import type { Job } from '../../../runner/job.js';
import type { Domain } from '../define/define-domain.js';
import { tablesOf } from '../define/define-domain.js';
import type { Feed } from '../define/define-feed.js';
import { ReceiverUnavailableError } from '../destination.js';
import type { Sources } from '../source/domain-source.js';
import { RowProjector } from '../source/project-rows.js';
import { fromOverlap, fromQueue, fromScan, fromWalk, REST_FACTOR } from './find-work.js';
import { isHeld } from './hold-streams.js';
import { Ledger, type LedgerEntry } from './ledger.js';
import { LostSends } from './lost-sends.js';
import { PageSize } from './page-size.js';
import { differsFromLedger } from './projector-change.js';
import { hasFailedItems, hurry } from './queue.js';
import { fromRetraction } from './retract.js';
import { type Finder, StreamPass } from './stream-pass.js';
import { type Progress, recordError, registerStreams, restartWalk, type Stream, watchesOf } from './streams.js';

export interface FeedParts {
  readonly db: Database;
  readonly logger: Logger;
  readonly sources: Sources;
}

/** A feed, as the runner sees it. All its state is in the store, so any process can take the next step. */
export class FeedJob implements Job {
  readonly phase = 'delivery';
  readonly wakeOn = 'progress';
  readonly name: string;
  readonly pollMs: number;
  readonly feed: Feed;
  readonly lease: NonNullable<Job['lease']>;
  headway = 0;
  readonly #parts: FeedParts;
  readonly #lostSends: LostSends;
  /** For each stream, the earliest time of its next scan. */
  readonly #nextScanAt = new Map<number, number>();
  /** The domains whose records are known to come from this process's code. */
  readonly #checked = new Set<Domain>();
  readonly #pageSizes = new Map<Domain, PageSize>();
  /** The ID of the store in which the streams were registered. A restore brings other streams, and changes the ID. */
  #registeredIn: string | undefined;

  constructor(parts: FeedParts, feed: Feed) {
    this.name = feed.name;
    this.pollMs = feed.pollMs;
    this.feed = feed;
    this.#parts = parts;
    this.#lostSends = new LostSends(parts.db, parts.logger, feed.name);
    this.lease = {
      scope: String(feed.domains.map(({ name }) => name).sort()),
      reads: feed.domains.flatMap(tablesOf).map(({ name }) => name),
    };
  }

  /** Refuses a table of the application's that lacks a column. */
  async prepare(): Promise<void> {
    for (const domain of this.feed.domains) if (domain.table.kind === 'sql') await this.#parts.sources.open(domain);
  }

  /** Gives each domain with its stream, in the feed's order. It creates the streams that are missing, as after a reset. */
  async streams(): Promise<[Domain, Stream][]> {
    const { db } = this.#parts;
    const withStoreId = db.sql
      .selectFrom(['diascope_feed_streams', 'diascope_store'])
      .selectAll('diascope_feed_streams')
      .select('store_id')
      .where('feed', '=', this.name);
    for (;;) {
      const stored = await db.all(withStoreId);
      const current = stored.filter(({ store_id }) => store_id === this.#registeredIn);
      const pairs = this.feed.domains.map((domain) => [domain, current.find((each) => each.domain === domain.name)]);
      if (pairs.every(([, stream]) => stream)) return pairs as [Domain, Stream][];
      const { storeId } = await readPosition(db);
      await registerStreams(db, this.feed);
      this.#registeredIn = storeId;
    }
  }

  /** Repairs the ledgers from this process's memory, if the store has got this ID by losing writes or by a restore. */
  afterRewind(storeId: string): Promise<void> {
    return this.#lostSends.afterRewind(storeId, async () => (await this.streams()).map(([, stream]) => stream));
  }

  async step(signal: AbortSignal): Promise<boolean> {
    const streams = await this.streams();
    const storeId = this.#registeredIn as string;
    if (
      await this.#lostSends.check(
        storeId,
        streams.map(([, stream]) => stream),
      )
    )
      return true;
    if (streams.some(([, { retry_at }]) => retry_at > Date.now())) return false;
    const busy = new Set<Domain | undefined>();
    for (const [domain, stream] of streams) {
      // Dependents wait while their root has a backlog, so that they tend to arrive after it.
      if (busy.has(domain.dependsOn)) continue;
      try {
        if (await this.#pass(domain, stream, storeId, signal)) busy.add(domain);
      } catch (error) {
        // The error is stored so that `status` shows it in any process. If storing it fails too, the first error is thrown.
        await recordError(this.#parts.db, stream.id, describeFault(error, 'HANDLER_FAILED').message).catch(() => {});
        throw error;
      }
    }
    return busy.size > 0;
  }

  /** Leaves nothing for later: the application's tables are walked, and what is waiting for a retry is tried now. */
  async catchUp(drain: () => Promise<void>): Promise<void> {
    const { db } = this.#parts;
    const streams = await this.streams();
    const ids = streams.map(([, { id }]) => id);
    for (const [{ table }, { id }] of streams) if (table.kind === 'sql') await restartWalk(db, id);
    await hurry(db, ids);
    this.#lostSends.hurry();
    await drain();
    // The background work of this or another process may have met the failure instead.
    const after = (await this.streams()).map(([, stream]) => stream);
    const retryAfterMs = Math.max(...after.map(({ retry_at }) => retry_at)) - Date.now();
    if (retryAfterMs <= 0 && !(await hasFailedItems(db, ids))) return;
    const cause = after.find(({ error }) => error)?.error ?? '';
    const pause = retryAfterMs > 0 ? ` It asked for a pause, of which ${Math.ceil(retryAfterMs / 1000)} s remain.` : '';
    throw new ReceiverUnavailableError(`The feed ${this.name} has records left to send. ${cause}${pause}`, {
      retryAfterMs: Math.max(0, retryAfterMs),
    });
  }

  /** Whether a stream has finished a walk over the live generations of its tables. */
  async hasWalked(id: number): Promise<boolean> {
    const [domain, stream] = (await this.streams()).find(([, each]) => each.id === id) ?? [];
    if (!domain || !stream) return false;
    const { generations, nextWalkAt }: Progress = JSON.parse(stream.progress);
    return nextWalkAt !== undefined && generations === (await this.#parts.sources.open(domain)).generations;
  }

  async #pass(domain: Domain, stream: Stream, storeId: string, signal: AbortSignal): Promise<boolean> {
    const { feed } = this;
    const { db } = this.#parts;
    const pageSize = this.#pageSizes.get(domain) ?? new PageSize(feed.to);
    this.#pageSizes.set(domain, pageSize);
    const onAnswered = (count: number): void => {
      this.headway += count;
    };
    const onReserved = (revision: number, entries: readonly LedgerEntry[]): void =>
      this.#lostSends.note({ storeId, domain: domain.name, revision, entries }, stream.id);
    let generations: string | undefined;
    try {
      const source = await this.#parts.sources.open(domain);
      generations = source.generations;
      if (await isHeld(db, stream, source, watchesOf(domain))) return false;
      const projector = new RowProjector(domain, feed);
      if ((JSON.parse(stream.progress) as Progress).generations !== generations) this.#checked.add(domain);
      const pass = new StreamPass(
        {
          ...this.#parts,
          feed,
          source,
          projector,
          pageSize,
          signal,
          onReserved,
          onAnswered,
        },
        stream,
      );
      const more = await pass.run([fromQueue, this.#pacedScan, fromOverlap, fromWalk]);
      // No page is in flight now, so even a stream that is never idle has nothing unsent.
      if (stream.lost_after !== null) await pass.run([fromRetraction]);
      if (stream.error !== null && !(await hasFailedItems(db, [stream.id]))) await recordError(db, stream.id, null);
      if (more || this.#checked.has(domain)) return more;
      const isChanged = await differsFromLedger(db, source, projector, new Ledger(stream.id));
      if (isChanged) await restartWalk(db, stream.id);
      this.#checked.add(domain);
      return isChanged;
    } catch (error) {
      if (hasCode(error, 'CHECKPOINT_MOVED')) return true;
      // Another version of the table is live. A process that defines it delivers until this one's version is built.
      if (hasCode(error, 'TABLE_NOT_READY')) return false;
      if (hasCode(error, 'MISSING_TABLE') && (await this.#parts.sources.open(domain)).generations !== generations)
        return true;
      throw error;
    }
  }

  /** Every table's commit wakes the feed, and a scan without an index reads the application's whole table. */
  readonly #pacedScan: Finder = async (search) => {
    const start = performance.now();
    if (start < (this.#nextScanAt.get(search.stream) ?? 0)) return undefined;
    const work = await fromScan(search);
    const restMs = Math.max(this.pollMs / 2, REST_FACTOR * (performance.now() - start));
    if (!work) this.#nextScanAt.set(search.stream, performance.now() + restMs);
    return work;
  };
}
