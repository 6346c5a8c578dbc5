// A reader is refused only on evidence: an example that its producer would write, and that its own schema turns down.
// Comparing the two JSON Schemas instead would refuse readers that coerce or transform.

import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { DefinitionFault } from '../common/errors.js';
import type { EventType } from './define-event.js';
import { toPayload } from './payload.js';
import { describeIssues, pathOf, toJsonSchema, validate } from './schema.js';
import { examplesOf, UNKNOWN } from './schema-examples.js';

type Issue = StandardSchemaV1.Issue;

/** The readers whose schemas cannot accept what a producer of the same type writes. */
export function findReaderFaults(producers: readonly EventType[], readers: readonly EventType[]): DefinitionFault[] {
  return producers.flatMap((producer) =>
    readers
      .filter(({ type, schema }) => type === producer.type && schema !== producer.schema && !isAmong(producers, schema))
      .flatMap((reader) => faultOf(producer, reader) ?? []),
  );
}

function isAmong(events: readonly EventType[], schema: StandardSchemaV1): boolean {
  return events.some((event) => event.schema === schema);
}

function faultOf(producer: EventType, reader: EventType): DefinitionFault | undefined {
  for (const example of examplesOf(toJsonSchema(producer.schema, 'input'))) {
    const issues = readerIssues(producer, reader, example);
    if (issues.length === 0) continue;
    return {
      code: 'INCOMPATIBLE_READER',
      message:
        `A reader of ${reader.type} cannot accept all that its producer in \`events\` writes (${describeIssues(issues, 'data')}). ` +
        "Widen the reader's schema, or give the new form a new type and upcast the old one.",
    };
  }
  return undefined;
}

function readerIssues(producer: EventType, reader: EventType, example: unknown): Issue[] {
  try {
    const written = validate(producer.schema, example);
    const payload = written.issues
      ? JSON.stringify(example)
      : toPayload(producer.type, producer.schema, example, written.value);
    // Where the producer itself refuses the example, the reader's refusal shows nothing.
    const refused = (written.issues ?? []).map(pathOf);
    return (validate(reader.schema, JSON.parse(payload)).issues ?? []).filter((issue) => {
      const path = pathOf(issue);
      return !refused.some((other) => overlap(path, other)) && !isUnknownAt(example, path);
    });
  } catch {
    // A user's transform may throw on a made-up value.
    return [];
  }
}

function overlap(left: readonly PropertyKey[], right: readonly PropertyKey[]): boolean {
  return left.every((key, index) => index >= right.length || right[index] === key);
}

/** Whether the value at `path` is unknown, lies within what is, or has a part that is. */
function isUnknownAt(value: unknown, [key, ...rest]: readonly PropertyKey[]): boolean {
  if (typeof value !== 'object' || value === null) return value === UNKNOWN;
  if (key === undefined) return JSON.stringify(value).includes(UNKNOWN);
  return isUnknownAt((value as Record<PropertyKey, unknown>)[key], rest);
}
