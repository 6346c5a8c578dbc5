import { appendFileSync, existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import type { FirstSends, SendJournal } from '../database.js';

/** The file grows to twice this size, and is then cut back to it. */
const KEPT_BYTES = 16 * 2 ** 20;

/** A file beside the store, with a line of JSON for each page. It stays in place when the store is copied back. */
export class SendsFile implements SendJournal {
  readonly #path: string;

  constructor(store: string) {
    this.#path = `${store}-sends`;
  }

  append(page: FirstSends): void {
    try {
      appendFileSync(this.#path, lineOf(page), { mode: 0o600 });
      if (statSync(this.#path).size > 2 * KEPT_BYTES) this.rewrite((same) => same);
    } catch {
      // A full disk or a read-only folder must not stop the feed.
    }
  }

  read(): FirstSends[] {
    if (!existsSync(this.#path)) return [];
    const lines = readFileSync(this.#path, 'utf8').split('\n');
    return lines.flatMap((line) => {
      try {
        return [JSON.parse(line) as FirstSends];
      } catch {
        // A crash, or the cut, has left part of a line.
        return [];
      }
    });
  }

  rewrite(change: (page: FirstSends) => FirstSends): void {
    if (!existsSync(this.#path)) return;
    const pages = this.read().map(change);
    // A page without keys only tells how far its stream has been. One of each stream goes last, where no cut reaches it.
    const newest = new Map(pages.map((page) => [page.stream, { ...page, keys: [] }]));
    const kept = [...pages.filter(({ keys }) => keys.length > 0), ...newest.values()];
    writeFileSync(this.#path, Buffer.from(kept.map(lineOf).join('')).subarray(-KEPT_BYTES));
  }
}

/** The line break comes first, so that a line which was cut short spoils no other. */
const lineOf = (page: FirstSends): string => `\n${JSON.stringify(page)}`;
