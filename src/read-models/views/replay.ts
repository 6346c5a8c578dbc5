import { show } from '../../common/text.js';
import type { TimeSlice } from '../../common/time-slice.js';
import type { StoredEvent } from '../../events/envelope.js';
import { applyEvent, encodeViewState, type ViewInstance } from './apply-event.js';
import { familyOf, labelOf } from './define-view.js';
import { type IntegrityFault, ProjectionIntegrityError } from './errors.js';
import type { EventPage } from './event-source.js';
import type { ReducerFingerprint } from './reducer-fingerprints.js';
import { RepeatedNumbers } from './repeated-numbers.js';
import { isInScope } from './scope.js';
import { decodeState } from './state-codec.js';
import { SubjectOrder, subjectPositionOf } from './subject-order.js';

interface ReplayStart {
  /** Encoded. It is decoded only when an event needs it. */
  readonly data: string;
  readonly cursor: number;
  readonly subjectSequences: string;
}

/** One pass of a view's reducers over pages of events. It holds the state and the marks, and no events but early ones. */
export class Replay {
  cursor: number;
  eventsApplied = 0;
  readonly repeats: RepeatedNumbers;
  readonly #instance: ViewInstance;
  readonly #data: string;
  #state: unknown;
  readonly #label: string;
  readonly #order: SubjectOrder;
  /** Is offered every applied event. */
  fingerprint: ReducerFingerprint | undefined;

  constructor(instance: ViewInstance, start: ReplayStart) {
    this.#data = start.data;
    this.cursor = start.cursor;
    this.#instance = instance;
    this.#label = labelOf(instance.view);
    this.repeats = new RepeatedNumbers(this.#label, instance.scope);
    this.#order = new SubjectOrder(
      this.#label,
      start.subjectSequences,
      (event) => this.#apply(event),
      (event, declared) => {
        // Skipping an event that the view does not read loses nothing.
        if (instance.view.eventFamilies.includes(familyOf(event.type))) this.repeats.add(event, declared);
      },
    );
  }

  /**
   * Applies a page. It pauses at each subject that lacks a number, to be told which of its numbers were erased, and with
   * no subject whenever `slice` is over.
   */
  *absorb(
    page: Omit<EventPage, 'storeId'>,
    slice?: TimeSlice,
  ): Generator<string | undefined, void, readonly number[] | undefined> {
    this.#checkRange(page);
    let previous: StoredEvent | undefined;
    for (const event of this.#sorted(page)) {
      if (event.sequence <= this.cursor || !isInScope(event, this.#instance.scope)) continue;
      if (event.sequence === previous?.sequence) {
        if (event.id === previous.id) continue;
        throw this.#fault('cursor-mismatch', `two different events have the sequence ${event.sequence}.`);
      }
      if (previous && slice?.isOver()) yield;
      previous = event;
      const declared = subjectPositionOf(event);
      if (declared === undefined) this.#apply(event);
      else if (typeof declared === 'string') this.repeats.addMalformed(event, declared);
      else {
        const subject = this.#order.take(event, declared);
        if (subject !== undefined) this.#order.excuse(subject, (yield subject) ?? []);
      }
    }
    this.cursor = page.through;
  }

  /** Where a later replay would start. It throws if a subject's events are incomplete, or two share a number. */
  finish(): ReplayStart {
    this.repeats.refuse();
    this.#order.refuseGaps();
    const data = this.eventsApplied > 0 ? encodeViewState(this.#instance.view, this.#state) : this.#data;
    return { data, cursor: this.cursor, subjectSequences: this.#order.save() };
  }

  #apply(event: StoredEvent): void {
    const { view } = this.#instance;
    const reducer = view.reducers.get(event.type);
    if (reducer) {
      if (this.eventsApplied === 0) this.#state = decodeState(this.#data);
      this.#state = applyEvent(this.#instance, reducer, this.#state, event, this.fingerprint);
      if (this.fingerprint?.history.isOpen) this.fingerprint.history.add(event, this.#state);
      this.eventsApplied++;
    } else if (view.eventFamilies.includes(familyOf(event.type))) {
      throw this.#fault(
        'unsupported-schema-version',
        `event ${event.sequence} is a ${show(event.type)}, a version that it does not read. Add a reducer or an upcast.`,
      );
    }
  }

  #checkRange({ through, startsAfter = 0 }: Omit<EventPage, 'storeId'>): void {
    if (!(startsAfter <= this.cursor)) {
      const problem = `the events start after ${startsAfter}, but the state ends at ${this.cursor}.`;
      throw this.#fault('cursor-mismatch', problem);
    }
    if (!Number.isSafeInteger(through) || through < this.cursor) {
      throw this.#fault('cursor-mismatch', `the events end at ${show(through)}, but the cursor is ${this.cursor}.`);
    }
  }

  #sorted({ events, through }: Omit<EventPage, 'storeId'>): readonly StoredEvent[] {
    let last = 0;
    let isSorted = true;
    for (const { sequence } of events) {
      if (!Number.isSafeInteger(sequence) || sequence < 1 || sequence > through) {
        throw this.#fault('cursor-mismatch', `the sequence ${show(sequence)} is not one from 1 to ${through}.`);
      }
      if (sequence < last) isSorted = false;
      last = sequence;
    }
    return isSorted ? events : events.toSorted((left, right) => left.sequence - right.sequence);
  }

  #fault(fault: IntegrityFault, problem: string): ProjectionIntegrityError {
    return new ProjectionIntegrityError(this.#label, fault, problem);
  }
}
