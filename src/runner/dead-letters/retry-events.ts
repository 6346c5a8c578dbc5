// A retry applies dead letters as an ordinary batch. To count once, it deletes them in the batch's transaction, where a
// scan would move a checkpoint. If one is already gone, the retry has lost a race, writes nothing and looks again. Two
// kinds of event depend on their place in the log: those before a replay barrier, and version ties. For them the batch
// is a dry run. Events that pass it stay parked until their tenant is recomputed with them in place.

import type { Database } from '../../db/database.js';
import { payloadBytesAt, readEventsAt } from '../../log/read-entries.js';
import { CheckpointMovedError, fenceGeneration } from '../checkpoints.js';
import { addEach, applyOrPark, type Batch, type Consumer } from '../consumer.js';
import type { Generation } from '../generations.js';
import { Parking } from '../parking.js';
import type { LogModel } from '../read-model.js';
import { deadLetterPages, deleteDeadLetters, type ParkedEvent, selectDeadLetters } from './dead-letter-rows.js';
import type { Selection } from './source.js';

const EVENTS_PER_BATCH = 250;
const BYTES_PER_BATCH = 32 * 2 ** 20;
/** Thrown to roll a dry run back. */
const DRY_RUN = Symbol('dry run');

/** Retries the dead letters of one generation. */
export class EventRetry {
  /** The sequences that it has dealt with, and among them those that are parked again. */
  readonly tried = new Set<number>();
  readonly failed = new Set<number>();
  /** By tenant, the sequences that have only passed a dry run. */
  readonly #passed = new Map<string, Set<number>>();
  readonly #db: Database;
  readonly #model: LogModel;
  readonly #generation: Generation;
  readonly #consumer: Consumer;
  readonly #signal: AbortSignal;

  constructor(db: Database, model: LogModel, generation: Generation, signal: AbortSignal) {
    this.#db = db;
    this.#generation = generation;
    this.#model = model;
    this.#consumer = model.consumer(generation);
    this.#signal = signal;
  }

  async run(selection: Selection): Promise<void> {
    for (let after = 0; ; ) {
      const page = await selectDeadLetters(this.#db, this.#generation.id, selection, after, EVENTS_PER_BATCH);
      if (page.length === 0) break;
      const deadLetters = await this.#fitting(page);
      try {
        await applyOrPark(
          deadLetters,
          (some) => this.#apply(some),
          (event, error) => this.#parkAgain(event, error),
        );
        after = (deadLetters.at(-1) as ParkedEvent).sequence;
      } catch (error) {
        if (!(error instanceof CheckpointMovedError)) throw error;
      }
    }
    if (this.#passed.size === 0) return;
    await this.#model.replay?.applyInPlace({ db: this.#db, signal: this.#signal }, this.#generation, this.#passed);
    for (const [tenantId, passed] of this.#passed) {
      for await (const left of deadLetterPages(this.#db, this.#generation.id, { tenantId }, EVENTS_PER_BATCH))
        for (const { sequence } of left) if (passed.has(sequence)) this.failed.add(sequence);
    }
  }

  /** The first of the dead letters, whose events fit in one batch. */
  async #fitting(deadLetters: readonly ParkedEvent[]): Promise<readonly ParkedEvent[]> {
    const bytes = await payloadBytesAt(
      this.#db,
      deadLetters.map(({ sequence }) => sequence),
    );
    return bytes > BYTES_PER_BATCH && deadLetters.length > 1
      ? this.#fitting(deadLetters.slice(0, deadLetters.length >> 1))
      : deadLetters;
  }

  #parkAgain({ sequence, tenant, type }: ParkedEvent, error: unknown): Promise<void> {
    const parking = new Parking(this.#generation.id);
    parking.park({ sequence, tenantId: tenant, type }, error);
    return this.#commit([sequence], parking);
  }

  /** An erased event is not read, so its dead letter just goes. */
  async #apply(deadLetters: readonly ParkedEvent[]): Promise<void> {
    this.#signal.throwIfAborted();
    const sequences = deadLetters.map(({ sequence }) => sequence);
    const batch = this.#consumer.begin();
    const parking = new Parking(this.#generation.id);
    await addEach(batch, await readEventsAt(this.#db, sequences), parking.park);
    await batch.deliver?.(parking.park, this.#signal);
    try {
      // Folding a tenant again would call all of a consumer's handlers, and a table in another store cannot do it.
      const hasTie = !this.#consumer.alone && deadLetters.some(({ code }) => code === 'VERSION_TIE');
      await this.#commit(sequences, parking, batch, hasTie);
    } catch (error) {
      if (error !== DRY_RUN) throw error;
      if (parking.count > 0)
        await this.#commit(
          sequences.filter((sequence) => parking.has(sequence)),
          parking,
        );
      for (const { sequence, tenant } of deadLetters.filter(({ sequence }) => !parking.has(sequence))) {
        this.tried.add(sequence);
        this.#passed.set(tenant, (this.#passed.get(tenant) ?? new Set<number>()).add(sequence));
      }
    }
  }

  async #commit(sequences: readonly number[], parking: Parking, batch?: Batch, isDryRun = false): Promise<void> {
    await this.#db.transaction(async (tx) => {
      await fenceGeneration(tx, this.#generation.id);
      this.#consumer.changes?.forget();
      if ((await deleteDeadLetters(tx, this.#generation.id, sequences)) < sequences.length)
        throw new CheckpointMovedError();
      await batch?.write?.(tx, parking.park);
      const first = sequences.find((sequence) => !parking.has(sequence));
      if (first !== undefined && (isDryRun || first <= ((await this.#model.replay?.lastBarrier(tx)) ?? 0)))
        throw DRY_RUN;
      await parking.write(tx);
    });
    for (const sequence of sequences) {
      this.tried.add(sequence);
      if (parking.has(sequence)) this.failed.add(sequence);
      else this.failed.delete(sequence);
    }
  }
}
