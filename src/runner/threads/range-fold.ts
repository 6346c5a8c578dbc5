// What a worker thread does: it folds one range of sequences after another, each to a batch group. It has no database.
// The main thread posts it the log's pages as they were read, and commits the groups.

import type { EventRow } from '../../db/log-store.js';
import { LogEntry } from '../../log/log-entry.js';
import { entriesOf } from '../../log/scanned-text.js';
import type { Scan } from '../../log/scanner.js';
import { BatchGroup, type PackedGroup } from '../batch-group.js';
import type { Checkpoint } from '../checkpoints.js';
import { Assignment, Follower } from '../follower.js';
import type { Generation } from '../generations.js';
import { isGenerationOf, type LogModel } from '../read-model.js';

/** The main thread maps the first few events of each type again, and then one in this many. */
const SAMPLE_EVERY = 200;
const FIRST_SAMPLES = 8;
const MAX_SAMPLE_BYTES = 8 * 2 ** 20;
const ENVELOPE_BYTES = 200;

export interface PackedAssignment {
  readonly generation: Generation;
  readonly checkpoints: readonly Checkpoint[];
  readonly own: readonly Checkpoint[];
  readonly discarded: ReadonlySet<number> | undefined;
}

/** What a range has taken, or may take. */
export interface RangeCost {
  readonly weight: number;
  readonly bytes: number;
  readonly ms: number;
}

export interface RangeStart {
  readonly assignments: readonly PackedAssignment[];
  readonly after: number;
  readonly limit: RangeCost;
}

export interface FoldedRange {
  /** It is short of the range's end if the range was over its limit, or a page could not be parsed. */
  readonly through: number;
  readonly group: PackedGroup;
  /** A sample of the events, with all those that failed, and what the thread's code makes of these alone. */
  readonly sample: readonly EventRow[];
  readonly sampled: PackedGroup;
  readonly cost: RangeCost;
}

export function packAssignment({ follower, checkpoints: own }: Assignment): PackedAssignment {
  const { generation, checkpoints, discarded } = follower;
  return { generation, checkpoints, own, discarded };
}

export class RangeFold {
  readonly #assignments: readonly Assignment[];
  readonly #group: BatchGroup;
  readonly #limit: RangeCost;
  readonly #types: ReadonlyMap<string, string>;
  readonly #countsByType = new Map<string, { count: number }>();
  readonly #sample: EventRow[] = [];
  #sampleBytes = 0;
  #scanned = 0;
  #ms = 0;
  #through: number;
  #hasEnded = false;

  constructor(models: readonly LogModel[], { assignments, after, limit }: RangeStart) {
    this.#assignments = assignments.map(({ generation, checkpoints, own, discarded }) => {
      const model = models.find((each) => isGenerationOf(each, generation));
      if (!model) throw new Error(`The module's default export lacks ${generation.name} as this process defines it.`);
      const follower = new Follower(generation, model.consumer(generation));
      return new Assignment(Object.assign(follower, { checkpoints, discarded }), own);
    });
    this.#group = new BatchGroup(this.#assignments);
    this.#types = new Map(models.flatMap(({ types }) => types ?? []).map((type) => [type, type]));
    this.#limit = limit;
    this.#through = after;
  }

  /** Folds the next page, and says whether it would take another. */
  add({ request, result, through }: Scan): boolean {
    const start = performance.now();
    const entries = this.#hasEnded ? undefined : entriesOf(result, request, this.#types);
    for (const entry of entries ?? []) {
      const hasFailed = !this.#group.add(entry);
      if (this.#isSampled(entry) || hasFailed) {
        // The copy keeps no page alive.
        this.#sample.push(structuredClone(LogEntry.rowOf(entry)));
        this.#sampleBytes += entry.size + ENVELOPE_BYTES;
      }
    }
    if (entries) this.#through = through;
    this.#scanned += result.bytes;
    this.#ms += performance.now() - start;
    this.#hasEnded = !entries || fullness(this.#cost, this.#limit) > 1 || this.#sampleBytes > MAX_SAMPLE_BYTES;
    return !this.#hasEnded;
  }

  end(): FoldedRange {
    const sampled = new BatchGroup(this.#assignments);
    for (const row of this.#sample) sampled.add(new LogEntry(row));
    const [through, sample, cost] = [this.#through, this.#sample, this.#cost];
    return { through, group: this.#group.pack(), sample, sampled: sampled.pack(), cost };
  }

  get #cost(): RangeCost {
    return costOf(this.#group, this.#scanned, this.#ms);
  }

  #isSampled({ type }: LogEntry): boolean {
    const seen = this.#countsByType.get(type);
    if (!seen) this.#countsByType.set(type, { count: 0 });
    return !seen || ++seen.count < FIRST_SAMPLES || seen.count % SAMPLE_EVERY === 0;
  }
}

/** `scanned` is the size of the pages that the group has taken. */
export function costOf({ weight, bytes }: BatchGroup, scanned: number, ms: number): RangeCost {
  return { weight, bytes: Math.min(scanned, bytes), ms };
}

/** The largest share that a cost has of any part of a limit. */
export function fullness(cost: RangeCost, limit: RangeCost): number {
  return Math.max(cost.weight / limit.weight, cost.bytes / limit.bytes, cost.ms / limit.ms);
}
