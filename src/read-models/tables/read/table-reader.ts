import { checkOptions, invalidQuery, readOptionsOf } from '../../../common/check-options.js';
import { DiascopeError } from '../../../common/errors.js';
import type { MaybePromise } from '../../../common/maybe-promise.js';
import { isPlainObject, show } from '../../../common/text.js';
import { traced } from '../../../common/traced.js';
import type { Departures } from '../../../log/moved-tenants.js';
import type { FreshnessOptions } from '../../../runner/freshness.js';
import type { ExplainOptions, RowHistory } from '../explain/history-types.js';
import type { LiveQueries } from '../live/live-queries.js';
import type { LiveResult } from '../live/live-query.js';
import { watch } from '../live/watch.js';
import { type ActorContext, forbidden } from '../query/access.js';
import { parseGet, parseQuery, type Query } from '../query/parse-query.js';
import type { QueryTable } from '../query/query-table.js';
import type { IndexPlace } from '../query/search-sql.js';
import type { SearchIndex } from '../search/search-index.js';
import { type LiveRows, maybeSwapped } from './live-rows.js';
import {
  type CountOptions,
  type FoundRow,
  type GetOptions,
  type QueryOptions,
  type QueryResult,
  refuseStale,
  type Sortable,
  type WatchOptions,
  type WithIncluded,
} from './query-types.js';
import type { PublicRow } from './row-presenter.js';
import type { RelatedSources, RowSource, Rows } from './row-source.js';

const NONE: readonly never[] = [];
const GET_OPTIONS = ['token', 'waitMs', 'signal', 'onStale'];
const COUNT_OPTIONS = [...GET_OPTIONS, 'where', 'search'];
const QUERY_OPTIONS = [...COUNT_OPTIONS, 'orderBy', 'limit', 'cursor', 'include', 'facets', 'total'];
const WATCH_OPTIONS = QUERY_OPTIONS.filter((name) => name !== 'cursor');

/** Where a table's rows are read, in the database or in another store. */
interface LiveTable extends Pick<LiveRows, 'isStale' | 'explain'>, Partial<Pick<LiveRows, 'readThrough'>> {
  read<Result>(work: (source: Rows) => Promise<Result>): Promise<Result>;
}

/** What the readers of one table share. */
export interface ReadTarget {
  readonly table: QueryTable;
  readonly live: LiveTable;
  /** A relation always leads to a table in the database. */
  readonly relatedRows: (table: QueryTable) => LiveRows;
  readonly searchIndex: (table: QueryTable) => SearchIndex;
  readonly liveQueries: LiveQueries;
  readonly departures: Departures;
}

/** One kind of read. A `get` that no rule binds needs no query. */
interface Read<Parsed extends Query | undefined, Result, Answer> {
  readonly known: readonly string[];
  readonly key?: PublicRow;
  parse(): MaybePromise<Parsed>;
  run(source: Rows, query: Parsed, related: RelatedSources | undefined): Promise<Result>;
  /** It spares the callers an `await` of their own, which a short read would notice. */
  answer(result: Result, stale: boolean): Answer;
}

/** No row, a count of 0 or an empty page. */
function isNothing(result: unknown): boolean {
  return !result || (result as { rows?: { length?: number } | null }).rows?.length === 0;
}

function hasIndexBehind({ indexes }: RelatedSources): boolean {
  for (const { isBehind } of indexes.values()) if (isBehind) return true;
  return false;
}

/** One tenant's visible rows of one table. With an actor, only what the access rules show to that actor. */
export class TableReader<Row, Key, Declared, Relations = unknown> {
  readonly #target: ReadTarget;
  readonly #tenant: string;
  readonly #actor: ActorContext | undefined;

  constructor(target: ReadTarget, tenant: string, actor?: ActorContext) {
    this.#target = target;
    this.#tenant = tenant;
    this.#actor = actor;
  }

  /**
   * The row with this key, or undefined. It rejects with `STALE_READ` if the row may lack the write of `token`.
   *
   * @example
   * const task = await acme.table(board).get({ taskId: 't1' }, { token });
   */
  get(key: Key, options?: GetOptions): Promise<Row | undefined> {
    const { table, live, departures } = this.#target;
    if (options !== undefined || this.#actor) {
      return this.find(key, options).then(({ row, stale }) => {
        refuseStale(table.name, stale, options);
        return row;
      });
    }
    const tenant = this.#tenant;
    return this.#traced(() =>
      live.read<unknown>((source) => source.get(tenant, key, () => departures.refuse(tenant))),
    ) as Promise<Row | undefined>;
  }

  /** Like `get`, but says by a flag whether the row may lack the token's write. */
  find(key: Key, options: GetOptions = {}): Promise<FoundRow<Row>> {
    return this.#read<Query | undefined, PublicRow | undefined, FoundRow<Row>>(options, {
      known: GET_OPTIONS,
      key: key as PublicRow,
      parse: () => this.#actor && parseGet(this.#target.table, key, this.#actor),
      run: (source, query, related) =>
        query ? source.query(this.#tenant, query, related).then(({ rows }) => rows[0]) : source.get(this.#tenant, key),
      answer: (row, stale) => ({ row: row as Row | undefined, stale }),
    });
  }

  /**
   * One page of rows.
   *
   * @example
   * const { rows, nextCursor, total } = await acme.table(tickets).query({
   *   where: { OR: [{ status: 'open' }, { agentId: 'a1' }], comments: { some: { isInternal: true } } },
   *   orderBy: { openedAt: 'desc' },
   *   include: ['contact'],
   *   total: true,
   * });
   */
  query<
    Included extends keyof Relations = never,
    Faceted extends Sortable<Declared> = never,
    Total extends boolean = false,
  >(
    options: QueryOptions<Declared, Relations, Included, Faceted, Total> = {},
  ): Promise<QueryResult<WithIncluded<Row, Relations, Included>, Faceted, Total>> {
    return this.#read(options, {
      known: QUERY_OPTIONS,
      parse: () => parseQuery(this.#target.table, options, this.#actor),
      run: (source, query, related) => source.query(this.#tenant, query, related),
      answer: (page, stale) => {
        (page as { stale?: boolean }).stale = stale;
        return page as never;
      },
    });
  }

  /**
   * The result of a query, and then a new one whenever it changes, until the loop is left or `signal` aborts. A slow
   * reader skips results. Unchanged rows stay the same objects, which other watches share, so they are frozen.
   *
   * @example
   * for await (const { rows } of acme.table(tickets).watch({ where: { status: 'open' }, limit: 50, signal })) render(rows);
   */
  async *watch<
    Included extends keyof Relations = never,
    Faceted extends Sortable<Declared> = never,
    Total extends boolean = false,
  >(
    options: WatchOptions<Declared, Relations, Included, Faceted, Total> = {},
  ): AsyncGenerator<QueryResult<WithIncluded<Row, Relations, Included>, Faceted, Total>, void> {
    for await (const result of TableReader.watchShared(this, options))
      yield { ...result, rows: [...result.rows] } as never;
  }

  /** For the HTTP route, which does its own work once for each result. Equal watches get the very same results. */
  static watchShared<Row, Key, Declared, Relations>(
    reader: TableReader<Row, Key, Declared, Relations>,
    options: WatchOptions<Declared, Relations>,
  ): AsyncGenerator<LiveResult, void> {
    const { table, live, relatedRows, liveQueries, departures } = reader.#target;
    const [tenant, actor] = [reader.#tenant, reader.#actor];
    const { token, waitMs, onStale } = reader.#check(readOptionsOf(options), WATCH_OPTIONS);
    const { signal } = options;
    if (onStale === 'source') throw invalidQuery("A watch follows the stored rows, so onStale cannot be 'source'.");
    if (table.definition.store !== undefined)
      throw new DiascopeError('UNSUPPORTED', `${table.name} is in another store, so it cannot be watched. Query it.`);
    return watch(liveQueries, {
      tenant,
      signal,
      isBound: actor !== undefined,
      parse: async () => parseQuery(table, options, actor),
      async isStale({ related }, isFirst) {
        if (token === undefined) return false;
        const wait = { token, waitMs: isFirst ? waitMs : 0, signal };
        const tables = [live, ...related.map(relatedRows)];
        return (await Promise.all(tables.map((each) => each.isStale(tenant, wait)))).includes(true);
      },
      async run(query) {
        const page = await live.read((source) =>
          reader.#withRelated(query, {}, async (sources) => ({
            ...(await source.query(tenant, query, sources)),
            stale: hasIndexBehind(sources),
          })),
        );
        if (isNothing(page)) await departures.refuse(tenant);
        return page;
      },
      readKeys: (query, request) =>
        live.read((source) =>
          reader.#withRelated(query, {}, (sources) => (source as RowSource).keys(tenant, request, sources)),
        ),
    });
  }

  /** The number of matching rows. It rejects with `STALE_READ` if that may lack the write of `token`. */
  async count(options: CountOptions<Declared, Relations> = {}): Promise<number> {
    const { count, stale } = await TableReader.countOrStale(this, options);
    refuseStale(this.#target.table.name, stale, options);
    return count;
  }

  /** For the HTTP route, which has a header for `stale`. */
  static countOrStale<Row, Key, Declared, Relations>(
    reader: TableReader<Row, Key, Declared, Relations>,
    options: CountOptions<Declared, Relations>,
  ): Promise<{ count: number; stale: boolean }> {
    return reader.#read(options, {
      known: COUNT_OPTIONS,
      parse: () => parseQuery(reader.#target.table, options, reader.#actor),
      run: (source, query, related) => source.count(reader.#tenant, query, related),
      answer: (count, stale) => ({ count, stale }),
    });
  }

  /**
   * The row with this key, hidden or not, and what became of each event that named it. It reads all of the tenant's
   * events that feed the table, so it is for people, not for requests.
   *
   * @example
   * const { state, steps } = await acme.table(board).explain({ taskId: 't1' });
   */
  async explain(key: Key, options: ExplainOptions = {}): Promise<RowHistory> {
    if (this.#actor) throw forbidden('An actor cannot explain a row, since that shows its events.');
    return this.#target.live.explain(this.#tenant, key, options);
  }

  #read<Parsed extends Query | undefined, Result, Answer>(
    options: GetOptions,
    { known, key, parse, run, answer }: Read<Parsed, Result, Answer>,
  ): Promise<Answer> {
    return this.#traced(async () => {
      const { live, departures, relatedRows } = this.#target;
      const { token, onStale } = this.#check(readOptionsOf(options), known);
      const tenant = this.#tenant;
      // A read that is refused neither waits nor reaches the source.
      const parsing = parse();
      const query = (parsing instanceof Promise ? await parsing : parsing) as Parsed;
      const related = query?.related ?? NONE;
      const behind: readonly boolean[] =
        token === undefined
          ? NONE
          : await Promise.all([live, ...related.map(relatedRows)].map((each) => each.isStale(tenant, options)));
      const isBehind = behind[0] === true;
      let areOthersBehind = behind.includes(true, 1);
      const read = (source: Rows): Promise<Result> =>
        !query || (related.length === 0 && !query.search)
          ? run(source, query, undefined)
          : this.#withRelated(query, token === undefined ? undefined : options, (sources) => {
              areOthersBehind ||= hasIndexBehind(sources);
              return run(source, query, sources);
            });
      const stored = await live.read(read);
      if (isNothing(stored)) await departures.refuse(tenant);
      // No index has the words of rows that only the source knows.
      if (!isBehind || onStale !== 'source' || query?.search) return answer(stored, isBehind || areOthersBehind);
      const through = await live.readThrough?.({ tenant, token, key, read, isByActor: this.#actor !== undefined });
      return through ? answer(through.result, through.stale || areOthersBehind) : answer(stored, true);
    });
  }

  /** Any of the tables may have been swapped. The caller's `LiveRows.read` tries again, and then all are found anew. */
  async #withRelated<Result>(
    { related: tables, search }: Query,
    options: FreshnessOptions | undefined,
    work: (sources: RelatedSources) => Promise<Result>,
  ): Promise<Result> {
    const { relatedRows, searchIndex } = this.#target;
    const searched = search?.tables ?? NONE;
    const sources = { tables: new Map<QueryTable, RowSource>(), indexes: new Map<QueryTable, IndexPlace>() };
    const waits: Promise<unknown>[] = [];
    const put = <Found>(map: Map<QueryTable, Found>, table: QueryTable, found: MaybePromise<Found>): unknown =>
      found instanceof Promise ? waits.push(found.then((value) => map.set(table, value))) : map.set(table, found);
    try {
      for (const table of tables) put(sources.tables, table, relatedRows(table).source());
      for (const table of searched) put(sources.indexes, table, searchIndex(table).locate(this.#tenant, options));
      if (waits.length > 0) await Promise.all(waits);
      return await work(sources);
    } catch (error) {
      if (maybeSwapped(error))
        for (const each of [...tables.map(relatedRows), ...searched.map(searchIndex)]) each.forget();
      throw error;
    }
  }

  #traced<Result>(work: () => Promise<Result>): Promise<Result> {
    return traced('read', () => ({ 'diascope.tenant': this.#tenant, 'diascope.table': this.#target.table.name }), work);
  }

  #check(options: GetOptions, known: readonly string[]): GetOptions {
    if (!isPlainObject(options as unknown))
      throw invalidQuery(`The options must be an object, but are ${show(options)}`);
    checkOptions(options, known);
    const { onStale = 'serve' } = options;
    const { name, definition } = this.#target.table;
    if (onStale !== 'serve' && onStale !== 'source')
      throw invalidQuery(`onStale must be 'serve' or 'source', but is ${show(onStale)}`);
    if (onStale === 'source' && !definition.rebuildFrom)
      throw invalidQuery(`onStale is 'source', but ${name} has no rebuildFrom.`);
    return options;
  }
}
