import type { Transaction } from '../../db/database.js';
import { changeRules } from '../../log/position.js';
import type { Consumer } from '../../runner/consumer.js';
import { withHistories } from '../../runner/fingerprint/history-check.js';
import { type CodeCheck, eventCodeCheck } from '../../runner/fingerprint/stored-fingerprint.js';
import type { Generation } from '../../runner/generations.js';
import type { Lifecycle, LogModel, TenantRecompute } from '../../runner/read-model.js';
import { handToWriters, hasEvents } from './atomic-build.js';
import { releaseTypes, sweepDocuments } from './drop-documents.js';
import { claimTypes, serveTypes } from './owners.js';
import { type DocumentStep, PROJECTOR_KIND, type Projector, shapeOf } from './projector.js';
import { projectorBatches } from './projector-batch.js';
import { documentsOf, recomputeDocuments } from './recompute-documents.js';

/** A projector as the runner sees it. A generation's documents are rows of the one table, under its id. */
export class ProjectorModel implements LogModel {
  readonly kind = PROJECTOR_KIND;
  readonly codeCheck: CodeCheck;
  readonly name: string;
  readonly version: number;
  readonly shape: string;
  readonly types: readonly string[];
  readonly isAtomic: boolean;
  readonly partitioned: boolean;
  readonly #projector: Projector;

  readonly lifecycle: Lifecycle = {
    create: (tx, generation) => this.#create(tx, generation),
    activate: (tx, generation, _, { acceptLoss }) => this.#activate(tx, generation, acceptLoss),
    drop: releaseTypes,
    sweep: sweepDocuments,
  };

  readonly erasure: TenantRecompute = {
    run: (db, scope) => db.transaction((tx) => this.erasure.runWithin(tx, scope)),
    runWithin: (tx, scope) => recomputeDocuments(tx, this.#projector, scope),
    keysWrittenBy: (entries) => entries.flatMap((entry) => documentsOf(this.#projector, entry)),
  };

  constructor(projector: Projector) {
    this.#projector = projector;
    this.name = projector.definition.name;
    this.version = projector.definition.version;
    this.shape = shapeOf(projector);
    this.types = projector.types;
    // Each step runs twice, so that the fingerprint also has what the code does to a document that exists.
    const singleEvents = eventCodeCheck(projector.types, (entry) =>
      projector.steps(entry).map(({ type, id, next }) => [type, id, next(null), repeat(next)]),
    );
    this.codeCheck = withHistories(singleEvents, projector.types, (entry) => projector.steps(entry));
    this.isAtomic = projector.definition.mode === 'atomic';
    // The writers take over at one position for all tenants.
    this.partitioned = !this.isAtomic;
  }

  async #create(tx: Transaction, generation: Generation): Promise<void> {
    await claimTypes(tx, this.#projector.definition);
    if (generation.state !== 'live') return;
    if (!this.isAtomic || !(await hasEvents(tx, this.#projector))) await this.#activate(tx, generation);
  }

  consumer({ id }: Generation): Consumer {
    return { types: this.#projector.types, begin: projectorBatches(this.#projector, id) };
  }

  async #activate(tx: Transaction, generation: Generation, acceptLoss = false): Promise<void> {
    await changeRules(tx);
    if (this.isAtomic) await handToWriters(tx, this.#projector, generation, acceptLoss);
    await serveTypes(tx, this.#projector.definition, generation.id);
  }
}

/** A handler may rightly refuse the same event twice. */
function repeat(next: DocumentStep['next']): string | null | false {
  try {
    return next(next(null));
  } catch {
    return false;
  }
}
