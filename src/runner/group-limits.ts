// When a batch group ends. The limits on weight and bytes bound memory, and the one on time bounds readers' lag.

import type { BatchGroup } from './batch-group.js';
import type { Assignment } from './follower.js';

const MAX_WEIGHT = 240_000;
export const MAX_BYTES = 48 * 2 ** 20;
export const MAX_FOLD_MS = 1000;

/**
 * Mappers must let the event loop turn, or a working process would pass for a frozen one. Live traffic waits for a turn
 * at each of its round trips.
 */
export const MAX_TURN_MS = 1;

/** A group of many assignments may weigh more, since each batch needs room for enough rows to be worth folding. */
const WEIGHT_PER_ASSIGNMENT = 75_000;
/** So may one whose events come back to its rows. Smaller groups would write those rows again and again. */
export const MAX_GROUP_WEIGHT = 2_400_000;
/** A heavy group takes long to write, so it may also fold for longer. */
const FOLD_MS_PER_WEIGHT = 0.0025;
/** A fence undoes the group under way. Groups stay small for this long after one, or frequent fences would undo them all. */
const SMALL_AFTER_FENCE_MS = 30_000;

/**
 * Writing a batch group blocks the thread, and on SQLite every writer. So a rebuild makes smaller groups while the log
 * is growing.
 */
const FRACTION_BESIDE_WRITERS = 1 / 4;

/** The limits for the batch groups of one scan. */
export class GroupLimits {
  readonly #weight: number;
  readonly #isRebuild: boolean;
  readonly #blocksWriters: boolean;
  readonly #interruptedAt: number;
  #head = Number.POSITIVE_INFINITY;
  #grewAt = Number.NEGATIVE_INFINITY;

  constructor(assignments: readonly Assignment[], hasOneWriter: boolean) {
    this.#weight = Math.min(Math.max(MAX_WEIGHT, WEIGHT_PER_ASSIGNMENT * assignments.length), MAX_GROUP_WEIGHT);
    this.#isRebuild = assignments.every(({ follower }) => follower.generation.state === 'building');
    this.#blocksWriters = this.#isRebuild || hasOneWriter;
    this.#interruptedAt = Math.max(...assignments.map(({ follower }) => follower.interruptedAt));
  }

  /** The weight at which a group ends that gains nothing from growing. */
  get usualWeight(): number {
    return this.#isRebuild && this.#isBesideWriters ? this.#weight * FRACTION_BESIDE_WRITERS : this.#weight;
  }

  /** Call it with the log's head as each page shows it. */
  noteHead(head: number): void {
    if (head > this.#head) this.#grewAt = performance.now();
    this.#head = head;
  }

  /** `scanned` is the size of the pages that the group has taken. */
  isFull(group: BatchGroup, scanned: number): boolean {
    const { weight } = group;
    const usual = this.#mayGrow ? weight - group.growingWeight : weight;
    if (usual > this.usualWeight || weight > MAX_GROUP_WEIGHT) return true;
    return Math.min(scanned, group.bytes) > MAX_BYTES || isOverdue(group);
  }

  get #mayGrow(): boolean {
    if (this.#blocksWriters && this.#isBesideWriters) return false;
    return performance.now() - this.#interruptedAt > SMALL_AFTER_FENCE_MS;
  }

  get #isBesideWriters(): boolean {
    return performance.now() - this.#grewAt < MAX_FOLD_MS;
  }
}

export function isOverdue(group: BatchGroup): boolean {
  return performance.now() - group.begunAt > MAX_FOLD_MS + group.weight * FOLD_MS_PER_WEIGHT;
}

/** Two groups of this weight would not fit in memory together. */
export function isHeavy(group: BatchGroup): boolean {
  return group.weight > 2 * MAX_WEIGHT;
}
