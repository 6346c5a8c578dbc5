import { ActorTenant } from './actor-tenant.js';
import { checkOptions } from './common/check-options.js';
import { locate } from './common/errors.js';
import type { Engine } from './engine.js';
import type { EventType } from './events/define-event.js';
import type { NewEvent, StoredEvent } from './events/envelope.js';
import { type AsyncTransaction, joinTransaction, type SyncTransaction } from './intake/outbox/caller-transaction.js';
import type { OutboxResult } from './intake/outbox/outbox.js';
import type { Basis } from './log/basis.js';
import { type History, type HistoryOptions, readHistory } from './log/history.js';
import { EVENTS_OPTIONS, SUBSCRIBE_OPTIONS } from './log/limits.js';
import type { AppendResult, EventPage, ReadOptions, SubscribeOptions } from './log/log.js';
import { checkTenant } from './log/names.js';
import type { AppendOptions } from './log/pending-write.js';
import { readToHead } from './log/store-reference.js';
import type { SubscribedEvent } from './log/subscriptions.js';
import { TenantDocuments } from './read-models/documents/tenant-documents.js';
import { runTransaction, type Transaction, type TransactionOptions } from './read-models/documents/transaction.js';
import type { Table } from './read-models/tables/define/define-table.js';
import type { Actor } from './read-models/tables/define/query-options.js';
import type { TableReader } from './read-models/tables/read/table-reader.js';
import type { AnyTable } from './read-models/tables/tables.js';
import type { FreshnessOptions } from './runner/freshness.js';
import type { ErasureOptions, ErasureReceipt, ErasureSelector } from './store/erasure/erasure-types.js';

// Effects lie in a layer below this one, and cannot name its class.
declare module './outbound/effects/define-effect.js' {
  interface EffectContext {
    /** The event's tenant. Its `append` and `transaction` write nothing once the event has been erased. */
    readonly tenant: Tenant;
  }
}

/** The store as one tenant sees it. Nothing that it reads or writes belongs to another. */
export class Tenant {
  readonly id: string;
  readonly #engine: Engine;
  readonly #cause: number | undefined;

  /** `cause` is the sequence of the event whose effect is given this handle. */
  constructor(engine: Engine, id: string, cause?: number) {
    checkTenant(id);
    this.id = id;
    this.#engine = engine;
    this.#cause = cause;
  }

  /**
   * Appends inside your own better-sqlite3 transaction. It is synchronous, as that transaction is.
   *
   * @example
   * const { token } = db.transaction(() => acme.append([TaskSaved(task)], { transaction: db })).immediate();
   */
  append(events: readonly NewEvent[], options: { readonly transaction: SyncTransaction }): OutboxResult;
  /**
   * Appends inside your own transaction. The events reach the log once it commits, and never if it rolls back.
   *
   * @example
   * const { token } = await acme.append([TaskSaved(task)], { transaction: client });
   */
  append(events: readonly NewEvent[], options: { readonly transaction: AsyncTransaction }): Promise<OutboxResult>;
  /**
   * Stores the events together, or none of them. They are on disk when it resolves.
   *
   * @example
   * const { token } = await acme.append([TaskSaved({ taskId: 't1', title: 'Ship', version: 1 })]);
   */
  append(events: readonly NewEvent[], options?: AppendOptions): Promise<AppendResult>;
  append(
    given: readonly NewEvent[],
    options?: AppendOptions & { readonly transaction?: unknown },
  ): OutboxResult | Promise<OutboxResult> {
    return this.#append(given, options, this.#cause === undefined ? undefined : { sequences: [this.#cause] });
  }

  #append(
    given: readonly NewEvent[],
    options: (AppendOptions & { readonly transaction?: unknown }) | undefined,
    basis: Basis | undefined,
  ): OutboxResult | Promise<OutboxResult> {
    const { log, events: catalog } = this.#engine;
    // A transaction that is undefined by mistake must not become a write outside it.
    const isOutbox = options && 'transaction' in options;
    const events = Array.isArray(given) ? [...given] : given;
    for (let index = 0; Array.isArray(events) && index < events.length; index++) {
      try {
        events[index] = catalog.complete(events[index]);
      } catch (error) {
        locate(error, `events[${index}]`);
        if (isOutbox && joinTransaction(options.transaction).sync) throw error;
        return Promise.reject(error);
      }
    }
    return isOutbox
      ? log.outbox.append(this.id, events, options, this.#cause)
      : log.append(this.id, events, options, basis);
  }

  /** This tenant's rows of a table. */
  table<Row, Key, Declared, Related>(
    table: Table<Row, Key, Declared, Related>,
  ): TableReader<Row, Key, Declared, Related> {
    return this.#engine.tables.readers.open(table, this.id);
  }

  /**
   * This tenant as one actor sees it: tables under their `access` rules, and views under `authorize`.
   *
   * @example
   * const { rows } = await acme.as({ id: 'c7', type: 'contact' }).table(tickets).query();
   */
  as(actor: Actor): ActorTenant {
    return new ActorTenant(this.#engine, this.id, actor);
  }

  /**
   * Resolves once the tables have applied the token's write, so that plain SQL or an ORM sees it. It rejects with
   * `STALE_READ` if one may still lack it.
   *
   * @example
   * await acme.waitFor(token, [board]);
   */
  waitFor(token: string, tables: readonly AnyTable[], options?: Omit<FreshnessOptions, 'token'>): Promise<void> {
    return this.#engine.tables.waitFor(this.id, token, tables, options);
  }

  get documents(): TenantDocuments {
    return new TenantDocuments(this.#engine.documents, this.id);
  }

  /**
   * Reads, decides and writes as one. On a conflict `decide` runs again, so it must have no other effects.
   *
   * @example
   * await acme.transaction(async (tx) => {
   *   const taken = await tx.read([{ identifiers: [{ name: 'berth', value: 'n4' }] }]);
   *   if (taken.length === 0) tx.append([VesselDocked({ vessel: 'kestrel', berth: 'n4' })]);
   * });
   */
  transaction<Value>(
    decide: (tx: Transaction) => Value | Promise<Value>,
    options?: TransactionOptions,
  ): Promise<AppendResult & { readonly value: Value }> {
    const cause = this.#cause;
    return runTransaction(
      {
        origin: this.#engine,
        tenant: this.id,
        catalog: this.#engine.events,
        revision: () => this.#engine.log.writer.rules.revision,
        read: (range) => this.read(range),
        readDocument: (type, id) => this.documents.get(type, id),
        // The cause was read before the transaction began, so under no known revision.
        append: (events, write, basis) =>
          this.#append(
            events,
            write,
            cause === undefined ? basis : { sequences: [cause, ...basis.sequences] },
          ) as Promise<AppendResult>,
      },
      decide,
      options,
    );
  }

  /**
   * Erases events for good, and all that was made of them. They keep only their envelope, without its tags.
   *
   * @example
   * const { events, complete } = await acme.erase({ identifiers: { customerId: 'c7' } });
   */
  erase(selector: ErasureSelector, options?: ErasureOptions): Promise<ErasureReceipt> {
    return this.#engine.erasures.erase(this.id, selector, options);
  }

  /**
   * The events of these definitions, decoded and upcast, with the `condition` that guards an append.
   *
   * @example
   * const history = await acme.history([SeatBooked, SeatFreed], { identifiers: { seat: '12A' } });
   * if (history.at(-1)?.type !== SeatBooked.type) await acme.append([booking], { conditions: [history.condition] });
   */
  history<Definition extends EventType>(
    definitions: readonly Definition[],
    options?: HistoryOptions,
  ): Promise<History<Definition>> {
    return readHistory((page) => this.read(page), definitions, options);
  }

  /** One page of events, in log order. */
  read(options?: ReadOptions): Promise<EventPage> {
    return this.#engine.log.read(this.id, options);
  }

  /**
   * Every matching event that is stored by now, however many pages that takes.
   *
   * @example
   * for await (const event of acme.events({ query: [{ types: [TaskSaved.type] }] })) console.log(event.id);
   */
  events(options: Omit<SubscribeOptions, 'signal'> = {}): AsyncGenerator<StoredEvent, void> {
    checkOptions(options, EVENTS_OPTIONS);
    return readToHead(async (cursor) => {
      const { entries, ...page } = await this.#engine.log.readEntries(this.id, { query: options.query, ...cursor });
      return { ...page, events: entries.map((entry) => entry.toJSON()) };
    }, options);
  }

  /**
   * The stored events and then each new one, until the loop is left, the signal aborts or the app closes.
   *
   * @example
   * for await (const event of acme.subscribe({ afterSequence: 40 })) console.log(event.type);
   */
  subscribe(options?: SubscribeOptions): AsyncGenerator<SubscribedEvent, void> {
    checkOptions(options, SUBSCRIBE_OPTIONS);
    return this.#engine.log.subscribe(this.id, options);
  }
}
