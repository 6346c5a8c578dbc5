import { createHash } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Logger } from '../../../common/logger.js';
import type { Database } from '../../../db/database.js';
import type { TablePlan } from '../fold/table-plan.js';
import { Ordering } from '../query/ordering.js';
import type { Query } from '../query/parse-query.js';
import { ColumnSet, QueryTable } from '../query/query-table.js';
import { ChangeFollower } from './change-follower.js';
import { type LiveContext, LiveQuery, type QueryRunner, type Subscription } from './live-query.js';

/** However many watches need a query, as after a restart or a swap, writes and other reads still find a connection. */
const CONCURRENT_QUERIES = 4;

/** Equal for two queries of a tenant that give the same results. A parsed query holds its access rules, so those count. */
export function queryKey(tenant: string, query: Query): string {
  const text = JSON.stringify([tenant, query], (_, value) => {
    if (value instanceof QueryTable) return value.name;
    if (value instanceof ColumnSet) return [...value.fields.keys()];
    if (value instanceof Ordering) return value.sql;
    if (value instanceof Set) return [...value];
    return value?.accept ? value.name : value;
  });
  return createHash('sha256').update(text).digest('base64');
}

/** The live queries of an open app. */
export class LiveQueries implements LiveContext {
  readonly follower: ChangeFollower;
  readonly planOf: (table: QueryTable) => TablePlan;
  /** What ends each open watch. */
  readonly watches = new Set<() => void>();
  /** How many queries have been sent to the database. */
  queryCount = 0;
  isClosed = false;
  readonly #queries = new Map<string, LiveQuery>();
  /** By tenant, the queries that wait. The first tenant is served next, and then goes to the end. */
  readonly #waiting = new Map<string, Set<() => void>>();
  #running = 0;

  constructor(db: Database, logger: Logger, planOf: (table: QueryTable) => TablePlan) {
    this.follower = new ChangeFollower(db, logger);
    this.planOf = planOf;
  }

  /** The number of different queries that are watched. */
  get size(): number {
    return this.#queries.size;
  }

  subscribe(key: string, tenant: string, query: Query, runner: QueryRunner, wake: () => void): Subscription {
    const live = this.#queries.get(key) ?? new LiveQuery(this, tenant, query, runner, () => this.#queries.delete(key));
    this.#queries.set(key, live);
    return live.subscribe(wake);
  }

  async inTurn(tenant: string, work: () => Promise<void>): Promise<void> {
    if (this.#running < CONCURRENT_QUERIES) this.#running++;
    else
      await new Promise<void>((start) =>
        this.#waiting.set(tenant, (this.#waiting.get(tenant) ?? new Set()).add(start)),
      );
    try {
      // SQLite answers without letting the event loop turn.
      await nextTurn();
      this.queryCount++;
      await work();
    } finally {
      this.#passTurn();
    }
  }

  /** Ends every watch. */
  close(): void {
    this.isClosed = true;
    for (const end of this.watches) end();
  }

  #passTurn(): void {
    const [next] = this.#waiting;
    if (!next) {
      this.#running--;
      return;
    }
    const [tenant, starts] = next;
    const start = starts.values().next().value as () => void;
    starts.delete(start);
    this.#waiting.delete(tenant);
    if (starts.size > 0) this.#waiting.set(tenant, starts);
    start();
  }
}
