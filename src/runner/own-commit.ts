// A process that has just appended knows the end of the log, and so applies those events without a scan.
//
// It also knows the tenant of every event, so it moves only those tenants' checkpoints. It remembers that the other
// partitions had nothing to apply, and stores that a moment later, once for many commits.

import type { OwnCommit } from '../db/log-store.js';
import type { LogEntry } from '../log/log-entry.js';
import { toEntry } from '../log/to-record.js';
import type { TokenClaim } from '../log/tokens.js';
import { BatchGroup, MAX_PIPELINED_EVENTS, type RunnerContext } from './batch-group.js';
import { type Checkpoint, partitionOf } from './checkpoints.js';
import { Assignment, type Follower } from './follower.js';

/** A reader waits this long for a batch of this process, and then asks the database. It is enough for several live batches. */
const LONGEST_WAIT_MS = 20;

/** Every event that some assignments lack, up to a sequence. With no entries, all their checkpoints are moved. */
export interface KnownEvents {
  readonly storeId: string;
  readonly through: number;
  readonly entries: readonly LogEntry[];
}

export function knownEventsOf({ events, position: { storeId, head, mark } }: OwnCommit): KnownEvents {
  const first = head - events.length + 1;
  return { storeId, through: head, entries: events.map((event, index) => toEntry(event, first + index, mark)) };
}

/**
 * Whether the commit is all that the assignment lacks. An erasure fences the checkpoints, so the events are still in
 * the log if the compare-and-swap succeeds with checkpoints that were known before the commit was sent.
 */
export function canTake({ follower, checkpoints }: Assignment, commit: OwnCommit, batchSize: number): boolean {
  const { events, position, sentAt } = commit;
  return (
    events.length <= Math.min(MAX_PIPELINED_EVENTS, batchSize, follower.consumer.batchSize ?? batchSize) &&
    follower.adoptedAt < sentAt &&
    checkpoints.every((checkpoint) => follower.reached(checkpoint) === position.head - events.length)
  );
}

export async function applyKnownEvents(
  context: RunnerContext,
  assignments: readonly Assignment[],
  { storeId, through, entries }: KnownEvents,
): Promise<void> {
  const tenants = [...new Set(entries.map(({ tenantId }) => tenantId))];
  const concerned: Assignment[] = [];
  for (const { follower, checkpoints, maySetAside } of assignments) {
    const partitions = tenants.map((tenant) => partitionOf(tenant, follower.checkpoints.length));
    const own =
      entries.length > 0 ? checkpoints.filter(({ partition }) => partitions.includes(partition)) : checkpoints;
    if (own.length > 0) concerned.push(Object.assign(new Assignment(follower, own), { maySetAside }));
  }
  const group = new BatchGroup(concerned);
  group.storeId = storeId;
  await group.addAll(entries);
  await group.commit(context, through);
  for (const { follower, checkpoints } of assignments) follower.reach(checkpoints, through);
}

// Where this process applies a tenant's events itself, a reader learns of its write from the batch that commits it.
// Only a batch that ends during the wait counts, since others may change the read model at any time after it.

/** A partition that this process is due to move. */
export interface OwnPartition {
  readonly follower: Follower;
  readonly checkpoint: Checkpoint;
}

/**
 * True once this process has applied the whole write and parked nothing. After false, the caller must ask the database.
 */
export async function awaitOwnBatch(
  own: OwnPartition | undefined,
  claim: TokenClaim,
  waitMs: number,
): Promise<boolean> {
  if (!own || own.checkpoint.position >= claim.first || waitMs <= 0) return false;
  const { follower, checkpoint } = own;
  return new Promise((resolve) => {
    const timer = setTimeout(end, Math.min(waitMs, LONGEST_WAIT_MS), false);
    follower.moveListeners.add(look);

    function look(appliedIn: string | undefined): void {
      if (appliedIn !== claim.storeId || follower.generation.unread_types !== null) end(false);
      else if (checkpoint.position >= claim.last) end(true);
    }

    function end(isApplied: boolean): void {
      clearTimeout(timer);
      follower.moveListeners.delete(look);
      resolve(isApplied);
    }
  });
}
