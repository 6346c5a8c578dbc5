import type { CompiledQuery, Kysely } from 'kysely';
import type { Dialect, ViewShape } from './dialect.js';
import type { LogScans } from './log-store.js';
import type { Row, RowAccess, RowShape } from './row-shape.js';
import type { Topic } from './signals.js';
import type { StoreTables } from './store-tables.js';

/** Builds queries, and cannot run them. */
export type QueryBuilder = Kysely<StoreTables>;

/** A Kysely builder or `sql` template. */
export interface Query<Result> {
  compile(builder: QueryBuilder): CompiledQuery<Result>;
}

/** Runs SQL. Integers come back as numbers; JSON, times and decimals as text. Failures are `DatabaseError`s. */
export interface Executor {
  readonly dialect: Dialect;
  readonly sql: QueryBuilder;
  readonly log: LogScans;
  all<Result>(query: Query<Result>): Promise<Result[]>;
  /** Gives the number of rows changed. */
  run(query: Query<unknown>): Promise<number>;
  /** The hot path: a statement that stays prepared, with its rows as arrays. */
  rows(sql: string, parameters: readonly unknown[]): Promise<unknown[][]>;
  hasTable(name: string): Promise<boolean>;
}

export interface Transaction extends Executor, RowAccess {
  /** Where it is set, a write through it gives no rows, and travels with the next statement or with the commit. */
  readonly deferring?: Pick<Executor, 'rows'>;
  /** For each of `values`, how many rows have it in their columns at `slots`. The shape needs an index on those. */
  countRows(shape: RowShape, slots: readonly number[], values: readonly Row[]): Promise<number[]>;
  /** Runs statements that take no parameters. */
  script(statements: readonly string[]): Promise<void>;
  /** Makes every other transaction that calls this wait until this one ends. */
  lockSchema(): Promise<void>;
  /** Gives the table `to` all that users added to `from`, which `view` shows and which is about to be dropped. */
  handOver(from: string, to: string, view: string): Promise<void>;
  /** Redefines a view, and keeps what users added to it and the views that are built on it. It throws if one of those would break. */
  replaceView(oldName: string, view: ViewShape): Promise<void>;
  /** Runs `work` as the last part of this transaction, unless the transaction fails before that. */
  beforeCommit(work: () => Promise<void>): void;
  /** Signals `topic` in every process, once this transaction has committed. */
  notify(topic: Topic): void;
}

export interface Snapshot extends Executor, Pick<RowAccess, 'loadRows' | 'matchRows'> {}
