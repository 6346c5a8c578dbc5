// The part of a view's fingerprint that shows a branch which needs a long history: the first events that a snapshot
// applied, and a digest of the state after them. The replay reaches that state anyway, so taking it runs no reducer.

import { digest } from '../../common/digest.js';
import type { StoredEvent } from '../../events/envelope.js';
import { attempt, FAILED } from '../../runner/fingerprint/code-fingerprint.js';
import { MAX_HISTORY_LENGTH } from '../../runner/fingerprint/history-check.js';
import { type ReadInputs, TimedRun } from '../../runner/fingerprint/timed-run.js';
import { applyEvent } from './apply-event.js';
import { decodeState, encodeState, withoutSharing } from './state-codec.js';
import type { ViewTarget } from './view-target.js';

const MAX_KEPT_STATE = 100_000;

export type Comparison = 'same' | 'changed' | 'missing';

export interface StoredHistory {
  /** In the order in which they were applied. */
  readonly sequences: readonly number[];
  readonly outcome: string;
  /** Whether these are all of the snapshot's events, so that the next ones may be added. */
  readonly isOpen: boolean;
}

export class ViewHistory implements StoredHistory {
  sequences: number[] = [];
  outcome = FAILED;
  isOpen = true;
  /** Encoded. With it, the events that another host has added are checked without the earlier ones. */
  keptState: string | undefined;
  readonly #target: ViewTarget;

  constructor(target: ViewTarget) {
    this.#target = target;
  }

  /** Call it while the history is open, with the state that the event has led to. */
  add({ sequence }: StoredEvent, state: unknown): void {
    if (this.sequences.push(sequence) < MAX_HISTORY_LENGTH) return;
    this.isOpen = false;
    this.reach(attempt(() => encodeState(state)));
  }

  /** Takes the encoded state after the last event, which is undefined if the code threw. */
  reach(state: string | undefined): void {
    this.outcome = (state && attempt(() => digest(withoutSharing(state)))) ?? FAILED;
    this.keptState = this.isOpen && state && state.length <= MAX_KEPT_STATE ? state : undefined;
  }

  /** Runs the reducers on the stored history, and adopts it unless they reach another state in the time allowed. */
  async verify(stored: StoredHistory, read: ReadInputs<StoredEvent>): Promise<Comparison> {
    const continues = this.sequences.every((sequence, index) => sequence === stored.sequences[index]);
    const isKnown = continues && this.sequences.length === stored.sequences.length && this.outcome === stored.outcome;
    this.isOpen = stored.isOpen;
    if (isKnown) return 'same';
    const target = this.#target;
    const start = continues ? this.keptState : undefined;
    let state = decodeState(start ?? target.initial);
    let fault: Comparison | undefined;
    const rest = stored.sequences.slice(start === undefined ? 0 : this.sequences.length);
    const isWhole = await new TimedRun(read, ({ sequence }) => sequence).each(rest, (event) => {
      const reducer = event && target.view.reducers.get(event.type);
      const next = reducer && attempt(() => [applyEvent(target, reducer, state, event)]);
      if (next) [state] = next;
      else fault = event ? 'changed' : 'missing';
      return next !== undefined;
    });
    if (fault) return fault;
    this.sequences = [...stored.sequences];
    this.reach(isWhole ? attempt(() => encodeState(state)) : undefined);
    if (isWhole && this.sequences.length > 0 && this.outcome !== stored.outcome) return 'changed';
    this.outcome = stored.outcome;
    return 'same';
  }
}
