import { invalidQuery, readOptionsOf } from '../../common/check-options.js';
import { followCursor } from '../../common/follow-cursor.js';
import { isPlainObject, show } from '../../common/text.js';
import { QUERY_LIMITS } from '../../read-models/tables/query/limits.js';
import {
  type CountOptions,
  type FoundRow,
  type GetOptions,
  type QueryOptions,
  type QueryResult,
  type RowPage,
  refuseStale,
  type Sortable,
  type WatchOptions,
  type WithIncluded,
} from '../../read-models/tables/read/query-types.js';
import { HEADERS, tokenHeaders } from './headers.js';
import type { Abortable } from './read-page.js';
import { revive, type WireRows } from './revive.js';
import type { Transport } from './transport.js';
import type { WatchConnection } from './watch-connection.js';
import { WatchStore } from './watch-store.js';
import { keepExact } from './wire-text.js';

const ROWS_PER_PAGE = 1000;
/** What a page includes has a limit. */
const INCLUDING_ROWS_PER_PAGE = 100;

interface Answer<Row> extends WireRows<Row> {
  readonly rows: Row[];
  readonly count: number;
  readonly nextCursor?: string;
}

/** The visible rows of one table, for the credential's tenant. */
export class RemoteTable<Row, Key, Declared, Relations = unknown> {
  readonly #transport: Transport;
  readonly #watches: WatchConnection;
  readonly name: string;
  readonly #path: string;

  constructor(transport: Transport, watches: WatchConnection, name: string) {
    this.#watches = watches;
    this.#transport = transport;
    this.name = name;
    this.#path = `/v1/tables/${encodeURIComponent(name)}`;
  }

  /** The row with this key, or undefined. It rejects with `STALE_READ` if the row may lack the write of `token`. */
  async get(key: Key, options?: GetOptions & Abortable): Promise<Row | undefined> {
    const { row, stale } = await this.find(key, options);
    refuseStale(this.name, stale, options);
    return row;
  }

  /** Like `get`, but says by a flag whether the row may lack the token's write. */
  async find(key: Key, options?: GetOptions & Abortable): Promise<FoundRow<Row>> {
    const { row, stale } = await this.#ask('get', { ...options, key });
    return { row, stale };
  }

  /** One page of rows. */
  async query<
    Included extends keyof Relations = never,
    Faceted extends Sortable<Declared> = never,
    Total extends boolean = false,
  >(
    options: QueryOptions<Declared, Relations, Included, Faceted, Total> & Abortable = {},
  ): Promise<QueryResult<WithIncluded<Row, Relations, Included>, Faceted, Total>> {
    const { rows, nextCursor, total, facets, stale } = await this.#ask('query', options);
    return { rows, nextCursor, ...(total !== undefined && { total }), ...(facets && { facets }), stale } as never;
  }

  /**
   * The result of a query, and then a new one whenever it changes, until the loop is left or `signal` aborts. It outlasts
   * an outage. All of a client's watches share one connection.
   *
   * @example
   * for await (const { rows } of client.table(tickets).watch({ where: { status: 'open' }, signal })) render(rows);
   */
  watch<
    Included extends keyof Relations = never,
    Faceted extends Sortable<Declared> = never,
    Total extends boolean = false,
  >({
    signal,
    ...options
  }: WatchOptions<Declared, Relations, Included, Faceted, Total> = {}): AsyncGenerator<
    QueryResult<WithIncluded<Row, Relations, Included>, Faceted, Total>,
    void
  > {
    return this.store<Included, Faceted, Total>(options).results(signal);
  }

  /**
   * A watch as a store, for a framework to subscribe to.
   *
   * @example
   * const unsubscribe = client.table(tickets).store({ limit: 50 }).subscribe(({ rows, status }) => render(rows, status));
   */
  store<
    Included extends keyof Relations = never,
    Faceted extends Sortable<Declared> = never,
    Total extends boolean = false,
  >(
    options: Omit<WatchOptions<Declared, Relations, Included, Faceted, Total>, 'signal'> = {},
  ): WatchStore<QueryResult<WithIncluded<Row, Relations, Included>, Faceted, Total>> {
    try {
      const { token, ...query } = readOptionsOf(options);
      refuseDropped(query.where, 'where');
      return new WatchStore(this.#watches, JSON.stringify({ table: this.name, query, token }, keepExact));
    } catch (error) {
      return new WatchStore(this.#watches, error as Error);
    }
  }

  /** Every row that matches, a page at a time. Only the first page waits for a token, and is refused as `get` is. */
  async *rows<Included extends keyof Relations = never>(
    options: Omit<QueryOptions<Declared, Relations, Included>, 'limit' | 'total' | 'facets'> & Abortable = {},
  ): AsyncGenerator<WithIncluded<Row, Relations, Included>, void> {
    const limit = options.include ? INCLUDING_ROWS_PER_PAGE : ROWS_PER_PAGE;
    const read = (cursor: string | undefined): Promise<RowPage<WithIncluded<Row, Relations, Included>>> =>
      this.query({ ...options, limit, ...(cursor !== undefined && { cursor, token: undefined }) });
    for await (const { rows, stale } of followCursor(read)) {
      refuseStale(this.name, stale, options);
      yield* rows;
    }
  }

  async count(options: CountOptions<Declared, Relations> & Abortable = {}): Promise<number> {
    const { count, stale } = await this.#ask('count', options);
    refuseStale(this.name, stale, options);
    return count;
  }

  async #ask(
    operation: string,
    options: GetOptions & Abortable & { readonly key?: Key; readonly where?: unknown },
  ): Promise<Answer<Row> & { readonly stale: boolean }> {
    const { token, signal, ...request } = readOptionsOf(options);
    refuseDropped(request.where, 'where');
    const { body, headers } = await this.#transport.json<Answer<Row>>({
      path: `${this.#path}/${operation}`,
      body: token === undefined ? request : { ...request, onStale: request.onStale ?? 'serve' },
      headers: tokenHeaders(token),
      signal,
    });
    revive(body);
    return { ...body, stale: headers.get(HEADERS.stale) === 'true' };
  }
}

/** JSON would drop these, or write a Set or a Promise as `{}`. The query would then match more rows than were meant. */
function refuseDropped(filters: unknown, place: string, depth = 0): void {
  if (typeof filters !== 'object' || filters === null) return;
  const isList = Array.isArray(filters);
  if (!isList && !isPlainObject(filters)) {
    if ('toJSON' in filters) return;
    if (Object.keys(filters).length === 0) throw invalidQuery(`${place} cannot be ${show(filters)}`);
  }
  // Each level of a filter is at most two of JSON, and the innermost has comparisons and their lists.
  if (depth > 2 * QUERY_LIMITS.depth + 2) throw invalidQuery(`where is nested more than ${QUERY_LIMITS.depth} deep`);
  for (const [name, filter] of Object.entries(filters)) {
    const inner = isList ? `${place}[${name}]` : `${place}.${name}`;
    if (filter === undefined || typeof filter === 'function' || typeof filter === 'symbol')
      throw invalidQuery(`${inner} needs a value, but is ${show(filter)}`);
    refuseDropped(filter, inner, depth + 1);
  }
}
