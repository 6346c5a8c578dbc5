import { DiascopeError, hasCode } from '../common/errors.js';
import { halve } from '../common/halve.js';
import { TimeSlice } from '../common/time-slice.js';
import type { Transaction } from '../db/database.js';
import type { PipelinedTransaction } from '../db/pipelined.js';
import type { RowShape } from '../db/row-shape.js';
import type { StoredEnvelope } from '../events/envelope.js';
import type { LogEntry } from '../log/log-entry.js';
import type { Checkpoint } from './checkpoints.js';
import type { RowChange } from './graph/change-set.js';

/** Makes a dead letter of an event, in the transaction that moves the checkpoint past it. */
export type Park = (event: Pick<StoredEnvelope, 'sequence' | 'tenantId' | 'type'>, error: unknown) => void;

/** What one generation of a read model does with the log. */
export interface Consumer {
  /** The stored types that it wants, or null for all. */
  readonly types: readonly string[] | null;
  /** True when it waits on something other than the database, and so must not hold up other consumers. */
  readonly alone?: boolean;
  /** The most events that it wants in one batch. */
  readonly batchSize?: number;
  /** For a consumer that writes rows. The runner tells it of each move of the checkpoints, and of each fence. */
  readonly changes?: ChangeReporter;
  begin(): Batch;
  /** Somebody else has written or fenced the generation, so what it remembers of the store may be out of date. */
  forget?(): void;
}

/** Takes what a transaction does to one generation, and passes it on to all that depends on it. */
export interface ChangeReporter {
  /** The checkpoints have moved from `from` to `position`, whether or not events were applied. */
  moved(tx: Transaction, from: readonly Checkpoint[], position: number, hasEvents: boolean): Promise<void>;
  changed(tx: Transaction, shape: RowShape, rows: readonly RowChange[]): Promise<void>;
  /** Somebody else has fenced the generation, so others may depend on it now. */
  forget(): void;
}

/**
 * A run of events, in log order. A batch is used once: after any failure the runner begins another. When `deliver` or
 * `write` throws an {@link EventFault}, or the database refuses the data, the runner halves the batch until one event is
 * left, and parks it. Any other failure is an outage, and is retried.
 */
export interface Batch {
  /**
   * Takes in an event, or throws and stays as it was: the event is then parked. It may run while the batch before is
   * still being written, so it reads no stored state. Hand `shared` on to `entry.data()`.
   */
  add(entry: LogEntry, shared: boolean): void;
  /** About how many values it holds. The runner ends a batch that has grown heavy. */
  readonly weight: number;
  /** At most how many of its events' bytes it keeps alive. Without this, it counts as keeping them all. */
  readonly bytes?: number;
  /** True when further events are likely to merge into what it holds, so that a heavier batch would write less. */
  readonly gainsFromGrowing?: boolean;
  /** For a batch that a worker thread can fold: all that it holds, as plain data. Equal events give equal data. */
  pack?(): unknown;
  /** Takes over what `pack` gave, in place of any events. */
  unpack?(packed: unknown): void;
  /** Writes elsewhere, before the checkpoint moves: at least once. With `maySetAside` it may throw a {@link SlowTenantError}. */
  deliver?(park: Park, signal: AbortSignal, maySetAside?: boolean): Promise<void>;
  /** True if `write` runs no handler and has the rows that it begins with, so that it need not wait for the lock. */
  isReady?(): boolean;
  /** Asks ahead for the stored rows that `write` begins with. The checkpoint's lock is taken before they are read. */
  prefetch?(tx: PipelinedTransaction): void;
  /** Writes in the checkpoint's transaction, which has locked out other writers of these tenants: exactly once. */
  write?(tx: Transaction, park: Park): Promise<void>;
}

/** Adds the entries to the batch and parks those that it refuses. Gives the number of the others. */
export async function addEach(batch: Batch, entries: readonly LogEntry[], park: Park): Promise<number> {
  let added = 0;
  const slice = new TimeSlice();
  for (const entry of entries) {
    try {
      batch.add(entry, false);
      added++;
    } catch (error) {
      park(entry, error);
    }
    if (slice.isOver()) await slice.next();
  }
  return added;
}

/**
 * Applies the events as one batch. If one of them is at fault, it applies each half in turn, until that event is alone
 * and goes to `park`. Any other failure is an outage, and is thrown.
 */
export async function applyOrPark<Event>(
  events: readonly Event[],
  apply: (events: readonly Event[]) => Promise<void>,
  park: (event: Event, error: unknown) => unknown,
): Promise<void> {
  try {
    await apply(events);
  } catch (error) {
    if (!isEventFault(error) || events.length === 0) throw error;
    await halve(
      events,
      (half) => applyOrPark(half, apply, park),
      (event) => park(event, error),
    );
  }
}

export interface FoldTarget {
  readonly begin: () => Batch;
  readonly transact: (work: (tx: Transaction) => Promise<void>) => Promise<void>;
  readonly signal?: AbortSignal | undefined;
}

/** Applies entries without moving a checkpoint, as when a tenant is recomputed. */
export function applyEntries(target: FoldTarget, entries: readonly LogEntry[], park: Park): Promise<void> {
  async function apply(some: readonly LogEntry[]): Promise<void> {
    const batch = target.begin();
    if ((await addEach(batch, some, park)) === 0) return;
    await batch.deliver?.(park, target.signal ?? new AbortController().signal);
    await target.transact(async (tx) => batch.write?.(tx, park));
  }
  return applyOrPark(entries, apply, park);
}

/** Some event of the batch is at fault, so trying the same batch again cannot help. */
export class EventFault extends DiascopeError {}

/** One tenant's events hold up the batch. The runner gives that tenant's partition a pass of its own. */
export class SlowTenantError extends Error {
  readonly tenant: string;

  constructor(tenant: string) {
    super("One tenant's events hold up the others.");
    this.tenant = tenant;
  }
}

export function isEventFault(error: unknown): boolean {
  return error instanceof EventFault || hasCode(error, 'DATA_REFUSED');
}
