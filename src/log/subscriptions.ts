import { Mutex } from '../common/mutex.js';
import { Alarm } from '../db/alarm.js';
import type { Database } from '../db/database.js';
import { isUnavailable } from '../db/database-error.js';
import type { EventRow, LogPosition, ReadResult, Selector } from '../db/log-store.js';
import type { StoredEvent } from '../events/envelope.js';
import { selects } from './event-query.js';
import { LogEntry } from './log-entry.js';
import { canResume, type Departures } from './moved-tenants.js';
import { type LogPage, Scanner } from './scanner.js';
import { storeChanged } from './store-reference.js';
import type { TaggedLog } from './tagging/tagged-log.js';
import type { Tokens } from './tokens.js';

const EVENTS_PER_READ = 256;
/** What one subscription holds, unless a single event is larger. */
export const SUBSCRIPTION_BYTES = 128 * 1024;
const RETRY_MS = 500;

export interface SubscribedEvent extends StoredEvent {
  /** Present it to a read that must see this event. */
  readonly token: string;
}

type SubscriptionPage = LogPosition & Pick<LogPage, 'entries' | 'through'>;

/**
 * Subscriptions are pulled, so a slow one holds a page and nothing more. One that is behind reads by index; those at
 * the head share a single read of each new page, however many they are.
 */
export class Subscriptions {
  readonly #db: Database;
  readonly #tagged: TaggedLog;
  readonly #departures: Departures;
  readonly #scanner: Scanner;
  readonly #tokens: Tokens;
  /** Reads under way that began after the last signal, by the sequence that they start after. */
  readonly #shared = new Map<number, Promise<LogPage>>();
  /** Each tenant's reads by index run one at a time, so that they neither fill the memory nor take every connection. */
  readonly #reads = new Map<string | undefined, Mutex>();
  readonly #stops = new Set<() => void>();

  constructor(db: Database, tagged: TaggedLog, departures: Departures, tokens: Tokens) {
    this.#tokens = tokens;
    this.#departures = departures;
    this.#tagged = tagged;
    this.#db = db;
    this.#scanner = new Scanner(db.log, null);
    db.signals.on('log', () => this.#shared.clear());
  }

  async *follow(
    selectors: readonly Selector[],
    after: number,
    store: string | undefined,
    signal?: AbortSignal,
  ): AsyncGenerator<SubscribedEvent, void> {
    if (signal?.aborted) return;
    const alarm = new Alarm();
    const unwatch = this.#db.signals.watch('log', alarm.ring);
    const stop = (): void => {
      if (!this.#stops.delete(stop)) return;
      signal?.removeEventListener('abort', stop);
      unwatch();
      alarm.ring();
    };
    this.#stops.add(stop);
    signal?.addEventListener('abort', stop);
    let token: PropertyDescriptor | undefined;
    try {
      for (let position = after, last: SubscriptionPage | undefined; this.#stops.has(stop); ) {
        const reading = this.#next(selectors, position, last?.head === position);
        const checked =
          last || store === undefined ? reading : this.#inStore(reading, selectors[0]?.tenant, store, after);
        const next = await checked.catch((error: unknown) => {
          if (this.#stops.has(stop) && !isUnavailable(error)) throw error;
        });
        if (!next) {
          if (this.#stops.has(stop)) await alarm.wait(RETRY_MS);
          continue;
        }
        if (last && last.storeId !== next.storeId) throw storeChanged();
        token ??= lazyToken(this.#tokens, next.storeId);
        for (const entry of next.entries)
          if (this.#stops.has(stop)) yield Object.defineProperty(entry.toJSON(), 'token', token) as SubscribedEvent;
        last = next;
        position = next.through;
        if (position >= next.head && this.#stops.has(stop)) await alarm.wait();
      }
    } finally {
      stop();
    }
  }

  /** Ends every subscription. */
  close(): void {
    for (const stop of this.#stops) stop();
  }

  async #next(selectors: readonly Selector[], after: number, isAtHead: boolean): Promise<SubscriptionPage> {
    const next = await (isAtHead ? this.#atHead(selectors, after) : this.#behind(selectors, after));
    if (next.entries.length === 0 && selectors[0]) await this.#departures.refuse(selectors[0].tenant);
    return next;
  }

  async #inStore(
    reading: Promise<SubscriptionPage>,
    tenant: string | undefined,
    store: string,
    after: number,
  ): Promise<SubscriptionPage> {
    const next = await reading;
    if (!(await canResume(this.#db, tenant, next, store, after))) throw storeChanged();
    return next;
  }

  async #behind(selectors: readonly Selector[], after: number): Promise<SubscriptionPage> {
    const moved = selectors.map((selector) => ({ ...selector, after }));
    const { storeId, head, rows, hasMore } = await this.#readByIndex(moved);
    const through = hasMore ? (rows.at(-1) as EventRow)[0] : Math.max(after, head);
    return { storeId, head, through, entries: rows.map((row) => new LogEntry(row)) };
  }

  #readByIndex(selectors: readonly Selector[]): Promise<ReadResult> {
    const tenant = selectors[0]?.tenant;
    const mutex = this.#reads.get(tenant) ?? new Mutex();
    this.#reads.set(tenant, mutex);
    return mutex
      .take(() => this.#tagged.read(selectors, EVENTS_PER_READ, undefined, SUBSCRIPTION_BYTES))
      .finally(() => mutex.isIdle && this.#reads.delete(tenant));
  }

  async #atHead(selectors: readonly Selector[], after: number): Promise<SubscriptionPage> {
    let reading = this.#shared.get(after);
    if (!reading) {
      const started = this.#scanner.page(after).finally(() => {
        if (this.#shared.get(after) === started) this.#shared.delete(after);
      });
      this.#shared.set(after, started);
      reading = started;
    }
    const page = await reading;
    // An event this new may come from a writer with other definitions, and not have been tagged yet.
    const candidates = selectors.some(({ tags }) => tags.length > 0)
      ? page.entries
          .filter(({ tenantId }) => tenantId === selectors[0]?.tenant)
          .map((entry) => this.#tagged.withTags(entry))
      : page.entries;
    const entries = candidates.filter((entry) => selectors.some((selector) => selects(selector, entry)));
    // An entry keeps the whole text of its page in memory, for as long as a slow reader holds it.
    return entries.length > 0 && page.bytes > SUBSCRIPTION_BYTES
      ? this.#behind(selectors, after)
      : { ...page, entries };
  }
}

/** Signing costs more than reading an event does, so its token is made when it is first asked for. */
function lazyToken(tokens: Tokens, storeId: string): PropertyDescriptor {
  return {
    enumerable: true,
    configurable: true,
    get(this: StoredEvent): string {
      const { tenantId: tenant, sequence, time } = this;
      const value = tokens.issue({ storeId, tenant, first: sequence, last: sequence, mark: time.getTime() });
      Reflect.defineProperty(this, 'token', { value });
      return value;
    },
  };
}
