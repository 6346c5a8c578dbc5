import type { Query, Transaction } from '../database.js';
import type { ViewShape } from '../dialect.js';
import type { LogScans } from '../log-store.js';
import type { Row, RowShape } from '../row-shape.js';
import type { Topic } from '../signals.js';
import type { Connection } from './connection.js';
import { translateError } from './connection.js';
import { builder, dialect } from './dialect.js';
import { handOver, replaceView } from './hand-over.js';
import { BYTES_PER_SCAN, scan } from './log-store.js';
import { countRows, deleteRows, loadRows, matchRows, writeRows } from './row-access.js';

export const HAS_TABLE = "select 1 from sqlite_schema where type in ('table', 'view') and name = ? collate nocase";

export class SqliteTransaction implements Transaction {
  readonly dialect = dialect;
  readonly sql = builder;
  readonly log: LogScans = {
    scanBytes: BYTES_PER_SCAN,
    scansAhead: 0,
    scan: (request) => this.use((connection) => scan(connection, request)),
  };
  readonly topics = new Set<Topic>();
  readonly lastSteps: (() => Promise<void>)[] = [];
  readonly #connection: Connection;
  #ended = false;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  all<Result>(query: Query<Result>): Promise<Result[]> {
    const { sql, parameters } = query.compile(builder);
    return this.use((connection) => connection.all(sql, parameters) as Result[]);
  }

  run(query: Query<unknown>): Promise<number> {
    const { sql, parameters } = query.compile(builder);
    return this.use((connection) => connection.prepare(sql).run(parameters).changes);
  }

  rows(sql: string, parameters: readonly unknown[]): Promise<unknown[][]> {
    return this.use((connection) => connection.prepareArrays(sql).all(parameters) as unknown[][]);
  }

  async hasTable(name: string): Promise<boolean> {
    return (await this.rows(HAS_TABLE, [name])).length > 0;
  }

  script(statements: readonly string[]): Promise<void> {
    return this.use((connection) => void connection.native.exec(statements.join(';\n')));
  }

  /** Every write transaction on SQLite already stands alone. */
  async lockSchema(): Promise<void> {}

  handOver(from: string, to: string, view: string): Promise<void> {
    return handOver(this, from, to, view);
  }

  replaceView(oldName: string, view: ViewShape): Promise<void> {
    return replaceView(this, oldName, view);
  }

  beforeCommit(work: () => Promise<void>): void {
    this.lastSteps.push(work);
  }

  notify(topic: Topic): void {
    this.topics.add(topic);
  }

  loadRows(shape: RowShape, keys: readonly Row[], maxBytes?: number): Promise<(Row | undefined)[]> {
    return this.use((connection) => loadRows(connection, shape, keys, maxBytes));
  }

  matchRows(shape: RowShape, slots: readonly number[], values: readonly Row[], limit: number): Promise<Row[]> {
    return this.use((connection) => matchRows(connection, shape, slots, values, limit));
  }

  countRows(shape: RowShape, slots: readonly number[], values: readonly Row[]): Promise<number[]> {
    return this.use((connection) => countRows(connection, shape, slots, values));
  }

  insertRows(shape: RowShape, rows: readonly Row[]): Promise<void> {
    return this.use((connection) => writeRows(connection, shape, rows, false));
  }

  upsertRows(shape: RowShape, rows: readonly Row[]): Promise<void> {
    return this.use((connection) => writeRows(connection, shape, rows, true));
  }

  deleteRows(shape: RowShape, keys: readonly Row[]): Promise<void> {
    return this.use((connection) => deleteRows(connection, shape, keys));
  }

  async use<Result>(work: (connection: Connection) => Result): Promise<Result> {
    try {
      // After a failure that SQLite rolled back, a statement would commit by itself.
      if (this.#ended || !this.#connection.native.inTransaction) throw new Error('the transaction has ended');
      return work(this.#connection);
    } catch (error) {
      throw translateError(error);
    }
  }

  end(): void {
    this.#ended = true;
  }
}
