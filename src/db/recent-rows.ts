import { LRUCache } from 'lru-cache';
import { detached } from '../common/text.js';
import type { Row } from './row-shape.js';
import { bytesOfRow } from './wide-rows.js';

/** About a thousand rows of the usual width. */
export const RECENT_BYTES = 2 ** 18;

/**
 * The rows of one table that pipelined transactions have lately committed. Live writes tend to come back to them, and
 * then need no load. Its owner must replace it whenever anything else may have written to the table.
 */
export class RecentRows {
  readonly #keyLength: number;
  readonly #rows = new LRUCache<string, Row>({ maxSize: RECENT_BYTES, sizeCalculation: bytesOfRow });

  constructor(keyLength: number) {
    this.#keyLength = keyLength;
  }

  /** Undefined unless it has them all. */
  get(keys: readonly Row[]): Row[] | undefined {
    const rows = keys.map((key) => this.#rows.get(this.#textOf(key)));
    return rows.includes(undefined) ? undefined : (rows as Row[]);
  }

  /** Call it before the rows are written, since a commit that reports a failure may have succeeded. */
  delete(keys: readonly Row[]): void {
    for (const key of keys) this.#rows.delete(this.#textOf(key));
  }

  add(row: Row): void {
    // A text may be a slice that would keep a far longer one alive.
    const own = row.map((value) => (typeof value === 'string' ? detached(value) : value));
    this.#rows.set(this.#textOf(own), own);
  }

  /** No stored text has U+0000. */
  #textOf(key: Row): string {
    return key.slice(0, this.#keyLength).join('\0');
  }
}
