// Group commit. While one group is at the database, new writes queue, and go together as the next.
//
//   queued ─▶ in a group ─▶ every check holds: all stored
//                 ▲      └▶ a check fails: nothing stored; the writes at fault are answered
//                 └──────── and the rest try again

import { setImmediate as nextTurn } from 'node:timers/promises';
import { closedError } from '../common/errors.js';
import type { Database } from '../db/database.js';
import { DOCUMENTS, documentKey } from '../db/document-rows.js';
import type { CommitOutcome, LogCommit, MarkedPosition } from '../db/log-store.js';
import { nextStamp } from '../db/stamps.js';
import { type CheckedCondition, ConditionFailedError } from './append-condition.js';
import { type Basis, erasedBasisError, findErased } from './basis.js';
import { CommitGroup } from './commit-group.js';
import { DocumentConflictError, type DocumentVersions } from './document-changes.js';
import type { AppendedEvent, PendingWrite, Withdrawal } from './pending-write.js';
import { findStoredIds } from './stored-ids.js';
import type { TaggedLog } from './tagging/tagged-log.js';
import { NO_RULES, type WriteRules } from './write-rules.js';

export interface Written {
  readonly storeId: string;
  readonly events: readonly AppendedEvent[];
  readonly documents: DocumentVersions;
}

export interface Committed extends Written {
  /** Its commit's, for a write of documents alone. */
  readonly stamp?: number | undefined;
}

interface Waiting {
  readonly write: PendingWrite;
  readonly resolve: (written: Committed) => void;
  readonly reject: (error: unknown) => void;
}

/** Work that runs between two commits, with no write beside it. It answers its own caller, and never rejects. */
type ExclusiveWork = () => Promise<void>;

export class Writer {
  rules: WriteRules = NO_RULES;
  /** Hears of events that are left out because their ids or causes are erased. The outbox and sources have no caller to tell. */
  onErased: (tenant: string, ids: readonly string[], erased: 'ids' | 'causes') => void = () => {};
  readonly tagged: TaggedLog;
  readonly #db: Database;
  readonly #queue: (Waiting | ExclusiveWork)[] = [];
  /** As of the last commit. Every commit checks it. */
  #storeId: string;
  /** The limit on a group falls at a refusal, and then doubles. Otherwise each refusal would replan the whole queue. */
  #maxWrites = Number.POSITIVE_INFINITY;
  #draining: Promise<void> | undefined;
  #closed = false;

  constructor(db: Database, tagged: TaggedLog, storeId: string) {
    this.tagged = tagged;
    this.#db = db;
    this.#storeId = storeId;
  }

  /** How many writes are queued. */
  get queued(): number {
    return this.#queue.length;
  }

  write(write: PendingWrite): Promise<Committed> {
    if (this.#closed) return Promise.reject(closedError());
    if (write.conditions.length > 0 && this.tagged.source.catalog.hasUpcasts)
      write.conditions = write.conditions.map((each) => ({ ...each, selectors: this.tagged.widen(each.selectors) }));
    return new Promise((resolve, reject) => {
      this.#queue.push({ write, resolve, reject });
      this.#draining ??= this.#drain();
    });
  }

  /** Runs `work` after the writes that are queued and before later ones. It must not wait for a write. */
  alone<Result>(work: () => Promise<Result>, signal?: Withdrawal): Promise<Result> {
    if (this.#closed) return Promise.reject(closedError());
    return new Promise((resolve, reject) => {
      const start = async (): Promise<Result> => {
        signal?.throwIfAborted();
        return work();
      };
      this.#queue.push(() => start().then(resolve, reject));
      this.#draining ??= this.#drain();
    });
  }

  /** Completes the writes that are queued, and refuses later ones. */
  async close(): Promise<void> {
    this.#closed = true;
    await this.#draining;
  }

  async #drain(): Promise<void> {
    while (this.#queue.length > 0) {
      // Writers that this same turn of the event loop woke join the group. No timer is waited for.
      await nextTurn();
      if (typeof this.#queue[0] === 'function') await (this.#queue.shift() as ExclusiveWork)();
      let group = this.#takeGroup();
      try {
        while (group.length > 0) group = await this.#attempt(group);
      } catch (error) {
        for (const { reject } of group) reject(error);
      }
    }
    this.#draining = undefined;
  }

  #takeGroup(): Waiting[] {
    const group = new CommitGroup();
    const end = this.#queue.findIndex(
      (next, index) => index >= this.#maxWrites || typeof next === 'function' || !group.admit(next.write),
    );
    this.#maxWrites *= 2;
    return answerFailing(this.#queue.splice(0, end < 0 ? this.#queue.length : end) as Waiting[], (write) =>
      write.signal?.throwIfAborted(),
    );
  }

  /** Tries to commit the group, and gives those of its writes that still have no answer. */
  async #attempt(group: Waiting[]): Promise<Waiting[]> {
    const storeId = this.#storeId;
    const rules = this.rules.revision;
    const isUnchecked = ({ write: { basis } }: Waiting): boolean => basis !== undefined && basis.revision !== rules;
    if (group.some(isUnchecked)) return this.#checkBases(group, group.filter(isUnchecked), rules);
    const planning = this.rules.plan(group.map(({ write }) => write));
    const { documents: planned = [], refusal } = planning ? await planning : {};
    if (refusal) {
      // A refusal is final only once the writes ahead of it have succeeded or failed.
      this.#maxWrites = refusal.index + 2;
      this.#queue.unshift(...group.splice(Math.max(refusal.index, 1)));
      if (refusal.index > 0) return group;
    }
    const writes = group.map(({ write }) => write);
    const unseen = flatten(writes, ({ conditions }) => conditions).filter(
      ({ position }) => position && !(position.storeId === storeId && this.#db.history.hasSeen(position)),
    );
    const lost = unseen.length > 0 ? await this.#lostOf(unseen) : [];
    // After a refusal, or a condition from another store, the commit names the empty store ID: it checks, and stores nothing.
    const doomed =
      refusal !== undefined ||
      lost.length > 0 ||
      writes.some(({ conditions }) => conditions.some(({ store }) => store !== undefined && store !== storeId));
    const time = Date.now();
    const commit: LogCommit = {
      storeId: doomed ? '' : storeId,
      rules,
      time,
      events: flatten(writes, ({ fresh }) => fresh),
      unusedIds: flatten(writes, ({ named }) => named),
      unmatched: flatten(writes, ({ conditions }) => flatten(conditions, ({ selectors }) => selectors)),
      documents: planned.concat(flatten(writes, ({ documents }) => documents)),
      stamp: writes.some(({ needsStamp }) => needsStamp) ? nextStamp(time) : undefined,
    };
    const outcome = await this.tagged.commit(commit);
    this.#storeId = outcome.storeId;
    if (outcome.rules !== rules) return this.rules.refresh().then(() => group);
    if (outcome.idTaken) return this.#dropRepeatedDocuments(await this.#dropStored(group));
    if (doomed || outcome.storeId !== storeId || outcome.matched.length + outcome.conflicts.length > 0) {
      if (outcome.conflicts.length > 0) await this.#dropRepeatedDocuments(group);
      const check = failedChecks(commit, outcome, lost);
      return answerFailing(group, (write) => {
        check(write);
        if (refusal) throw refusal.error;
      });
    }

    let after = outcome.head;
    for (const { write, resolve } of group) {
      const stamp = write.needsStamp ? commit.stamp : undefined;
      resolve({ storeId, events: write.appended(after, time), documents: write.versions, stamp });
      after += write.fresh.length;
    }
    return [];
  }

  async #checkBases(group: readonly Waiting[], unchecked: readonly Waiting[], revision: number): Promise<Waiting[]> {
    const basisOf = ({ write }: Waiting): Basis => write.basis as Basis;
    const isErased = await findErased(this.#db, unchecked.map(basisOf));
    const outdated: Waiting[] = [];
    for (const each of unchecked) {
      if (isErased(basisOf(each))) outdated.push(each);
      else each.write.basis = { ...basisOf(each), revision };
    }
    // A write that is sent again may have been stored before the erasure. It must then succeed, or it would be made twice.
    if (outdated.length > 0) await this.#dropRepeatedDocuments(await this.#dropStored(outdated));
    return answerFailing(group, ({ basis }) => {
      if (basis && basis.revision !== revision) throw erasedBasisError();
    });
  }

  /** Those of the conditions that were read from a history which the store does not have. The commit checks the rest again. */
  async #lostOf(conditions: readonly CheckedCondition[]): Promise<CheckedCondition[]> {
    const continued = await this.#db.history.continues(conditions.map(({ position }) => position as MarkedPosition));
    return conditions.filter((_, index) => !continued[index]);
  }

  async #dropRepeatedDocuments(group: Waiting[]): Promise<Waiting[]> {
    for (const { write } of group.filter(({ write }) => write.mayRepeatDocuments)) {
      write.dropRepeatedDocuments(await this.#db.loadRows(DOCUMENTS, write.documents.map(documentKey)));
    }
    return group;
  }

  async #dropStored(group: readonly Waiting[]): Promise<Waiting[]> {
    const named = flatten(group, ({ write }) => write.named);
    const stored = await findStoredIds(this.#db, named);
    return answerFailing(group, (write) => {
      write.dropStored(stored.get(write.tenant) ?? new Map(), this.tagged.eventualTags);
      const { tenant, erasedIds } = write;
      if (erasedIds.length > 0) this.onErased(tenant, erasedIds, 'ids');
    });
  }
}

/** `flatMap`, which V8 runs many times slower. */
function flatten<Item, Part>(items: readonly Item[], partsOf: (item: Item) => readonly Part[]): Part[] {
  const parts: Part[] = [];
  for (const item of items) for (const part of partsOf(item)) parts.push(part);
  return parts;
}

/** Rejects each write for which `check` throws, and gives the others. */
function answerFailing(group: readonly Waiting[], check: (write: PendingWrite) => void): Waiting[] {
  return group.filter(({ write, reject }) => {
    try {
      check(write);
      return true;
    } catch (error) {
      reject(error);
      return false;
    }
  });
}

/** Gives what throws a write's first failure in a commit that stored nothing: of its conditions, then of its documents. */
function failedChecks(
  commit: LogCommit,
  outcome: CommitOutcome,
  lost: readonly CheckedCondition[],
): (write: PendingWrite) => void {
  const matched = new Set(outcome.matched.map((index) => commit.unmatched[index]));
  const conflicts = new Set(outcome.conflicts.map((index) => commit.documents[index]));
  return ({ conditions, documents }) => {
    for (const [index, condition] of conditions.entries()) {
      const { store, selectors } = condition;
      if (lost.includes(condition))
        throw new ConditionFailedError(index, 'it was read from another store, or before writes were lost');
      if (store !== undefined && store !== outcome.storeId)
        throw new ConditionFailedError(index, 'it was read from another store');
      if (selectors.some((selector) => matched.has(selector)))
        throw new ConditionFailedError(index, 'the log has a matching event');
    }
    const conflict = documents.find((document) => conflicts.has(document));
    if (conflict) throw new DocumentConflictError(conflict);
  };
}
