import { DiascopeError, locate } from '../../common/errors.js';
import { show } from '../../common/text.js';
import { TimeSlice } from '../../common/time-slice.js';
import type { Database } from '../../db/database.js';
import { UNOWNED } from '../../db/document-rows.js';
import type { EventRecord } from '../../db/log-store.js';
import { DocumentConflictError, placeOf } from '../../log/document-changes.js';
import { closedTenants, type Move, movedError } from '../../log/moved-tenants.js';
import type { PendingWrite } from '../../log/pending-write.js';
import { toEntry } from '../../log/to-record.js';
import type { WritePlan, WriteRules } from '../../log/write-rules.js';
import { type BoundStep, DocumentFold } from './document-fold.js';
import { type AtomicOwner, loadOwners, notBuiltError, ownedError } from './owners.js';
import { type Projector, ProjectorFailedError, shapeOf } from './projector.js';

interface Duty extends AtomicOwner {
  /** This process's projector of that name, whatever its version. */
  readonly local: Projector | undefined;
  readonly canRun: boolean;
}

interface Application {
  readonly index: number;
  readonly event: EventRecord;
  readonly projector: string;
  readonly steps: readonly BoundStep[];
}

/** Keeps writers off projectors' documents and moved tenants, and runs the atomic projectors over each commit group. */
export class OwnershipRules implements WriteRules {
  revision = 0;
  readonly #db: Database;
  readonly #projectors: readonly Projector[];
  /** The projector of each owned type of document. */
  #owners = new Map<string, string>();
  #served = new Map<string, number>();
  /** By type of event. */
  #duties = new Map<string, Duty[]>();
  #closed = new Map<string, Move['state']>();

  constructor(db: Database, projectors: readonly Projector[]) {
    this.#db = db;
    this.#projectors = projectors;
  }

  async refresh(): Promise<void> {
    const { revision, byType, served, atomic } = await loadOwners(this.#db);
    // Read after the revision, so that a change in between fails the next commit.
    this.#closed = await closedTenants(this.#db);
    this.revision = revision;
    this.#owners = byType;
    this.#served = served;
    this.#duties = new Map();
    for (const owner of atomic) {
      const local = this.#projectors.find(({ definition }) => definition.name === owner.projector);
      const canRun = local?.definition.version === owner.version && shapeOf(local) === owner.shape;
      const duty = { ...owner, local, canRun };
      for (const type of owner.events) this.#duties.set(type, [...(this.#duties.get(type) ?? []), duty]);
    }
  }

  plan(
    writes: readonly PendingWrite[],
    documents: Pick<Database, 'loadRows'> = this.#db,
  ): Promise<WritePlan> | undefined {
    for (const write of writes)
      for (const change of write.documents)
        if (change.operation === 'check') change.generation = this.#served.get(change.type) ?? UNOWNED;
    const hasClosed = this.#closed.size > 0 && writes.some(({ tenant }) => this.#closed.has(tenant));
    return this.#owners.size === 0 && !hasClosed ? undefined : this.#plan(writes, documents);
  }

  async #plan(writes: readonly PendingWrite[], documents: Pick<Database, 'loadRows'>): Promise<WritePlan> {
    const fold = new DocumentFold();
    const applications: Application[] = [];
    const slice = new TimeSlice();
    for (const [index, write] of writes.entries()) {
      try {
        const closed = this.#closed.get(write.tenant);
        if (closed) throw movedError(write.tenant, closed);
        this.#checkDocuments(write, fold);
        for (const event of write.fresh) {
          this.#prepare(write, index, event, fold, applications);
          if (slice.isOver()) await slice.next();
        }
      } catch (error) {
        return { documents: [], refusal: { index, error } };
      }
    }
    await fold.load(documents);
    slice.restart();
    for (const { index, event, projector, steps } of applications) {
      if (slice.isOver()) await slice.next();
      try {
        fold.apply(steps);
      } catch (cause) {
        return {
          documents: [],
          refusal: { index, error: failure(writes[index] as PendingWrite, event, projector, cause) },
        };
      }
    }
    return { documents: fold.records() };
  }

  #checkDocuments({ tenant, documents }: PendingWrite, ahead: DocumentFold): void {
    for (const change of documents) {
      const owner = this.#owners.get(change.type);
      if (!owner) continue;
      if (change.operation !== 'check') throw locate(ownedError(change.type, owner), placeOf(change));
      // The commit would check it as it was before the writes ahead. This refusal only puts it off until they are stored.
      if (ahead.has(tenant, change)) throw new DocumentConflictError(change);
    }
  }

  #prepare(
    write: PendingWrite,
    index: number,
    event: EventRecord,
    fold: DocumentFold,
    applications: Application[],
  ): void {
    for (const duty of this.#duties.get(event.type) ?? []) {
      const { local, projector, generation } = duty;
      if (!local || !duty.canRun) throw cannotRun(duty, event.type);
      try {
        const steps = fold.bind(generation, event.tenant, local.steps(toEntry(event, 0, 0)));
        applications.push({ index, event, projector, steps });
      } catch (cause) {
        throw failure(write, event, projector, cause);
      }
    }
  }
}

function failure(write: PendingWrite, event: EventRecord, projector: string, cause: unknown): unknown {
  return locate(
    new ProjectorFailedError(projector, `this ${event.type} event`, cause),
    `events[${write.indexOf(event)}]`,
  );
}

function cannotRun({ projector, version, local }: Duty, type: string): DiascopeError {
  if (local && local.definition.version > version) return notBuiltError(projector);
  const has = !local
    ? 'Add it to `projectors` in the config of every process that writes them, or drop it with `diascope drop-projector`'
    : local.definition.version < version
      ? `This process has version ${local.definition.version}: deploy the newer one`
      : 'This process defines it differently: raise its `version`';
  const needs = `${show(type)} events must be written with version ${version} of the atomic projector ${projector}`;
  return new DiascopeError('PROJECTOR_MISSING', `${needs}. ${has}.`);
}
