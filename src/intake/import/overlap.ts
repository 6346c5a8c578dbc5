// Tells an edit of an earlier file from another file, by a sample of the earlier one's events. Where events are distinct,
// to share them is enough. Where they repeat, as bare clicks do, any two files share them, and only their order counts.

import { crc32 } from 'node:zlib';
import type { EventRecord } from '../../db/log-store.js';

/** A sample consists of runs of this many neighbours. */
const RUN = 8;
const MAX_RUNS = 24;
/** Events count as distinct if there are this many shared ones for each that repeats. */
const SHARED_PER_REPEATED = 8;

export interface SampledEvent {
  readonly tenant: string;
  readonly id: string;
  /** Its place among the file's events without ids. */
  readonly index: number;
}

/** Keeps evenly spaced runs of its items, and the last run. The choice goes by place alone, so it tells nothing of content. */
export class RunSampler<Item> {
  #kept: [index: number, item: Item][] = [];
  readonly #last: [index: number, item: Item][] = [];
  #spacing = RUN;
  #count = 0;

  add(item: Item): void {
    const index = this.#count++;
    this.#last[index % RUN] = [index, item];
    if (index % this.#spacing >= RUN || this.#kept.push([index, item]) <= MAX_RUNS * RUN) return;
    this.#spacing *= 2;
    this.#kept = this.#kept.filter(([each]) => each % this.#spacing < RUN);
  }

  get sample(): [index: number, item: Item][] {
    return [...new Map([...this.#kept, ...this.#last])].sort(([a], [b]) => a - b);
  }
}

export function contentOf(event: Pick<EventRecord, 'tenant' | 'type' | 'occurredAt' | 'tags' | 'payload'>): number {
  return crc32(`${event.tenant} ${event.type} ${event.occurredAt} ${event.tags} ${event.payload}`);
}

/** How often each content, or each run of contents, occurs. */
type Counts = Map<number, number>;

export class Overlap {
  readonly #earlier: { singles: Counts; runs: Counts; length: number }[] = [];
  /** In the new file, of what the earlier samples have. */
  readonly #singles: Counts = new Map();
  readonly #runs: Counts = new Map();
  readonly #recent: number[] = [];
  #length = 0;

  get isEmpty(): boolean {
    return this.#singles.size === 0;
  }

  addEarlier(sample: readonly { index: number; content: number }[]): void {
    const [singles, runs]: [Counts, Counts] = [new Map(), new Map()];
    for (const [at, { index, content }] of sample.entries()) {
      singles.set(content, (singles.get(content) ?? 0) + 1);
      this.#singles.set(content, 0);
      if (sample[at - RUN + 1]?.index !== index - RUN + 1) continue;
      const run = runOf(sample.slice(at - RUN + 1, at + 1).map((each) => each.content));
      runs.set(run, (runs.get(run) ?? 0) + 1);
      this.#runs.set(run, 0);
    }
    this.#earlier.push({ singles, runs, length: (sample.at(-1)?.index ?? 0) + 1 });
  }

  /** Call it for each event of the new file in turn, once the earlier ones are added. */
  addNew(content: number): void {
    this.#length++;
    if (this.#recent.push(content) > RUN) this.#recent.shift();
    if (countIfListed(this.#singles, content)) countIfListed(this.#runs, runOf(this.#recent));
  }

  /** Whether the new file has a good share of an earlier one, or is a part of it, and at least `least` of its events. */
  isEdit(least: number): boolean {
    return this.#earlier.some((earlier) => {
      const singles = compare(earlier.singles, this.#singles);
      const runs = compare(earlier.runs, this.#runs);
      if (singles.shared < least || !singles.areDistinct)
        return runs.shared > 0 && runs.areDistinct && runs.shared * 2 >= earlier.runs.size;
      const expectedRuns = earlier.runs.size * Math.min(1, this.#length / earlier.length);
      return (
        singles.shared * 3 >= Math.min(earlier.singles.size, this.#length) ||
        (runs.shared > 0 && runs.shared * 3 >= expectedRuns)
      );
    });
  }
}

function runOf(contents: readonly number[]): number {
  return contents.reduce((run, content) => (Math.imul(run, 0x01000193) + content) | 0, 0);
}

function countIfListed(counts: Counts, key: number): boolean {
  const count = counts.get(key);
  if (count !== undefined) counts.set(key, count + 1);
  return count !== undefined;
}

function compare(sampled: Counts, found: Counts): { shared: number; areDistinct: boolean } {
  let [shared, repeated] = [0, 0];
  for (const [key, before] of sampled) {
    const now = found.get(key) ?? 0;
    if (now === before) shared++;
    else if (now > 1 || before > 1) repeated++;
  }
  return { shared, areDistinct: repeated * SHARED_PER_REPEATED <= shared };
}
