import type { Transaction } from '../../../db/database.js';
import type { PipelinedTransaction } from '../../../db/pipelined.js';
import { RecentRows } from '../../../db/recent-rows.js';
import type { Row } from '../../../db/row-shape.js';
import type { LogEntry } from '../../../log/log-entry.js';
import type { Batch } from '../../../runner/consumer.js';
import type { Fold, PackedFold } from '../fold/fold.js';
import type { TableWriter } from './table-writer.js';
import type { WrittenKeys } from './written-keys.js';

/** Once events come back to this share of the rows, a larger batch saves more than it costs. */
const WORTHWHILE_REPEATS = 0.02;

/** What the batches of one generation pass on to the next. */
export interface BatchMemory {
  /** Set if the generation was new when they began. */
  readonly written: WrittenKeys | undefined;
  /** The share of the last batch's rows that were stored already. */
  storedShare: number;
  /** Made by the first small batch, and dropped whenever anything else may have written to the table. */
  recent?: RecentRows | undefined;
}

/** A table's batch is a fold, which its writer merges with the stored rows. */
export class TableBatch implements Batch {
  readonly #fold: Fold;
  readonly #writer: TableWriter;
  readonly #memory: BatchMemory | undefined;
  #keys: readonly Row[] | undefined;
  #prefetchedIn: Transaction | undefined;

  constructor(fold: Fold, writer: TableWriter, memory: BatchMemory | undefined) {
    this.#fold = fold;
    this.#writer = writer;
    this.#memory = memory;
  }

  get weight(): number {
    return this.#fold.weight;
  }

  get bytes(): number {
    return this.#fold.bytes;
  }

  get gainsFromGrowing(): boolean {
    return Math.max(this.#fold.distantRepeatsPerRow, this.#memory?.storedShare ?? 0) >= WORTHWHILE_REPEATS;
  }

  add(entry: LogEntry, shared: boolean): void {
    this.#fold.add(entry, shared);
  }

  pack(): unknown {
    return this.#fold.pack();
  }

  unpack(packed: unknown): void {
    this.#fold.unpack(packed as PackedFold);
  }

  isReady(): boolean {
    this.#keys ??= this.#fold.rows.values();
    return this.#memory?.recent?.get(this.#keys) !== undefined;
  }

  prefetch(tx: PipelinedTransaction): void {
    const { rows } = this.#writer.storage;
    if (this.#memory) this.#memory.recent ??= new RecentRows(rows.keyLength);
    tx.prefetchRows(rows, this.#keys ?? this.#fold.rows.values(), this.#memory?.recent);
    this.#prefetchedIn = tx;
  }

  async write(tx: Transaction): Promise<void> {
    if (this.#memory && tx !== this.#prefetchedIn) this.#memory.recent = undefined;
    const storedShare = await this.#writer.write(tx, this.#fold, this.#memory?.written);
    if (this.#memory) this.#memory.storedShare = storedShare;
  }
}
