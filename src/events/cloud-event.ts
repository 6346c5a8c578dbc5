// The one mapping from a CloudEvent to an event, for NATS, HTTP and imports.

import { isUtf8 } from 'node:buffer';
import { type DiascopeError, invalidEvent } from '../common/errors.js';
import { isPlainObject, show } from '../common/text.js';
import type { NewEvent } from './envelope.js';
import { dataOf } from './parse-event.js';

type Attributes = Readonly<Record<string, unknown>>;

/** Trace context differs between two attempts to send one event, so it is not kept. */
const NOT_METADATA = new Set(
  'specversion id type time subject tenantid data data_base64 datacontenttype dataschema traceparent tracestate'.split(
    ' ',
  ),
);

export function isCloudEvent(json: unknown): json is Attributes {
  return isPlainObject(json) && 'specversion' in json;
}

/** Whether a message has its attributes in headers, whose names are in lower case. A media type may be in any case. */
export function isBinaryMode(headers: Readonly<Record<string, string>>): boolean {
  return (
    headers['ce-specversion'] !== undefined && !/^\s*application\/cloudevents/i.test(headers['content-type'] ?? '')
  );
}

/** A CloudEvent in the JSON format. `event` is what `text` parses to. */
export function fromStructured(text: string, event: Attributes): NewEvent {
  const { data = null, data_base64: base64 = null, datacontenttype: contentType } = event;
  if (base64 !== null) {
    if (data !== null) throw invalid('has both data and data_base64');
    const bytes =
      typeof base64 === 'string' && /^[A-Za-z\d+/\s]*={0,2}\s*$/.test(base64) && Buffer.from(base64, 'base64');
    if (!bytes || !isUtf8(bytes)) throw invalid('has a data_base64 that is not UTF-8 text in base64');
    return toEvent(event, bytes.toString());
  }
  const isJson = typeof contentType !== 'string' || /[/+]json\s*(;|$)/i.test(contentType);
  return toEvent(event, data === null ? '{}' : typeof data === 'string' && !isJson ? data : dataOf(text, event));
}

/** A CloudEvent whose attributes are `ce-` headers, and whose data is the message. */
export function fromBinary(headers: Readonly<Record<string, string>>, data: string): NewEvent {
  const attributes = Object.entries(headers).flatMap(([name, value]) =>
    name.startsWith('ce-') ? [[name.slice(3), decodeHeader(value)]] : [],
  );
  return toEvent(Object.fromEntries(attributes), data || '{}');
}

function toEvent(attributes: Attributes, payload: string): NewEvent {
  const { specversion, id, source, type, time, subject, tenantid } = attributes;
  if (specversion !== '1.0') throw invalid(`has the specversion ${show(specversion)}, and only "1.0" is read`);
  for (const [name, value] of Object.entries({ id, source, type })) {
    if (typeof value !== 'string' || value === '') throw invalid(`needs text as its ${name}, but has ${show(value)}`);
  }
  // As an extension it would be mere metadata, and the event would go to the wrong tenant.
  const misspelt = Object.keys(attributes).find((name) => name !== 'tenantid' && /^tenant[-_]?id$/i.test(name));
  if (misspelt !== undefined && attributes[misspelt] !== tenantid)
    throw invalid(`has the attribute ${show(misspelt)}. Name its tenant in "tenantid"`);
  const kept = Object.entries(attributes).filter(([name, value]) => value !== null && !NOT_METADATA.has(name));
  return {
    // An id is unique only within its source, which as a URI holds no space.
    id: `${source} ${id}`,
    type,
    tenantId: tenantid ?? undefined,
    occurredAt: time ?? undefined,
    identifiers: (subject ?? undefined) === undefined ? undefined : { subject },
    metadata: Object.fromEntries(
      kept.map(([name, value]) => [name, typeof value === 'string' ? value : JSON.stringify(value)]),
    ),
    payload,
  } as NewEvent;
}

/** A quoted string is unquoted first, and then percent-decoded. Senders should percent-encode, and not all do. */
function decodeHeader(header: string): string {
  const value = /^"((?:[^"\\]|\\.)*)"$/s.exec(header)?.[1]?.replace(/\\(.)/gs, '$1') ?? header;
  try {
    return decodeURIComponent(value);
  } catch {
    return value;
  }
}

function invalid(problem: string): DiascopeError {
  return invalidEvent(`The CloudEvent ${problem}.`);
}
