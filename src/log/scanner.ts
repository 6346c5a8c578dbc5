import { randomUUID } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { LogPosition, LogStore, OutboxPeek } from '../db/log-store.js';
import { FIELDS_PER_EVENT, LogEntry, TENANT_FIELD, TYPE_FIELD } from './log-entry.js';

/** Small enough to be folded between two turns of the event loop. */
const MAX_BYTES = 4 * 2 ** 20;
const FIRST_WINDOW = 2048;
const UNIT_SEPARATOR = '\u001f';

export interface LogPage extends LogPosition, OutboxPeek {
  /** In log order. */
  readonly entries: readonly LogEntry[];
  /** The page holds every wanted event up to this sequence. */
  readonly through: number;
  readonly bytes: number;
}

/**
 * Reads the log across tenants, in pages of bounded size. Sequences are gapless, so a page is a window of them, which
 * widens while the wanted events are rare or small and narrows when they are not.
 */
export class Scanner {
  readonly #store: LogStore;
  readonly #types: readonly string[] | null;
  readonly #tenant: string | null;
  #window = FIRST_WINDOW;
  #dense = false;

  /** `types` is null for every type. A list of them can be narrowed to one `tenant`. */
  constructor(store: LogStore, types: readonly string[] | null, tenant: string | null = null) {
    this.#tenant = tenant;
    this.#store = store;
    this.#types = types;
  }

  async page(after: number, limit = Number.POSITIVE_INFINITY, outboxOf?: string): Promise<LogPage> {
    for (let separator = UNIT_SEPARATOR; ; ) {
      const until = Math.min(after + this.#window, limit);
      // One event is read whatever its size.
      const maxBytes = until - after > 1 ? MAX_BYTES : Number.MAX_SAFE_INTEGER;
      const { storeId, head, count, bytes, text, outboxWaiting } = await this.#store.scan({
        outboxOf,
        types: this.#types,
        tenant: this.#tenant,
        after,
        until,
        maxBytes,
        separator,
        dense: this.#dense,
      });
      const { scanBytes } = this.#store;
      const through = Math.max(after, Math.min(until, head));
      this.#dense = count * 3 > through - after;
      if (through - after === this.#window || bytes > scanBytes) {
        this.#window = Math.max(1, Math.floor((through - after) * Math.min(4, scanBytes / bytes)));
      }
      if (bytes > maxBytes) continue;
      const fields = text === null ? [] : text.split(separator);
      if (fields.length === count * FIELDS_PER_EVENT)
        return {
          storeId,
          head,
          through,
          bytes,
          outboxWaiting,
          entries: toEntries(fields, this.#types, this.#types && this.#tenant),
        };
      // Some text contains the separator. None can contain one that did not exist when it was written.
      separator = `${UNIT_SEPARATOR}${randomUUID()}`;
    }
  }

  /** The pages after `after`, up to `limit` or else to the head that the first one sees. Each is read while the last is used. */
  async *pages(after: number, limit?: number): AsyncGenerator<LogPage> {
    let page = await this.page(after, limit);
    const end = Math.min(limit ?? page.head, page.head);
    while (page.through < Math.min(end, page.head)) {
      const next = this.page(page.through, end);
      // If the caller stops early, nobody waits for it.
      next.catch(() => {});
      // The request leaves only once the event loop turns. On SQLite this is also when the host's other work runs.
      await nextTurn();
      yield page;
      page = await next;
    }
    yield page;
  }
}

function toEntries(fields: string[], types: readonly string[] | null, tenant: string | null): LogEntry[] {
  // Every reader looks the type up, which is quick with the definition's own string and slow with a slice of the page.
  const sole = types?.length === 1 ? types[0] : undefined;
  const known = new Map(types?.map((type) => [type, type]));
  const entries: LogEntry[] = [];
  let ordered = true;
  let last = 0;
  for (let start = 0; start < fields.length; start += FIELDS_PER_EVENT) {
    const type = fields[start + TYPE_FIELD] as string;
    fields[start + TYPE_FIELD] = sole ?? known.get(type) ?? type;
    if (tenant) fields[start + TENANT_FIELD] = tenant;
    const entry = new LogEntry(fields, start);
    ordered &&= entry.sequence > last;
    last = entry.sequence;
    entries.push(entry);
  }
  return ordered ? entries : entries.sort((a, b) => a.sequence - b.sequence);
}
