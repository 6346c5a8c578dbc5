// Spreads the rest of a shared scan over worker threads. Each range of sequences becomes one batch group, and the groups
// commit in the log's order. Results and dead letters do not depend on where a batch ends, so they are the usual ones.
//
//   the main thread reads pages ─▶ a thread folds range 1, 3, …        ─▶ the main thread commits range 1, 2, 3, …
//                               └▶ the main thread folds range 2, 4, … ─┘
//
// Whenever the threads cannot go on, the unfinished ranges are dropped, and the scan continues from its checkpoints.

import type { BatchGroup, GroupFailure } from '../batch-group.js';
import { MAX_BYTES, MAX_FOLD_MS, MAX_GROUP_WEIGHT } from '../group-limits.js';
import { costOf, fullness, type RangeCost } from './range-fold.js';
import { MainReader, type RangeGroup, type RangeReader, type ScanParts, ThreadReader } from './range-readers.js';
import type { FoldThread, Threads } from './threads.js';

/** A scan runs alone for this long, to learn its pace. */
const TRIAL_MS = 150;
/** Threads that stop short lose their unfinished ranges and must start again, so each further trial is this much longer. */
const TRIAL_GROWTH = 4;
/** Starting the threads costs more than they would save on a shorter backlog. */
const LEAST_BACKLOG_MS = 1500;
/** About how long the main thread takes to merge one value of a range with the stored rows, and to write it. */
const COMMIT_MS_PER_WEIGHT = 0.0015;
/** A reader has this many ranges at a time, so that it need not wait for a commit. */
const RANGES_PER_READER = 2;
/** Ranges are sized by the last one's cost. One that turns out this many times too costly ends early. */
const TOLERANCE: RangeCost = { weight: 1.5, bytes: 1.5, ms: 10 };

/** The main thread's open group has the events from `after` to `through`, whose pages had `scanned` bytes. */
interface Progress {
  readonly after: number;
  readonly through: number;
  readonly scanned: number;
  /** Where the scan ends. */
  readonly end: number;
}

interface BegunRange {
  readonly reader: RangeReader;
  readonly after: number;
  readonly until: number;
  readonly folded: Promise<RangeGroup>;
}

export class ThreadedScan {
  readonly #scan: ScanParts;
  readonly #threads: Threads;
  readonly #from: number;
  readonly #trialMs: number;
  readonly #begunAt = performance.now();
  /** Where the last group began that was bound by commits. Each group is judged afresh, since a log changes its nature. */
  #boundAfter: number | undefined;
  #taken: readonly FoldThread[] = [];
  /** How many sequences a thread's first range takes. */
  #firstSpan = 0;

  /** `handOvers` says how often threads have taken over this scan before. */
  constructor(scan: ScanParts, threads: Threads, from: number, handOvers: number) {
    this.#scan = scan;
    this.#threads = threads;
    this.#from = from;
    this.#trialMs = TRIAL_MS * TRIAL_GROWTH ** handOvers;
  }

  /** Ask whenever the main thread has folded some events. If the answer is true, it has the threads, and `run` must follow. */
  takesOver(group: BatchGroup, { scanned, after, through, end }: Progress): boolean {
    if (after === this.#boundAfter || !group.canPack) return false;
    const now = performance.now();
    const cost = costOf(group, scanned, now - group.begunAt);
    if (this.#isBoundByCommits(cost)) this.#boundAfter = after;
    else if (cost.ms > this.#target.weight * COMMIT_MS_PER_WEIGHT) this.#boundAfter = undefined;
    const spentMs = now - this.#begunAt;
    const backlogMs = (spentMs * (end - through)) / (through - this.#from);
    if (this.#boundAfter !== undefined || spentMs < this.#trialMs || backlogMs < LEAST_BACKLOG_MS) return false;
    const taken = group.count > 0 && this.#threads.take();
    if (!taken) return false;
    this.#taken = taken;
    this.#firstSpan = this.#nextSpan(through - after, cost);
    return true;
  }

  /** Goes from `after` towards `end`, once the main thread's last group has committed. It may stop short of that. */
  async run(
    committed: Promise<GroupFailure | undefined>,
    after: number,
    end: number,
  ): Promise<GroupFailure | undefined> {
    const others = this.#taken.map((thread) => new ThreadReader(this.#scan, this.#threads, thread));
    /** How many sequences each reader's next range takes. The main thread has other work too. */
    const spans = new Map<RangeReader, number>(others.map((reader) => [reader, this.#firstSpan]));
    spans.set(new MainReader(this.#scan, others), this.#firstSpan / 2);
    const ranges: BegunRange[] = [];
    let [asked, isDropped] = [after, false];
    const begin = (reader: RangeReader): void => {
      // The last ranges are shorter, so that the readers finish together.
      const rounds = (end - asked) / [...spans.values()].reduce((sum, span) => sum + span);
      const span = (spans.get(reader) as number) * Math.min(1, Math.max(rounds, 1 / 4));
      const [after, until] = [asked, Math.min(end, asked + Math.ceil(Math.min(span, this.#scan.batchSize)))];
      if (until === after) return;
      const isNext = (): boolean => ranges[0]?.after === after;
      const folded = reader.fold({ after, until, limit: this.#limit, isNext, isDropped: () => isDropped });
      // A range that is dropped is never awaited.
      folded.catch(() => {});
      ranges.push({ reader, after, until, folded });
      asked = until;
    };
    try {
      for (let round = 0; round < RANGES_PER_READER; round++) for (const reader of spans.keys()) begin(reader);
      if (await committed) return committed;
      for (let range = ranges[0]; range && !this.#scan.isCalledOff(); range = ranges[0]) {
        const { group, through, cost } = await range.folded;
        ranges.shift();
        const goesOn = through === range.until && !this.#isBoundByCommits(cost);
        spans.set(range.reader, this.#nextSpan(range.until - range.after, cost));
        if (goesOn) begin(range.reader);
        const failure = await group.tryCommit(this.#scan.context, through);
        if (failure || !goesOn) return failure;
      }
      return undefined;
    } catch (error) {
      // Either the threads have been given up, or the log could not be read.
      return this.#threads.count === 0 ? undefined : { error, through: (ranges[0]?.after ?? after) + 1 };
    } finally {
      isDropped = true;
      if (ranges.length > 0) this.#threads.stop();
      else this.#threads.giveBack(this.#taken);
      await Promise.all([...spans.keys()].map(({ reading }) => reading));
    }
  }

  /** What one range should cost, so that all of them together stay within the bounds of a scan on one thread. */
  get #target(): RangeCost {
    const ranges = (this.#threads.count + 1) * RANGES_PER_READER;
    const weight = Math.min(this.#scan.limits.usualWeight, MAX_GROUP_WEIGHT / ranges);
    return { weight, bytes: MAX_BYTES / ranges, ms: MAX_FOLD_MS };
  }

  get #limit(): RangeCost {
    const { weight, bytes, ms } = this.#target;
    return { weight: weight * TOLERANCE.weight, bytes: bytes * TOLERANCE.bytes, ms: ms * TOLERANCE.ms };
  }

  /** Whether a range fills up with rows faster than they can be written. Threads would then only add to the main thread's work. */
  #isBoundByCommits({ weight, ms }: RangeCost): boolean {
    return weight > 0.9 * this.#target.weight && ms < weight * COMMIT_MS_PER_WEIGHT;
  }

  #nextSpan(sequences: number, cost: RangeCost): number {
    return Math.max(1, sequences * Math.min(4, 1 / fullness(cost, this.#target)));
  }
}
