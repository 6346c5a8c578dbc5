import { invalidEvent, messageOf } from '../../common/errors.js';
import { fromBinary, fromStructured, isBinaryMode, isCloudEvent } from '../../events/cloud-event.js';
import type { NewEvent } from '../../events/envelope.js';
import { eventFromJson } from '../../events/parse-event.js';
import type { Headers } from './headers.js';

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
