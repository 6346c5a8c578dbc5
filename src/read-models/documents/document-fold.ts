import { randomUUID } from 'node:crypto';
import type { Snapshot, Transaction } from '../../db/database.js';
import {
  DOCUMENTS,
  type DocumentAddress,
  type DocumentRecord,
  documentKey,
  PAYLOAD_SLOT,
  splitRecords,
  VERSION_SLOT,
} from '../../db/document-rows.js';
import { type DocumentKey, documentMark } from '../../log/document-changes.js';
import type { DocumentStep } from './projector.js';

export interface FoldedDocument extends DocumentAddress {
  readonly mark: string;
  expected: string | null;
  stored: string | null;
  payload: string | null;
}

export interface BoundStep {
  readonly document: FoldedDocument;
  readonly next: DocumentStep['next'];
}

/** Documents in memory: named first, then loaded at once, changed by any number of events, and written once. */
export class DocumentFold {
  /** A type has one owner, and so one generation in a fold. */
  readonly #documents = new Map<string, FoldedDocument>();

  get size(): number {
    return this.#documents.size;
  }

  get documents(): FoldedDocument[] {
    return [...this.#documents.values()];
  }

  has(tenant: string, key: DocumentKey): boolean {
    return this.#documents.has(documentMark(tenant, key));
  }

  #include(generation: number, tenant: string, key: DocumentKey): FoldedDocument {
    const mark = documentMark(tenant, key);
    let document = this.#documents.get(mark);
    if (!document) {
      document = { mark, generation, tenant, type: key.type, id: key.id, expected: null, stored: null, payload: null };
      this.#documents.set(mark, document);
    }
    return document;
  }

  bind(generation: number, tenant: string, steps: readonly DocumentStep[]): BoundStep[] {
    return steps.map((step) => ({ document: this.#include(generation, tenant, step), next: step.next }));
  }

  async load(db: Pick<Snapshot, 'loadRows'>): Promise<void> {
    const { documents } = this;
    if (documents.length === 0) return;
    for (const [at, row] of (await db.loadRows(DOCUMENTS, documents.map(documentKey))).entries()) {
      if (!row) continue;
      const document = documents[at] as FoldedDocument;
      document.expected = row[VERSION_SLOT] as string;
      document.stored = document.payload = row[PAYLOAD_SLOT] as string;
    }
  }

  /** Takes all of one event's steps, or throws and takes none. */
  apply(steps: readonly BoundStep[]): void {
    const before = steps.map(({ document }) => document.payload);
    try {
      for (const { document, next } of steps) document.payload = next(document.payload);
    } catch (error) {
      for (const [at, { document }] of steps.entries()) document.payload = before[at] as string | null;
      throw error;
    }
  }

  /**
   * Gives one record for each document. An unchanged document keeps its version, which the commit still checks, since
   * the result depended on it.
   */
  records(): DocumentRecord[] {
    return this.documents.map(({ generation, tenant, type, id, expected, stored, payload }) => {
      const changed = payload !== stored;
      const version = !changed ? expected : payload === null ? null : randomUUID();
      return { generation, tenant, type, id, expected, version, payload: changed ? payload : null };
    });
  }

  /** For a transaction that keeps every other writer of these documents out. */
  async write(tx: Transaction): Promise<void> {
    const { written, deleted } = splitRecords(this.records());
    await tx.upsertRows(DOCUMENTS, written);
    await tx.deleteRows(DOCUMENTS, deleted);
  }
}
