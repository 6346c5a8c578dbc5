// The two ways in which a range of sequences becomes a batch group: on a worker thread, or on the main thread. The main
// thread reads the log for both.
//
// It also maps a sample of each thread's range again. The sample holds every event that failed, so a dead letter always
// comes from the main thread's own code.

import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { TimeSlice } from '../../common/time-slice.js';
import { LogEntry } from '../../log/log-entry.js';
import type { Scanner } from '../../log/scanner.js';
import { BatchGroup, type RunnerContext } from '../batch-group.js';
import type { Assignment } from '../follower.js';
import { type GroupLimits, MAX_TURN_MS } from '../group-limits.js';
import { costOf, type FoldedRange, fullness, packAssignment, type RangeCost } from './range-fold.js';
import type { FoldThread, Threads } from './threads.js';

/** A thread has this many bytes of pages waiting, since the main thread reads none while it commits. */
const BYTES_AHEAD = 12 * 2 ** 20;

export interface ScanParts {
  readonly context: RunnerContext;
  readonly assignments: readonly Assignment[];
  readonly limits: GroupLimits;
  readonly batchSize: number;
  newScanner(): Scanner;
  isCalledOff(): boolean;
}

export interface Range {
  readonly after: number;
  readonly until: number;
  /** A range that turns out to cost more ends early. */
  readonly limit: RangeCost;
  /** Whether nothing can commit before this range does. */
  isNext(): boolean;
  isDropped(): boolean;
}

export interface RangeGroup {
  readonly group: BatchGroup;
  readonly through: number;
  readonly cost: RangeCost;
}

/** It takes its ranges in the order in which they are given. */
export interface RangeReader {
  /** Resolves when it has stopped reading the log. It never rejects. */
  readonly reading: Promise<unknown>;
  fold(range: Range): Promise<RangeGroup>;
}

export class ThreadReader implements RangeReader {
  reading: Promise<unknown> = Promise.resolve();
  readonly #scan: ScanParts;
  readonly #scanner: Scanner;
  readonly #threads: Threads;
  readonly #thread: FoldThread;
  /** For each page that the thread has yet to fold, oldest first. */
  readonly #answers: Promise<void>[] = [];
  #waitingBytes = 0;
  #isPosting = false;

  constructor(scan: ScanParts, threads: Threads, thread: FoldThread) {
    this.#scan = scan;
    this.#scanner = scan.newScanner();
    this.#threads = threads;
    this.#thread = thread;
  }

  get isShortOfPages(): boolean {
    return this.#isPosting && this.#waitingBytes < BYTES_AHEAD * 0.75;
  }

  async fold(range: Range): Promise<RangeGroup> {
    const posted = this.reading.then(() => this.#post(range));
    this.reading = posted.catch(() => {});
    const { ending, storeId } = await posted;
    const folded = await ending;
    const group = await this.#verified(folded);
    group.storeId = storeId;
    return { group, through: folded.through, cost: folded.cost };
  }

  async #post(range: Range): Promise<{ ending: Promise<FoldedRange>; storeId: string | undefined }> {
    const { after, until, limit } = range;
    let [wantsMore, storeId] = [true, undefined as string | undefined];
    void this.#thread.start({ assignments: this.#scan.assignments.map(packAssignment), after, limit });
    this.#isPosting = true;
    try {
      for await (const page of range.isDropped() ? [] : this.#scanner.scans(after, until)) {
        const { head, bytes } = page.result;
        this.#scan.limits.noteHead(head);
        storeId = page.result.storeId;
        this.#waitingBytes += bytes;
        const answered = (takesMore: boolean): void => {
          wantsMore &&= takesMore;
          this.#waitingBytes -= bytes;
          this.#answers.shift();
        };
        // If the thread has ended, `ending` says why.
        this.#answers.push(this.#thread.add(page).then(answered, () => answered(false)));
        while (this.#waitingBytes > BYTES_AHEAD) await this.#answers[0];
        if (!wantsMore || range.isDropped()) break;
      }
    } finally {
      this.#isPosting = false;
    }
    return { ending: this.#thread.end(), storeId };
  }

  /** The range's group. It throws if the main thread's code makes something else of the range's sample. */
  async #verified({ group: packed, sample, sampled }: FoldedRange): Promise<BatchGroup> {
    const own = new BatchGroup(this.#scan.assignments);
    await own.addAll(sample.map((row) => new LogEntry(row)));
    const { parts } = own.pack();
    const isSame = parts.every(
      (part, at) =>
        isDeepStrictEqual(part, sampled.parts[at]) && isDeepStrictEqual(part.parked, packed.parts[at]?.parked),
    );
    if (isSame) return own.unpacked(packed);
    const error = new Error('A mapper gave another result in a thread. It must depend only on its event.');
    this.#threads.giveUp(error);
    throw error;
  }
}

/** It folds in the time that is left when the threads have their pages. */
export class MainReader implements RangeReader {
  reading: Promise<unknown> = Promise.resolve();
  readonly #scan: ScanParts;
  readonly #scanner: Scanner;
  readonly #others: readonly ThreadReader[];

  constructor(scan: ScanParts, others: readonly ThreadReader[]) {
    this.#scan = scan;
    this.#scanner = scan.newScanner();
    this.#others = others;
  }

  fold(range: Range): Promise<RangeGroup> {
    const folded = this.reading.then(() => this.#fold(range));
    this.reading = folded.catch(() => {});
    return folded;
  }

  async #fold({ after, until, limit, isNext, isDropped }: Range): Promise<RangeGroup> {
    const group = new BatchGroup(this.#scan.assignments);
    const slice = new TimeSlice(MAX_TURN_MS);
    let [through, scanned] = [after, 0];
    // The time includes its waits, so that its ranges take as long as a thread's.
    const soFar = (): RangeGroup => ({
      group,
      through,
      cost: costOf(group, scanned, performance.now() - group.begunAt),
    });
    const mustEnd = (): boolean => isDropped() || this.#scan.isCalledOff() || fullness(soFar().cost, limit) > 1;
    for await (const page of mustEnd() ? [] : this.#scanner.pages(after, until)) {
      this.#scan.limits.noteHead(page.head);
      group.storeId = page.storeId;
      for (let next = 0; next < page.entries.length; ) {
        while (!isNext() && this.#others.some(({ isShortOfPages }) => isShortOfPages)) await sleep(1);
        slice.restart();
        next = group.addForATurn(page.entries, next, slice);
        through = (page.entries[next - 1] as LogEntry).sequence;
        if (next === page.entries.length) break;
        await slice.next();
        if (mustEnd()) return soFar();
      }
      through = page.through;
      scanned += page.bytes;
      if (mustEnd()) break;
    }
    return soFar();
  }
}
