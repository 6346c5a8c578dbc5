// Sends the statements that are issued in one turn of the event loop as one write, with one Sync. The server runs them
// in order and answers once, and it skips all that follow a failure.
//
// The pipeline mode of `pg` is a setting of the pool, which may be the application's. It also ends each statement with a
// Sync of its own, so the server would answer each apart.

import { setImmediate as nextTurn } from 'node:timers/promises';
import type pg from 'pg';
import { parserOf, type Queryable } from './executor.js';
import { UNEXPECTED } from './transaction-functions.js';

/** Past this many bytes of parameters, writes do not wait for the next statement, so the server works while the caller does. */
const MAX_DEFERRED_BYTES = 2 ** 16;
/** Past this many bytes that wait for the server, the caller waits too. */
const MAX_WAITING_BYTES = 16 * 2 ** 20;

interface Column {
  readonly name: string;
  readonly parse: (text: string) => unknown;
}

interface Statement {
  readonly config: pg.QueryConfig & { readonly rowMode?: string };
  /** The error to give if the statement's call of `diascope_expect` fails. */
  readonly failure?: () => Error;
  readonly resolve?: (result: pg.QueryResult) => void;
  readonly reject?: (error: unknown) => void;
}

/** `results` are those of the statements that have succeeded. */
type OnEnd = (results: readonly pg.QueryResult[], error?: unknown) => void;

/** For each connection, the columns of the statements that it has prepared. */
const prepared = new WeakMap<pg.ClientBase, Map<string, readonly Column[]>>();

/** The statements of one transaction. After one has failed, every later one fails with the same error. */
export class Pipeline implements Queryable {
  readonly #client: pg.ClientBase;
  #waiting: Statement[] = [];
  #deferredBytes = 0;
  #isWanted = false;
  #flight: Promise<void> | undefined;
  #failure: { readonly error: unknown } | undefined;

  constructor(client: pg.ClientBase) {
    this.#client = client;
  }

  query(config: pg.QueryConfig): Promise<pg.QueryResult> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ config, resolve, reject });
      this.#want();
    });
  }

  /** Lets a statement travel with the next one that somebody waits for, which fails if this one does. */
  defer(config: pg.QueryConfig): Promise<unknown> | undefined {
    for (const value of config.values ?? []) this.#deferredBytes += (value as string | null)?.length ?? 0;
    if (this.#deferredBytes > MAX_WAITING_BYTES) return this.query(config);
    this.#waiting.push({ config });
    if (this.#deferredBytes <= MAX_DEFERRED_BYTES) return undefined;
    this.#want();
    // Only a turn of the event loop sends it, or notices that the last round trip has ended.
    return nextTurn();
  }

  /** Defers a statement that calls `diascope_expect`. */
  expect(config: pg.QueryConfig, failure: () => Error): void {
    this.#waiting.push({ config, failure });
  }

  /** Sends nothing more, and resolves once the connection is free. */
  async abandon(): Promise<void> {
    this.#failure ??= { error: new Error('the transaction has ended') };
    await this.#flight;
  }

  #want(): void {
    if (!this.#isWanted && !this.#flight) process.nextTick(this.#send);
    this.#isWanted = true;
  }

  readonly #send = (): void => {
    const statements = this.#waiting;
    [this.#waiting, this.#deferredBytes, this.#isWanted] = [[], 0, false];
    if (this.#failure) {
      for (const { reject } of statements) reject?.(this.#failure.error);
      return;
    }
    this.#flight = new Promise((ended) => {
      const trip = new RoundTrip(this.#client, statements, (results, error) => {
        this.#flight = undefined;
        if (error) this.#failure ??= { error };
        for (const [index, { resolve, reject }] of statements.entries()) {
          const result = results[index];
          if (result) resolve?.(result);
          else reject?.(error);
        }
        ended();
        if (this.#isWanted) this.#send();
      });
      this.#client.query(trip);
    });
  };
}

/** A client in the pipeline mode of `pg` takes only that library's own queries. */
export function takesPipelines(client: pg.ClientBase): boolean {
  return !(client as { pipeline?: boolean }).pipeline;
}

/**
 * Runs one statement. For a named one, `pg` would ask for its columns and set up its parsers at every call. And the
 * client's own promise keeps each result alive until a full collection, which swells a catch-up.
 */
export function queryOn(client: pg.ClientBase, config: pg.QueryConfig): Promise<pg.QueryResult> {
  return new Promise((resolve, reject) => {
    const settle = (error: unknown, result: pg.QueryResult | undefined): void =>
      error ? reject(error) : resolve(result as pg.QueryResult);
    if (!config.name || !takesPipelines(client)) client.query(config, settle);
    else client.query(new RoundTrip(client, [{ config }], (results, error) => settle(error, results[0])));
  });
}

/** The client calls its `handle…` methods for the server's messages, as it does those of a cursor. */
class RoundTrip implements pg.Submittable {
  /** The first statement, for tools that trace the queries of `pg`. */
  readonly text: string | undefined;
  readonly results: pg.QueryResult[] = [];
  /**
   * The client wraps it when the pool has a `query_timeout`. V8 allocates a function literal that is assigned to a
   * property in the old generation, where it would keep the results alive, so this one comes as an argument.
   */
  callback: (error?: unknown) => void;
  readonly #statements: readonly Statement[];
  readonly #known: Map<string, readonly Column[]>;
  #columns: readonly Column[] | undefined;
  #rows: unknown[] = [];

  constructor(client: pg.ClientBase, statements: readonly Statement[], onEnd: OnEnd) {
    this.text = statements[0]?.config.text;
    this.callback = onEnd.bind(undefined, this.results);
    this.#statements = statements;
    this.#known = prepared.get(client) ?? new Map();
    prepared.set(client, this.#known);
  }

  submit(connection: pg.Connection): void {
    const parsed = new Set<string>();
    connection.stream.cork();
    for (const { config } of this.#statements) {
      const { name = '', text, values = [] } = config;
      const isNew = !this.#known.has(name) && !parsed.has(name);
      if (isNew && name) {
        parsed.add(name);
        // A statement that was prepared and then failed is still there.
        connection.close({ type: 'S', name }, true);
      }
      if (isNew) connection.parse({ name, text, types: [] }, true);
      connection.bind({ statement: name, values: values.map(toWire) }, true);
      if (isNew) connection.describe({ type: 'P' }, true);
      connection.execute({}, true);
    }
    connection.sync();
    connection.stream.uncork();
  }

  handleRowDescription({ fields }: { fields: readonly pg.FieldDef[] }): void {
    this.#columns = fields.map(({ name, dataTypeID }) => ({ name, parse: parserOf(dataTypeID) }));
  }

  handleDataRow({ fields }: { fields: unknown[] }): void {
    const { config } = this.#statements[this.results.length] as Statement;
    this.#columns ??= this.#known.get(config.name as string) as Column[];
    const columns = this.#columns;
    for (let index = 0; index < fields.length; index++)
      if (fields[index] !== null) fields[index] = (columns[index] as Column).parse(fields[index] as string);
    this.#rows.push(config.rowMode ? fields : Object.fromEntries(columns.map(({ name }, at) => [name, fields[at]])));
  }

  handleCommandComplete({ text }: { text: string }): void {
    const { config } = this.#statements[this.results.length] as Statement;
    if (config.name && !this.#known.has(config.name)) this.#known.set(config.name, this.#columns ?? []);
    const rows = this.#rows;
    [this.#rows, this.#columns] = [[], undefined];
    this.results.push({ rows, rowCount: Number(text.slice(text.lastIndexOf(' ') + 1)) } as pg.QueryResult);
  }

  handleError(error: { readonly code?: string }): void {
    const failure = error.code === UNEXPECTED ? this.#statements[this.results.length]?.failure : undefined;
    this.callback(failure?.() ?? error);
  }

  handleReadyForQuery(): void {
    this.callback();
  }
}

function toWire(value: unknown): string | Buffer | null {
  if (value === null || value === undefined) return null;
  if (typeof value === 'string' || Buffer.isBuffer(value)) return value;
  if (!Array.isArray(value)) return String(value);
  const items = value.map((item) => (typeof item === 'string' ? `"${item.replace(/["\\]/g, '\\$&')}"` : String(item)));
  return `{${items.join()}}`;
}
