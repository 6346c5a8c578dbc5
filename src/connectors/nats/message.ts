import type { StoredMsg } from '@nats-io/jetstream';
import type { Msg } from '@nats-io/transport-node';
import { invalidEvent, messageOf } from '../../common/errors.js';
import { fromBinary, fromStructured, isBinaryMode, isCloudEvent } from '../../events/cloud-event.js';
import type { NewEvent } from '../../events/envelope.js';
import { eventFromJson } from '../../events/parse-event.js';

/** A stream's message, as it is parked. */
export interface Message {
  readonly stream: string;
  readonly sequence: number;
  /** When the stream stored it, in milliseconds since 1970. */
  readonly time: number;
  readonly subject: string;
  /** Names are in lower case. */
  readonly headers: Readonly<Record<string, string>> | undefined;
  /** Its bytes are in `base64` when they are not UTF-8. */
  readonly data?: string;
  readonly base64?: string;
}

const UTF8 = new TextDecoder('utf-8', { fatal: true });

export function toMessage(
  stream: string,
  sequence: number,
  time: number,
  { subject, data }: { readonly subject: string; readonly data: Uint8Array },
  given: Headers | undefined,
): Message {
  let headers: Record<string, string> | undefined;
  for (const [name, values] of given ?? []) {
    headers ??= {};
    headers[name.toLowerCase()] = values[0] as string;
  }
  try {
    return { stream, sequence, time, subject, headers, data: UTF8.decode(data) };
  } catch {
    return { stream, sequence, time, subject, headers, base64: Buffer.from(data).toString('base64') };
  }
}

/** The length of its body as it is kept. */
export function sizeOf({ data, base64 }: Message): number {
  return (data ?? base64 ?? '').length;
}

/** Sorts in the stream's order, and differs from that of a message with the same sequence in an earlier stream. */
export function idOf({ time, sequence }: Message): string {
  return `${time}-${String(sequence).padStart(12, '0')}`;
}

/** The event in a message, with an id that is the same at each delivery. The log's own checks are still to come. */
export function eventOf(message: Message): NewEvent {
  const { headers, data } = message;
  if (data === undefined) throw invalidEvent('The message is not UTF-8 text.');
  if (headers && isBinaryMode(headers)) return fromBinary(headers, data);
  const json = parseJson(data);
  if (isCloudEvent(json)) return fromStructured(data, json);
  const event = eventFromJson(data, json);
  return event.id === undefined ? { ...event, id: `nats:${message.stream}:${idOf(message)}` } : event;
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw invalidEvent(`The message is not JSON (${messageOf(error)}).`);
  }
}

// The client throws at a header that it would not send itself, such as one whose name has a space. Other clients send
// those, and the server stores them. Such a message must not stop its stream, so its headers are read from the bytes
// that the client keeps to itself.

type Headers = Iterable<readonly [name: string, values: readonly string[]]>;

export function deliveredHeaders(received: Msg): Headers | undefined {
  try {
    return received.headers;
  } catch {
    const { _rdata: bytes, data } = received as Msg & { _rdata: Uint8Array };
    return parse(Buffer.from(bytes.subarray(0, bytes.length - data.length)));
  }
}

export function storedHeaders(stored: StoredMsg): Headers {
  try {
    return stored.header;
  } catch {
    return parse(
      Buffer.from((stored as StoredMsg & { smr: { message: { hdrs: string } } }).smr.message.hdrs, 'base64'),
    );
  }
}

function parse(block: Buffer): Headers {
  const headers = new Map<string, string[]>();
  for (const line of block.toString().split('\r\n').slice(1)) {
    const colon = line.indexOf(':');
    const name = line.slice(0, colon);
    if (colon >= 0 && !headers.has(name)) headers.set(name, [line.slice(colon + 1).trim()]);
  }
  return headers;
}
