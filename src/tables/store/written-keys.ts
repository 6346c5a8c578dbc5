import type { Row, RowAccess, RowShape } from '../../db/row-shape.js';

/** 16 MB, of which the system maps only the pages that are touched. At ten million keys it errs about once in fifty. */
const WORDS = 2 ** 22;

/**
 * A Bloom filter of every key that has gone into a table since it was empty. It spares a rebuild the loads that cannot
 * find anything. It errs only by loading in vain, so a transaction that is rolled back does no harm.
 */
export class WrittenKeys {
  readonly #words = new Int32Array(WORDS);

  /** Loads from `store`, for distinct keys that are about to be written. */
  over(store: RowAccess): Pick<RowAccess, 'loadRows'> {
    return { loadRows: (shape, keys) => this.#load(store, shape, keys) };
  }

  async #load(store: RowAccess, shape: RowShape, keys: readonly Row[]): Promise<(Row | undefined)[]> {
    const isKnown = keys.map((key) => this.#add(key, shape.keyLength));
    const known = keys.filter((_, index) => isKnown[index]);
    const stored = known.length > 0 ? await store.loadRows(shape, known) : [];
    let next = 0;
    return isKnown.map((is) => (is ? stored[next++] : undefined));
  }

  /** Whether it may have been added before. */
  #add(key: Row, length: number): boolean {
    // FNV-1a picks the word, and a second mix of it three bits within.
    let hash = 0x811c9dc5;
    for (let slot = 0; slot < length; slot++) {
      const text = String(key[slot]);
      for (let index = 0; index < text.length; index++) hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193);
    }
    const mixed = Math.imul(hash ^ (hash >>> 15), 0x85ebca6b);
    const bits = (1 << (mixed >>> 27)) | (1 << (mixed >>> 22)) | (1 << (mixed >>> 17));
    const word = hash >>> 10;
    const held = this.#words[word] as number;
    this.#words[word] = held | bits;
    return (held & bits) === bits;
  }
}
