import { TimeSlice } from '../../common/time-slice.js';

export const INPUTS_PER_READ = 100;
export const MAX_TURN_MS = 2;
/** Slow code gets a smaller sample, so that it does not delay the start. */
const MAX_RUN_MS = 2000;

export type ReadInputs<Input> = (positions: readonly number[]) => Promise<readonly Input[]>;

/** Runs users' code on stored inputs, for a limited time in all. Every part of a fingerprint is taken and compared so. */
export class TimedRun<Input> {
  readonly #read: ReadInputs<Input>;
  readonly #positionOf: (input: Input) => number;
  readonly #maxMs: number;
  readonly #slice = new TimeSlice(MAX_TURN_MS);

  constructor(read: ReadInputs<Input>, positionOf: (input: Input) => number, maxMs = MAX_RUN_MS) {
    this.#read = read;
    this.#positionOf = positionOf;
    this.#maxMs = maxMs;
  }

  /** Visits the positions in order, until `visit` gives false. An input that is gone is undefined. False if the time ran out. */
  async each(
    positions: readonly number[],
    visit: (input: Input | undefined, index: number) => boolean,
  ): Promise<boolean> {
    const slice = this.#slice;
    for (let start = 0; start < positions.length; start += INPUTS_PER_READ) {
      if (slice.spentMs >= this.#maxMs) return false;
      const page = positions.slice(start, start + INPUTS_PER_READ);
      const found = await slice.during(() => this.#read(page));
      const inputs = new Map(found.map((input) => [this.#positionOf(input), input]));
      for (const [index, position] of page.entries()) {
        if (slice.isOver()) await slice.next();
        if (slice.spentMs >= this.#maxMs) return false;
        if (!visit(inputs.get(position), start + index)) return true;
      }
    }
    return true;
  }
}
