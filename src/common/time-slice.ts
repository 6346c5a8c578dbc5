import { setImmediate as nextTurn } from 'node:timers/promises';

/** Reading the clock for every item would slow down fast code. */
const ITEMS_PER_LOOK = 4;

/**
 * Lets the event loop turn during a loop over users' code. Without that, slow code would hold up the host's requests,
 * and a working process would pass for a frozen one and lose its leases.
 *
 * @example
 * for (const event of events) {
 *   apply(event);
 *   if (slice.isOver()) await slice.next();
 * }
 */
export class TimeSlice {
  /** The time of the slices that `next` has ended, without the turns between them. */
  spentMs = 0;
  readonly #ms: number;
  #start = performance.now();
  #items = 0;

  constructor(ms = 10) {
    this.#ms = ms;
  }

  /**
   * Ask after each item. The first of a slice is always timed, so code that is always slow runs one item at a time.
   * Once it has said yes, it does so until the next slice begins.
   */
  isOver(): boolean {
    if (this.#items % ITEMS_PER_LOOK === 0 && performance.now() - this.#start >= this.#ms) return true;
    this.#items++;
    return false;
  }

  async next(): Promise<void> {
    this.spentMs += performance.now() - this.#start;
    await nextTurn();
    this.restart();
  }

  /** Waits for work that is not the users' code. The slice goes on afterwards, without that time. */
  async during<Result>(work: () => Promise<Result>): Promise<Result> {
    const began = performance.now();
    const result = await work();
    this.#start += performance.now() - began;
    return result;
  }

  /** For a loop that has let the event loop turn in another way. */
  restart(): void {
    this.#start = performance.now();
    this.#items = 0;
  }
}
