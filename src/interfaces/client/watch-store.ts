import { successor } from '../../common/reuse-rows.js';
import type { WatchConnection, WatchRequest, WatchResult } from './watch-connection.js';

/**
 * - `loading`: there is no result yet.
 * - `live`: the result is current, unless it says that it is `stale`.
 * - `reconnecting`: the result is the last that came.
 * - `error`: the watch has ended, and has no rows.
 */
export type WatchStatus = 'loading' | 'live' | 'reconnecting' | 'error';

/** The result's fields, of which `rows` is empty and the others are absent while there is no result. */
export type WatchState<Result extends WatchResult> = Partial<Omit<Result, 'rows'>> & {
  readonly rows: Readonly<Result['rows']>;
  readonly status: WatchStatus;
  /** What ended the watch, or why it is not live. */
  readonly error?: Error | undefined;
};

/** The state of every store before its first result, and on a server that renders a page. */
export const LOADING = Object.freeze({ rows: Object.freeze([]), status: 'loading' });

/** A credential's function may throw anything, and a page needs a message to show. */
const asError = (cause: unknown): Error => (cause instanceof Error ? cause : new Error(String(cause), { cause }));

/**
 * One query's current result, for a framework to show. It watches while it has subscribers, so making one costs nothing.
 * It fits React's `useSyncExternalStore`, and Svelte's and Solid's store contracts.
 */
export class WatchStore<Result extends WatchResult> {
  /** Two stores show the same rows when they have the same `source` and `key`. */
  readonly source: object;
  readonly key: string;
  readonly #connection: WatchConnection;
  readonly #listeners = new Set<() => void>();
  #state: object = LOADING;
  #result: WatchResult | undefined;
  #stop: (() => void) | undefined;

  /** `request` is a `WatchRequest` as JSON, or the reason why there can be none. */
  constructor(connection: WatchConnection, request: string | Error) {
    this.source = connection;
    this.key = String(request);
    this.#connection = connection;
    if (request instanceof Error) this.#state = { ...LOADING, status: 'error', error: request };
  }

  /** It gives the same object until the state changes. */
  readonly getSnapshot = (): WatchState<Result> => this.#state as WatchState<Result>;

  /** Calls `listener` at once, and then at each change, until the returned function is called. */
  readonly subscribe = (listener: (state: WatchState<Result>) => void): (() => void) => {
    const notify = (): void => listener(this.getSnapshot());
    this.#listeners.add(notify);
    if (this.getSnapshot().status !== 'error') this.#stop ??= this.#start();
    notify();
    return () => {
      if (!this.#listeners.delete(notify) || this.#listeners.size > 0) return;
      this.#stop?.();
      this.#stop = undefined;
      if (this.getSnapshot().status === 'live') this.#state = { ...this.#result, status: 'reconnecting' };
    };
  };

  /** The results, until the loop is left or the signal aborts. A slow reader skips some. */
  async *results(signal?: AbortSignal): AsyncGenerator<Result, void> {
    if (signal?.aborted) return;
    let wake = (): void => {};
    let given: WatchResult | undefined;
    const unsubscribe = this.subscribe(() => wake());
    const end = (): void => {
      unsubscribe();
      wake();
    };
    signal?.addEventListener('abort', end);
    try {
      while (!signal?.aborted) {
        const { status, error } = this.getSnapshot();
        if (status === 'error') throw error;
        // The results that a slow reader has skipped may have led back to the one that it has.
        const next = this.#result && successor(given, this.#result);
        if (next && next !== given) {
          given = next;
          yield { ...next, rows: [...next.rows] } as Result;
        } else {
          await new Promise<void>((resolve) => {
            wake = resolve;
          });
        }
      }
    } finally {
      signal?.removeEventListener('abort', end);
      end();
    }
  }

  #start(): () => void {
    return this.#connection.watch(JSON.parse(this.key) as WatchRequest, {
      current: (result) => {
        this.#result = successor(this.#result, result);
        Object.freeze(this.#result.rows);
        this.#set({ ...this.#result, status: 'live' });
      },
      interrupted: (error) => {
        const status = this.#result ? 'reconnecting' : 'loading';
        this.#set({ ...LOADING, ...this.#result, status, error: error === undefined ? undefined : asError(error) });
      },
      // The rows may be ones that the reader is no longer allowed to see.
      failed: (error) => this.#set({ ...LOADING, status: 'error', error: asError(error) }),
    });
  }

  #set(state: object): void {
    this.#state = state;
    // A listener that throws must not break the connection that other stores use.
    for (const notify of this.#listeners) queueMicrotask(() => this.#listeners.has(notify) && notify());
  }
}
