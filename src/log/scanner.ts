import { randomUUID } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Executor } from '../db/database.js';
import type { LogScans, MarkedPosition, OutboxPeek, ScanRequest, ScanResult } from '../db/log-store.js';
import type { LogEntry } from './log-entry.js';
import { entriesOf, UNIT_SEPARATOR } from './scanned-text.js';

/** Bounds the memory of a page, and of each that is read ahead. */
const MAX_BYTES = 4 * 2 ** 20;
const FIRST_WINDOW = 2048;
const BATCH_EVENTS = 5000;

export interface LogPage extends MarkedPosition, OutboxPeek {
  /** In log order. */
  readonly entries: readonly LogEntry[];
  /** The page holds every wanted event up to this sequence. */
  readonly through: number;
  readonly bytes: number;
}

/** A page as it was read, which `entriesOf` parses. */
export interface Scan {
  readonly request: ScanRequest;
  readonly result: ScanResult;
  readonly through: number;
}

interface Stretch {
  readonly scan: Promise<Scan>;
  readonly until: number;
}

/**
 * Reads the log across tenants, in pages of bounded size. Sequences are gapless, so a page is a window of them, which
 * widens while the wanted events are rare or small and narrows when they are not.
 */
export class Scanner {
  readonly #store: LogScans;
  readonly #types: readonly string[] | null;
  readonly #tenant: string | null;
  readonly #known: ReadonlyMap<string, string>;
  #window = FIRST_WINDOW;
  #dense = false;

  /** `types` is null for every type. A list of them can be narrowed to one `tenant`. */
  constructor(store: LogScans, types: readonly string[] | null, tenant: string | null = null) {
    this.#tenant = tenant;
    this.#store = store;
    this.#types = types;
    this.#known = new Map(types?.map((type) => [type, type]));
  }

  async page(after: number, limit = Number.POSITIVE_INFINITY, outboxOf?: string): Promise<LogPage> {
    return this.#parse(await this.#scan(after, limit, UNIT_SEPARATOR, outboxOf));
  }

  /** The pages after `after`, up to `limit` or else to the head that the first one sees. Some are read ahead. */
  pages(after: number, limit = Number.POSITIVE_INFINITY): AsyncGenerator<LogPage> {
    return this.#follow(after, limit, (scan) => this.#parse(scan));
  }

  /** As `pages`, for another thread to parse. */
  scans(after: number, limit: number): AsyncGenerator<Scan> {
    return this.#follow(after, limit, async (scan) => ({ ...scan, head: scan.result.head }));
  }

  async *#follow<Page extends Pick<LogPage, 'through' | 'head'>>(
    after: number,
    limit: number,
    pageOf: (scan: Scan) => Promise<Page>,
  ): AsyncGenerator<Page> {
    let scan = await this.#scan(after, limit, UNIT_SEPARATOR);
    const end = Math.min(limit, scan.result.head);
    const ahead: Stretch[] = [];
    for (let until = this.#store.scansAhead > 0 ? scan.through : end, asked = until; ; ) {
      while (ahead.length < this.#store.scansAhead && asked < end) {
        const next = this.#begin(asked, Math.min(asked + this.#window, end));
        ahead.push(next);
        asked = next.until;
      }
      // A request leaves only once the event loop turns. On SQLite this is also when the host's other work runs.
      if (ahead.length > 0) await nextTurn();
      const page = await pageOf(scan);
      yield page;
      if (page.through >= Math.min(end, page.head)) return;
      // A stretch with large events takes more than one page.
      const next = page.through < until ? this.#begin(page.through, until) : (ahead.shift() as Stretch);
      [scan, until] = [await next.scan, next.until];
    }
  }

  #begin(after: number, until: number): Stretch {
    const scan = this.#scan(after, until, UNIT_SEPARATOR);
    // If the caller stops early, nobody awaits this read, so its failure must not go unhandled.
    scan.catch(() => {});
    return { scan, until };
  }

  async #scan(after: number, limit: number, separator: string, outboxOf?: string): Promise<Scan> {
    for (;;) {
      const until = Math.min(after + this.#window, limit);
      // One event is read whatever its size.
      const maxBytes = until - after > 1 ? MAX_BYTES : Number.MAX_SAFE_INTEGER;
      const [types, tenant, dense] = [this.#types, this.#tenant, this.#dense];
      const request = { outboxOf, types, tenant, after, until, maxBytes, separator, dense };
      const result = await this.#store.scan(request);
      const { scanBytes } = this.#store;
      const through = Math.max(after, Math.min(until, result.head));
      this.#dense = result.count * 3 > through - after;
      const fitting = Math.floor((through - after) * Math.min(4, scanBytes / (result.bytes || 1)));
      this.#window = Math.max(fitting, result.bytes > scanBytes ? 1 : this.#window);
      if (result.bytes <= maxBytes) return { request, result, through };
    }
  }

  async #parse({ request, result, through }: Scan): Promise<LogPage> {
    const { storeId, head, mark, bytes, outboxWaiting } = result;
    const entries = entriesOf(result, request, this.#known);
    if (entries) return { storeId, head, mark, through, bytes, outboxWaiting, entries };
    // No text can hold a separator that did not exist when it was written.
    return this.#parse(await this.#scan(request.after, through, `${UNIT_SEPARATOR}${randomUUID()}`, request.outboxOf));
  }
}

/** Null stands for every type, and only a list of types can be narrowed to a tenant. */
export type EntryRange = { readonly after: number; readonly through: number } & (
  | { readonly types: readonly string[]; readonly tenant?: string | undefined }
  | { readonly types: readonly string[] | null; readonly tenant?: undefined }
);

/** The events of a range, gathered into batches that are worth a write each. Whoever needs only a few says how many are `wanted`. */
export async function* entryBatches(
  db: Executor,
  range: EntryRange,
  wanted = BATCH_EVENTS,
): AsyncGenerator<LogEntry[]> {
  if (range.after >= range.through) return;
  let [entries, bytes]: [LogEntry[], number] = [[], 0];
  for await (const page of new Scanner(db.log, range.types, range.tenant).pages(range.after, range.through)) {
    entries = entries.concat(page.entries);
    bytes += page.bytes;
    if (entries.length < Math.min(wanted, BATCH_EVENTS) && bytes < MAX_BYTES) continue;
    yield entries;
    [entries, bytes] = [[], 0];
  }
  if (entries.length > 0) yield entries;
}
