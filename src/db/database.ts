import type { Executor, Snapshot, Transaction } from './executor.js';
import type { History } from './history.js';
import type { LogStore } from './log-store.js';
import type { Pipelining } from './pipelined.js';
import type { Signals } from './signals.js';

export type * from './executor.js';

export interface MaintainOptions {
  /** On PostgreSQL, rewrites each table, which nobody can use meanwhile. SQLite always rewrites its file. */
  readonly full?: boolean | undefined;
}

/** The size of the store on disk. */
export interface Maintenance {
  readonly bytesBefore: number;
  readonly bytesAfter: number;
}

export interface IndexDefinition {
  readonly name: string;
  /** What follows the word `on` in CREATE INDEX: the table, and a list of its columns. */
  readonly on: string;
}

export interface Database extends Snapshot, Pipelining {
  readonly log: LogStore;
  readonly history: History;
  readonly signals: Signals;
  /** As `rows`, for a query of one tenant whose cost its caller decides. The server's timeouts apply, which the store's own work lifts. */
  timedRows(sql: string, parameters: readonly unknown[], tenant: string): Promise<unknown[][]>;
  /** As `timedRows`, for a few queries that must see one moment. `work` may start several at once, and must wait for nothing else. */
  timedSnapshot<Result>(work: (snapshot: Executor) => Promise<Result>, tenant: string): Promise<Result>;
  /**
   * Commits what `work` did, or nothing if it throws. `work` must use only `tx`, and wait for nothing else: on SQLite
   * it holds the file's one write lock, and on PostgreSQL perhaps the pool's last connection.
   */
  transaction<Result>(work: (tx: Transaction) => Promise<Result>): Promise<Result>;
  /** Runs reads that all see one moment, and hold up no writer. Old rows are kept for as long as it lasts. */
  snapshot<Result>(work: (snapshot: Snapshot) => Promise<Result>): Promise<Result>;
  /** Makes an index unless it exists. It holds up no writer meanwhile. */
  addIndex(index: IndexDefinition, signal?: AbortSignal): Promise<void>;
  /** Ends the database's own upkeep of a table, which a change to it would wait for. It holds up no reader or writer. */
  interruptUpkeep?(table: string): Promise<void>;
  /** A text that changes when a replica or a restored copy takes the database's place, whether that loses writes or not. */
  origin?(): Promise<string>;
  /** Only where the database has a place that does not go back with it. */
  readonly sends?: SendJournal;
  readonly standbys?: Standbys;
  /** Gives back the space of deleted rows, and refreshes the planner's statistics. */
  maintain(options: MaintainOptions): Promise<Maintenance>;
  /** Leaves no deleted value in any file that this process can reach. False when that must be tried again later. */
  scrub(): Promise<boolean>;
  close(): Promise<void>;
}

/** The servers that could take the database's place, as far as they are connected and this process may see them. */
export interface Standbys {
  /** A position that includes every commit so far, or undefined if they all have those on disk already. */
  unflushedPosition(): Promise<string | undefined>;
  /** Whether they all have `position` on disk, at the latest after `waitMs`. */
  haveFlushed(position: string, waitMs: number, signal: AbortSignal): Promise<boolean>;
}

/** The records of one page that a feed has sent for the first time. */
export interface FirstSends {
  readonly storeId: string;
  readonly feed: string;
  readonly domain: string;
  readonly stream: number;
  readonly revision: number;
  readonly keys: readonly (readonly [identity: string, rowKey: string])[];
}

/** Names the records that feeds have lately begun to send, oldest first, for when their ledgers have lost them. */
export interface SendJournal {
  append(page: FirstSends): void;
  read(): FirstSends[];
  rewrite(change: (page: FirstSends) => FirstSends): void;
}
