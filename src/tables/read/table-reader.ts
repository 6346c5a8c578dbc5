import type { FreshnessOptions } from '../../runner/freshness.js';
import { isPlainObject, show } from '../../text.js';
import { invalidQuery } from './conditions.js';
import type { LiveRows } from './live-rows.js';
import type { CountOptions, FoundRow, QueryOptions, RowPage } from './query-types.js';

const GET_OPTIONS = ['token', 'waitMs'];
const COUNT_OPTIONS = [...GET_OPTIONS, 'where'];
const QUERY_OPTIONS = [...COUNT_OPTIONS, 'orderBy', 'limit', 'cursor'];

/** One tenant's visible rows of one table. */
export class TableReader<Row, Key, Declared> {
  readonly #live: LiveRows;
  readonly #tenant: string;

  constructor(live: LiveRows, tenant: string) {
    this.#live = live;
    this.#tenant = tenant;
  }

  /**
   * The row with this key, or undefined.
   *
   * @example
   * const task = await acme.table(board).get({ taskId: 't1' }, { token });
   */
  async get(key: Key, options?: FreshnessOptions): Promise<Row | undefined> {
    if (options !== undefined) return (await this.find(key, options)).row;
    return this.#live.read((source) => source.get(this.#tenant, key)) as Promise<Row | undefined>;
  }

  /** Like `get`, and also says whether the row may lack the token's write. */
  async find(key: Key, options: FreshnessOptions = {}): Promise<FoundRow<Row>> {
    const stale = await this.#await(options, GET_OPTIONS);
    return { row: await this.get(key), stale };
  }

  /**
   * One page of rows.
   *
   * @example
   * const { rows, nextCursor } = await acme.table(board).query({
   *   where: { projectId: 'p1', comments: { gte: 1 } },
   *   orderBy: { comments: 'desc' },
   *   limit: 50,
   * });
   */
  async query(options: QueryOptions<Declared> = {}): Promise<RowPage<Row>> {
    const stale = await this.#await(options, QUERY_OPTIONS);
    const { rows, nextCursor } = await this.#live.read((source) =>
      source.query(this.#tenant, options as QueryOptions<unknown>),
    );
    return { rows: rows as Row[], nextCursor, stale };
  }

  async count(options: CountOptions<Declared> = {}): Promise<number> {
    await this.#await(options, COUNT_OPTIONS);
    return this.#live.read((source) => source.count(this.#tenant, options.where));
  }

  /** Waits for the token's write, and says whether the read is stale. */
  #await(options: FreshnessOptions, known: readonly string[]): Promise<boolean> | false {
    if (!isPlainObject(options as unknown))
      throw invalidQuery(`The options must be an object, but are ${show(options)}`);
    // A misspelt `where` would otherwise give every row.
    for (const name in options) {
      if (!known.includes(name))
        throw invalidQuery(`${show(name)} is not an option. The options are ${known.join(', ')}.`);
    }
    return options.token !== undefined && this.#live.isStale(this.#tenant, options);
  }
}
