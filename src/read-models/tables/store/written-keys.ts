import type { Transaction } from '../../../db/database.js';
import { hasRows } from '../../../db/keyed-pages.js';
import { hashKey } from '../../../db/row-map.js';
import type { Row, RowAccess, RowShape } from '../../../db/row-shape.js';

/** The filter grows by adding a larger one. The last takes 4 MB, and at ten million keys errs about once in five. */
const FILTER_WORDS = [2 ** 13, 2 ** 17, 2 ** 20];
/** With this many keys for each word, a filter errs about once in two hundred. */
const KEYS_PER_WORD = 1;

/**
 * A Bloom filter of every key that has gone into a table since it was empty. It spares a first catch-up or a rebuild the
 * loads that cannot find anything. It errs only by loading in vain, so a transaction that is rolled back does no harm.
 */
export class WrittenKeys {
  readonly #filters: Int32Array[] = [];
  /** How many more keys the newest filter has room for. */
  #room = 0;
  /** Whether every stored key is in the filter. The first load finds that out. */
  #isComplete: Promise<boolean> | undefined;

  /** Loads from `tx`, for distinct keys that are about to be written. */
  over(tx: Transaction): Pick<RowAccess, 'loadRows'> {
    return { loadRows: (shape, keys, maxBytes) => this.#load(tx, shape, keys, maxBytes) };
  }

  /** Somebody else may have written rows. */
  forget(): void {
    this.#isComplete &&= Promise.resolve(false);
  }

  async #load(tx: Transaction, shape: RowShape, keys: readonly Row[], maxBytes?: number): Promise<(Row | undefined)[]> {
    this.#isComplete ??= hasRows(tx, shape.table).then(
      (isFilled) => !isFilled,
      (error: unknown) => {
        this.#isComplete = undefined;
        throw error;
      },
    );
    if (!(await this.#isComplete)) {
      this.#filters.length = 0;
      return tx.loadRows(shape, keys, maxBytes);
    }
    const known: number[] = [];
    for (let index = 0; index < keys.length; index++)
      if (this.#add(hashKey(keys[index] as Row, 0, shape.keyLength))) known.push(index);
    const found = new Array<Row | undefined>(keys.length).fill(undefined);
    const stored = await tx.loadRows(
      shape,
      known.map((index) => keys[index] as Row),
      maxBytes,
    );
    for (const [at, index] of known.entries()) found[index] = stored[at];
    return found;
  }

  /** Whether it may have been added before. */
  #add(hash: number): boolean {
    // The hash picks a word, and when it is mixed again three bits of that word.
    const mixed = Math.imul(hash, 0x85ebca6b);
    const bits = (1 << (mixed >>> 27)) | (1 << (mixed >>> 22)) | (1 << (mixed >>> 17));
    const filters = this.#filters;
    for (const words of filters) if (((words[hash & (words.length - 1)] as number) & bits) === bits) return true;
    const size = FILTER_WORDS[filters.length];
    if (--this.#room < 0 && size) {
      filters.push(new Int32Array(size));
      this.#room = size * KEYS_PER_WORD;
    }
    const newest = filters.at(-1) as Int32Array;
    const word = hash & (newest.length - 1);
    newest[word] = (newest[word] as number) | bits;
    return false;
  }
}
