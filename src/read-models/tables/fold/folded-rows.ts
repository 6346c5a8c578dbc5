import { RowMap } from '../../../db/row-map.js';
import type { Row } from '../../../db/row-shape.js';
import type { Part } from './part.js';
import type { PackedWatch, TieWatch } from './version-ties.js';

export interface PackedRows {
  readonly rows: readonly Row[];
  readonly watches: readonly PackedWatch[];
  readonly distantRepeats: number;
}

/** What a fold holds for one physical table: the table's own rows, or a lookup's snapshots. */
export class FoldedRows {
  readonly rows: RowMap;
  readonly watches: readonly TieWatch[];
  /** How many events have met a row from the first half of those that were held at the time. */
  distantRepeats = 0;
  readonly #merger: Pick<Part, 'merge'>;
  /** From how many events one row can keep texts. */
  readonly #sources: number;
  /** By row, the size of its largest event. A text may be a slice that keeps a whole field of its event alive. */
  readonly #sizes: number[] = [];
  #totalSize = 0;

  constructor(keyLength: number, merger: Pick<Part, 'merge'>, parts: readonly Part[], watches: readonly TieWatch[]) {
    this.rows = new RowMap(keyLength);
    this.watches = watches;
    this.#merger = merger;
    this.#sources = parts.reduce((sum, { columns }) => sum + (columns?.length ?? 1), 0);
  }

  /** An estimate of the memory that it takes beside its values' slots. */
  get bytes(): number {
    return this.watches.reduce((sum, { bytes }) => sum + bytes, this.#totalSize * this.#sources);
  }

  /** Takes in the row that an event of `size` bytes gave, or throws. `set` is the digest of its items. */
  merge(row: Row, size: number, set?: number): void {
    const { rows, watches } = this;
    const count = rows.size;
    const index = rows.add(row, row);
    const held = index < count ? rows.at(index) : undefined;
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
    for (const row of rows) this.rows.add(row, row);
    for (const [at, watch] of this.watches.entries()) watch.unpack(watches[at] as PackedWatch);
  }
}
