// How an erasure reaches feeds. They keep no values, so the work is to correct what their receivers were sent.

import { setTimeout as sleep } from 'node:timers/promises';
import type { Database, Executor, Snapshot } from '../../db/database.js';
import {
  type Corrections,
  type DataHolder,
  ERASED_MESSAGE,
  type Receiver,
  type RowKeys,
} from '../../log/data-holder.js';
import type { JobRunner } from '../../runner/job.js';
import { pausedNames } from '../../runner/paused.js';
import { mayHoldEarlierRows } from './delivery/earlier-generations.js';
import { FeedJob } from './delivery/feed-job.js';
import { forgetRemovals } from './delivery/forget-removals.js';
import { adviceFor, findOutdated, type Outdated, parkAgain } from './delivery/parked.js';
import { undeliveredRecords, unreadItems } from './delivery/queue.js';
import { requeueErased } from './delivery/requeue.js';
import { hasPendingRetraction } from './delivery/retract.js';
import { loadStreams, type Stream, type Watch } from './delivery/streams.js';
import { RowProjector } from './source/project-rows.js';

/** A slow receiver must not hold up the erasures behind this one. */
const PATIENCE_MS = 5000;

/** Gives, by tenant, the rows of which a receiver has yet to get an erasure's corrections. */
type UncorrectedRows = (db: Executor, receiver: number) => Promise<Map<string, RowKeys>>;

/** Each stream, which is one domain of one feed, is a receiver. */
export class FeedsHolder implements DataHolder {
  readonly erase = 'later';
  readonly #db: Database;
  readonly #jobs: () => readonly JobRunner[];
  readonly #uncorrectedRows: UncorrectedRows;

  constructor(db: Database, jobs: () => readonly JobRunner[], uncorrectedRows: UncorrectedRows) {
    this.#db = db;
    this.#jobs = jobs;
    this.#uncorrectedRows = uncorrectedRows;
  }

  async forgetMessages(db: Executor, tenant: string): Promise<void> {
    await db.run(db.sql.updateTable('diascope_feed_streams').set({ error: null }).where('error', 'is not', null));
    await db.run(
      db.sql.updateTable('diascope_feed_parked').set({ message: ERASED_MESSAGE }).where('tenant', '=', tenant),
    );
  }

  async receivers(db: Executor): Promise<Receiver[]> {
    return (await loadStreams(db)).map((stream) => ({
      id: stream.id,
      name: stream.feed,
      tables: (JSON.parse(stream.watches) as Watch[]).map(({ table }) => table),
      mayHoldLostRows: stream.lost_after !== null && stream.watches !== '[]',
      corrections: this.#corrections(stream),
      mayHoldEarlierRows: (tx, tenant) => mayHoldEarlierRows(tx, stream, tenant),
    }));
  }

  /** A stream's parked records of which the receiver may hold what an unfinished erasure has erased. */
  async awaitedDeadLetters(db: Snapshot, stream: number, tenant?: string): Promise<Outdated[]> {
    const found: Outdated[][] = [];
    for (const [each, keys] of await this.#uncorrectedRows(db, stream))
      if (each === (tenant ?? each)) found.push(await findOutdated(db, stream, each, keys));
    return found.flat();
  }

  #corrections(stream: Stream): Corrections | string {
    const runner = this.#jobs().find(({ job }) => job.name === stream.feed);
    const job = runner?.job instanceof FeedJob ? runner.job : undefined;
    const domain = job?.feed.domains.find(({ name }) => name === stream.domain);
    if (!runner || !job || !domain)
      return `It needs a process whose config has its domain ${stream.domain}, or else to be removed.`;
    return {
      queue: (tenant, keys) => requeueErased(this.#db, stream.id, tenant, keys, domain.bookkeeping.length > 0),
      deliver: async (tenant, signal) => {
        const deadline = performance.now() + PATIENCE_MS;
        const send = (): Promise<unknown> =>
          Promise.race([
            runner.drain(() => performance.now() < deadline),
            sleep(Math.max(0, deadline - performance.now()), undefined, { signal, ref: false }),
          ]);
        const reason = await this.#awaitCorrections(job, stream, tenant, send);
        if (!reason) await forgetRemovals(this.#db, stream.id, tenant, new RowProjector(domain, job.feed));
        return reason;
      },
    };
  }

  /**
   * A correction moves, in one transaction each time, from an unread item or a walk to the unsent records, and from there
   * to the receiver or the parked records. So once the items that are queued now have been read, a record that one
   * snapshot shows as neither unsent nor parked has arrived. If it is unsent again later, that is a later change.
   */
  async #awaitCorrections(
    job: FeedJob,
    { id, feed, domain }: Stream,
    tenant: string,
    send: () => Promise<unknown>,
  ): Promise<string | undefined> {
    const db = this.#db;
    const queued = new Set(await unreadItems(db, id));
    for (let waiting: Set<string> | undefined; ; ) {
      await send();
      if (!(await job.hasWalked(id)) || (await unreadItems(db, id)).some((item) => queued.has(item))) break;
      const { unsent, parked } = await db.snapshot(async (snapshot) => ({
        unsent: await undeliveredRecords(snapshot, id, tenant),
        parked: await this.awaitedDeadLetters(snapshot, id, tenant),
      }));
      if (parked.length > 0) {
        await parkAgain(db, parked);
        return `The receiver may still hold erased values of parked records of ${domain}. ${adviceFor(feed, parked)}`;
      }
      const left = new Set(unsent.filter((identity) => waiting?.has(identity) ?? true));
      if (left.size === 0) {
        if (!(await hasPendingRetraction(db, id))) return undefined;
        return `The receiver may still hold records of ${domain} from lost writes. Their retraction waits for the domain's unsent records and dead letters, in every tenant, and for any move of a tenant.`;
      }
      if (left.size === waiting?.size) break;
      waiting = left;
    }
    return (await pausedNames(db)).includes(feed) ? 'It is paused. Resume it.' : 'It has records left to send.';
  }
}
