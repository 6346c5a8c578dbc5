import { hash } from 'node:crypto';
import type { CustomTypesConfig, QueryArrayConfig, QueryConfig, QueryResult } from 'pg';
import type { Executor, Query } from '../database.js';
import type { LogScans, ScanResult } from '../log-store.js';
import { builder, dialect, SCHEMA } from './dialect.js';
import { translateError } from './errors.js';
import { BYTES_PER_SCAN, scan } from './log-store.js';

export interface Queryable {
  query(config: QueryConfig): Promise<QueryResult>;
}

const BOOLEAN = 16;
const NUMBERS = new Set([20, 21, 23, 700, 701]);

export function parserOf(oid: number): (text: string) => unknown {
  return NUMBERS.has(oid) ? Number : oid === BOOLEAN ? (text) => text === 't' : String;
}

/** Given with every query, so that parsers which the application set on `pg` change nothing. */
const TYPES = { getTypeParser: parserOf } as CustomTypesConfig;

/** A server keeps a named statement until the connection closes, so their number is bounded. */
const MAX_NAMED_STATEMENTS = 500;
const statementNames = new Map<string, string>();

function nameOf(sql: string): string | undefined {
  if (!statementNames.has(sql) && statementNames.size < MAX_NAMED_STATEMENTS) {
    statementNames.set(sql, `diascope_${hash('sha256', sql).slice(0, 32)}`);
  }
  return statementNames.get(sql);
}

/** By the suffix of their names, and then by their text. */
const namedStatements = new Map<string, Map<string, QueryConfig>>();

/** To inherit from: `pg` copies a query's own properties so slowly that a short read would notice. */
function namedStatement(sql: string, suffix: string): QueryConfig | undefined {
  const known = namedStatements.get(suffix)?.get(sql);
  const name = known ? undefined : nameOf(sql);
  if (!name) return known;
  const statement = { ...arrayStatement(sql), name: name + suffix };
  namedStatements.set(suffix, (namedStatements.get(suffix) ?? new Map()).set(sql, statement));
  return statement;
}

function arrayStatement(text: string): QueryArrayConfig {
  return { text, rowMode: 'array', types: TYPES };
}

export class PostgresExecutor implements Executor {
  readonly dialect = dialect;
  readonly sql = builder;
  readonly log: LogScans = {
    scanBytes: BYTES_PER_SCAN,
    scansAhead: 0,
    scan: (request) => scan(this, undefined, request) as Promise<ScanResult>,
  };
  /** False behind a pooler, where the next transaction may get another session, without this one's statements. */
  readonly direct: boolean;
  readonly #target: Queryable;
  readonly #nameSuffix: string;

  /** Executors with different suffixes share no prepared statement. */
  constructor(target: Queryable, direct: boolean, nameSuffix = '') {
    this.#nameSuffix = nameSuffix;
    this.#target = target;
    this.direct = direct;
  }

  async all<Result>(query: Query<Result>): Promise<Result[]> {
    const { sql, parameters } = query.compile(builder);
    return (await this.send({ text: sql, values: parameters as unknown[] })).rows;
  }

  async run(query: Query<unknown>): Promise<number> {
    const { sql, parameters } = query.compile(builder);
    return (await this.send({ text: sql, values: parameters as unknown[] })).rowCount ?? 0;
  }

  async rows(sql: string, parameters: readonly unknown[]): Promise<unknown[][]> {
    return (await this.send(this.statement(sql, parameters))).rows;
  }

  protected statement(sql: string, parameters: readonly unknown[]): QueryConfig {
    const named = this.direct && namedStatement(sql, this.#nameSuffix);
    const config: QueryConfig = named ? Object.create(named) : arrayStatement(sql);
    config.values = parameters as unknown[];
    return config;
  }

  async hasTable(name: string): Promise<boolean> {
    const sql = `select from pg_class c join pg_namespace n on n.oid = c.relnamespace
      where n.nspname = '${SCHEMA}' and c.relname = $1`;
    return (await this.rows(sql, [name])).length > 0;
  }

  async send(config: QueryConfig): Promise<QueryResult> {
    try {
      config.types ??= TYPES;
      return await this.#target.query(config);
    } catch (error) {
      throw translateError(error);
    }
  }
}
