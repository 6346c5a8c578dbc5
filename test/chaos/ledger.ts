import { isDeepStrictEqual } from 'node:util';
import type { LoggedEvent } from './fold.js';
import { writeOf } from './project/workload.js';

export interface Acknowledgement {
  readonly lane: string;
  readonly n: number;
  readonly token?: string;
  /** Of the write's first event, where the writer was told. */
  readonly sequence?: number;
}

/** Every write that was acknowledged. It is kept outside the processes that get killed. */
export class Ledger {
  readonly #seed: number;
  readonly #next = new Map<string, number>();
  readonly #counts = new Map<string, number>();
  readonly #events = new Map<string, Omit<LoggedEvent, 'sequence'> & { sequence?: number }>();

  constructor(seed: number) {
    this.#seed = seed;
  }

  get events(): number {
    return this.#events.size;
  }

  next(lane: string): number {
    return this.#next.get(lane) ?? 0;
  }

  /** Gives what a reader needs to check the write. */
  add({ lane, n, token, sequence }: Acknowledgement) {
    const { tenant, events } = writeOf(this.#seed, lane, n);
    this.#next.set(lane, n + 1);
    for (const [index, event] of events.entries())
      this.#events.set(event.id, { ...event, tenant, ...(sequence && { sequence: sequence + index }) });
    const count = (this.#counts.get(`${tenant} ${lane}`) ?? 0) + 1;
    this.#counts.set(`${tenant} ${lane}`, count);
    return { tenant, lane, token, count };
  }

  /** How `log` departs from the acknowledged events, each once and in each lane's order within a tenant, with no gap. */
  *compare(log: readonly LoggedEvent[]): Generator<string> {
    const seen = new Set<string>();
    const lastOfLane = new Map<string, number>();
    let last = 0;
    for (const event of log) {
      const { id, sequence } = event;
      if (sequence !== last + 1) yield `The log has a gap before sequence ${sequence}`;
      last = sequence;
      const [name, n] = id.split('-');
      const lane = `${event.tenant} ${name}`;
      if (seen.has(id)) yield `Event ${id} is in the log twice`;
      else if (!isDeepStrictEqual(event, { sequence, ...this.#events.get(id) }))
        yield `The log has ${JSON.stringify(event)}, but ${JSON.stringify(this.#events.get(id))} was acknowledged`;
      else if (Number(n) < (lastOfLane.get(lane) ?? 0)) yield `Event ${id} comes after a later write of its lane`;
      seen.add(id);
      lastOfLane.set(lane, Number(n));
    }
    for (const id of this.#events.keys())
      if (!seen.has(id)) yield `Event ${id} was acknowledged, and is not in the log`;
  }
}
