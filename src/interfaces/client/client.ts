import type { Status } from '../../app.js';
import { checkOptions } from '../../common/check-options.js';
import type { EventType } from '../../events/define-event.js';
import type { NewEvent, StoredEvent } from '../../events/envelope.js';
import { type History, type HistoryOptions, readHistory } from '../../log/history.js';
import { APPEND_OPTIONS, LIMITS, READ_OPTIONS, SUBSCRIBE_OPTIONS } from '../../log/limits.js';
import type { AppendResult, EventPage, ReadOptions, SubscribeOptions } from '../../log/log.js';
import { type TenantsOptions, tenantRange } from '../../log/names.js';
import type { AppendOptions } from '../../log/pending-write.js';
import { readToHead, storeReference } from '../../log/store-reference.js';
import type { SubscribedEvent } from '../../log/subscriptions.js';
import { runTransaction, type Transaction, type TransactionOptions } from '../../read-models/documents/transaction.js';
import type { Table } from '../../read-models/tables/define/define-table.js';
import type { ErasureOptions, ErasureReceipt, ErasureSelector } from '../../store/erasure/erasure-types.js';
import { followEvents } from './follow-events.js';
import { tokenHeaders } from './headers.js';
import { projectOver, type RemoteProject } from './project.js';
import { type Abortable, readPage } from './read-page.js';
import { RemoteDocuments } from './remote-documents.js';
import { RemoteTable } from './remote-table.js';
import { erase, sendWrite } from './send-write.js';
import { type ClientOptions, Transport } from './transport.js';
import { WatchConnection } from './watch-connection.js';

type TypesOf<Defined extends Table<unknown, unknown, unknown>> = NonNullable<Defined['~types']>;

/** The store as the credential's tenant sees it, over HTTP. Its methods are those of `app.tenant(id)`. */
export class Client {
  readonly documents: RemoteDocuments;
  /**
   * Reads a view as the credential's actor. Given a definition, its state and parameters are typed.
   *
   * @example
   * const { state } = await client.project({ view: { name: 'taskboard/summary', version: '1' } });
   */
  readonly project: RemoteProject;
  readonly #transport: Transport;
  readonly #watches: WatchConnection;

  constructor(options: ClientOptions) {
    this.#transport = new Transport(options);
    this.#watches = new WatchConnection(this.#transport, options.watchWhileHidden);
    this.project = projectOver(this.#transport);
    this.documents = new RemoteDocuments(this.#transport);
  }

  /**
   * Stores the events and documents together, or none of them. It is stored once, however often it must be sent.
   *
   * @example
   * const { token } = await client.append([TaskSaved({ taskId: 't1', title: 'Ship', version: 1 })]);
   */
  async append(events: readonly NewEvent[], options: AppendOptions = {}): Promise<AppendResult> {
    checkOptions(options, APPEND_OPTIONS, 'INVALID_ARGUMENT');
    return sendWrite(this.#transport, events, options);
  }

  /** Reads, decides and writes as one. On a conflict `decide` runs again, so it must have no other effects. */
  transaction<Value>(
    decide: (tx: Transaction) => Value | Promise<Value>,
    options: TransactionOptions = {},
  ): Promise<AppendResult & { readonly value: Value }> {
    const { signal } = options;
    return runTransaction(
      {
        origin: this,
        read: (range) => this.read({ ...range, signal }),
        readDocument: async (type, id) => (await this.documents.read(type, id, { signal })).document,
        append: (events, write, { sequences }) =>
          sendWrite(this.#transport, events, write, sequences.length > 0 ? [...new Set(sequences)] : undefined),
      },
      decide,
      options,
    );
  }

  /**
   * Takes a definition, or a name where only the definition's type can be imported.
   *
   * @example
   * const { rows } = await client.table(board).query({ where: { projectId: 'p1' }, token });
   */
  table<Defined extends Table<unknown, unknown, unknown> = Table>(
    table: Defined | string,
  ): RemoteTable<
    TypesOf<Defined>['row'],
    TypesOf<Defined>['key'],
    TypesOf<Defined>['columns'],
    TypesOf<Defined>['relations']
  > {
    return new RemoteTable(this.#transport, this.#watches, typeof table === 'string' ? table : table.name);
  }

  /**
   * Erases events for good, and all that was made of them. It needs the admin right.
   *
   * @example
   * const { events, complete } = await client.erase({ identifiers: { customerId: 'c7' } });
   */
  erase(selector: ErasureSelector, options: ErasureOptions = {}): Promise<ErasureReceipt> {
    return erase(this.#transport, selector, options);
  }

  /** It spans tenants, so it needs the right `operator`. */
  async status({ signal }: Abortable = {}): Promise<Status> {
    return (await this.#transport.json<Status>({ path: '/v1/status', signal })).body;
  }

  /** What `app.tenants()` gives. It needs the same right as `status`. */
  async tenants({ signal, ...options }: TenantsOptions & Abortable = {}): Promise<string[]> {
    const { start, limit } = tenantRange(options);
    const names: string[] = [];
    for (let next: string | undefined = start; next !== undefined && names.length < limit; ) {
      const path: string = `/v1/tenants?start=${encodeURIComponent(next)}&limit=${Math.min(limit - names.length, LIMITS.tenantsPerPage)}`;
      const { body } = await this.#transport.json<{ tenants: string[]; next?: string }>({ path, signal });
      names.push(...body.tenants);
      next = body.next;
    }
    return names;
  }

  /** Resolves once the tables have applied the token's write, and otherwise rejects with `STALE_READ`. */
  async waitFor(
    token: string,
    tables: readonly (Table<unknown, unknown, unknown> | string)[],
    options: { readonly waitMs?: number | undefined } & Abortable = {},
  ): Promise<void> {
    checkOptions(options, ['waitMs', 'signal']);
    const { waitMs, signal } = options;
    const body = { tables: tables.map((table) => (typeof table === 'string' ? table : table.name)), waitMs };
    await this.#transport.json({ path: '/v1/wait', body, headers: tokenHeaders(token), signal });
  }

  /** The events of these definitions, decoded and upcast, with the `condition` that guards an append. */
  history<Definition extends EventType>(
    definitions: readonly Definition[],
    { signal, ...options }: HistoryOptions & Abortable = {},
  ): Promise<History<Definition>> {
    return readHistory((page) => this.read({ ...page, signal }), definitions, options);
  }

  /** One page of events, in log order. */
  async read(options: ReadOptions & Abortable = {}): Promise<EventPage> {
    checkOptions(options, [...READ_OPTIONS, 'signal']);
    const { head, mark, ...page } = await readPage(this.#transport, options);
    const afterSequence = page.hasMore ? page.events.at(-1)?.sequence : head;
    const store = storeReference({ storeId: page.storeId, head, mark });
    return { ...page, condition: { failIfEventsMatch: options.query ?? '*', afterSequence, store } };
  }

  /**
   * Every stored event that matches, a page at a time.
   *
   * @example
   * for await (const event of client.events({ query: [{ types: [TaskSaved.type] }] })) console.log(TaskSaved.decode(event));
   */
  events(options: SubscribeOptions = {}): AsyncGenerator<StoredEvent, void> {
    checkOptions(options, SUBSCRIBE_OPTIONS);
    return readToHead((cursor) => readPage(this.#transport, { ...options, ...cursor }), options);
  }

  /** The stored events and then each new one, until the loop is left or the signal aborts. It outlasts an outage. */
  subscribe(options: SubscribeOptions = {}): AsyncGenerator<SubscribedEvent, void> {
    checkOptions(options, SUBSCRIBE_OPTIONS);
    return followEvents(this.#transport, options);
  }
}

/**
 * A client of `diascope serve`, or of a mounted API. It needs only `fetch`, and holds a connection only while it watches or subscribes.
 *
 * @example
 * const client = createClient({ url: 'http://127.0.0.1:8085', credential: process.env.STORE_TOKEN });
 */
export function createClient(options: ClientOptions): Client {
  return new Client(options);
}
