import { invalidEvent } from '../common/errors.js';
import { isPlainObject, show } from '../common/text.js';
import { PARSED } from './arrived-payload.js';
import type { NewEvent } from './envelope.js';
import { mayRound, restringify } from './exact-json.js';

export const EVENT_FIELDS = ['id', 'type', 'tenantId', 'occurredAt', 'identifiers', 'metadata', 'data', 'payload'];
/** An event that was read from a log also has these. The log assigns its own. */
const KNOWN = new Set([...EVENT_FIELDS, 'sequence', 'time']);

/** The event in `line`, which is what `text` parses to. The log's own checks are still to come. A null is no value. */
export function eventFromJson(text: string, line: unknown): NewEvent {
  if (!isPlainObject(line)) throw invalidEvent(`An event must be a JSON object, but is ${show(line)}`);
  for (const key in line) {
    // A misspelt tenantId would otherwise put the event into the wrong tenant.
    if (!KNOWN.has(key))
      throw invalidEvent(`${show(key)} is not a field of an event. They are: ${EVENT_FIELDS.join(', ')}.`);
  }
  const { id, type, tenantId, occurredAt, time, identifiers, metadata, data, payload = null } = line;
  if (payload === null && data === undefined) throw invalidEvent('data is missing. Give data, or a payload of text.');
  if (payload !== null && typeof payload !== 'string')
    throw invalidEvent(`payload must be text, but is ${show(payload)}. Give JSON as data.`);
  if (payload !== null && (data ?? null) !== null) throw invalidEvent('data and payload are both given. Keep one.');
  const isExact = payload === null && !mayRound(text);
  const event = {
    type,
    id: id ?? undefined,
    tenantId: tenantId ?? undefined,
    occurredAt: occurredAt ?? time ?? undefined,
    identifiers: identifiers ?? undefined,
    metadata: metadata ?? undefined,
    payload: payload ?? dataOf(text, line, isExact),
    [PARSED]: isExact ? data : undefined,
  };
  return event as unknown as NewEvent;
}

export function dataOf(text: string, line: Record<string, unknown>, isExact = false): string {
  try {
    return isExact ? JSON.stringify(line.data) : restringify(text, line, ({ data }) => data);
  } catch {
    throw invalidEvent('data is nested too deeply.');
  }
}
