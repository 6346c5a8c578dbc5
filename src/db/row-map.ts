import type { Value } from './dialect.js';
import type { Row } from './row-shape.js';

/** Random, so that nobody can choose keys that collide. */
const SEED = (Math.random() * 2 ** 32) | 0;

/** The most lookups that {@link RowMap.warm} takes. */
export const WARM_LOOKUPS = 64;
const STARTS = new Int32Array(WARM_LOOKUPS);

/**
 * Items by the first `keyLength` values of a row, of which the first is the tenant. Each item has an index, which counts
 * up from 0 and never changes.
 *
 * It is a hash table of its own, because every event looks up its row here. A `Map` would need the values joined into
 * one text, and hashes each new text outside the compiled code.
 */
export class RowMap<Item = Row> {
  readonly #keyLength: number;
  /** Each item, followed by the values of its key. Side by side they cost one miss of the processor's cache. */
  readonly #entries: unknown[] = [];
  #size = 0;
  /** Open addressing. Each bucket is a hash, and its item's index plus one. At most half of them are in use. */
  #buckets = new Int32Array(16);
  #lastTenant: Value | undefined;
  #lastTenantHash = 0;

  constructor(keyLength: number) {
    this.#keyLength = keyLength;
  }

  get size(): number {
    return this.#size;
  }

  at(index: number): Item {
    return this.#entries[index * (this.#keyLength + 1)] as Item;
  }

  get(key: Row): Item | undefined {
    const index = this.indexOf(key);
    return index < 0 ? undefined : this.at(index);
  }

  set(key: Row, item: Item): void {
    this.#entries[this.add(key, item) * (this.#keyLength + 1)] = item;
  }

  /** It gives -1 for a key that has no item. */
  indexOf(key: Row): number {
    return (this.#buckets[this.#find(key, this.hash(key)) + 1] as number) - 1;
  }

  /** Adds the item unless the key has one, and gives the key's index. */
  add(key: Row, item: Item, hash = this.hash(key)): number {
    const at = this.#find(key, hash);
    const buckets = this.#buckets;
    if (buckets[at + 1] !== 0) return (buckets[at + 1] as number) - 1;
    this.#entries.push(item);
    for (let slot = 0; slot < this.#keyLength; slot++) this.#entries.push(key[slot]);
    const size = ++this.#size;
    buckets[at] = hash;
    buckets[at + 1] = size;
    if (size * 4 > buckets.length) this.#grow();
    return size - 1;
  }

  /**
   * Reads the memory that adding rows with these hashes will need, in a map of rows. A lookup waits for five misses of
   * the processor's cache, one after the other. In these short loops the misses of many lookups overlap.
   */
  warm(this: RowMap, hashes: Int32Array, count: number): void {
    const [buckets, entries, length] = [this.#buckets, this.#entries, this.#keyLength];
    const mask = buckets.length - 2;
    let [found, sum] = [0, 0];
    for (let at = 0; at < count; at++) STARTS[at] = buckets[((hashes[at] as number) & mask) + 1] as number;
    for (let at = 0; at < count; at++) {
      const hash = hashes[at] as number;
      const taken = buckets[this.#findHash(hash) + 1] as number;
      if (taken !== 0) STARTS[found++] = (taken - 1) * (length + 1);
    }
    for (let at = 0; at < found; at++) if (entries[STARTS[at] as number] === null) sum++;
    for (let at = 0; at < found; at++) {
      const start = STARTS[at] as number;
      const last = entries[start + length];
      sum += (entries[start] as Row).length + (typeof last === 'string' ? last.length : 0);
    }
    for (let at = 0; at < found; at++) {
      const row = entries[STARTS[at] as number] as Row;
      if (row[0] === null || row[row.length >> 1] === null || row[row.length - 1] === null) sum++;
    }
    // The compiler would drop reads whose results go nowhere.
    STARTS[0] = sum;
  }

  /** A tenant's items stand together, and near enough in key order for an index to be walked rather than jumped around. */
  values(): Item[] {
    const [entries, length] = [this.#entries, this.#keyLength];
    const tenants = new Map<unknown, number[]>();
    for (let start = 0; start < entries.length; start += length + 1) {
      const starts = tenants.get(entries[start + 1]);
      if (starts) starts.push(start);
      else tenants.set(entries[start + 1], [start]);
    }
    const byKey = (left: number, right: number): number => {
      let at = 2;
      while (at < length && entries[left + at] === entries[right + at]) at++;
      return (entries[left + at] as string) < (entries[right + at] as string) ? -1 : 1;
    };
    const all: Item[] = [];
    for (const starts of tenants.values()) for (const start of starts.sort(byKey)) all.push(entries[start] as Item);
    return all;
  }

  /** Where the key's bucket is, or else the free one that it would take. */
  #find(key: Row, hash: number): number {
    const buckets = this.#buckets;
    const mask = buckets.length - 2;
    for (let at = hash & mask; ; at = (at + 2) & mask) {
      const taken = buckets[at + 1] as number;
      if (taken === 0 || (buckets[at] === hash && this.#hasKey(taken - 1, key))) return at;
    }
  }

  #findHash(hash: number): number {
    const buckets = this.#buckets;
    const mask = buckets.length - 2;
    let at = hash & mask;
    while (buckets[at + 1] !== 0 && buckets[at] !== hash) at = (at + 2) & mask;
    return at;
  }

  #hasKey(index: number, key: Row): boolean {
    const length = this.#keyLength;
    const start = index * (length + 1) + 1;
    for (let slot = 0; slot < length; slot++) if (this.#entries[start + slot] !== key[slot]) return false;
    return true;
  }

  hash(key: Row): number {
    if (key[0] !== this.#lastTenant) {
      this.#lastTenant = key[0];
      this.#lastTenantHash = hashValue(SEED, key[0] as Value);
    }
    return hashKey(key, 1, this.#keyLength, this.#lastTenantHash);
  }

  #grow(): void {
    const old = this.#buckets;
    const buckets = new Int32Array(old.length * (old.length < 2 ** 16 ? 4 : 2));
    const mask = buckets.length - 2;
    for (let from = 0; from < old.length; from += 2) {
      if (old[from + 1] === 0) continue;
      let at = (old[from] as number) & mask;
      while (buckets[at + 1] !== 0) at = (at + 2) & mask;
      buckets[at] = old[from] as number;
      buckets[at + 1] = old[from + 1] as number;
    }
    this.#buckets = buckets;
  }
}

/** 32 bits that are the same for rows with equal values from `start` to before `end`. They hold only within one thread. */
export function hashKey(key: Row, start: number, end: number, seed = SEED): number {
  let hash = seed;
  for (let slot = start; slot < end; slot++) hash = hashValue(hash, key[slot] as Value);
  return mix(hash, 0);
}

const DOUBLE = new Float64Array(1);
const WORDS = new Int32Array(DOUBLE.buffer);

function hashValue(seed: number, value: Value): number {
  if (typeof value === 'string') {
    let hash = mix(seed, value.length);
    for (let index = 0; index < value.length; index++) hash = mix(hash, value.charCodeAt(index));
    return hash;
  }
  if (typeof value !== 'number') return mix(seed, value ? 1 : 0);
  if ((value | 0) === value) return mix(seed, value);
  DOUBLE[0] = value;
  return mix(mix(seed, WORDS[0] as number), WORDS[1] as number);
}

function mix(hash: number, word: number): number {
  const product = Math.imul(hash ^ word, 0x9e3779b1);
  return product ^ (product >>> 15);
}

export function isSameRow(left: readonly Value[], right: readonly Value[]): boolean {
  for (let slot = 0; slot < left.length; slot++) if (left[slot] !== right[slot]) return false;
  return true;
}
