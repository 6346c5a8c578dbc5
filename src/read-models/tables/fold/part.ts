import { dropPromise } from '../../../common/callbacks.js';
import { show } from '../../../common/text.js';
import type { Value } from '../../../db/dialect.js';
import type { Row } from '../../../db/row-shape.js';
import type { LogEntry } from '../../../log/log-entry.js';
import { EventFault } from '../../../runner/consumer.js';
import type { Rule } from '../define/rules.js';
import type { Field } from './layout.js';
import type { ColumnRegister } from './register.js';
import { checker } from './values.js';

export type EventData = Readonly<Record<string, unknown>>;

/** Writes what one event says into a blank row, or throws. It gives false when the mapper skips the event. */
export type Fill = (row: Row, data: EventData, entry: LogEntry) => boolean;

/** One group's columns within a row. */
export interface Part {
  readonly name: string;
  /** Null until the group has state. */
  readonly stateSlot: number;
  /** Set where each column may come from another event. */
  readonly columns?: readonly ColumnRegister[] | undefined;
  filler(rule: Rule): Fill;
  /** The latest `occurredAt` among the events that the group now shows. */
  shownAt(row: Row): number | null;
  /** Makes `into` what the events of both rows give. It is associative and commutative: that is why rows converge. */
  merge(into: Row, from: Row): void;
  /** When the group's newest event is a tombstone, the slot of its time. Its reason is in the next. */
  deletionSlot(row: Row): number | undefined;
  /** For a purge: resets all of the group's slots to `blank`, but for its tombstone's version and time. */
  forget(row: Row, blank: Row): void;
}

/**
 * A quick way for the usual output: an object with a valid value for each of the fields, and nothing else. It fills the
 * row and gives true, or gives false and leaves it to the caller to find the fault.
 */
export function exactFiller(
  fields: readonly Field[],
  checkerOf: (field: Field) => (given: unknown) => Value | undefined = checker,
): (row: Row, output: unknown) => boolean {
  const byName = new Map(
    fields.map((field) => [field.name, { name: field.name, slot: field.slot, check: checkerOf(field) }]),
  );
  // The order in which the mapper last gave the fields. Going by it saves a lookup by name for each value.
  const order = [...byName.values()];
  return (row, output) => {
    if (typeof output !== 'object' || output === null) return false;
    let count = 0;
    for (const name in output) {
      let field = order[count];
      if (field?.name !== name) {
        field = byName.get(name);
        if (!field) return false;
        order[count] = field;
      }
      const value = field.check((output as EventData)[name]);
      if (value === undefined) return false;
      row[field.slot] = value;
      count++;
    }
    // A promise has no fields either.
    return count === fields.length && count > 0;
  };
}

/** What a mapper returned, once it is known to be an object that has no columns but `known`. */
export function checkOutput(output: unknown, known: ReadonlySet<string>, subject: string): EventData {
  if (typeof output !== 'object' || output === null || dropPromise(output)) {
    throw new EventFault('INVALID_MAPPING', `${subject} must return an object, but returned ${show(output)}`);
  }
  let unknown: string | undefined;
  for (const name in output) {
    // No column takes a promise, so the event fails in any case.
    const value = (output as EventData)[name];
    if (typeof value === 'object') dropPromise(value);
    if (!known.has(name)) unknown ??= name;
  }
  if (unknown !== undefined)
    throw new EventFault('INVALID_MAPPING', `${subject} returned ${show(unknown)}, which it does not own`);
  return output as EventData;
}
