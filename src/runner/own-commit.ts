// A process that has just appended knows the end of the log, and so applies those events without a scan.
//
// It also knows the tenant of every event, so it moves only those tenants' checkpoints. It remembers that the other
// partitions had nothing to apply, and stores that a moment later, once for many commits.

import type { OwnCommit } from '../db/log-store.js';
import type { LogEntry } from '../log/log-entry.js';
import { toEntry } from '../log/to-record.js';
import { BatchGroup, MAX_PIPELINED_EVENTS, type RunnerContext } from './batch-group.js';
import { partitionOf } from './checkpoints.js';
import { Assignment } from './follower.js';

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
