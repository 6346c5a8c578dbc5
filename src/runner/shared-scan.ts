// Assignments whose checkpoints are close together share one scan of the log, so each event is read and decoded once.
// A batch goes from here through batch-group.ts, which commits it, to the `Batch` of its read model (consumer.ts).
//
//   read pages ─▶ fold a batch group ─▶ commit it, while the next is folded ─▶ … ─▶ the head
//                                    └▶ fails: each assignment repeats those events alone, and parks the bad ones
//
// A tenant with a slow handler, or with many bad events, would hold up all the others. So its partition is set aside:
// it gets a scan of its own, and rejoins the others when that scan has ended.

import { TimeSlice } from '../common/time-slice.js';
import { isUnavailable } from '../db/database-error.js';
import type { LogPosition } from '../db/log-store.js';
import type { LogEntry } from '../log/log-entry.js';
import { Scanner } from '../log/scanner.js';
import { BatchGroup, type GroupFailure, type RunnerContext } from './batch-group.js';
import { CheckpointMovedError, partitionOf } from './checkpoints.js';
import { applyOrPark, isEventFault, SlowTenantError } from './consumer.js';
import { Assignment } from './follower.js';
import { GroupLimits, isHeavy, isOverdue, MAX_BYTES, MAX_TURN_MS } from './group-limits.js';
import { applyKnownEvents, type KnownEvents } from './own-commit.js';
import type { ScanParts } from './threads/range-readers.js';
import { ThreadedScan } from './threads/threaded-scan.js';
import type { Threads } from './threads/threads.js';

/** Finding a bad event takes several transactions. After this many, a pass sets aside the partition of each further one. */
const MAX_SEARCHES = 2;

/** Assignments that are further apart get separate scans, or the one in front would wait too long for the other. */
const MAX_SPREAD = 20_000;

export interface ScanContext extends RunnerContext {
  /** The most events in one batch. */
  readonly batchSize: number;
  /** Where a pass ends, if not at the head. */
  readonly until?: number;
  readonly threads?: Threads;
}

export function formSharedScans(assignments: readonly Assignment[]): Assignment[][] {
  const scans: Assignment[][] = [];
  let open: Assignment[] | undefined;
  for (const assignment of assignments.toSorted((a, b) => a.position - b.position)) {
    if (assignment.follower.consumer.alone || assignment.follower.backoff.failure) scans.push([assignment]);
    else if (open?.[0] && assignment.position - open[0].position <= MAX_SPREAD) open.push(assignment);
    else {
      open = [assignment];
      scans.push(open);
    }
  }
  return scans;
}

/** It never rejects. Each follower's backoff records whether its own part succeeded. With `known`, it reads no log. */
export async function runSharedScan(
  context: ScanContext,
  assignments: readonly Assignment[],
  known?: KnownEvents,
): Promise<void> {
  const failure = await (known
    ? applyKnownEvents(context, assignments, known).catch((error: unknown) => ({ error, through: known.through }))
    : foldToHead(context, assignments));
  for (const assignment of assignments) {
    const { follower } = assignment;
    try {
      if (failure) {
        follower.due = true;
        if (!isEventFault(failure.error) && (assignments.length === 1 || isUnavailable(failure.error)))
          throw failure.error;
        await repeatAlone(context, assignment, failure.through);
      }
      follower.backoff.succeed();
    } catch (error) {
      if (error instanceof SlowTenantError) setAside(context, assignment, error.tenant);
      else if (error instanceof CheckpointMovedError) {
        follower.hasStaleCheckpoints = true;
        follower.interruptedAt = performance.now();
        follower.backoff.succeed();
      } else if (!context.signal.aborted) {
        follower.backoff.fail(error);
        context.logger.error({ readModel: follower.generation.name, err: error }, 'A batch failed');
      }
    }
  }
}

function setAside(context: ScanContext, { follower, checkpoints }: Assignment, tenant: string): void {
  const partition = partitionOf(tenant, follower.checkpoints.length);
  const own = checkpoints.filter((checkpoint) => checkpoint.partition === partition);
  const pass = runSharedScan(context, [new Assignment(follower, own)]).finally(() => {
    follower.aside.delete(partition);
    context.db.signals.emit('log');
  });
  follower.aside.set(partition, pass);
}

async function foldToHead(context: ScanContext, assignments: readonly Assignment[]): Promise<GroupFailure | undefined> {
  const scan: ScanParts = {
    context,
    assignments,
    limits: new GroupLimits(assignments, context.db.dialect.hasOneWriter),
    batchSize: Math.min(context.batchSize, ...assignments.flatMap(({ follower }) => follower.consumer.batchSize ?? [])),
    newScanner: () => scannerFor(context, assignments),
    isCalledOff() {
      if (!context.signal.aborted && !assignments.some(({ follower }) => follower.hasStaleCheckpoints)) return false;
      for (const { follower } of assignments) follower.due = true;
      return true;
    },
  };
  for (let handOvers = 0; ; handOvers++) {
    const outcome = await foldOnMainThread(context, scan, handOvers);
    if (outcome !== HANDED_OVER) return outcome;
    if (scan.isCalledOff()) return undefined;
  }
}

/** Worker threads took over, and may have left some of the scan. */
const HANDED_OVER = Symbol();

async function foldOnMainThread(
  context: ScanContext,
  scan: ScanParts,
  handOvers: number,
): Promise<GroupFailure | undefined | typeof HANDED_OVER> {
  const { assignments, limits, batchSize, isCalledOff } = scan;
  let through = Math.min(...assignments.map(({ position }) => position));
  const threaded = context.threads?.count ? new ThreadedScan(scan, context.threads, through, handOvers) : undefined;
  const slice = new TimeSlice(MAX_TURN_MS);
  let group = new BatchGroup(assignments);
  let [after, end, bytes] = [through, context.until ?? Number.POSITIVE_INFINITY, 0];
  let seen: LogPosition | undefined;
  let writing: Promise<GroupFailure | undefined> | undefined;

  /** Starts to commit the group. Gives false when an earlier commit has failed, so that the scan must end. */
  async function flush(last: number): Promise<boolean> {
    if (await writing) return false;
    group.storeId = seen?.storeId;
    writing = group.tryCommit(context, last);
    const mustWait = isHeavy(group);
    group = new BatchGroup(assignments);
    [after, bytes] = [last, 0];
    if (mustWait && (await writing)) return false;
    group.begunAt = performance.now();
    return true;
  }

  try {
    for await (const page of scan.newScanner().pages(through, context.until)) {
      limits.noteHead(page.head);
      end = Math.min(end, page.head);
      seen = page;
      slice.restart();
      for (let next = 0; next < page.entries.length; ) {
        next = group.addForATurn(page.entries, next, slice, batchSize);
        const { sequence } = page.entries[next - 1] as LogEntry;
        const isCut = next < page.entries.length;
        if (isCut && group.count < batchSize) await slice.next();
        const isFull = group.count >= batchSize || (isCut && (isOverdue(group) || isCalledOff()));
        if (isFull && !(await flush(sequence))) return writing;
        if (isCut && isFull && isCalledOff()) return writing;
        if (threaded?.takesOver(group, { scanned: bytes, after, through: sequence, end })) {
          const committed = flush(sequence).then(() => writing);
          return (await threaded.run(committed, sequence, end)) ?? HANDED_OVER;
        }
      }
      through = page.through;
      bytes += page.bytes;
      if (through >= page.head || isCalledOff()) break;
      if (limits.isFull(group, bytes) && !(await flush(through))) return writing;
    }
    await flush(through);
    return writing;
  } catch (error) {
    return (await writing) ?? { error, through: through + 1 };
  }
}

/** Applies one assignment's part of a batch group that has failed, and parks the events that are at fault. */
async function repeatAlone(context: ScanContext, assignment: Assignment, through: number): Promise<void> {
  context.signal.throwIfAborted();
  let entries: LogEntry[] = [];
  let reached = assignment.position;
  let bytes = 0;
  let searches = 0;
  const endOf = (last: LogEntry | undefined): number => (last && last !== entries.at(-1) ? last.sequence : reached);
  const apply = async (some: readonly LogEntry[]): Promise<void> => {
    context.signal.throwIfAborted();
    const group = new BatchGroup([assignment]);
    await group.addAll(some, new TimeSlice(MAX_TURN_MS));
    await group.commit(context, endOf(some.at(-1)));
  };
  const park = (entry: LogEntry, error: unknown): Promise<void> => {
    if (assignment.maySetAside && ++searches > MAX_SEARCHES) throw new SlowTenantError(entry.tenantId);
    const group = new BatchGroup([assignment]);
    group.park(entry, error);
    return group.commit(context, endOf(entry));
  };
  for await (const page of scannerFor(context, [assignment]).pages(reached, through)) {
    // A group may have folded more events than fit in memory.
    if (bytes > MAX_BYTES) {
      await applyOrPark(entries, apply, park);
      [entries, bytes] = [[], 0];
    }
    for (const entry of page.entries) if (assignment.needs(entry)) entries.push(entry);
    reached = page.through;
    bytes += page.bytes;
  }
  await applyOrPark(entries, apply, park);
}

function scannerFor({ db }: ScanContext, assignments: readonly Assignment[]): Scanner {
  const wanted = assignments.map(({ follower }) => follower.consumer.types);
  return new Scanner(db.log, wanted.includes(null) ? null : [...new Set(wanted.flatMap((types) => types ?? []))]);
}
