// Tells whether two processes derive the same tags for a stored type. The source text misses a change in a helper or in
// the schema, and a run on made-up data misses a branch, so a fingerprint has both. A needless difference costs a scan,
// and no wrong result.

import { digest } from '../common/digest.js';
import { type EventType, tagsOf } from './define-event.js';
import { toJsonSchema } from './schema.js';
import { examplesOf } from './schema-examples.js';

/** Ends a loop that follows the symbolic data for ever. */
const MAX_STEPS = 10_000;
/** Each is changed by the usual ways to normalise text. The last two also pass as an email address and as a UUID. */
const UNTIDY_TEXTS = [
  ' Zoe\u0308  Ünal-O’Neil_+1 (020) ﬁ.ß/ ',
  'Ann.Lee+news@Example.COM',
  'ABCDEFab-cdef-4000-8000-00000000000A',
];
const MAX_TEXT_FIELDS = 50;

/** `definitions` are those that derive tags for the stored `type`. */
export function tagFingerprint(type: string, definitions: readonly EventType[]): string {
  return `${digestOfSet(definitions.map((each) => behaviourOf(type, each)))}.${digestOfSet(definitions.map(sourceOf))}`;
}

/** Whether two fingerprints differ at most in their source text, as two builds of one program do. */
export function behaveAlike(left: string, right: string): boolean {
  const withoutSource = (fingerprint: string): string => fingerprint.replace(/\.[\w-]+/, '');
  return withoutSource(left) === withoutSource(right);
}

function digestOfSet(parts: readonly string[]): string {
  return digest(JSON.stringify([...new Set(parts)].sort()), 12);
}

function sourceOf({ deriveTags, upcasts }: EventType): string {
  const older = upcasts.map(({ from, convert }) => `${convert}${sourceOf(from)}`);
  return [deriveTags?.identifiers, deriveTags?.metadata, ...older].join().replace(/\s+/g, '');
}

function behaviourOf(type: string, definition: EventType): string {
  const symbolicData = (): unknown => symbolic('Data', { steps: 0 });
  // Real text passes through helpers that refuse symbolic data, such as a hash function.
  const texts = UNTIDY_TEXTS.map((text) => (): unknown => new Proxy({}, { get: () => text }));
  const events = examplePayloads(type, definition).map(
    (payload) => (): unknown => definition.decode({ type, payload }),
  );
  return JSON.stringify([[symbolicData], texts, events].map((inputs) => outcomesOf(definition, inputs)));
}

/** The distinct outcomes, so that a field which gives no tag does not count. Random ones would cost every start a scan. */
function outcomesOf(definition: EventType, inputs: readonly (() => unknown)[]): string[] {
  const outcomes = new Map(inputs.map((input) => [tagOutcome(definition, input), input]));
  return [...outcomes]
    .flatMap(([outcome, input]) => (outcome && outcome === tagOutcome(definition, input) ? outcome : []))
    .sort();
}

/**
 * The tags that the definition derives from some data, as text, or undefined if that fails. The values of metadata are
 * left out, since they are never corrected, and may come from a clock.
 */
export function tagOutcome({ deriveTags }: EventType, data: () => unknown): string | undefined {
  try {
    const tags = tagsOf(deriveTags, data());
    const identifiers = Object.entries(tags.identifiers ?? {}).map(([name, value]) => `${name}=${value}`);
    return JSON.stringify([identifiers.sort(), Object.keys(tags.metadata ?? {}).sort()]);
  } catch {
    return undefined;
  }
}

/** A plain payload of the stored type, and that payload with each of its texts in turn made untidy. */
function examplePayloads(type: string, definition: EventType): string[] {
  const older = definition.upcasts.find(({ from }) => from.storedTypes.includes(type));
  if (older) return examplePayloads(type, older.from);
  const [example] = examplesOf(toJsonSchema(definition.schema, 'input'));
  const payloadWith = (place: number, text: string): string => {
    let count = 0;
    return JSON.stringify(example, (_, value) => (typeof value === 'string' && count++ === place ? text : value));
  };
  const plain = JSON.stringify(example);
  const payloads = [plain];
  for (let place = 0; place < MAX_TEXT_FIELDS; place++) {
    const untidy = UNTIDY_TEXTS.map((text) => payloadWith(place, text));
    if (untidy.every((payload) => payload === plain)) break;
    payloads.push(...untidy);
  }
  return payloads;
}

/** Stands for any data. As text it is the way by which it was reached, such as `Data.email.toLowerCase()`. */
function symbolic(path: string, budget: { steps: number }): unknown {
  if (++budget.steps > MAX_STEPS) throw new RangeError('The data has no end.');
  return new Proxy(() => {}, {
    get: (_, key) => {
      if (key === Symbol.toPrimitive) return () => path;
      return typeof key === 'symbol' || key === 'then' ? undefined : symbolic(`${path}.${key}`, budget);
    },
    apply: (_, __, given) => symbolic(`${path}(${given.filter((each) => typeof each !== 'function')})`, budget),
  });
}
