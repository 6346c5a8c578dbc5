import { setTimeout as sleep } from 'node:timers/promises';
import type pg from 'pg';
import { closedError, DiascopeError } from '../../common/errors.js';
import type {
  Database,
  Executor,
  IndexDefinition,
  MaintainOptions,
  Maintenance,
  Query,
  Transaction,
} from '../database.js';
import { isTimeout } from '../database-error.js';
import { type Checked, DIVERGED, History, markSql } from '../history.js';
import { type CommitOutcome, type LogCommit, type LogStore, type MarkedPosition, positionAfter } from '../log-store.js';
import type { PipelinedTransaction } from '../pipelined.js';
import type { Row, RowShape } from '../row-shape.js';
import { Signals } from '../signals.js';
import { isReadOnly, translateOpenError } from './errors.js';
import { PostgresExecutor, type Queryable } from './executor.js';
import { FORMAT_SETTING } from './format-guard.js';
import { LargeTenants } from './large-tenants.js';
import { BYTES_PER_SCAN, commit, read, scan } from './log-store.js';
import { maintain, readOrigin } from './maintain.js';
import { Origin } from './notifications.js';
import { Pipeline, queryOn, takesPipelines } from './pipeline.js';
import { PostgresPipelinedTransaction } from './pipelined-transaction.js';
import { createPool, onPool, replanningWhenSlow, survivingRestarts, withClient } from './pool.js';
import { LOCK_TIMEOUT } from './replace-view.js';
import { loadRows, matchRows } from './row-access.js';
import { listenForCommits } from './signal-source.js';
import { StallWatch } from './stall-watch.js';
import { standbysOf } from './standbys.js';
import { runWithoutTimeouts, timeoutSettings } from './timeouts.js';
import { PostgresTransaction } from './transaction.js';

// Rows are reached by key, and a plan made while a table was tiny must not scan it once it has grown.
// Plain index scans also lock rows in the order of their keys, so that two transactions do not deadlock.
const SETTINGS = { enable_seqscan: 'off', enable_bitmapscan: 'off', jit: 'off', ...FORMAT_SETTING };

const BEGIN_TIMED = ['begin isolation level repeatable read, read only', 'set local jit = off'];
const FEW_KEYS = 64;
const INDEX_POLL_MS = 250;

interface Server {
  readonly direct: boolean;
  readonly readCommitted: boolean;
  readonly flushes: boolean;
  readonly timeouts: readonly string[];
  readonly takesPipelines: boolean;
}

export async function openPostgres(target: string | pg.Pool, stallMs: number): Promise<Database> {
  const owned = typeof target === 'string';
  const pool = owned ? createPool(target) : survivingRestarts(target);
  try {
    return new PostgresDatabase(pool, owned, await withClient(pool, inspect), stallMs);
  } catch (error) {
    if (owned) await pool.end();
    throw translateOpenError(error);
  }
}

async function inspect(client: pg.PoolClient): Promise<Server> {
  const [session] = await new PostgresExecutor(client, false).rows(
    "select pg_backend_pid(), current_setting('transaction_isolation'), current_setting('server_encoding'), current_setting('server_version_num')::int, current_setting('synchronous_commit') <> 'off'",
    [],
  );
  const [backend, isolation, encoding, version, flushes] = session as [number, string, string, number, boolean];
  // Before 15, a view cannot run with its caller's rights, and would show every tenant's rows.
  if (version < 150_000) throw new DiascopeError('CANNOT_OPEN', 'Diascope needs PostgreSQL 15 or later.');
  if (encoding !== 'UTF8') {
    throw new DiascopeError('CANNOT_OPEN', `The database's encoding is ${encoding}. Create one with ENCODING 'UTF8'.`);
  }
  // A pooler announces a process ID of its own making.
  return {
    direct: backend === (client as { processID?: number }).processID,
    readCommitted: isolation === 'read committed',
    flushes,
    timeouts: timeoutSettings(version),
    takesPipelines: takesPipelines(client),
  };
}

class PostgresDatabase extends PostgresExecutor implements Database {
  readonly signals: Signals;
  readonly standbys = standbysOf(this);
  readonly history = new History(this, (work) => this.#stalls.during(this.#transact(this.#begin, work)));
  readonly pipelined: Database['pipelined'];
  readonly #pool: pg.Pool;
  readonly #owned: boolean;
  readonly #server: Server;
  readonly #begin: readonly string[];
  readonly #beginSnapshot: readonly string[];
  readonly #stalls: StallWatch;
  readonly #keepAliveMs: number;
  readonly #origin = new Origin();
  readonly #unprepared = new PostgresExecutor({ query: (config) => this.send(config) }, false);
  /** A commit is slow because it waits for the disk, and its functions fix their own plans. */
  readonly #committer: PostgresExecutor;
  readonly #timed: PostgresExecutor;
  readonly #timedUnprepared = new PostgresExecutor({ query: (config) => this.#sendOnce(config) }, false);
  readonly #largeTenants = new LargeTenants(this.#unprepared);
  #closed = false;

  override readonly log: LogStore = {
    scanBytes: BYTES_PER_SCAN,
    scansAhead: 2,
    commit: async (request) => {
      const sentAt = performance.now();
      const outcome = await this.history.follow(
        (known) => this.#commit(request, known),
        (outcome: CommitOutcome) => positionAfter(request, outcome),
      );
      // Every later transaction checks a position that has been seen, and so applies no commit that a failover has lost.
      const position = positionAfter(request, outcome);
      const isSeen = position !== undefined && this.history.hasSeen(position);
      this.signals.emit('log', isSeen ? { events: request.events, position, sentAt } : undefined);
      return outcome;
    },
    read: (...request) => this.history.read((known) => read(this, known, ...request)),
    scan: (request) => this.history.read((known) => scan(this, known, request)),
  };

  constructor(pool: pg.Pool, owned: boolean, server: Server, stallMs: number) {
    super(replanningWhenSlow(pool), server.direct);
    this.#committer = new PostgresExecutor(onPool(pool), server.direct);
    this.#pool = pool;
    this.#owned = owned;
    this.#server = server;
    const settings = (idleMs: number): [string, string | number][] => [
      ...Object.entries({ ...SETTINGS, idle_in_transaction_session_timeout: idleMs }),
      ...server.timeouts.map((name): [string, number] => [name, 0]),
    ];
    const setLocal = (idleMs: number) => settings(idleMs).map(([name, value]) => `set local ${name} = ${value}`);
    this.#begin = ['begin isolation level read committed', ...setLocal(stallMs)];
    // A snapshot holds up no writer, and so may outlast a freeze.
    this.#beginSnapshot = ['begin isolation level repeatable read, read only', ...setLocal(0)];
    const setConfig = settings(stallMs)
      .map(([name, value]) => `set_config('${name}', '${value}', true)`)
      .join(', ');
    this.pipelined = server.takesPipelines ? (work) => this.#pipelined(setConfig, work) : undefined;
    this.#timed = new PostgresExecutor({ query: (config) => this.#sendOnce(config) }, server.direct);
    this.#keepAliveMs = stallMs / 4;
    this.#stalls = new StallWatch(pool.options, stallMs);
    this.signals = new Signals(listenForCommits(pool.options, this.#origin, server.direct));
  }

  /** Lifting the timeouts takes a transaction, so only a statement that has met one pays for that. */
  override send(config: pg.QueryConfig): Promise<pg.QueryResult> {
    return this.#sendOnce(config).catch((error: unknown) => {
      if (!isTimeout(error)) throw error;
      const unnamed: pg.QueryConfig = Object.assign(Object.create(config), { name: undefined });
      return this.#transact(this.#begin, (tx) => tx.send(unnamed));
    });
  }

  #sendOnce(config: pg.QueryConfig): Promise<pg.QueryResult> {
    return this.#closed ? Promise.reject(closedError()) : super.send(config);
  }

  timedRows(sql: string, parameters: readonly unknown[], tenant: string): Promise<unknown[][]> {
    return (this.#largeTenants.has(tenant) ? this.#timedUnprepared : this.#timed).rows(sql, parameters);
  }

  override run(query: Query<unknown>): Promise<number> {
    const { flushes, readCommitted } = this.#server;
    return flushes && readCommitted ? super.run(query) : this.transaction((tx) => tx.run(query));
  }

  loadRows(shape: RowShape, keys: readonly Row[], maxBytes?: number): Promise<(Row | undefined)[]> {
    // A plan for a tiny table would scan it once for every key, which for many keys is too slow to find out by trying.
    return loadRows(keys.length > FEW_KEYS ? this.#unprepared : this, shape, keys, maxBytes);
  }

  matchRows(shape: RowShape, slots: readonly number[], values: readonly Row[], limit: number): Promise<Row[]> {
    return matchRows(this.#unprepared, shape, slots, values, limit);
  }

  /** A concurrent build that was interrupted leaves an invalid index behind, which is then made again. */
  async addIndex({ name, on }: IndexDefinition): Promise<void> {
    const index = this.dialect.table(name);
    const sql = `select indisvalid, exists (select from pg_stat_progress_create_index where index_relid = indexrelid)
      from pg_index where indexrelid = to_regclass($1)`;
    const run = (statement: string): Promise<void> =>
      runWithoutTimeouts(this.#pool.options, this.#server.timeouts, statement);
    for (;;) {
      const [[isValid, isUnderWay] = []] = await this.rows(sql, [index]);
      if (isValid) return;
      if (isUnderWay) await sleep(INDEX_POLL_MS);
      else if (isValid === false) await run(`drop index concurrently if exists ${index}`);
      else await run(`create index concurrently if not exists ${name} on ${on}`);
    }
  }

  transaction<Result>(work: (tx: Transaction) => Promise<Result>): Promise<Result> {
    return this.history.guard((known) => {
      if (!known) return this.#stalls.during(this.#transact(this.#begin, work));
      // It travels with BEGIN, which takes no parameters.
      const check = `select store_id from diascope.diascope_store where ${markSql(this.dialect, String(known.head))} = ${known.mark}`;
      const checked = async (tx: Transaction, [found]: readonly { store_id?: string }[]): Checked<Result> =>
        found?.store_id === known.storeId ? work(tx) : DIVERGED;
      return this.#stalls.during(this.#transact([...this.#begin, check], checked));
    });
  }

  #pipelined<Result>(settings: string, work: (tx: PipelinedTransaction) => Promise<Result>): Promise<Result> {
    return this.history.guard((known) => {
      let begun: PostgresPipelinedTransaction | undefined;
      const done = this.#onConnection(
        (connection, client) => new PostgresPipelinedTransaction(client, this.direct, connection),
        (tx) => {
          begun = tx;
          tx.begin(settings, known);
          return work(tx);
        },
      );
      return this.#stalls.during(done).then(
        (result) => {
          begun?.rememberRows();
          return result;
        },
        (error: unknown) => (begun?.hasDiverged ? DIVERGED : Promise.reject(error)),
      );
    });
  }

  /** `work` is also given the rows of the last statement of `begin`. */
  #transact<Result>(
    begin: readonly string[],
    work: (tx: PostgresTransaction, rows: object[]) => Promise<Result>,
  ): Promise<Result> {
    return this.#onConnection(
      (connection) => new PostgresTransaction(connection, this.direct),
      async (tx) => work(tx, [await tx.send({ text: begin.join(';\n') })].flat().at(-1)?.rows ?? []),
    );
  }

  /** Ends the transaction that `work` begins. */
  async #onConnection<Own extends PostgresTransaction, Result>(
    create: (connection: Queryable, client: pg.PoolClient) => Own,
    work: (tx: Own) => Promise<Result>,
  ): Promise<Result> {
    if (this.#closed) throw closedError();
    return withClient(this.#pool, async (client, discard) => {
      const tx = create({ query: (config) => queryOn(client, config) }, client);
      const keepingAlive = setInterval(() => tx.keepAlive(), this.#keepAliveMs);
      try {
        const result = await work(tx);
        for (const step of tx.lastSteps) await step();
        await tx.commit(this.#origin.text);
        for (const topic of tx.topics) this.signals.emit(topic);
        return result;
      } catch (error) {
        await tx.rollBack().catch(discard);
        // After a switchover the old server may stay up as a standby, and only a new connection finds the new one.
        if (isReadOnly(error)) discard();
        throw error;
      } finally {
        clearInterval(keepingAlive);
      }
    });
  }

  snapshot<Result>(work: (snapshot: Transaction) => Promise<Result>): Promise<Result> {
    return this.#transact(this.#beginSnapshot, work);
  }

  /** BEGIN and the queries that `work` starts together share one round trip. */
  async timedSnapshot<Result>(work: (snapshot: Executor) => Promise<Result>, tenant: string): Promise<Result> {
    const prepares = this.direct && !this.#largeTenants.has(tenant);
    const workOn = (target: Queryable): Promise<Result> => work(new PostgresExecutor(target, prepares, '_timed'));
    if (!this.#server.takesPipelines)
      return this.#transact(BEGIN_TIMED, (tx) => workOn({ query: (config) => tx.send(config) }));
    if (this.#closed) throw closedError();
    return withClient(this.#pool, async (client, discard) => {
      const pipeline = new Pipeline(client);
      for (const text of BEGIN_TIMED) pipeline.defer({ text });
      try {
        return await workOn(pipeline);
      } finally {
        await pipeline.abandon();
        await queryOn(client, { text: 'commit' }).catch(discard);
      }
    });
  }

  /** The files are the server's: its vacuum reuses the space of deleted rows. */
  async scrub(): Promise<boolean> {
    return true;
  }

  /** Autovacuum gives way to whoever has waited a second for its lock. */
  interruptUpkeep(table: string): Promise<void> {
    const lock = `lock table ${this.dialect.table(table)} in share update exclusive mode`;
    return this.transaction((tx) => tx.script([LOCK_TIMEOUT, lock]));
  }

  origin(): Promise<string> {
    return readOrigin(this);
  }

  maintain(options: MaintainOptions): Promise<Maintenance> {
    return maintain(this, (sql) => runWithoutTimeouts(this.#pool.options, this.#server.timeouts, sql), options);
  }

  async close(): Promise<void> {
    this.#closed = true;
    if (this.#owned && !this.#pool.ending) await this.#pool.end();
  }

  async #commit(request: LogCommit, known: MarkedPosition): Checked<CommitOutcome> {
    if (this.#closed) throw closedError();
    // Under a stricter default isolation, the function's snapshot would be older than its lock.
    return this.#server.readCommitted
      ? this.#stalls.during(commit(this.#committer, request, this.#origin.text, known))
      : this.transaction((tx) => commit(tx, request, this.#origin.text, known));
  }
}
