import type { Selector } from '../db/log-store.js';
import { documentMark } from './document-changes.js';
import type { PendingWrite } from './pending-write.js';

const MAX_EVENTS = 10_000;
const MAX_SIZE = 8 * 2 ** 20;

/**
 * Writes that can share a commit. The database checks them all against what is stored before any of them is, which
 * equals running them one by one only if none depends on one ahead of it. So such a write waits for the next group.
 */
export class CommitGroup {
  /** Each tenant's writes that are not in `#marks` yet. A write can depend only on those of its own tenant. */
  readonly #unnoted = new Map<string, PendingWrite[]>();
  /** What the other writes add, for the writes behind them to be compared with. */
  readonly #marks = new Set<string | number>();
  #events = 0;
  #size = 0;

  /** Adds `write`, unless the group is full or the write may depend on it. The first is always added. */
  admit(write: PendingWrite): boolean {
    this.#events += write.fresh.length + write.conditions.length + write.documents.length;
    this.#size += write.size;
    if (this.#unnoted.size > 0 && (this.#events > MAX_EVENTS || this.#size > MAX_SIZE || this.#affects(write)))
      return false;
    const ahead = this.#unnoted.get(write.tenant);
    if (ahead) ahead.push(write);
    else this.#unnoted.set(write.tenant, [write]);
    return true;
  }

  #affects({ tenant, named, conditions, documents }: PendingWrite): boolean {
    if (named.length === 0 && conditions.length === 0 && documents.length === 0) return false;
    const ahead = this.#unnoted.get(tenant);
    if (!ahead) return false;
    for (const write of ahead.splice(0)) this.#note(write);
    return (
      named.some(({ id }) => this.#marks.has(idMark(tenant, id))) ||
      documents.some((document) => this.#marks.has(documentMark(tenant, document))) ||
      conditions.some(({ selectors }) => selectors.some((selector) => this.#mayMatch(selector)))
    );
  }

  #note({ tenant, fresh, named, documents }: PendingWrite): void {
    for (const document of documents)
      if (document.operation !== 'check') this.#marks.add(documentMark(tenant, document));
    for (const { id } of named) this.#marks.add(idMark(tenant, id));
    for (const { type, tagHashes } of fresh) {
      this.#marks.add(tenant).add(typeMark(tenant, type));
      for (const hash of tagHashes) this.#marks.add(hash);
    }
  }

  #mayMatch({ tenant, types, tagHashes }: Selector): boolean {
    return (
      tagHashes.every((hash) => this.#marks.has(hash)) &&
      (types ? types.some((type) => this.#marks.has(typeMark(tenant, type))) : this.#marks.has(tenant))
    );
  }
}

const idMark = (tenant: string, id: string): string => `${tenant}\0id\0${id}`;
const typeMark = (tenant: string, type: string): string => `${tenant}\0type\0${type}`;
