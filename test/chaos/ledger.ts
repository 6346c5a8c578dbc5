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
  /** The sequences of the events that were erased, which are the only gaps that the log may have. */
  readonly erased: number[] = [];
  /** How many failovers there have been. */
  failovers = 0;
  /** The highest sequence that was acknowledged since the last of them. */
  lastSequence = 0;
  readonly #seed: number;
  /** How far each lane had come before any failover set it back. */
  readonly #reached = new Map<string, number>();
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

  reached(lane: string): number {
    return this.#reached.get(lane) ?? 0;
  }

  /** Where the writers stand. A copy of the store that is taken afterwards has all that they have written. */
  mark() {
    return { next: new Map(this.#next), counts: new Map(this.#counts) };
  }

  /** Sets the writers back to `mark`, so that they repeat whatever a failover may lose. */
  rewind(mark: ReturnType<Ledger['mark']>): void {
    for (const lane of this.#next.keys()) this.#next.set(lane, mark.next.get(lane) ?? 0);
    for (const key of this.#counts.keys()) this.#counts.set(key, mark.counts.get(key) ?? 0);
    this.failovers++;
    this.lastSequence = 0;
  }

  /** Gives what a reader needs to check the write. */
  add({ lane, n, token, sequence }: Acknowledgement) {
    const { tenant, events } = writeOf(this.#seed, lane, n);
    this.#next.set(lane, n + 1);
    this.#reached.set(lane, Math.max(n + 1, this.reached(lane)));
    this.lastSequence = Math.max(this.lastSequence, sequence ?? 0);
    for (const [index, event] of events.entries())
      this.#events.set(event.id, { ...event, tenant, ...(sequence && { sequence: sequence + index }) });
    const count = (this.#counts.get(`${tenant} ${lane}`) ?? 0) + 1;
    this.#counts.set(`${tenant} ${lane}`, count);
    return { tenant, lane, n, token, count, failovers: this.failovers };
  }

  /** How `log` departs from the acknowledged events, each once and in each lane's order within a tenant, with no gap. */
  *compare(log: readonly LoggedEvent[]): Generator<string> {
    const seen = new Set<string>();
    const lastOfLane = new Map<string, number>();
    const erased = new Set(this.erased);
    let last = 0;
    for (const event of log) {
      const { id, sequence } = event;
      while (erased.has(last + 1) && last + 1 < sequence) last++;
      if (sequence !== last + 1) yield `The log has a gap before sequence ${sequence}`;
      last = sequence;
      // No writer appends a timer's events.
      if (event.type === 'rang') continue;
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
