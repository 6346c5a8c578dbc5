import { DiascopeError } from '../common/errors.js';
import type { Logger } from '../common/logger.js';
import { TimeSlice } from '../common/time-slice.js';
import { traced } from '../common/traced.js';
import type { Database, Transaction } from '../db/database.js';
import type { Pipelining } from '../db/pipelined.js';
import type { LogEntry } from '../log/log-entry.js';
import { entryBatches } from '../log/scanner.js';
import { moveCheckpoints, queueCheckpointMove } from './checkpoints.js';
import type { Batch } from './consumer.js';
import type { Assignment } from './follower.js';
import { lockDependents } from './graph/changes.js';
import { Parking } from './parking.js';

type BatchObserver = (committed: { name: string; events: number; seconds: number }) => void;

export interface RunnerContext {
  readonly db: Database;
  readonly logger: Logger;
  /** Aborts at shutdown. */
  readonly signal: AbortSignal;
  readonly observers?: Set<BatchObserver>;
}

/** A batch group that could not be applied, and the sequence at which it ended. */
export interface GroupFailure {
  readonly error: unknown;
  readonly through: number;
}

/** A batch group as data that can be posted to another thread. */
export interface PackedGroup {
  readonly count: number;
  readonly parts: readonly { readonly batch: unknown; readonly added: number; readonly parked: readonly number[] }[];
}

type CommitContext = Omit<RunnerContext, 'db'> & { readonly db: Pick<Database, 'transaction'> & Pipelining };

/** Up to this many events, a batch group spends more time on round trips than on rows. */
export const MAX_PIPELINED_EVENTS = 200;

interface Part {
  readonly assignment: Assignment;
  readonly batch: Batch;
  parking: Parking;
  added: number;
}

/** One batch for each of several assignments, over the same stretch of the log. They commit in one transaction. */
export class BatchGroup {
  /** How many events some assignment needed. */
  count = 0;
  /** The ID of the store that the events were read from. */
  storeId: string | undefined;
  /** When it began to take events. */
  begunAt = performance.now();
  readonly #parts: readonly Part[];
  readonly #byType = new Map<string, readonly Part[]>();

  constructor(assignments: readonly Assignment[]) {
    this.#parts = assignments.map((assignment) => {
      const { consumer, generation } = assignment.follower;
      return { assignment, batch: consumer.begin(), parking: new Parking(generation.id), added: 0 };
    });
  }

  get weight(): number {
    return this.#parts.reduce((sum, { batch, parking }) => sum + batch.weight + parking.count * 10, 0);
  }

  /** The weight of the batches that gain from growing. */
  get growingWeight(): number {
    return this.#parts.reduce((sum, { batch }) => sum + (batch.gainsFromGrowing ? batch.weight : 0), 0);
  }

  /** At most how many of its events' bytes it keeps alive. */
  get bytes(): number {
    return this.#parts.reduce((sum, { batch }) => sum + (batch.bytes ?? Number.POSITIVE_INFINITY), 0);
  }

  /** Adds entries from `start` until it has `maxCount` or the time slice is over, and gives the index of the next. */
  addForATurn(
    entries: readonly LogEntry[],
    start: number,
    slice: TimeSlice,
    maxCount = Number.POSITIVE_INFINITY,
  ): number {
    let next = start;
    do this.add(entries[next++] as LogEntry);
    while (next < entries.length && this.count < maxCount && !slice.isOver());
    return next;
  }

  async addAll(entries: readonly LogEntry[], slice = new TimeSlice()): Promise<void> {
    for (let next = 0; next < entries.length; ) {
      next = this.addForATurn(entries, next, slice);
      if (slice.isOver()) await slice.next();
    }
  }

  /** Gives false if some batch parked the event. */
  add(entry: LogEntry): boolean {
    const parts = this.#byType.get(entry.type) ?? this.#partsFor(entry.type);
    let needed = false;
    let isTaken = true;
    for (const part of parts) {
      if (!part.assignment.needs(entry)) continue;
      needed = true;
      try {
        part.batch.add(entry, parts.length > 1);
        part.added++;
      } catch (error) {
        part.parking.park(entry, error);
        isTaken = false;
      }
    }
    if (needed) this.count++;
    return isTaken;
  }

  get canPack(): boolean {
    return this.#parts.every(({ batch }) => batch.pack);
  }

  pack(): PackedGroup {
    const parts = this.#parts.map(({ batch, added, parking }) => ({
      batch: batch.pack?.(),
      added,
      parked: parking.sequences,
    }));
    return { count: this.count, parts };
  }

  /** A group with the batches that another thread packed for the same assignments, and with this one's dead letters. */
  unpacked({ count, parts }: PackedGroup): BatchGroup {
    const group = new BatchGroup(this.#parts.map(({ assignment }) => assignment));
    group.count = count;
    for (const [at, part] of group.#parts.entries()) {
      const { batch, added } = parts[at] as PackedGroup['parts'][number];
      part.batch.unpack?.(batch);
      part.added = added;
      part.parking = (this.#parts[at] as Part).parking;
    }
    return group;
  }

  park(entry: LogEntry, error: unknown): void {
    for (const { parking } of this.#parts) parking.park(entry, error);
  }

  /** Applies the batches, and moves their checkpoints to `through`. */
  commit(context: CommitContext, through: number): Promise<void> {
    if (this.count === 0) return this.#commit(context, through);
    const attributes = () => ({
      'diascope.read_models': this.#parts.map(({ assignment }) => assignment.follower.generation.name),
      'diascope.events': this.count,
      'diascope.through': through,
    });
    return traced('batch', attributes, () => this.#commit(context, through), 'root');
  }

  /** As `commit`, but it never rejects. */
  tryCommit(context: CommitContext, through: number): Promise<GroupFailure | undefined> {
    return this.commit(context, through).then(
      () => undefined,
      (error: unknown) => ({ error, through }),
    );
  }

  async #commit({ db, logger, signal, observers = new Set() }: CommitContext, through: number): Promise<void> {
    const start = performance.now();
    const parts = this.#parts.filter(({ assignment }) => assignment.position < through);
    if (parts.length === 0) return;
    for (const { assignment, batch, parking, added } of parts)
      if (added > 0) await batch.deliver?.(parking.park, signal, assignment.maySetAside);
    const checkpoints = parts.flatMap(({ assignment }) => assignment.checkpoints);
    const write = async (tx: Transaction, moving?: Promise<void>): Promise<void> => {
      await moving;
      for (const { assignment, added } of parts)
        await assignment.follower.consumer.changes?.moved(tx, assignment.checkpoints, through, added > 0);
      // A handler may be slow, and must not hold up the other inputs of a join.
      if (!parts.some(({ assignment }) => assignment.follower.consumer.alone)) await lockDependents(tx);
      for (const { batch, parking, added } of parts) {
        if (added > 0) await batch.write?.(tx, parking.park);
        await parking.write(tx);
      }
    };
    if (!db.pipelined) await db.transaction((tx) => write(tx, moveCheckpoints(tx, checkpoints, through)));
    else {
      const isSmall = this.count <= MAX_PIPELINED_EVENTS;
      const small = isSmall ? parts.filter(({ added }) => added > 0) : [];
      await db.pipelined((tx) => {
        // With nothing to read, the whole transaction may take one round trip.
        const isReady = isSmall && small.every(({ batch }) => batch.isReady?.());
        if (isReady) queueCheckpointMove(tx, checkpoints, through);
        const moving = isReady ? undefined : moveCheckpoints(tx, checkpoints, through);
        for (const { batch } of small) batch.prefetch?.(tx);
        return write(tx, moving);
      });
    }
    for (const { assignment, parking, added } of parts) {
      assignment.moved(through, parking.count === 0 ? this.storeId : undefined);
      const readModel = assignment.follower.generation.name;
      const committed = { name: readModel, events: added, seconds: (performance.now() - start) / 1000 };
      if (added > 0) for (const observe of observers) observe(committed);
      if (parking.count > 0) logger.warn({ readModel, count: parking.count }, 'Parked events as dead letters');
    }
  }

  #partsFor(type: string): readonly Part[] {
    const parts = this.#parts.filter(({ assignment }) => assignment.follower.consumer.types?.includes(type) ?? true);
    this.#byType.set(type, parts);
    return parts;
  }
}

/**
 * A shared scan must apply the remaining events. A handler may wait for a write, so it must not run under the only
 * write lock.
 */
export class TailLeftError extends DiascopeError {
  constructor(name: string) {
    super('CHECKPOINT_MOVED', `${name} has events left to apply. Let it catch up, and try again.`);
  }
}

/**
 * Brings an assignment, whose checkpoints `tx` has fenced, to `through`. Other writers wait meanwhile, so few events
 * should be left. If the database refuses an event, `tx` fails, and a shared scan must park that event.
 */
export async function advanceWithin(
  tx: Transaction,
  context: RunnerContext,
  assignment: Assignment,
  through: number,
): Promise<void> {
  const within = {
    ...context,
    db: { transaction: <Result>(work: (tx: Transaction) => Promise<Result>): Promise<Result> => work(tx) },
  };
  const { consumer, generation } = assignment.follower;
  for await (const entries of entryBatches(tx, { types: consumer.types, after: assignment.position, through })) {
    if (consumer.alone && tx.dialect.hasOneWriter) throw new TailLeftError(generation.name);
    const group = new BatchGroup([assignment]);
    await group.addAll(entries);
    await group.commit(within, entries.at(-1)?.sequence ?? 0);
  }
  await new BatchGroup([assignment]).commit(within, through);
}
