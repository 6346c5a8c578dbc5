// Whatever holds tenants' data, besides the log and the read models, tells erasures how it forgets through this file.
// Each table in store/table-list.ts must name its holder, and the engine must list every holder, or nothing compiles.

import type { Executor, Transaction } from '../db/database.js';
import type { Tag } from '../events/tags.js';
import type { LogEntry } from './log-entry.js';

export type HolderName =
  'tables' | 'parkedInput' | 'views' | 'liveQueries' | 'documents' | 'otherStores' | 'effects' | 'feeds';

/** What `forgetMessages` puts in the place of a dead letter's message. */
export const ERASED_MESSAGE = 'An erasure removed this message. Retry to see it again.';

/** The hooks are listed in the order in which an erasure calls them. */
export interface DataHolder {
  /** Is given the tags of each page of events, just before the events lose them. */
  beforeErasing?(tx: Transaction, tenant: string, tagsOfEvents: readonly Tag[][]): Promise<void>;
  /** Deletes what it holds, in the transaction that erases the events. `later` is for one that works only afterwards. */
  readonly erase: ((tx: Transaction, erasure: Erasure) => Promise<HolderResult>) | 'later';
  /** Set if `erase` goes by the erased events alone. Only then is it called when an undone erasure is repeated. */
  readonly needsNoSelector?: true;
  /** Replaces stored error messages, which may quote a row. It runs again after each read model has been recomputed. */
  forgetMessages?(db: Executor, tenant: string): Promise<void>;
  /** Those outside the store to whom it has sent rows. An erasure waits until they have the corrections. */
  receivers?(db: Executor): Promise<Receiver[]>;
  /** Removes what is no longer served but still takes up space. Gives the reason why it cannot yet, if there is one. */
  scrub?(): Promise<string | undefined>;
}

export interface Erasure {
  readonly tenant: string;
  /** The tags that an erased event has. There are none when the whole tenant is erased. */
  readonly wanted: readonly Tag[];
  /** False when the log had no such events. */
  readonly foundEvents: boolean;
  /** True in a second call, for events that were appended during the first. All appends wait for it, so it must be short. */
  readonly isRepeat: boolean;
  /** True when the tenant has moved to another store, and this one removes its copy. */
  readonly isMove: boolean;
  /** Whether an event of the tenant that is kept outside the log must be erased too. */
  matches(entry: LogEntry): boolean;
}

export interface HolderResult {
  /** They are added up in the receipt. */
  readonly counts?: Partial<Record<'listings' | 'deadLetters' | 'snapshots' | 'documents', number>>;
  /** The read models that have lost input from outside the log, and so must be recomputed. */
  readonly readModels?: readonly string[];
  readonly doubts?: readonly Doubt[];
}

/** A parked message that may be about the erased subject or about somebody else, so that an operator must decide. */
export interface Doubt {
  readonly name: string;
  readonly id: string;
}

/** The keys of the rows that erased events wrote to, or undefined when it may be any of the tenant's. */
export type RowKeys = ReadonlySet<string> | undefined;

export interface Receiver {
  /** It is stored with its tasks, so it must be positive, and unique among the receivers of all holders. */
  readonly id: number;
  readonly name: string;
  /** The read models whose rows it was sent. The keys that it is given are those of the first. */
  readonly tables: readonly string[];
  /** True while it may hold rows from lost writes. No erasure can find their events, so each one waits for it. */
  readonly mayHoldLostRows?: boolean;
  /** How this process corrects it, or else the reason why this process cannot. */
  readonly corrections: Corrections | string;
  /** Whether it may hold the tenant's rows of an earlier generation, which may have read any type of event. */
  mayHoldEarlierRows(tx: Transaction, tenant: string): Promise<boolean>;
}

export interface Corrections {
  /** Runs once the receiver's tables have been recomputed. It may run again. */
  queue(tenant: string, keys: RowKeys): Promise<void>;
  /** Gives the reason why the corrections have not all arrived yet, if there is one. */
  deliver(tenant: string, signal: AbortSignal): Promise<string | undefined>;
}
