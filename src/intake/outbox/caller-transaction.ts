import { CompiledQuery } from 'kysely';
import { DiascopeError, messageOf } from '../../common/errors.js';

interface SqliteConnection {
  readonly inTransaction: boolean;
  prepare(sql: string): { run(parameters: unknown[]): unknown };
}

interface PostgresClient {
  query(sql: string, parameters: unknown[]): Promise<unknown>;
}

interface KyselyTransaction {
  readonly isTransaction: true;
  executeQuery(query: never): Promise<unknown>;
}

interface DrizzleTransaction {
  rollback(): never;
}

/** A better-sqlite3 connection that is in a transaction, or Drizzle's transaction over one. */
export type SyncTransaction = SqliteConnection | (DrizzleTransaction & { readonly run: unknown });

/** A `pg` client that is in a transaction, Drizzle's transaction over one, or Kysely's over either database. */
export type AsyncTransaction = PostgresClient | KyselyTransaction | DrizzleTransaction;

export interface JoinedTransaction {
  readonly sync: boolean;
  /** Gives a promise unless `sync`. */
  run(sql: string, parameters: unknown[]): unknown;
}

const statements = new WeakMap<SqliteConnection, ReturnType<SqliteConnection['prepare']>>();

/** The caller's copy of its library may not be ours, so each is known by its shape. */
export function joinTransaction(given: unknown): JoinedTransaction {
  const has = (value: unknown, key: string): boolean => typeof value === 'object' && value !== null && key in value;
  const isDrizzle = has(given, 'rollback') && has(given, 'session');
  const target = isDrizzle ? (given as { session: { client?: unknown } }).session.client : given;
  if (has(target, 'inTransaction') && (target as SqliteConnection).inTransaction) {
    const connection = target as SqliteConnection;
    return {
      sync: true,
      run(sql, parameters) {
        if (!statements.has(connection)) statements.set(connection, connection.prepare(sql));
        return statements.get(connection)?.run(parameters);
      },
    };
  }
  if (has(target, 'executeQuery') && (target as KyselyTransaction).isTransaction) {
    const run = (sql: string, parameters: unknown[]): unknown =>
      (target as KyselyTransaction).executeQuery(CompiledQuery.raw(sql, parameters) as never);
    return { sync: false, run };
  }
  // A pool has `query` too, but would run it on any connection.
  if (has(target, 'escapeLiteral')) {
    return { sync: false, run: (sql, parameters) => (target as PostgresClient).query(sql, parameters) };
  }
  throw new DiascopeError(
    'INVALID_TRANSACTION',
    'transaction must be an open transaction: a pg client (not a pool), a better-sqlite3 connection after BEGIN, or what Kysely or Drizzle passes to a transaction callback.',
  );
}

const BEGIN_IMMEDIATE =
  ": another connection, such as Diascope's relay, wrote before this transaction had the write lock. Begin it with BEGIN IMMEDIATE: .immediate() in better-sqlite3, { behavior: 'immediate' } in Drizzle, or the dialect in docs/guides/outbox.md for Kysely.";

/** Failures other than a missing outbox stay the driver's own, for the caller's retries to recognise. */
export function explainFailure(cause: unknown): unknown {
  if (cause instanceof Error && /^SQLITE_BUSY(_SNAPSHOT)?$/.test(String((cause as { code?: unknown }).code))) {
    const { message, stack = '' } = cause;
    const explained = message + BEGIN_IMMEDIATE;
    return Object.assign(cause, { message: explained, stack: stack.replace(message, explained) });
  }
  if (!/no such table.*diascope_outbox|diascope_outbox" does not exist/.test(messageOf(cause))) return cause;
  const problem = "The transaction's database has no outbox. It must be the database that the app was opened on.";
  return new DiascopeError('INVALID_TRANSACTION', problem, { cause });
}
