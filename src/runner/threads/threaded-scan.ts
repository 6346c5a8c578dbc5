// Spreads the rest of a shared scan over worker threads. Each range of sequences becomes one batch group, and the groups
// commit in the log's order. Results and dead letters do not depend on where a batch ends, so they are the usual ones.
//
//   the main thread reads pages ─▶ thread 1 folds range 1, 3, … ─▶ the main thread maps a sample of the range again,
//                               └▶ thread 2 folds range 2, 4, … ─┘  and commits the group if the results are equal
//
// The sample holds every event that failed, so a dead letter always comes from the main thread's own code. Whenever the
// threads cannot go on, what they have not finished is dropped, and the scan continues from its checkpoints.

import { isDeepStrictEqual } from 'node:util';
import { LogEntry } from '../../log/log-entry.js';
import type { Scanner } from '../../log/scanner.js';
import { BatchGroup, type Failure, type RunnerContext } from '../batch-group.js';
import type { Assignment } from '../follower.js';
import { type GroupLimits, MAX_BYTES, MAX_FOLD_MS, MAX_GROUP_WEIGHT } from '../group-limits.js';
import { type FoldedRange, fullness, packAssignment, type RangeCost } from './range-fold.js';
import type { FoldThread, Threads } from './threads.js';

/** A scan runs alone for this long, to learn its pace. */
const TRIAL_MS = 150;
/** Starting the threads costs more than they would save on a shorter backlog. */
const LEAST_BACKLOG_MS = 1500;
/** A thread has this many ranges at a time, so that it need not wait for a commit. */
const RANGES_PER_THREAD = 2;
/** It also has this many bytes of pages waiting, since the main thread reads none while it commits. */
const BYTES_AHEAD = 8 * 2 ** 20;
/** Ranges are sized by the last one's cost. One that turns out this many times too costly ends early. */
const TOLERANCE: RangeCost = { weight: 1.5, bytes: 1.5, ms: 10 };

export interface ScanParts {
  readonly context: RunnerContext;
  readonly assignments: readonly Assignment[];
  readonly limits: GroupLimits;
  readonly batchSize: number;
  newScanner(): Scanner;
  isCalledOff(): boolean;
}

/** The main thread's open group has the events from `after` to `through`, whose pages had `scanned` bytes. */
interface Progress {
  readonly after: number;
  readonly through: number;
  readonly scanned: number;
  /** Where the scan ends. */
  readonly end: number;
}

interface Range {
  readonly reader: Reader;
  readonly after: number;
  readonly until: number;
  readonly folded: Promise<FoldedRange & { readonly storeId: string | undefined }>;
}

/** A thread, and the reading of its pages. */
interface Reader {
  readonly thread: FoldThread;
  readonly scanner: Scanner;
  /** Resolves when all the pages of its ranges have been posted. */
  posted: Promise<unknown>;
}

export class ThreadedScan {
  readonly #scan: ScanParts;
  readonly #threads: Threads;
  readonly #from: number;
  readonly #begunAt = performance.now();
  #isWorthwhile = true;
  #taken: readonly FoldThread[] = [];
  /** How many sequences the next range takes. */
  #span = 0;
  #isDropped = false;

  constructor(scan: ScanParts, threads: Threads, from: number) {
    this.#scan = scan;
    this.#threads = threads;
    this.#from = from;
  }

  /** Ask whenever the main thread has folded some events. If the answer is true, it has the threads, and `run` must follow. */
  takesOver(group: BatchGroup, { scanned, after, through, end }: Progress): boolean {
    const now = performance.now();
    this.#isWorthwhile &&= this.#threads.count > 0 && !this.#isCramped(group);
    const spentMs = now - this.#begunAt;
    const backlogMs = (spentMs * (end - through)) / (through - this.#from);
    if (!this.#isWorthwhile || spentMs < TRIAL_MS || backlogMs < LEAST_BACKLOG_MS || !group.canPack) return false;
    const taken = group.count > 0 && this.#threads.take();
    if (!taken) return false;
    this.#taken = taken;
    this.#resize(through - after, {
      weight: group.weight,
      bytes: Math.min(scanned, group.bytes),
      ms: now - group.begunAt,
    });
    return true;
  }

  /** Goes from `after` towards `end`, once the main thread's last group has committed. It may stop short of that. */
  async run(committed: Promise<Failure | undefined>, after: number, end: number): Promise<Failure | undefined> {
    const readers = this.#taken.map(
      (thread): Reader => ({ thread, scanner: this.#scan.newScanner(), posted: Promise.resolve() }),
    );
    const ranges: Range[] = [];
    let asked = after;
    const begin = (reader: Reader): void => {
      // The last ranges are shorter, so that the threads finish together.
      const share = Math.max(this.#span / 8, (end - asked) / (readers.length + 1));
      const until = Math.min(end, asked + Math.ceil(Math.min(this.#span, share, this.#scan.batchSize)));
      if (until > asked) ranges.push({ reader, after: asked, until, folded: this.#fold(reader, asked, until) });
      asked = until;
    };
    try {
      for (let round = 0; round < RANGES_PER_THREAD; round++) for (const reader of readers) begin(reader);
      if (await committed) return committed;
      for (let range = ranges[0]; range && !this.#scan.isCalledOff(); range = ranges[0]) {
        const folded = await range.folded;
        ranges.shift();
        const group = await this.#verified(folded);
        if (!group) break;
        group.storeId = folded.storeId;
        const goesOn = folded.through === range.until && !this.#isCramped(group);
        this.#resize(range.until - range.after, folded.cost);
        if (goesOn) begin(range.reader);
        const failure = await group.tryCommit(this.#scan.context, folded.through);
        if (failure || !goesOn) return failure;
      }
      return undefined;
    } catch (error) {
      // Either a thread has ended, or the log could not be read.
      return this.#threads.count === 0 ? undefined : { error, through: (ranges[0]?.after ?? after) + 1 };
    } finally {
      this.#isDropped = true;
      if (ranges.length > 0) this.#threads.stop();
      else this.#threads.giveBack(this.#taken);
      await Promise.allSettled(readers.map(({ posted }) => posted));
    }
  }

  /** What one range should cost, so that all of them together stay within the bounds of a scan on one thread. */
  get #target(): RangeCost {
    const ranges = Math.max(this.#threads.count, 1) * RANGES_PER_THREAD;
    const weight = Math.min(this.#scan.limits.usualWeight, MAX_GROUP_WEIGHT / ranges);
    return { weight, bytes: MAX_BYTES / ranges, ms: MAX_FOLD_MS };
  }

  /** Whether the ranges would each hold the same rows, and be too small to fold them. One large group does better then. */
  #isCramped(group: BatchGroup): boolean {
    return group.growingWeight > 0 && group.weight > 0.9 * this.#target.weight;
  }

  #resize(sequences: number, cost: RangeCost): void {
    this.#span = Math.max(1, sequences * Math.min(4, 1 / fullness(cost, this.#target)));
  }

  #fold(reader: Reader, after: number, until: number): Range['folded'] {
    const posted = reader.posted.then(() => this.#post(reader, after, until));
    const folded = posted.then(async ({ ending, storeId }) => ({ ...(await ending), storeId }));
    reader.posted = posted;
    // A range that is dropped is never awaited.
    folded.catch(() => {});
    return folded;
  }

  async #post(
    { thread, scanner }: Reader,
    after: number,
    until: number,
  ): Promise<{ ending: Promise<FoldedRange>; storeId: string | undefined }> {
    const { weight, bytes, ms } = this.#target;
    const limit = { weight: weight * TOLERANCE.weight, bytes: bytes * TOLERANCE.bytes, ms: ms * TOLERANCE.ms };
    const waiting: [bytes: number, wantsMore: Promise<boolean>][] = [];
    let [ahead, wantsMore, storeId] = [0, true, undefined as string | undefined];
    void thread.start({ assignments: this.#scan.assignments.map(packAssignment), after, limit });
    for await (const page of this.#isDropped ? [] : scanner.scans(after, until)) {
      this.#scan.limits.noteHead(page.result.head);
      storeId = page.result.storeId;
      waiting.push([page.result.bytes, thread.add(page)]);
      for (ahead += page.result.bytes; wantsMore && ahead > BYTES_AHEAD; ) {
        const [size, answer] = waiting.shift() as (typeof waiting)[number];
        wantsMore = await answer;
        ahead -= size;
      }
      if (!wantsMore || this.#isDropped) break;
    }
    return { ending: thread.end(), storeId };
  }

  /** The range's group, unless the main thread's code makes something else of the range's sample. */
  async #verified({ group: packed, sample, sampled }: FoldedRange): Promise<BatchGroup | undefined> {
    const own = new BatchGroup(this.#scan.assignments);
    await own.addAll(sample.map((row) => new LogEntry(row)));
    const { parts } = own.pack();
    const isSame = parts.every(
      (part, at) =>
        isDeepStrictEqual(part, sampled.parts[at]) && isDeepStrictEqual(part.parked, packed.parts[at]?.parked),
    );
    if (isSame) return own.unpacked(packed);
    this.#threads.giveUp(new Error('A mapper gave another result in a thread. It must depend only on its event.'));
    return undefined;
  }
}
