import type { EventRow } from '../db/log-store.js';
import type { EventType } from '../events/define-event.js';
import type { StoredEvent, Tags } from '../events/envelope.js';
import { groupTags, type Tag } from '../events/tags.js';
import { isPlainObject } from '../text.js';

export const FIELDS_PER_EVENT = 8;
export const TENANT_FIELD = 1;
export const TYPE_FIELD = 2;

/**
 * A stored event on the hot path: a window on its page, which parses a field only when it is asked for. It has no
 * setters and hands out copies, so every reader of a page can be given the same one.
 */
export class LogEntry implements StoredEvent {
  readonly #fields: readonly unknown[];
  readonly #start: number;
  readonly #sequence: number;
  #decodedAs: EventType | undefined;
  #decoded: unknown;

  /** The event's fields stand in `fields` from `start` on, in the order of an `EventRow`, perhaps all as text. */
  constructor(fields: readonly string[] | EventRow, start = 0) {
    this.#fields = fields;
    this.#start = start;
    this.#sequence = toInteger(fields[start]);
  }

  get sequence(): number {
    return this.#sequence;
  }

  get tenantId(): string {
    return this.#fields[this.#start + TENANT_FIELD] as string;
  }

  get type(): string {
    return this.#fields[this.#start + TYPE_FIELD] as string;
  }

  get id(): string {
    return this.#fields[this.#start + 3] as string;
  }

  get time(): Date {
    return new Date(Number(this.#fields[this.#start + 4]));
  }

  get occurredAtMs(): number {
    const given = this.#fields[this.#start + 5];
    return toInteger(given === '' ? this.#fields[this.#start + 4] : given);
  }

  get occurredAt(): Date {
    return new Date(this.occurredAtMs);
  }

  /** The tags as they are stored. */
  get tags(): string | null {
    return (this.#fields[this.#start + 6] as string | null) || null;
  }

  get identifiers(): Tags {
    return groupTags(this.#tagList(), 'i');
  }

  get metadata(): Tags {
    return groupTags(this.#tagList(), 'm');
  }

  get payload(): string {
    return this.#fields[this.#start + 7] as string;
  }

  /** The event's data, for the caller alone. Say `shared` when others will ask too: it is then decoded once and copied. */
  data<Data>(event: EventType<Data>, shared = false): Data {
    if (!shared) return event.decode(this);
    if (this.#decodedAs !== event) {
      this.#decoded = event.decode(this);
      this.#decodedAs = event;
    }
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

/** `Number()` of a slice of a page leaves compiled code, and takes several times as long. */
function toInteger(field: unknown): number {
  if (typeof field !== 'string' || field[0] === '-') return Number(field);
  let value = 0;
  for (let index = 0; index < field.length; index++) value = value * 10 + field.charCodeAt(index) - 48;
  return value;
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
