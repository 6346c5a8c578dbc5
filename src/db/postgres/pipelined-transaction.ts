import type pg from 'pg';
import { DiascopeError } from '../../common/errors.js';
import { markSql } from '../history.js';
import type { MarkedPosition } from '../log-store.js';
import type { PipelinedTransaction } from '../pipelined.js';
import { RECENT_BYTES, type RecentRows } from '../recent-rows.js';
import type { Row, RowShape } from '../row-shape.js';
import { bytesOfRow } from '../wide-rows.js';
import { dialect } from './dialect.js';
import { PostgresExecutor, type Queryable } from './executor.js';
import { Pipeline } from './pipeline.js';
import { deleteRows, type WriteKind, writeRows } from './row-access.js';
import { loadRow, writeRow } from './single-rows.js';
import { PostgresTransaction } from './transaction.js';

/** Many tables' rows are prefetched at once. Wider ones are loaded when they are needed. */
const PREFETCH_BYTES = 4 * 2 ** 20;

/** A pipeline keeps its own list of what a connection has prepared, so it shares no name with the client's. */
const NAME_SUFFIX = '_piped';

const AT_POSITION = `select from diascope.diascope_store where store_id = $1 and ${markSql(dialect, '$2')} = $3`;

const NO_RESULT = { rows: [] as unknown[] } as pg.QueryResult;

interface Prefetched {
  readonly keys: readonly Row[];
  readonly rows: Row[] | Promise<(Row | undefined)[] | undefined>;
}

/** BEGIN travels with the first statements, and each write with the next read or with COMMIT. */
export class PostgresPipelinedTransaction extends PostgresTransaction implements PipelinedTransaction {
  /** True once the store has turned out not to continue the position that `begin` was given. */
  hasDiverged = false;
  readonly deferring: PostgresExecutor;
  readonly #pipeline: Pipeline;
  readonly #prefetched = new Map<RowShape, Prefetched>();
  /** For each shape whose rows are remembered, those to remember once the transaction has committed. */
  readonly #written = new Map<RowShape, { readonly recent: RecentRows; readonly rows: Row[]; bytes: number }>();
  #plansAreGeneric = true;

  constructor(client: pg.ClientBase, direct: boolean, connection: Queryable) {
    const pipeline = new Pipeline(client);
    super(pipeline, direct, NAME_SUFFIX, connection);
    this.#pipeline = pipeline;
    const query = async (config: pg.QueryConfig): Promise<pg.QueryResult> => {
      await pipeline.defer(config);
      return NO_RESULT;
    };
    this.deferring = new PostgresExecutor({ query }, direct, NAME_SUFFIX);
  }

  /**
   * `settings` is a select list that sets them. The server would plan a statement that takes arrays anew each time,
   * which takes longer than to run it, so it is told to keep one plan.
   */
  begin(settings: string, known: MarkedPosition | undefined): void {
    this.#pipeline.defer(this.statement('begin isolation level read committed', []));
    this.#pipeline.defer(
      this.statement(`select set_config('plan_cache_mode', 'force_generic_plan', true), ${settings}`, []),
    );
    if (!known) return;
    this.expectRows(AT_POSITION, [known.storeId, known.head, known.mark], 1, () => {
      this.hasDiverged = true;
      return new DiascopeError('STORE_CHANGED', 'The store has lost writes. Try again.');
    });
  }

  /** Call it once the commit has succeeded. */
  rememberRows(): void {
    for (const { recent, rows } of this.#written.values()) for (const row of rows) recent.add(row);
  }

  expectRows(sql: string, parameters: readonly unknown[], count: number, failure: () => Error): void {
    const counted = `with found as (${sql}) select diascope.diascope_expect(count(*) = $${parameters.length + 1}) from found`;
    this.#pipeline.expect(this.statement(counted, [...parameters, count]), failure);
  }

  /** A built query is planned once in any case, and may need its values to choose a partial index. */
  override send(config: pg.QueryConfig): Promise<pg.QueryResult> {
    if (!('rowMode' in config) && this.#plansAreGeneric) {
      this.#plansAreGeneric = false;
      this.#pipeline.defer(this.statement('set local plan_cache_mode = auto', []));
    }
    return super.send(config);
  }

  override async script(statements: readonly string[]): Promise<void> {
    await Promise.all(statements.map((statement) => this.rows(statement, [])));
  }

  /** In the statement's text, the origin would make each app of a process prepare statements of its own. */
  override async commit(origin: string): Promise<void> {
    const last = this.rows(this.lastStatement('$1::text'), this.topics.size > 0 ? [origin] : []);
    await Promise.all([last, this.rows('commit', [])]);
  }

  override async rollBack(): Promise<void> {
    await this.#pipeline.abandon();
    await super.rollBack();
  }

  prefetchRows(shape: RowShape, keys: readonly Row[], recent?: RecentRows): void {
    if (recent) this.#written.set(shape, { recent, rows: [], bytes: 0 });
    // After a failure the load is made again, and meets what it must.
    const rows = recent?.get(keys) ?? this.#load(shape, keys, PREFETCH_BYTES).catch(() => undefined);
    this.#prefetched.set(shape, { keys, rows });
  }

  override async loadRows(shape: RowShape, keys: readonly Row[], maxBytes?: number): Promise<(Row | undefined)[]> {
    const ahead = this.#prefetched.get(shape);
    this.#prefetched.delete(shape);
    const places = new Map(ahead?.keys.map((key, index) => [key, index]));
    const rows = keys.every((key) => places.has(key)) && (await ahead?.rows);
    return rows ? keys.map((key) => rows[places.get(key) as number]) : this.#load(shape, keys, maxBytes);
  }

  override insertRows(shape: RowShape, rows: readonly Row[]): Promise<void> {
    return this.#write(shape, rows, 'insert');
  }

  override upsertRows(shape: RowShape, rows: readonly Row[], areLikelyNew = false): Promise<void> {
    return this.#write(shape, rows, areLikelyNew ? 'tryInsert' : 'upsert');
  }

  override deleteRows(shape: RowShape, keys: readonly Row[]): Promise<void> {
    this.#prefetched.delete(shape);
    this.#written.get(shape)?.recent.delete(keys);
    this.#written.get(shape)?.rows.splice(0);
    return deleteRows(this.deferring, shape, keys);
  }

  #load(shape: RowShape, keys: readonly Row[], maxBytes: number | undefined): Promise<(Row | undefined)[]> {
    return keys.length === 1 ? loadRow(this, shape, keys[0] as Row) : super.loadRows(shape, keys, maxBytes);
  }

  /** One event may rewrite any number of rows. Past the limit none is kept, since a kept one may be written again. */
  #noteWritten(shape: RowShape, rows: readonly Row[]): void {
    const written = this.#written.get(shape);
    if (!written) return;
    written.recent.delete(rows);
    for (const row of rows) written.bytes += bytesOfRow(row);
    if (written.bytes > RECENT_BYTES) written.rows.length = 0;
    else written.rows.push(...rows);
  }

  async #write(shape: RowShape, rows: readonly Row[], kind: WriteKind): Promise<void> {
    if (rows.length === 0) return;
    this.#prefetched.delete(shape);
    this.#noteWritten(shape, rows);
    if (rows.length === 1) await writeRow(this.deferring, shape, rows[0] as Row, kind !== 'insert');
    else await writeRows(this.deferring, shape, rows, kind);
  }
}
