import type { Transaction } from '../db/database.js';
import type { LogEntry } from '../log/log-entry.js';
import type { Batch, Park } from '../runner/consumer.js';
import { type BoundStep, DocumentFold, type FoldedDocument } from './document-fold.js';
import { Holds } from './holds.js';
import type { Projector } from './projector.js';

/** Bounds how many documents are in memory at once. */
const DOCUMENTS_PER_FOLD = 2000;
const WEIGHT_PER_STEP = 15;

interface Item {
  readonly entry: LogEntry;
  readonly steps: readonly BoundStep[];
  /** When its steps could not even be listed. */
  readonly failure?: { readonly error: unknown; readonly documents: readonly FoldedDocument[] };
}

/** It parks its own failures, in `write`, because their documents must be held in the same transaction. */
export class ProjectorBatch implements Batch {
  weight = 0;
  readonly #projector: Projector;
  readonly #generation: number;
  readonly #runs: { fold: DocumentFold; items: Item[] }[] = [];

  constructor(projector: Projector, generation: number) {
    this.#projector = projector;
    this.#generation = generation;
  }

  add(entry: LogEntry, shared: boolean): void {
    let run = this.#runs.at(-1);
    if (!run || run.fold.size >= DOCUMENTS_PER_FOLD) {
      run = { fold: new DocumentFold(), items: [] };
      this.#runs.push(run);
    }
    const { fold, items } = run;
    try {
      const steps = fold.bind(this.#generation, entry.tenantId, this.#projector.steps(entry, shared));
      items.push({ entry, steps });
      this.weight += WEIGHT_PER_STEP * Math.max(steps.length, 1);
    } catch (error) {
      const documents = this.#projector
        .guessDocuments(entry)
        .map((key) => fold.include(this.#generation, entry.tenantId, key));
      items.push({ entry, steps: [], failure: { error, documents } });
      this.weight += WEIGHT_PER_STEP;
    }
  }

  async write(tx: Transaction, park: Park): Promise<void> {
    const holds = new Holds(this.#generation);
    await holds.load(
      tx,
      this.#runs.flatMap(({ items }) => items.map(({ entry }) => entry)),
      this.#runs.flatMap(({ fold }) => fold.documents),
    );
    for (let run = this.#runs.shift(); run; run = this.#runs.shift()) {
      const { fold, items } = run;
      await fold.load(tx);
      for (const { entry, steps, failure } of items) {
        try {
          if (failure) throw failure.error;
          holds.check(entry.sequence, steps);
          fold.apply(steps);
        } catch (error) {
          park(entry, error);
          holds.add(entry, failure?.documents ?? steps.map(({ document }) => document));
        }
      }
      await fold.write(tx);
    }
    await holds.write(tx);
  }
}
