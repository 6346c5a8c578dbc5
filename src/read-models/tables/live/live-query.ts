// One query's current result, which all equal watches share.
//
//   outdated ─▶ querying ─▶ unsettled ─▶ settled: changes are applied in memory, where that is possible
//      ▲           │            │           │
//      └───────────┴────────────┴───────────┘ a change that concerns it, and cannot be applied
//
// Nobody knows which of the changes that arrive around a query it has seen. So until the change log has been read again
// after the query, a change is not applied, and causes another query.
//
// Which related rows matter is known only after a query. So their changes are all kept while it runs, and looked at then.

import { setTimeout as sleep } from 'node:timers/promises';
import { Backoff } from '../../../common/backoff.js';
import { reuseRows, successor } from '../../../common/reuse-rows.js';
import { isUnavailable, tookTooLong } from '../../../db/database-error.js';
import type { Row } from '../../../db/row-shape.js';
import type { RowChange } from '../../../runner/graph/change-set.js';
import type { TablePlan } from '../fold/table-plan.js';
import { EVERY_ROW, type Filter, NO_ROW } from '../query/filter.js';
import type { Query } from '../query/parse-query.js';
import type { QueryTable } from '../query/query-table.js';
import type { KeyRequest, Page } from '../read/row-source.js';
import type { ChangeFollower } from './change-follower.js';
import { Dependencies, type Dependency, localPart } from './dependencies.js';
import { type Interest, type Listener, offer } from './interests.js';
import { frozen, passesPage, RowWindow } from './row-window.js';

/**
 * After two queries in a row that took longer, as much time passes before the next, so that no watch keeps a connection
 * busy. One alone may only have waited for a lock, and a rest after it would let the watch lag as long again.
 */
const SLOW_QUERY_MS = 20;

/** No change announces that a search index has caught up, so a search whose index is behind runs again after this long. */
const INDEX_POLL_MS = 500;

/** After more changes than this during one query, it runs again. */
const MAX_KEPT_CHANGES = 5000;

export interface LiveResult extends Page {
  readonly stale: boolean;
}

export interface LiveContext {
  readonly follower: ChangeFollower;
  planOf(table: QueryTable): TablePlan;
  /** Runs `work` when it is this tenant's turn to query. */
  inTurn(tenant: string, work: () => Promise<void>): Promise<void>;
}

export interface QueryRunner {
  run(query: Query): Promise<Page>;
  /** From the tables that `query` reads. Undefined when more rows match than were asked for. */
  readKeys(query: Query, request: KeyRequest): Promise<Row[] | undefined>;
}

type TableInterest = Interest & { readonly table: QueryTable };

/** One watch's hold on a live query. */
export interface Subscription {
  /** Undefined until the result has all that was committed when the subscription began. It throws what ended the query. */
  read(): LiveResult | undefined;
  /** Whether an outage keeps the result from following its tables. */
  isInterrupted(): boolean;
  close(): void;
}

export class LiveQuery implements Listener {
  readonly #context: LiveContext;
  readonly #tenant: string;
  readonly #query: Query;
  readonly #runner: QueryRunner;
  readonly #tables: readonly QueryTable[];
  readonly #wakers = new Set<() => void>();
  /** Undefined once it has ended. */
  #onEnd: (() => void) | undefined;
  #unfollows: (() => void)[] = [];
  /** The changes that have arrived during the query that is running. */
  #kept: [QueryTable, RowChange][] = [];
  readonly #tooLarge: Filter[] = [];
  #result: LiveResult | undefined;
  #window: RowWindow | undefined;
  #failure: { readonly error: unknown } | undefined;
  /** Whether it needs a query that has not begun yet. */
  #isOutdated = true;
  #isSettled = false;
  #isRefreshing = false;
  #isInterrupted = false;
  /** The number of the last query that has begun, and of the last that has succeeded. */
  #begun = 0;
  #succeeded = 0;
  #lastQueryMs = 0;

  constructor(context: LiveContext, tenant: string, query: Query, runner: QueryRunner, onEnd: () => void) {
    this.#context = context;
    this.#tenant = tenant;
    this.#query = query;
    this.#runner = runner;
    this.#onEnd = onEnd;
    this.#tables = [...new Set([query.table, ...query.related])];
    this.#follow([]);
  }

  /** `wake` is called whenever `read` may give something new. */
  subscribe(wake: () => void): Subscription {
    const { follower } = this.#context;
    const waker = (): void => wake();
    let needed = Number.POSITIVE_INFINITY;
    this.#wakers.add(waker);
    const begin = (): void => {
      if (this.#begun === 0 || this.#kept.length > 0 || !this.#hearsAll) this.invalidate();
      needed = this.#begun + (this.#isOutdated ? 1 : 0);
      wake();
    };
    // A first query sees all that is committed. It waits only for its tables to be followed, which would repeat it.
    const cancel = this.#begun === 0 && this.#hearsAll ? void begin() : follower.whenCurrent(begin);
    return {
      read: () => {
        if (this.#failure) throw this.#failure.error;
        return this.#succeeded >= needed ? this.#result : undefined;
      },
      isInterrupted: () => this.#isInterrupted,
      close: () => {
        cancel?.();
        this.#wakers.delete(waker);
        if (this.#wakers.size === 0) this.#end();
      },
    };
  }

  invalidate(): void {
    this.#isOutdated = true;
    this.#isSettled = false;
    if (!this.#isRefreshing) void this.#refresh();
  }

  flush(): void {
    const window = this.#window;
    if (!this.#isSettled || !window?.hasChanged) return;
    window.hasChanged = false;
    const page = window.page();
    // The rows may have gone because the tenant has moved, and a query says so.
    if (page?.rows.length && this.#hearsAll) {
      this.#publish(page);
      // The window goes on with the objects that the watches have.
      Object.assign(window.rows, this.#result?.rows);
    } else this.invalidate();
  }

  interrupt(): void {
    if (this.#isInterrupted) return;
    this.#isInterrupted = true;
    this.#wakeAll();
    const resume = (): void => {
      // In each of these cases a query is yet to come, which ends the interruption.
      if (this.#isOutdated || this.#succeeded < this.#begun || !this.#hearsAll) return;
      this.#isInterrupted = false;
      this.#wakeAll();
    };
    this.#context.follower.whenCurrent(resume, false);
  }

  fail(error: unknown): void {
    this.#failure = { error };
    this.#end();
    this.#wakeAll();
  }

  /** Whether every change of its tables is being delivered. */
  get #hearsAll(): boolean {
    return this.#tables.every(({ name }) => this.#context.follower.isFollowing(name, this.#tenant));
  }

  /** Replaces its interests. It keeps one in each table, since a table that it took up again would make it query again. */
  #follow(interests: readonly TableInterest[]): void {
    if (this.#hasEnded) return;
    const { follower, planOf } = this.#context;
    const idle = this.#tables
      .filter((table) => !interests.some((each) => each.table === table))
      .map((table) => ({ table, filter: NO_ROW, listener: this, changed() {} }));
    const last = this.#unfollows;
    this.#unfollows = [...interests, ...idle].map((each) => follower.follow(planOf(each.table), this.#tenant, each));
    for (const unfollow of last) unfollow();
  }

  #keeping(table: QueryTable, filter: Filter): TableInterest {
    const changed = (change: RowChange): void => {
      if (this.#kept.length < MAX_KEPT_CHANGES) this.#kept.push([table, change]);
      else this.invalidate();
    };
    return { table, filter, listener: this, changed };
  }

  #inOwnRows(filter: Filter, isHarmless: ((change: RowChange) => boolean) | undefined): TableInterest {
    const changed = (change: RowChange): void => {
      if (this.#isSettled && this.#window) this.#window.apply(change);
      else if (!isHarmless?.(change)) this.invalidate();
    };
    return { table: this.#query.table, filter, listener: this, changed };
  }

  #inRelatedRows({ table, filter, fields }: Dependency): TableInterest {
    const changed = ({ before, after }: RowChange): void => {
      if (!before || !after || !fields?.every(({ slot }) => before[slot] === after[slot])) this.invalidate();
    };
    return { table, filter, listener: this, changed };
  }

  get #hasEnded(): boolean {
    return !this.#onEnd;
  }

  #end(): void {
    this.#onEnd?.();
    this.#onEnd = undefined;
    for (const unfollow of this.#unfollows.splice(0)) unfollow();
  }

  async #refresh(): Promise<void> {
    this.#isRefreshing = true;
    const backoff = new Backoff();
    while (this.#isOutdated && !this.#hasEnded) {
      let restMs = 0;
      try {
        await this.#context.inTurn(this.#tenant, async () => {
          const start = performance.now();
          if (!this.#hasEnded) await this.#load();
          const queryMs = performance.now() - start;
          restMs = Math.min(queryMs, this.#lastQueryMs);
          this.#lastQueryMs = queryMs;
          if (!this.#result?.stale) return;
          this.#isOutdated = true;
          restMs = Math.max(restMs, INDEX_POLL_MS);
        });
        backoff.succeed();
      } catch (error) {
        if (!isUnavailable(error)) return this.fail(error);
        this.#isOutdated = true;
        this.interrupt();
        backoff.fail(error);
        restMs = backoff.waitMs;
      }
      if (restMs > SLOW_QUERY_MS) await sleep(restMs, undefined, { ref: false });
    }
    this.#isRefreshing = false;
    if (this.#hasEnded) return;
    const last = this.#begun;
    const settle = (): void => {
      if (this.#begun === last && !this.#isOutdated) this.#isSettled = true;
    };
    // Most new watches meet no change before the next read of the change log, and thousands may be starting.
    this.#context.follower.whenCurrent(settle, last > 1);
  }

  async #load(): Promise<void> {
    const query = this.#query;
    const number = ++this.#begun;
    this.#isOutdated = false;
    this.#kept = [];
    this.#follow([
      this.#keeping(query.table, localPart(query.filter)),
      ...query.related.map((table) => this.#keeping(table, EVERY_ROW)),
    ]);
    const wider = RowWindow.queryFor(query);
    const found = await this.#runner.run(wider ?? query);
    const page = { ...found, rows: found.rows.map(frozen) };
    reuseRows(this.#result?.rows ?? [], page.rows);
    const window = wider && new RowWindow(query, page);
    // A page of wide rows may end before its limit, and then fills no window.
    const shown = window?.page();
    this.#succeeded = number;
    if (this.#hearsAll) this.#isInterrupted = false;
    this.#publish(shown ?? page);

    const dependencies = new Dependencies((request) => this.#readKeys(request), this.#tooLarge);
    const { filter, isExact } = await dependencies.find(query, page.rows);
    this.#window = isExact && shown ? window : undefined;
    const own = this.#inOwnRows(filter, isExact ? passesPage(query, page) : undefined);
    const interests = [own, ...dependencies.related.map((each) => this.#inRelatedRows(each))];
    this.#follow(interests);
    for (const [table, change] of this.#kept.splice(0))
      for (const interest of interests) if (interest.table === table) offer(interest, change);
  }

  /** Keys only save work, so a read of them that fails counts as too large. But an outage says nothing of their number. */
  async #readKeys(request: KeyRequest): Promise<Row[] | undefined> {
    if (this.#hasEnded) return undefined;
    return this.#runner.readKeys(this.#query, request).catch((error: unknown) => {
      if (isUnavailable(error) && !tookTooLong(error)) throw error;
      return undefined;
    });
  }

  #publish(page: Page): void {
    this.#result = successor(this.#result, Object.assign({}, page, { stale: page.stale ?? false }));
    this.#wakeAll();
  }

  #wakeAll(): void {
    for (const wake of this.#wakers) wake();
  }
}
