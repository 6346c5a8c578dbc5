// Group commit. While one group is at the database, new writes queue, and go together as the next.
//
//   queued ─▶ in a group ─▶ every check holds: all stored
//                 ▲      └▶ a check fails: nothing stored; the writes at fault are answered
//                 └──────── and the rest try again

import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Database } from '../db/database.js';
import { closedError } from '../db/database-error.js';
import type { CommitOutcome, Selector } from '../db/log-store.js';
import { ConditionFailedError } from './append-condition.js';
import { CommitGroup } from './commit-group.js';
import type { AppendedEvent, PendingWrite } from './pending-write.js';
import { findStoredIds } from './stored-ids.js';

export interface Written {
  readonly storeId: string;
  readonly events: readonly AppendedEvent[];
}

interface Waiting {
  readonly write: PendingWrite;
  readonly resolve: (written: Written) => void;
  readonly reject: (error: unknown) => void;
}

export class Writer {
  readonly #db: Database;
  readonly #queue: Waiting[] = [];
  /** As of the last commit. Every commit checks it. */
  #storeId: string;
  #draining: Promise<void> | undefined;
  #closed = false;

  constructor(db: Database, storeId: string) {
    this.#db = db;
    this.#storeId = storeId;
  }

  /** How many writes wait for their turn. */
  get queued(): number {
    return this.#queue.length;
  }

  write(write: PendingWrite): Promise<Written> {
    if (this.#closed) return Promise.reject(closedError());
    return new Promise((resolve, reject) => {
      this.#queue.push({ write, resolve, reject });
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
    const end = this.#queue.findIndex(({ write }) => !group.admit(write));
    return answerFailing(this.#queue.splice(0, end < 0 ? this.#queue.length : end), (write) =>
      write.signal?.throwIfAborted(),
    );
  }

  /** Tries to commit the group, and gives those of its writes that still have no answer. */
  async #attempt(group: readonly Waiting[]): Promise<Waiting[]> {
    const writes = group.map(({ write }) => write);
    const storeId = this.#storeId;
    const time = Date.now();
    const unmatched = writes.flatMap(({ conditions }) => conditions.flatMap(({ selectors }) => selectors));
    // With a condition from another store, the commit only finds facts: no store has the empty ID.
    const doomed = writes.some(({ conditions }) =>
      conditions.some(({ store }) => store !== undefined && store !== storeId),
    );
    const outcome = await this.#db.log.commit({
      storeId: doomed ? '' : storeId,
      time,
      events: writes.flatMap(({ fresh }) => fresh),
      unusedIds: writes.flatMap(({ named }) => named),
      unmatched,
    });
    this.#storeId = outcome.storeId;
    if (outcome.idTaken) return this.#dropStored(group);
    if (doomed || outcome.storeId !== storeId || outcome.matched.length > 0)
      return failConditions(group, unmatched, outcome);

    let after = outcome.head;
    for (const { write, resolve } of group) {
      resolve({ storeId, events: write.appended(after, time) });
      after += write.fresh.length;
    }
    return [];
  }

  async #dropStored(group: readonly Waiting[]): Promise<Waiting[]> {
    const ids = new Map<string, string[]>();
    for (const { write } of group) {
      const list = ids.get(write.tenant) ?? [];
      for (const { id } of write.named) list.push(id);
      ids.set(write.tenant, list);
    }
    const lookups = [...ids].map(
      async ([tenant, list]) => [tenant, await findStoredIds(this.#db, tenant, list)] as const,
    );
    const stored = new Map(await Promise.all(lookups));
    return answerFailing(group, (write) => write.dropStored(stored.get(write.tenant) ?? new Map()));
  }
}

function failConditions(group: readonly Waiting[], unmatched: readonly Selector[], outcome: CommitOutcome): Waiting[] {
  const matched = new Set(outcome.matched.map((index) => unmatched[index]));
  return answerFailing(group, ({ conditions }) => {
    for (const [index, { store, selectors }] of conditions.entries()) {
      if (store !== undefined && store !== outcome.storeId)
        throw new ConditionFailedError(index, 'it was read from another store');
      if (selectors.some((selector) => matched.has(selector)))
        throw new ConditionFailedError(index, 'the log has a matching event');
    }
  });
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
