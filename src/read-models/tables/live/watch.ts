import { closedError, hasCode } from '../../../common/errors.js';
import { successor } from '../../../common/reuse-rows.js';
import { HANDLER_TIMEOUT } from '../../../common/time-limit.js';
import { Alarm } from '../../../db/alarm.js';
import { isUnavailable } from '../../../db/database-error.js';
import type { Query } from '../query/parse-query.js';
import { type LiveQueries, queryKey } from './live-queries.js';
import type { LiveResult, QueryRunner, Subscription } from './live-query.js';

/** Access is checked again after between one and two of these, so that watches which began together are spread out. */
const ACCESS_CHECK_MS = 25_000;
const FIRST_RETRY_MS = 100;

export interface WatchRequest extends QueryRunner {
  readonly tenant: string;
  readonly signal: AbortSignal | undefined;
  /** Whether access rules bind it. Their answers can change. */
  readonly isBound: boolean;
  parse(): Promise<Query>;
  /** Whether the tables may lack the write of the watch's token. Only the first call waits for it. */
  isStale(query: Query, isFirst: boolean): Promise<boolean>;
}

/**
 * One watch. It holds no results but the last that it gave, and looks at its live query only when the next is asked for.
 * Other watches may be given the same objects.
 */
export async function* watch(queries: LiveQueries, request: WatchRequest): AsyncGenerator<LiveResult, void> {
  const { tenant, signal, isBound } = request;
  if (queries.isClosed) throw closedError();
  if (signal?.aborted) return;
  const alarm = new Alarm();
  let subscription: Subscription | undefined;
  let key: string | undefined;
  let stale = true;
  let checkAt = 0;
  let retryMs = FIRST_RETRY_MS;
  let seen: LiveResult | undefined;
  let wasInterrupted = false;
  let given: LiveResult | undefined;

  const isOpen = (): boolean => queries.watches.has(end);
  function end(): void {
    queries.watches.delete(end);
    signal?.removeEventListener('abort', end);
    subscription?.close();
    alarm.ring();
  }

  async function check(): Promise<void> {
    const query = await request.parse();
    const [wasStale, lastKey, last] = [stale, key, subscription];
    stale &&= await request.isStale(query, !subscription);
    key = queryKey(tenant, query);
    checkAt = isBound ? performance.now() + ACCESS_CHECK_MS * (1 + Math.random()) : Number.POSITIVE_INFINITY;
    if (stale) checkAt = Math.min(checkAt, performance.now() + nextRetryMs());
    if (!isOpen() || (key === lastKey && stale === wasStale)) return;
    // A new subscription gives nothing older than this moment.
    subscription = queries.subscribe(key, tenant, query, request, alarm.ring);
    seen = undefined;
    last?.close();
  }

  function nextRetryMs(): number {
    retryMs = Math.min(retryMs * 2, ACCESS_CHECK_MS);
    return retryMs;
  }

  queries.watches.add(end);
  signal?.addEventListener('abort', end);
  try {
    while (isOpen()) {
      let isChecked = true;
      try {
        if (performance.now() >= checkAt) await check();
      } catch (error) {
        if (!isOpen()) return;
        if (!isOutage(error) && !(subscription && hasCode(error, HANDLER_TIMEOUT))) throw error;
        isChecked = false;
      }
      if (!isOpen()) return;
      const isInterrupted = !isChecked || subscription?.isInterrupted() === true;
      // No other rows are given until access has been checked.
      const result = (isChecked ? subscription?.read() : undefined) ?? (isInterrupted ? given : undefined);
      const last = given;
      if (result && (result !== seen || isInterrupted !== wasInterrupted)) {
        [seen, wasInterrupted] = [result, isInterrupted];
        given = successor(last, stale || isInterrupted ? { ...result, stale: true } : result);
      }
      if (given && given !== last) yield given;
      else await alarm.wait(isChecked ? checkAt - performance.now() : nextRetryMs());
    }
  } finally {
    end();
  }
}

/** An access rule may read the database too. */
function isOutage(error: unknown): boolean {
  return isUnavailable(error) || isUnavailable((error as Error | undefined)?.cause);
}
