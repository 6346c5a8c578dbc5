import type { QueryConfig, QueryResult } from 'pg';
import type { Transaction } from '../database.js';
import type { ViewShape } from '../dialect.js';
import type { Row, RowShape } from '../row-shape.js';
import type { Topic } from '../signals.js';
import { PostgresExecutor, type Queryable } from './executor.js';
import { handOver } from './hand-over.js';
import { notifySql } from './notifications.js';
import { replaceView } from './replace-view.js';
import { countRows, deleteRows, loadRows, matchRows, writeRows } from './row-access.js';

// Only `off` is overridden: every other level flushes too, and may be waiting for a standby.
const FLUSH =
  "case when current_setting('synchronous_commit') = 'off' then set_config('synchronous_commit', 'on', true) end";

export class PostgresTransaction extends PostgresExecutor implements Transaction {
  readonly topics = new Set<Topic>();
  readonly lastSteps: (() => Promise<void>)[] = [];
  readonly #connection: Queryable;
  #sending = 0;

  /**
   * A plan outlives the settings that it was made under, so one from outside a transaction must not be found here.
   * `connection` is what `target` sends on, where that is not the connection itself.
   */
  constructor(target: Queryable, direct: boolean, nameSuffix = '_tx', connection = target) {
    super(target, direct, nameSuffix);
    this.#connection = connection;
  }

  override async send(config: QueryConfig): Promise<QueryResult> {
    this.#sending++;
    try {
      return await super.send(config);
    } finally {
      this.#sending--;
    }
  }

  /** Shows the server that this process is not frozen, though the transaction's work is waiting for something else. */
  keepAlive(): void {
    if (this.#sending === 0) this.script(['select']).catch(() => {});
  }

  async script(statements: readonly string[]): Promise<void> {
    await this.send({ text: statements.join(';\n') });
  }

  commit(origin: string): Promise<void> {
    return this.script([this.lastStatement(`'${origin}'`), 'commit']);
  }

  /** After a failure that was swallowed it fails too, where COMMIT alone would roll back and report success. */
  protected lastStatement(origin: string): string {
    return `select ${[FLUSH, ...[...this.topics].map((topic) => notifySql(topic, origin))].join(', ')}`;
  }

  async rollBack(): Promise<void> {
    await this.#connection.query({ text: 'rollback' });
  }

  lockSchema(): Promise<void> {
    return this.script(["select pg_advisory_xact_lock(hashtextextended('diascope schema', 0))"]);
  }

  handOver(from: string, to: string): Promise<void> {
    return handOver(this, from, to);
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
    return loadRows(this, shape, keys, maxBytes);
  }

  matchRows(shape: RowShape, slots: readonly number[], values: readonly Row[], limit: number): Promise<Row[]> {
    return matchRows(this, shape, slots, values, limit);
  }

  countRows(shape: RowShape, slots: readonly number[], values: readonly Row[]): Promise<number[]> {
    return countRows(this, shape, slots, values);
  }

  insertRows(shape: RowShape, rows: readonly Row[]): Promise<void> {
    return writeRows(this, shape, rows, 'insert');
  }

  upsertRows(shape: RowShape, rows: readonly Row[], areLikelyNew = false): Promise<void> {
    return writeRows(this, shape, rows, areLikelyNew ? 'tryInsert' : 'upsert');
  }

  deleteRows(shape: RowShape, keys: readonly Row[]): Promise<void> {
    return deleteRows(this, shape, keys);
  }
}
