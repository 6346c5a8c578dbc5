import { existsSync, mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { closedError, DiascopeError, hasCode, messageOf } from '../../common/errors.js';
import { Mutex } from '../../common/mutex.js';
import type { Database, IndexDefinition, Maintenance, Query } from '../database.js';
import { type Checked, DIVERGED, History } from '../history.js';
import { type CommitOutcome, type LogCommit, type LogStore, type MarkedPosition, positionAfter } from '../log-store.js';
import type { Row, RowShape } from '../row-shape.js';
import { inShortTransactions } from '../short-transactions.js';
import { type SignalSource, Signals } from '../signals.js';
import { addIndexStep } from './add-index.js';
import { Connection, isBusy, translateError, whenUnlocked } from './connection.js';
import { builder, dialect } from './dialect.js';
import { HistoryFile } from './history-file.js';
import { BYTES_PER_SCAN, checked, commit, hasPosition, read, scan } from './log-store.js';
import { maintain, scrub } from './maintain.js';
import { watchWriteAheadLog } from './one-copy.js';
import { loadRows, matchRows } from './row-access.js';
import { SendsFile } from './sends-file.js';
import { HAS_TABLE, SqliteTransaction } from './transaction.js';

// On macOS a plain fsync leaves the data in the drive's cache. Other systems ignore `fullfsync`.
// Batches rewrite the same pages again and again, and a checkpoint copies each only once: rarer ones copy far fewer.
const SETTINGS = `
  pragma synchronous = full;
  pragma wal_autocheckpoint = 16000;
  pragma fullfsync = on;
  pragma cache_size = -48000;
  pragma journal_size_limit = ${96 * 2 ** 20}`;

/** Whether the file has a write-ahead log. One that has cannot even be read where its folder is read-only. */
export type WalUse = 'always' | 'while-open' | 'as-found';

export async function openSqlite(target: string, wal: WalUse = 'always'): Promise<Database> {
  // Two connections cannot share memory, so `:memory:` is a file that goes away at close.
  const scratch = target === ':memory:' ? mkdtempSync(join(tmpdir(), 'diascope-')) : undefined;
  const path = scratch ? join(scratch, 'store.db') : target;
  let writer: Connection | undefined;
  try {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    // Only when it is missing: closing a descriptor would drop the locks that this process holds on the file.
    if (!existsSync(path)) writeFileSync(path, '', { flag: 'a', mode: 0o600 });
    // SQLite keeps its write-ahead log beside a link's target, and snapshots open the file again from any directory.
    const file = realpathSync(path);
    writer = new Connection(file);
    await whenUnlocked(() =>
      writer?.native.exec(wal === 'as-found' ? SETTINGS : `pragma journal_mode = wal; ${SETTINGS}`),
    );
    // The first read opens the write-ahead log.
    await whenUnlocked(() => writer?.native.exec('select 1 from sqlite_schema limit 1'));
    if (scratch) writer.native.pragma('fullfsync = off');
    return new SqliteDatabase(writer, new Connection(file), scratch, wal);
  } catch (cause) {
    writer?.native.close();
    if (hasCode(cause, 'SECOND_SQLITE_COPY')) throw cause;
    throw new DiascopeError('CANNOT_OPEN', `Cannot open ${path} as a SQLite store. ${messageOf(cause)}`, { cause });
  }
}

async function atOneMoment<Result>(
  connection: Connection,
  work: (snapshot: SqliteTransaction) => Promise<Result>,
): Promise<Result> {
  try {
    // The moment is that of the first read.
    await whenUnlocked(() => {
      connection.rollBack();
      connection.native.exec('begin; select 1 from sqlite_schema limit 1');
    });
    return await work(new SqliteTransaction(connection));
  } finally {
    connection.rollBack();
  }
}

class SqliteDatabase implements Database {
  readonly dialect = dialect;
  readonly sql = builder;
  readonly signals: Signals;
  readonly history: History;
  readonly sends: SendsFile;
  readonly #historyFile: HistoryFile;
  readonly #writer: Connection;
  readonly #reader: Connection;
  readonly #scratch: string | undefined;
  readonly #wal: WalUse;
  readonly #checkWal: () => void;
  readonly #mutex = new Mutex();
  readonly #queryMutex = new Mutex();
  #queryReader: Connection | undefined;
  #closed = false;

  readonly log: LogStore = {
    scanBytes: BYTES_PER_SCAN,
    scansAhead: 1,
    commit: (request) =>
      this.history.follow(
        (known) => this.#serialized(() => this.#commit(request, known)),
        (outcome: CommitOutcome) => positionAfter(request, outcome),
      ),
    read: async (...request) => {
      const page = await this.history.read((known) =>
        this.#read((connection) => checked(connection, known, read(connection, ...request))),
      );
      // SQLite answers at once, so a loop over pages would keep all of the process's other work waiting.
      return page.hasMore ? nextTurn(page) : page;
    },
    scan: (request) =>
      this.history.read((known) =>
        this.#read((warm) => {
          // A long scan reads each page once, and would only push the tables' pages out of the writer's cache.
          const connection = request.dense ? this.#reader : warm;
          return checked(connection, known, scan(connection, request));
        }),
      ),
  };

  constructor(writer: Connection, reader: Connection, scratch: string | undefined, wal: WalUse) {
    this.#wal = wal;
    this.#checkWal = watchWriteAheadLog(writer.native.name);
    this.#writer = writer;
    this.#reader = reader;
    this.#scratch = scratch;
    this.sends = new SendsFile(writer.native.name);
    this.#historyFile = new HistoryFile(writer.native.name);
    this.history = new History(this, (work) => this.#serialized(() => this.#transact(work)), this.#historyFile);
    this.signals = new Signals(pollForCommits(writer));
  }

  async all<Result>(query: Query<Result>): Promise<Result[]> {
    const { sql, parameters } = query.compile(builder);
    const rows = await this.#read((connection) => connection.prepare(sql).readonly && connection.all(sql, parameters));
    return rows ? (rows as Result[]) : this.transaction((tx) => tx.all(query));
  }

  run(query: Query<unknown>): Promise<number> {
    return this.transaction((tx) => tx.run(query));
  }

  rows(sql: string, parameters: readonly unknown[]): Promise<unknown[][]> {
    return this.#read((connection) => connection.prepareArrays(sql).all(...parameters) as unknown[][]);
  }

  timedRows(sql: string, parameters: readonly unknown[]): Promise<unknown[][]> {
    return this.rows(sql, parameters);
  }

  loadRows(shape: RowShape, keys: readonly Row[], maxBytes?: number): Promise<(Row | undefined)[]> {
    return this.#read((connection) => connection.snapshot(() => loadRows(connection, shape, keys, maxBytes)));
  }

  matchRows(shape: RowShape, slots: readonly number[], values: readonly Row[], limit: number): Promise<Row[]> {
    return this.#read((connection) => connection.snapshot(() => matchRows(connection, shape, slots, values, limit)));
  }

  async addIndex(index: IndexDefinition, signal?: AbortSignal): Promise<void> {
    if ((await this.rows(dialect.indexNames, [])).flat().includes(index.name)) return;
    await inShortTransactions<SqliteTransaction>(this, signal, (tx) =>
      tx.use((connection) => addIndexStep(connection, index)),
    );
  }

  async hasTable(name: string): Promise<boolean> {
    return (await this.rows(HAS_TABLE, [name])).length > 0;
  }

  transaction<Result>(work: (tx: SqliteTransaction) => Promise<Result>): Promise<Result> {
    return this.history.guard((known) =>
      this.#serialized(() =>
        this.#transact(async (tx) =>
          !known || (await tx.use((connection) => hasPosition(connection, known))) ? work(tx) : DIVERGED,
        ),
      ),
    );
  }

  async snapshot<Result>(work: (snapshot: SqliteTransaction) => Promise<Result>): Promise<Result> {
    const connection = await this.#read(({ native }) => new Connection(native.name));
    try {
      return await atOneMoment(connection, work);
    } finally {
      connection.native.close();
    }
  }

  /** Opening a connection costs more than most queries do, so these take turns on one that stays open. */
  timedSnapshot<Result>(work: (snapshot: SqliteTransaction) => Promise<Result>): Promise<Result> {
    return this.#queryMutex.take(async () => {
      if (this.#closed) throw closedError();
      this.#queryReader ??= await this.#read(({ native }) => new Connection(native.name));
      return atOneMoment(this.#queryReader, work);
    });
  }

  maintain(): Promise<Maintenance> {
    return this.#serialized(() => maintain(this.#writer));
  }

  scrub(): Promise<boolean> {
    return this.#serialized(() => {
      // A key that its ledger has forgotten may be an erased value.
      this.sends.rewrite((page) => {
        const entry = this.#writer.prepare('select 1 from diascope_feed_ledger where record = ? and row_key = ?');
        return { ...page, keys: page.keys.filter((key) => entry.get(...key.map((part) => page.stream + part))) };
      });
      return scrub(this.#writer);
    });
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.#mutex.settled();
    this.#historyFile.save();
    this.#reader.native.close();
    await this.#queryMutex.settled();
    this.#queryReader?.native.close();
    try {
      if (this.#wal === 'while-open') this.#writer.native.pragma('journal_mode = delete');
    } catch (error) {
      // Another process has the file open too.
      if (!isBusy(error)) throw translateError(error);
    } finally {
      this.#writer.native.close();
    }
    if (this.#scratch) rmSync(this.#scratch, { recursive: true, force: true });
  }

  #serialized<Result>(write: () => Promise<Result>): Promise<Result> {
    if (this.#closed) return Promise.reject(closedError());
    return this.#mutex.take(write);
  }

  /** The writer's cache is the warm one, but while it is in a transaction it would show uncommitted rows. */
  #read<Result>(work: (connection: Connection) => Result): Promise<Result> {
    return whenUnlocked(() => {
      if (this.#closed) throw closedError();
      return work(this.#writer.native.inTransaction ? this.#reader : this.#writer);
    });
  }

  /** It holds the lock for one synchronous step, and so needs no turn of its own. */
  async #commit(request: LogCommit, known: MarkedPosition): Checked<CommitOutcome> {
    const writer = this.#writer;
    const outcome = await whenUnlocked(() => {
      writer.prepare('begin immediate').run();
      try {
        const outcome = commit(writer, request, known);
        this.#checkWal();
        writer.prepare('commit').run();
        return outcome;
      } finally {
        writer.rollBack();
      }
    });
    this.signals.emit('log');
    return outcome;
  }

  async #transact<Result>(work: (tx: SqliteTransaction) => Promise<Result>): Promise<Result> {
    // In a turn of its own, no other code of the process runs while the lock is held, and could block on it.
    await nextTurn();
    await whenUnlocked(() => this.#writer.prepare('begin immediate').run());
    const tx = new SqliteTransaction(this.#writer);
    try {
      const result = await work(tx);
      for (const step of tx.lastSteps) await step();
      await tx.use((connection) => {
        this.#checkWal();
        connection.prepare('commit').run();
      });
      for (const topic of tx.topics) this.signals.emit(topic);
      return result;
    } finally {
      tx.end();
      this.#writer.rollBack();
    }
  }
}

const POLL_MS = 20;

/** SQLite has no notifications, but `data_version` tells for a few microseconds whether another connection committed. */
function pollForCommits(connection: Connection): SignalSource {
  const version = (): unknown => {
    try {
      return connection.prepare('pragma data_version').pluck().get();
    } catch {
      // NaN equals nothing, so listeners wake and meet the failure in their own queries.
      return Number.NaN;
    }
  };
  return (signals) => {
    let seen = version();
    const timer = setInterval(() => {
      const current = version();
      if (current !== seen) signals.emitAll();
      seen = current;
    }, POLL_MS);
    return () => clearInterval(timer);
  };
}
