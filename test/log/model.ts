// Random events and queries over a few names, and what it means for one to match the other.
import fc from 'fast-check';
import type { NewEvent, Tags } from '../../src/events/envelope.js';
import type { EventQuery, TagPair } from '../../src/log/event-query.js';

const type = fc.constantFrom('a', 'b', 'ab', 'A');
const name = fc.constantFrom('k', 'kk');
const value = fc.constantFrom('1', '11', '', '"]');
const tags = fc.dictionary(name, fc.uniqueArray(value, { minLength: 1, maxLength: 2 }), { maxKeys: 2 });
const pairs = fc.array(fc.record({ name, value }), { minLength: 1, maxLength: 2 });

export const arbitraryEvent: fc.Arbitrary<NewEvent> = fc.record({
  type,
  payload: fc.uuid(),
  identifiers: tags,
  metadata: tags,
});

const item = fc
  .record(
    { types: fc.array(type, { minLength: 1, maxLength: 2 }), identifiers: pairs, metadata: pairs },
    { requiredKeys: [] },
  )
  .filter((keys) => Object.keys(keys).length > 0);

export const arbitraryQuery: fc.Arbitrary<EventQuery> = fc.oneof(
  { weight: 1, arbitrary: fc.constant('*' as const) },
  { weight: 9, arbitrary: fc.array(item, { minLength: 1, maxLength: 3 }) },
);

export function matches(query: EventQuery, event: NewEvent): boolean {
  const hasAll = (own: Tags = {}, wanted: readonly TagPair[] = []) =>
    wanted.every((pair) => [own[pair.name]].flat().includes(pair.value));
  return (
    typeof query === 'string' ||
    query.some(
      ({ types, identifiers, metadata }) =>
        (types?.includes(event.type) ?? true) &&
        hasAll(event.identifiers, identifiers) &&
        hasAll(event.metadata, metadata),
    )
  );
}
