import type { Transaction } from '../db/database.js';
import type { Consumer } from '../runner/consumer.js';
import type { Generation } from '../runner/generations.js';
import type { ReadModel } from '../runner/read-model.js';
import { handToWriters, hasEvents } from './atomic-build.js';
import { dropDocuments } from './drop-documents.js';
import { changeRules, claimTypes, serveTypes } from './owners.js';
import type { Projector } from './projector.js';
import { projectorBatches } from './projector-batch.js';
import { shapeOf } from './projector-shape.js';

/** A projector as the runner sees it. A generation's documents are rows of the one table, under its id. */
export class ProjectorModel implements ReadModel {
  readonly kind = 'projector';
  readonly drop = dropDocuments;
  readonly name: string;
  readonly version: number;
  readonly shape: string;
  readonly isAtomic: boolean;
  readonly partitioned: boolean;
  readonly #projector: Projector;

  constructor(projector: Projector) {
    this.#projector = projector;
    this.name = projector.definition.name;
    this.version = projector.definition.version;
    this.shape = shapeOf(projector);
    this.isAtomic = projector.definition.mode === 'atomic';
    // The writers take over at one position for all tenants.
    this.partitioned = !this.isAtomic;
  }

  async create(tx: Transaction, generation: Generation): Promise<void> {
    await claimTypes(tx, this.#projector.definition);
    if (generation.state !== 'live') return;
    if (!this.isAtomic || !(await hasEvents(tx, this.#projector))) await this.activate(tx, generation);
  }

  consumer({ id }: Generation): Consumer {
    return { types: this.#projector.types, begin: projectorBatches(this.#projector, id) };
  }

  async activate(tx: Transaction, generation: Generation): Promise<void> {
    await changeRules(tx);
    if (this.isAtomic) await handToWriters(tx, this.#projector, generation);
    await serveTypes(tx, this.#projector.definition, generation.id);
  }
}
