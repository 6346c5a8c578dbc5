// A code fingerprint is what some code made of a sample of its stored inputs, as digests. Running today's code on the same
// inputs tells whether it has changed. Source text would not do: it differs between bundlers, and misses the helpers
// that it calls.

import canonicalize from 'canonicalize';
import { digest } from '../../common/digest.js';
import { Sampler } from './sampler.js';
import { type ReadInputs, TimedRun } from './timed-run.js';

/** The outcome where the code threw. Fixing a throw does not count as a change, so any outcome may follow it. */
export const FAILED = '';

/** Code, and how its inputs are told apart. */
export interface FingerprintedCode<Input> {
  /** An integer by which the input can be found again. */
  position(input: Input): number;
  /** All of the input. In another store, or after an erasure, the same position may hold something else. */
  identity(input: Input): string;
  /** Each kind is sampled by itself. */
  kind(input: Input): string;
  /** The fields that the code may branch on. */
  data(input: Input): unknown;
  /** What the code makes of the input, as a JSON value. It may throw. It is asked in the order of the samples. */
  outcome(input: Input): unknown;
}

/** It holds none of the input's values. With empty digests it only names an input to sample. */
export type Sample = readonly [position: number, identity: string, outcome: string];

export interface Verdict<Input> {
  /** The first input of which the code now makes something else. */
  readonly changed?: Input;
  /** Whether a sampled input is gone. */
  readonly hasGaps?: boolean;
  /** Whether the time ran out before all the samples were compared. */
  readonly isPartial?: boolean;
}

export class CodeFingerprint<Input> {
  readonly #code: FingerprintedCode<Input>;
  readonly #samplers = new Map<string, Sampler>();
  readonly #samples = new Map<number, Sample>();
  #pending: Input[] = [];
  /** The positions of chosen inputs that are no longer held. They come before the pending ones. */
  #released: number[] = [];

  constructor(code: FingerprintedCode<Input>) {
    this.#code = code;
  }

  get samples(): Sample[] {
    return [...this.#samples.values()];
  }

  /** The positions of the inputs that belong in the sample, in order. */
  get chosen(): number[] {
    return [...new Set([...this.#samplers.values()].flatMap((sampler) => sampler.chosen()))].sort((a, b) => a - b);
  }

  /** Runs the code on those of the stored samples that it has not passed yet, and adopts the ones that still exist. */
  async verify(stored: readonly Sample[], read: ReadInputs<Input>): Promise<Verdict<Input>> {
    const positions = new Set(stored.map(([position]) => position));
    for (const position of this.#samples.keys()) if (!positions.has(position)) this.#samples.delete(position);
    const unknown = stored.filter(([position]) => !this.#samples.has(position));
    let hasGaps = false;
    let changed: Input | undefined;
    const isWhole = await new TimedRun(read, this.#code.position).each(
      unknown.map(([position]) => position),
      (input, index) => {
        const earlier = unknown[index] as Sample;
        const sample = input === undefined ? undefined : this.#sample(input);
        if (input === undefined || !sample?.[1].startsWith(earlier[1])) hasGaps = true;
        else if (differ(earlier, sample)) changed = input;
        else {
          this.#choose(input);
          this.#samples.set(sample[0], sample);
        }
        return changed === undefined;
      },
    );
    return changed === undefined ? { hasGaps, isPartial: !isWhole } : { changed };
  }

  /** For inputs that cannot be looked up: whether a stored sample of an input that is sampled here has another outcome. */
  differsFrom(stored: readonly Sample[]): boolean {
    return stored.some((earlier) => {
      const sample = this.#samples.get(earlier[0]);
      return sample?.[1] === earlier[1] && differ(earlier, sample);
    });
  }

  /** Whether the input would be among the first few of its kind. */
  wouldBeFirst(input: Input): boolean {
    return !this.#samplers.get(this.#code.kind(input))?.hasAllFirst;
  }

  /** Considers an input for the sample. It is held until `update`. Pass `data` if that is already at hand. */
  offer(input: Input, data?: unknown): void {
    if (!this.#samples.has(this.#code.position(input)) && this.#choose(input, data)) this.#pending.push(input);
  }

  /** Lets go of the offered inputs, most of which will give way to later ones. `update` must then be able to read them. */
  release(): void {
    for (const input of this.#pending) this.#released.push(this.#code.position(input));
    this.#pending = [];
  }

  /** Runs the code on the inputs that were chosen since the last time. False if there were none. */
  async update(read?: ReadInputs<Input>): Promise<boolean> {
    const pending = this.#pending;
    const released = this.#released;
    if (pending.length + released.length === 0) return false;
    this.#pending = [];
    this.#released = [];
    const chosen = new Set(this.chosen);
    for (const position of this.#samples.keys()) if (!chosen.has(position)) this.#samples.delete(position);
    const held = new Map(pending.map((input) => [this.#code.position(input), input]));
    const readOrHeld: ReadInputs<Input> = async (positions) => {
      const toRead = positions.filter((position) => !held.has(position));
      const found = read && toRead.length > 0 ? await read(toRead) : [];
      return [...found, ...positions.map((position) => held.get(position)).filter((input) => input !== undefined)];
    };
    await new TimedRun(readOrHeld, this.#code.position).each(
      [...released, ...held.keys()].filter((position) => chosen.has(position)),
      (input) => {
        if (input !== undefined) this.#samples.set(this.#code.position(input), this.#sample(input));
        return true;
      },
    );
    return true;
  }

  #choose(input: Input, data = this.#dataOf(input)): boolean {
    const kind = this.#code.kind(input);
    let sampler = this.#samplers.get(kind);
    if (!sampler) {
      sampler = new Sampler();
      this.#samplers.set(kind, sampler);
    }
    return sampler.offer(this.#code.position(input), data);
  }

  #dataOf(input: Input): unknown {
    return attempt(() => this.#code.data(input));
  }

  #sample(input: Input): Sample {
    const identity = this.#code.identity(input);
    // Salted with the whole input, so that a small outcome cannot be guessed from its digest once the input is erased.
    const outcome = attempt(() => {
      const made = this.#code.outcome(input);
      return digest(identity + (typeof made === 'string' ? made : canonicalize([made])));
    });
    return [this.#code.position(input), digest(identity), outcome ?? FAILED];
  }
}

function differ(earlier: Sample, now: Sample): boolean {
  return earlier[2] !== FAILED && earlier[2] !== now[2];
}

export function attempt<Result>(work: () => Result): Result | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}
