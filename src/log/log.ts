import { checkLimit, checkOptions } from '../common/check-options.js';
import { traced } from '../common/traced.js';
import type { Database } from '../db/database.js';
import type { MarkedPosition } from '../db/log-store.js';
import { type SharedPoll, waitUntil } from '../db/wait-until.js';
import type { NewEvent, StoredEvent } from '../events/envelope.js';
import type { AppendCondition } from './append-condition.js';
import type { Basis } from './basis.js';
import { checkSequence, type EventQuery, toSelectors } from './event-query.js';
import { APPEND_OPTIONS, LIMITS, READ_OPTIONS } from './limits.js';
import { LogEntry } from './log-entry.js';
import { canResume, Departures } from './moved-tenants.js';
import { PendingWrite, type Withdrawal, type WriteOptions } from './pending-write.js';
import { Receipt } from './receipt.js';
import { Scanner } from './scanner.js';
import { storeChanged, storeReference } from './store-reference.js';
import { type SubscribedEvent, Subscriptions } from './subscriptions.js';
import { TaggedLog } from './tagging/tagged-log.js';
import { type OutboxClaim, type TokenClaim, Tokens } from './tokens.js';
import { Writer, type Written } from './writer.js';

export interface AppendResult extends Written {
  /** Present it to a read that must see this write. */
  readonly token: string;
}

export interface ReadOptions {
  /** Every event by default. */
  readonly query?: EventQuery | undefined;
  readonly afterSequence?: number | undefined;
  /**
   * Where `afterSequence` was read from: the `store` of a page's condition, or a store's ID. In another store, and in one
   * that has lost that history, the read fails with `STORE_CHANGED`.
   */
  readonly store?: string | undefined;
  readonly limit?: number | undefined;
}

export interface SubscribeOptions extends Omit<ReadOptions, 'limit'> {
  /** Ends the iteration. */
  readonly signal?: AbortSignal | undefined;
}

export interface EventPage {
  readonly events: StoredEvent[];
  /** Whether another matching event lies beyond this page. */
  readonly hasMore: boolean;
  readonly storeId: string;
  /** Fails an append if an event matches the query beyond those of this page. */
  readonly condition: AppendCondition;
}

/** The appends that have committed in the application's transactions, and have yet to be moved into the log. */
export interface PendingAppends {
  /** Resolves once each append of the tenant that has committed by now is in the log, or parked. */
  takeIn(tenant: string): Promise<void>;
  /** Waits for a token's append to reach the log. With `relay` it does not count on a started process for that. */
  locate(
    claim: OutboxClaim,
    waitMs: number,
    relay: boolean,
    signal?: Withdrawal,
  ): Promise<TokenClaim | 'waiting' | 'parked'>;
}

/** The outbox writes to the log, and so lies in the layer above it. Whoever opens a log passes the class in. */
type OutboxClass<Outbox> = new (db: Database, writer: Writer, tokens: Tokens) => Outbox;

/** The log of one store. Callers have checked the tenant. */
export class Log<Outbox extends PendingAppends = PendingAppends> {
  readonly tokens: Tokens;
  readonly tagged: TaggedLog;
  readonly writer: Writer;
  readonly outbox: Outbox;
  readonly departures: Departures;
  readonly #db: Database;
  readonly #subscriptions: Subscriptions;

  /** Without `tokenKeys`, tokens are signed with a key that the store made for itself. */
  static async open<Outbox extends PendingAppends>(
    db: Database,
    outbox: OutboxClass<Outbox>,
    tokenKeys?: readonly string[],
  ): Promise<Log<Outbox>> {
    const [store] = await db.all(db.sql.selectFrom('diascope_store').select(['store_id', 'token_key']));
    const { store_id, token_key } = store as NonNullable<typeof store>;
    return new Log(db, store_id, new Tokens(tokenKeys ?? [token_key]), outbox);
  }

  private constructor(db: Database, storeId: string, tokens: Tokens, outbox: OutboxClass<Outbox>) {
    this.#db = db;
    this.tokens = tokens;
    this.tagged = new TaggedLog(db, storeId);
    this.writer = new Writer(db, this.tagged, storeId);
    this.outbox = new outbox(db, this.writer, tokens);
    this.departures = new Departures(db);
    this.#subscriptions = new Subscriptions(db, this.tagged, this.departures, tokens);
  }

  append(
    tenant: string,
    events: readonly NewEvent[],
    options: WriteOptions = {},
    basis?: Basis,
  ): Promise<AppendResult> {
    const attributes = () => ({ 'diascope.tenant': tenant, 'diascope.events': events?.length });
    return traced('append', attributes, async () => {
      checkOptions(options, APPEND_OPTIONS, 'INVALID_ARGUMENT');
      const write = new PendingWrite(tenant, events, options);
      write.basis = basis;
      return new Receipt(this.tokens, tenant, await this.writer.write(write));
    });
  }

  /** The result of an empty append, without waiting for a turn. */
  async appendNothing(tenant: string): Promise<AppendResult> {
    const { storeId } = await this.position();
    return new Receipt(this.tokens, tenant, { storeId, events: [], documents: { create: [], replace: [] } });
  }

  async read(tenant: string, options: ReadOptions = {}): Promise<EventPage> {
    checkOptions(options, READ_OPTIONS);
    const { entries, hasMore, storeId, head, mark } = await this.readEntries(tenant, options);
    const afterSequence = hasMore ? entries.at(-1)?.sequence : head;
    const condition = {
      failIfEventsMatch: options.query ?? '*',
      afterSequence,
      store: storeReference({ storeId, head, mark }),
    };
    return { events: entries.map((entry) => entry.toJSON()), hasMore, storeId, condition };
  }

  /** One page of a tenant's events and the log's position, from one snapshot. */
  async readEntries(
    tenant: string,
    options: ReadOptions,
    maxBytes?: number,
  ): Promise<MarkedPosition & { entries: LogEntry[]; hasMore: boolean }> {
    const { query = '*', afterSequence = 0, store, limit = LIMITS.defaultEventsPerPage } = options;
    checkSequence(afterSequence, 'afterSequence');
    checkLimit(limit, LIMITS.eventsPerPage);
    const page = await this.tagged.read(
      this.tagged.widen(toSelectors(tenant, query, afterSequence)),
      limit,
      undefined,
      maxBytes,
    );
    if (store !== undefined && !(await canResume(this.#db, tenant, page, store, afterSequence))) throw storeChanged();
    const { storeId, head, mark, rows, hasMore } = page;
    if (rows.length === 0) await this.departures.refuse(tenant);
    return { storeId, head, mark, hasMore, entries: rows.map((row) => new LogEntry(row)) };
  }

  subscribe(
    tenant: string,
    { query = '*', afterSequence = 0, store, signal }: SubscribeOptions = {},
  ): AsyncGenerator<SubscribedEvent, void> {
    checkSequence(afterSequence, 'afterSequence');
    const selectors = this.tagged.widen(toSelectors(tenant, query, afterSequence));
    return this.#subscriptions.follow(selectors, afterSequence, store, signal);
  }

  /** Reads every tenant's events of the given types, or of all types. */
  scanner(types: readonly string[] | null = null): Scanner {
    return new Scanner(this.#db.log, types);
  }

  position(): Promise<MarkedPosition> {
    return this.#db.history.position();
  }

  /** Whether the log reached `sequence` in time. */
  waitFor(sequence: number, timeoutMs: number, signal?: Pick<AbortSignal, 'throwIfAborted'>): Promise<boolean> {
    const hasReached = async (): Promise<boolean> => (await this.position()).head >= sequence;
    return waitUntil(this.#db.signals, 'log', timeoutMs, hasReached, { signal, shared: this.headAt(sequence) });
  }

  /** For waits that cannot end before the log reaches `sequence`. */
  headAt(sequence: number): SharedPoll<MarkedPosition> {
    return { key: 'head', read: () => this.position(), mayHold: ({ head }) => head >= sequence };
  }

  close(): Promise<void> {
    this.#subscriptions.close();
    return this.writer.close();
  }
}

interface BackOptions {
  readonly query: EventQuery;
  /** The head and all before it by default. */
  readonly before?: number | undefined;
  readonly limit: number;
}

/**
 * A tenant's latest matching events, newest first. The log reads only forwards, so this looks through a window that
 * widens while it finds too little. A window that holds more than a page is halved, and none widens until it is passed.
 */
export async function readBack(log: Log, tenant: string, options: BackOptions) {
  const { query, limit } = options;
  const found: LogEntry[] = [];
  let through = Math.min((await log.position()).head, (options.before ?? Number.POSITIVE_INFINITY) - 1);
  for (let window = limit + 1, crowdedAfter = through; through > 0 && found.length <= limit; ) {
    const afterSequence = Math.max(0, through - window);
    const { entries, hasMore } = await log.readEntries(tenant, { query, afterSequence, limit: limit + 1 });
    if (hasMore && (entries.at(-1) as LogEntry).sequence < through) {
      [window, crowdedAfter] = [Math.ceil((through - afterSequence) / 2), afterSequence];
      continue;
    }
    found.push(...entries.filter(({ sequence }) => sequence <= through).reverse());
    [through, window] = [afterSequence, afterSequence > crowdedAfter ? window : window * 4];
  }
  return { entries: found.slice(0, limit), hasMore: found.length > limit };
}
