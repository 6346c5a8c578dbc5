import { setTimeout as sleep } from 'node:timers/promises';
import { Backoff } from '../../../common/backoff.js';
import { groupBy } from '../../../common/group-by.js';
import type { Logger } from '../../../common/logger.js';
import { Alarm } from '../../../db/alarm.js';
import type { Database } from '../../../db/database.js';
import { isUnavailable } from '../../../db/database-error.js';
import type { TablePlan } from '../fold/table-plan.js';
import { decode, ENTRIES_PER_READ, type Entry, readEntries, register, renew, streamOf } from './change-log.js';
import { type Interest, InterestIndex, type Listener } from './interests.js';

/** A failover sends no signal. */
const POLL_MS = 1000;
/** A database that is cut off gives no error for a long time. So a read that takes this long counts as an outage. */
const SILENCE_MS = 5000;
const RENEW_MS = 20_000;

interface Stream {
  readonly plan: TablePlan;
  readonly tenants: Map<string, InterestIndex>;
  /** The last entry that has been delivered. Undefined while changes may go unnoticed. */
  cursor: Entry | undefined;
}

/** Reads the change log with one statement for all of this process's watches, and gives each change to those it concerns. */
export class ChangeFollower {
  readonly #db: Database;
  readonly #logger: Logger;
  readonly #streams = new Map<string, Stream>();
  /** By table, when its registration is next renewed. It is infinite while that is under way. */
  readonly #renewals = new Map<string, number>();
  readonly #alarm = new Alarm();
  readonly #waiting = new Set<() => void>();
  #isRunning = false;
  #storeId: string | undefined;

  constructor(db: Database, logger: Logger) {
    this.#db = db;
    this.#logger = logger;
  }

  /** Until the returned function is called. */
  follow(plan: TablePlan, tenant: string, interest: Interest): () => void {
    const name = streamOf(plan.table.name, tenant);
    const stream: Stream = this.#streams.get(name) ?? { plan, tenants: new Map(), cursor: undefined };
    const index = stream.tenants.get(tenant) ?? new InterestIndex();
    this.#streams.set(name, stream);
    stream.tenants.set(tenant, index);
    const remove = index.add(interest);
    if (!this.#isRunning) void this.#run();
    return () => {
      remove();
      if (index.all.size === 0) stream.tenants.delete(tenant);
      if (stream.tenants.size === 0) this.#streams.delete(name);
      if (this.#streams.size === 0) this.#alarm.ring();
    };
  }

  /** Whether every change of these rows is being delivered. */
  isFollowing(table: string, tenant: string): boolean {
    return this.#streams.get(streamOf(table, tenant))?.cursor !== undefined;
  }

  /**
   * Calls back once all that has been committed by now has been delivered, unless the returned function is called first.
   * What is not urgent waits for a read that happens anyway.
   */
  whenCurrent(callback: () => void, isUrgent = true): () => void {
    this.#waiting.add(callback);
    if (isUrgent) this.#alarm.ring();
    return () => void this.#waiting.delete(callback);
  }

  async #run(): Promise<void> {
    this.#isRunning = true;
    const unwatch = this.#db.signals.watch('rows', this.#alarm.ring);
    const backoff = new Backoff();
    for (await this.#alarm.wait(POLL_MS); this.#streams.size > 0; await this.#alarm.wait(POLL_MS)) {
      const waiting = [...this.#waiting];
      const silence = setInterval(() => interrupt(this.#streams.values()), SILENCE_MS).unref();
      try {
        await this.#poll().finally(() => clearInterval(silence));
        backoff.succeed();
        for (const callback of waiting) if (this.#waiting.delete(callback)) callback();
      } catch (error) {
        // The database that comes back may lack what a query has seen.
        for (const stream of this.#streams.values()) stream.cursor = undefined;
        this.#fail(error, [...this.#streams.values()]);
        backoff.fail(error);
        if (this.#streams.size > 0) await sleep(Math.min(backoff.waitMs, POLL_MS));
        this.#alarm.ring();
      }
    }
    unwatch();
    this.#isRunning = false;
  }

  async #poll(): Promise<void> {
    const { storeId = this.#storeId } = this.#db.history.newest ?? {};
    const streams = [...this.#streams];
    if (storeId !== this.#storeId) for (const [, stream] of streams) stream.cursor = undefined;
    this.#storeId = storeId;
    const from = Object.fromEntries(streams.map(([name, { cursor }]) => [name, cursor?.[1] ?? 0]));
    const entries = await readEntries(this.#db, from);
    const isCut = entries.length === streams.length + ENTRIES_PER_READ;
    const byStream = groupBy(entries, ([name]) => name);
    const isWhole = ([name, { cursor }]: [string, Stream]): boolean => {
      const own = byStream.get(name) ?? [];
      return !cursor || (own[0]?.[2] === cursor[2] && own.every(([, number], index) => number === cursor[1] + index));
    };
    const broken = streams.filter((stream) => isCut || !isWhole(stream));
    if (broken.length > 0) {
      for (const [, stream] of broken) stream.cursor = undefined;
      // The registration may have gone with the entries.
      for (const [, { plan }] of broken) this.#keepRegistered(plan.table.name, 'now');
      return this.#poll();
    }
    const touched = new Set<Listener>();
    for (const [name, stream] of streams) {
      const own = byStream.get(name);
      this.#keepRegistered(stream.plan.table.name, own ? 'when due' : 'afresh');
      if (own) deliver(stream, own, touched);
    }
    // Only now have the listeners heard of whole transactions.
    for (const listener of touched) listener.flush();
  }

  /** It does not hold up the poll, since registering waits for the table's writers. */
  #keepRegistered(table: string, when: 'when due' | 'now' | 'afresh'): void {
    const dueAt = this.#renewals.get(table) ?? 0;
    if (dueAt === Number.POSITIVE_INFINITY || (when === 'when due' && performance.now() < dueAt)) return;
    this.#renewals.set(table, Number.POSITIVE_INFINITY);
    const keep = async (): Promise<void> => {
      if (when === 'afresh' || !(await renew(this.#db, table))) await register(this.#db, table);
    };
    keep().then(
      () => this.#renewals.set(table, performance.now() + RENEW_MS),
      (error: unknown) => {
        this.#renewals.delete(table);
        this.#fail(
          error,
          [...this.#streams.values()].filter(({ plan }) => plan.table.name === table),
        );
      },
    );
  }

  /** Watches outlast an outage, and nothing else. */
  #fail(error: unknown, streams: readonly Stream[]): void {
    if (streams.length === 0) return;
    this.#logger.error({ err: error }, 'The changes of watched tables could not be read');
    if (isUnavailable(error)) interrupt(streams.filter(({ cursor }) => !cursor));
    else for (const listener of listenersOf(streams)) listener.fail(error);
  }
}

function* listenersOf(streams: Iterable<Stream>): Generator<Listener> {
  for (const { tenants } of streams)
    for (const { all } of tenants.values()) for (const { listener } of all) yield listener;
}

function interrupt(streams: Iterable<Stream>): void {
  for (const listener of listenersOf(streams)) listener.interrupt();
}

function deliver(stream: Stream, entries: readonly Entry[], touched: Set<Listener>): void {
  const { plan, tenants, cursor } = stream;
  for (const [, , , changes] of cursor ? entries.slice(1) : entries) {
    if (changes === null) for (const index of tenants.values()) index.deliver(undefined, touched);
    else
      for (const [tenant, rows] of decode(plan, changes, (tenant) => tenants.has(tenant)))
        tenants.get(tenant)?.deliver(rows, touched);
  }
  const [name, number, stamp] = entries.at(-1) as Entry;
  stream.cursor = [name, number, stamp, null];
}
