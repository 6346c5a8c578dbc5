import { TimeSlice } from '../../common/time-slice.js';
import type { Transaction } from '../../db/database.js';
import type { LogEntry } from '../../log/log-entry.js';
import { type EntryRange, entryBatches } from '../../log/scanner.js';
import type { Batch, Park } from '../../runner/consumer.js';
import type { Generation } from '../../runner/generations.js';
import { discardedSequences } from '../../runner/parking.js';
import { BlockedDocuments } from './blocked-documents.js';
import { type BoundStep, DocumentFold, type FoldedDocument } from './document-fold.js';
import type { DocumentStep, Projector } from './projector.js';

const BYTES_PER_FOLD = 8 * 2 ** 20;
/** What a document costs in memory beside its payload. */
const OVERHEAD_BYTES = 500;
const BYTES_PER_WEIGHT = 100;

interface Item {
  readonly entry: LogEntry;
  readonly steps: readonly DocumentStep[];
  /** Set when the projector could not tell which documents the event changes. */
  readonly failure?: { readonly error: unknown };
}

interface BoundItem extends Omit<Item, 'steps'> {
  readonly steps: readonly BoundStep[];
}

/** Begins the batches of one generation, each sized by how large the documents of the last one were. */
export function projectorBatches(projector: Projector, generation: number): () => ProjectorBatch {
  const estimate = { documentBytes: 8192 };
  return () => new ProjectorBatch(projector, generation, estimate);
}

/** Applies a stretch of the log to a generation within `tx`, and skips the discarded events. */
export async function projectWithin(
  tx: Transaction,
  projector: Projector,
  { id, name }: Generation,
  range: Omit<EntryRange, 'types'>,
  park: Park,
): Promise<void> {
  const discarded = await discardedSequences(tx, name);
  const begin = projectorBatches(projector, id);
  for await (const entries of entryBatches(tx, { ...range, types: projector.types })) {
    const batch = begin();
    for (const entry of entries) if (!discarded.has(entry.sequence)) batch.add(entry, false);
    await batch.write(tx, park);
  }
}

/** It parks its own failures, in `write`, because their documents must be blocked in the same transaction. */
class ProjectorBatch implements Batch {
  readonly #projector: Projector;
  readonly #generation: number;
  readonly #estimate: { documentBytes: number };
  readonly #items: Item[] = [];
  #steps = 0;

  constructor(projector: Projector, generation: number, estimate: { documentBytes: number }) {
    this.#projector = projector;
    this.#generation = generation;
    this.#estimate = estimate;
  }

  /** Large documents make short batches, which keeps a transaction, and so SQLite's write-ahead log, small. */
  get weight(): number {
    return (this.#steps * this.#estimate.documentBytes) / BYTES_PER_WEIGHT;
  }

  add(entry: LogEntry, shared: boolean): void {
    let item: Item;
    try {
      item = { entry, steps: this.#projector.steps(entry, shared) };
    } catch (error) {
      item = { entry, steps: [], failure: { error } };
    }
    this.#items.push(item);
    this.#steps += Math.max(item.steps.length, 1);
  }

  async write(tx: Transaction, park: Park): Promise<void> {
    const blocks = await BlockedDocuments.release(
      tx,
      this.#generation,
      this.#items.map(({ entry }) => entry.sequence),
    );
    for (let next = 0; next < this.#items.length; ) {
      const fold = new DocumentFold();
      const items: BoundItem[] = [];
      while (next < this.#items.length && fold.size * this.#estimate.documentBytes < BYTES_PER_FOLD) {
        items.push(this.#bind(fold, this.#items[next++] as Item));
      }
      await blocks.load(tx, fold.documents);
      await fold.load(tx);
      const slice = new TimeSlice();
      for (const { entry, steps, failure } of items) {
        try {
          if (failure) throw failure.error;
          blocks.check(entry.sequence, steps);
          fold.apply(steps);
        } catch (error) {
          park(entry, error);
          blocks.add(
            entry,
            steps.map(({ document }) => document),
          );
        }
        if (slice.isOver()) await slice.next();
      }
      await fold.write(tx);
      if (fold.size > 0) this.#estimate.documentBytes = OVERHEAD_BYTES + averageLength(fold.documents);
    }
    await blocks.write(tx);
  }

  #bind(fold: DocumentFold, { entry, steps, failure }: Item): BoundItem {
    const known = failure ? this.#projector.guessSteps(entry) : steps;
    return { entry, failure, steps: fold.bind(this.#generation, entry.tenantId, known) };
  }
}

function averageLength(documents: readonly FoldedDocument[]): number {
  return documents.reduce((sum, { stored, payload }) => sum + (payload ?? stored ?? '').length, 0) / documents.length;
}
