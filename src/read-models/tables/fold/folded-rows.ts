import { RowMap, WARM_LOOKUPS } from '../../../db/row-map.js';
import type { Row } from '../../../db/row-shape.js';
import type { Part } from './part.js';
import type { PackedWatch, TieWatch } from './version-ties.js';

export interface PackedRows {
  readonly rows: readonly Row[];
  readonly watches: readonly PackedWatch[];
  readonly distantRepeats: number;
}

const HASHES = new Int32Array(WARM_LOOKUPS);

/** What a fold holds for one physical table: the table's own rows, or a lookup's snapshots. */
export class FoldedRows {
  readonly watches: readonly TieWatch[];
  /** How many events have met a row from the first half of those that were held at the time. */
  distantRepeats = 0;
  readonly #rows: RowMap;
  readonly #merger: Pick<Part, 'merge'>;
  /** From how many events one row can keep texts. */
  readonly #sources: number;
  /** By row, the size of its largest event. A text may be a slice that keeps a whole field of its event alive. */
  readonly #sizes: number[] = [];
  #totalSize = 0;
  #conflict: { readonly error: unknown } | undefined;
  /** Rows are merged several at a time, so that their lookups overlap. These are the arguments of those that wait. */
  readonly #waiting: (Row | number | undefined)[] = [];
  #count = 0;

  constructor(keyLength: number, merger: Pick<Part, 'merge'>, parts: readonly Part[], watches: readonly TieWatch[]) {
    this.#rows = new RowMap(keyLength);
    this.watches = watches;
    this.#merger = merger;
    this.#sources = parts.reduce((sum, { columns }) => sum + (columns?.length ?? 1), 0);
  }

  get rows(): RowMap {
    this.#mergeWaiting();
    return this.#rows;
  }

  set conflict(conflict: { readonly error: unknown } | undefined) {
    this.#conflict = conflict;
  }

  /** Set when two rows could not be merged. */
  get conflict(): { readonly error: unknown } | undefined {
    this.#mergeWaiting();
    return this.#conflict;
  }

  /** An estimate of the memory that it takes beside its values' slots. */
  get bytes(): number {
    this.#mergeWaiting();
    return this.watches.reduce((sum, { bytes }) => sum + bytes, this.#totalSize * this.#sources);
  }

  /** Takes in the row that an event of `size` bytes gave. `set` is the digest of its items. */
  add(row: Row, size: number, set?: number): void {
    const at = 3 * this.#count;
    this.#waiting[at] = row;
    this.#waiting[at + 1] = size;
    this.#waiting[at + 2] = set;
    if (++this.#count === WARM_LOOKUPS) this.#mergeWaiting();
  }

  pack(): PackedRows {
    const { rows, watches, distantRepeats } = this;
    return {
      rows: Array.from({ length: rows.size }, (_, index) => rows.at(index)),
      watches: watches.map((watch) => watch.pack()),
      distantRepeats,
    };
  }

  /** It must be empty, and takes no events afterwards. */
  unpack({ rows, watches, distantRepeats }: PackedRows): void {
    this.distantRepeats = distantRepeats;
    for (const row of rows) this.#rows.add(row, row);
    for (const [at, watch] of this.watches.entries()) watch.unpack(watches[at] as PackedWatch);
  }

  #mergeWaiting(): void {
    const [rows, waiting] = [this.#rows, this.#waiting];
    const count = this.#count;
    if (count === 0) return;
    this.#count = 0;
    for (let at = 0; at < count; at++) HASHES[at] = rows.hash(waiting[3 * at] as Row);
    rows.warm(HASHES, count);
    for (let at = 0; at < count; at++) {
      const set = waiting[3 * at + 2] as number | undefined;
      try {
        this.#merge(waiting[3 * at] as Row, HASHES[at] as number, waiting[3 * at + 1] as number, set);
      } catch (error) {
        this.#conflict ??= { error };
      }
    }
  }

  #merge(row: Row, hash: number, size: number, set: number | undefined): void {
    const { watches } = this;
    const count = this.#rows.size;
    const index = this.#rows.add(row, row, hash);
    const held = index < count ? this.#rows.at(index) : undefined;
    // Looking up the row's size would often miss the processor's cache, so an event of a usual size is not counted.
    if (!held || size * count > 2 * this.#totalSize) this.#noteSize(index, size);
    for (let at = 0; at < watches.length; at++) (watches[at] as TieWatch).offer(index, held, row, set);
    if (!held) return;
    if (index * 2 < count) this.distantRepeats++;
    this.#merger.merge(held, row);
  }

  #noteSize(index: number, size: number): void {
    const largest = this.#sizes[index] ?? 0;
    this.#sizes[index] = Math.max(size, largest);
    this.#totalSize += Math.max(size - largest, 0);
  }
}
