import { detached, isPlainObject } from '../common/text.js';
import type { EventRow } from '../db/log-store.js';
import type { EventType } from '../events/define-event.js';
import type { StoredEvent, Tags } from '../events/envelope.js';
import { restringify } from '../events/exact-json.js';
import { groupTags, type Tag } from '../events/tags.js';

/**
 * A stored event on the hot path, which parses its tags and its data only when they are asked for. It has no setters and
 * hands out copies, so every reader of a page can be given the same one.
 */
export class LogEntry implements StoredEvent {
  /** A time is too large for V8 to store in place. From an array it is shared, where a field would give a copy to each reader. */
  readonly #row: EventRow;
  #decodedAs: EventType | undefined;
  #decoded: unknown;
  #isFlat = false;

  constructor(row: EventRow) {
    this.#row = row;
  }

  /** What another thread needs in order to make the same entry. */
  static rowOf(entry: LogEntry): EventRow {
    return entry.#row;
  }

  get sequence(): number {
    return this.#row[0];
  }

  get tenantId(): string {
    return this.#row[1];
  }

  get type(): string {
    return this.#row[2];
  }

  /** A copy, since a row that keeps it must not keep a page of the log alive. */
  get id(): string {
    return detached(this.#row[3]);
  }

  get time(): Date {
    return new Date(this.#row[4]);
  }

  get occurredAtMs(): number {
    return this.#row[5];
  }

  get occurredAt(): Date {
    return new Date(this.#row[5]);
  }

  /** The tags as they are stored. */
  get tags(): string | null {
    return this.#row[6];
  }

  /** About how many bytes a reader can keep of it. */
  get size(): number {
    return this.#row[7].length + (this.#row[6]?.length ?? 0);
  }

  get identifiers(): Tags {
    return groupTags(this.#tagList(), 'i');
  }

  get metadata(): Tags {
    return groupTags(this.#tagList(), 'm');
  }

  get payload(): string {
    return this.#row[7];
  }

  withPayload(payload: string): LogEntry {
    return new LogEntry(this.#row.with(7, payload) as unknown as EventRow);
  }

  /** The event's data, for the caller alone. Say `shared` when others will ask too: it is then decoded once and copied. */
  data<Data>(event: EventType<Data>, shared = false): Data {
    if (!shared) return event.decode(this);
    if (this.#decodedAs !== event) {
      this.#decoded = event.decode(this);
      this.#decodedAs = event;
      this.#isFlat = isFlat(this.#decoded);
    }
    if (this.#isFlat) return { ...(this.#decoded as Data) };
    const copied = copy(this.#decoded);
    return copied === NOT_COPYABLE ? event.decode(this) : (copied as Data);
  }

  /** The event as a plain object. */
  toJSON(): StoredEvent {
    const { sequence, id, type, tenantId, time, occurredAt, payload } = this;
    const tags = this.#tagList();
    return {
      sequence,
      id,
      type,
      tenantId,
      time,
      occurredAt,
      identifiers: groupTags(tags, 'i'),
      metadata: groupTags(tags, 'm'),
      payload,
    };
  }

  #tagList(): Tag[] {
    return this.tags === null ? [] : JSON.parse(this.tags);
  }
}

/** Whether a shallow copy shares nothing with it. */
function isFlat(value: unknown): boolean {
  if (!isPlainObject(value)) return false;
  for (const key in value) if (typeof value[key] === 'object' && value[key] !== null) return false;
  return true;
}

const NOT_COPYABLE = Symbol();

function copy(value: unknown): unknown {
  if (typeof value !== 'object' || value === null) return value;
  if (value instanceof Date) return new Date(value);
  if (Array.isArray(value)) {
    const items = value.map(copy);
    return items.includes(NOT_COPYABLE) ? NOT_COPYABLE : items;
  }
  if (!isPlainObject(value)) return NOT_COPYABLE;
  const fields = { ...value };
  for (const key in fields) {
    if (typeof fields[key] !== 'object') continue;
    fields[key] = copy(fields[key]);
    if (fields[key] === NOT_COPYABLE) return NOT_COPYABLE;
  }
  return fields;
}

const UNTAGGED = { identifiers: {}, metadata: {} };

/** Formatting a time is slow, and the events of one write share theirs. */
let lastTime = { ms: Number.NaN, text: '' };

/** The line that imports as this very event. A payload that `data` would not give back exactly stays a string. */
export function formatEvent(entry: LogEntry): string {
  const { id, type, tenantId, payload } = entry;
  const { identifiers, metadata } = entry.tags === '[]' ? UNTAGGED : entry.toJSON();
  if (entry.occurredAtMs !== lastTime.ms) lastTime = { ms: entry.occurredAtMs, text: entry.occurredAt.toISOString() };
  const envelope = JSON.stringify({ id, type, tenantId, occurredAt: lastTime.text, identifiers, metadata });
  const content = isCompactJson(payload) ? `"data":${payload}` : `"payload":${JSON.stringify(payload)}`;
  return `${envelope.slice(0, -1)},${content}}`;
}

function isCompactJson(payload: string): boolean {
  try {
    return restringify(payload, JSON.parse(payload), (whole) => whole) === payload;
  } catch {
    return false;
  }
}
