// A parked event blocks the documents that it would change, and their later events are parked behind it. A block counts
// only while its dead letter exists, so neither a retry nor a discard has to remove it.

import { DiascopeError } from '../../common/errors.js';
import type { Transaction } from '../../db/database.js';
import { documentKey } from '../../db/document-rows.js';
import type { Row } from '../../db/row-shape.js';
import { storeShape } from '../../db/store-tables.js';
import { describeDocument, documentMark } from '../../log/document-changes.js';
import type { LogEntry } from '../../log/log-entry.js';
import type { FoldedDocument } from './document-fold.js';

export const BLOCKS = storeShape('diascope_document_holds');

/** The sequence of a row that only says that its document may be blocked, so that a batch finds them all at once. */
const FLAG = 0;

/** The blocks that bear on one batch. */
export class BlockedDocuments {
  readonly #generation: number;
  /** The earliest parked event of each blocked document. */
  readonly #earliest = new Map<string, number>();
  /** What each event that is being retried had blocked. */
  readonly #retried = new Map<number, Set<string>>();
  readonly #added: Row[] = [];
  /** False when the generation has no blocks at all, as is usual. */
  #mayBeBlocked = false;

  /** Begins by releasing the blocks of the batch's own events, which have some only if this is their retry. */
  static async release(tx: Transaction, generation: number, sequences: readonly number[]): Promise<BlockedDocuments> {
    const { table, parameter, oneOf } = tx.dialect;
    const blocks = new BlockedDocuments(generation);
    const ofGeneration = `from ${table(BLOCKS.table)} where generation = ${parameter(1)}`;
    blocks.#mayBeBlocked = (await tx.rows(`select 1 ${ofGeneration} limit 1`, [generation])).length > 0;
    if (!blocks.#mayBeBlocked) return blocks;
    const own = oneOf('sequence', parameter(2), sequences);
    const release = `delete ${ofGeneration} and sequence > ${FLAG} and ${own.sql} returning sequence, tenant, type, id`;
    for (const row of await tx.rows(release, [generation, own.parameter])) {
      const [sequence, tenant, type, id] = row as [number, string, string, string];
      const blocked = blocks.#retried.get(sequence) ?? new Set();
      blocks.#retried.set(sequence, blocked.add(documentMark(tenant, { type, id })));
    }
    return blocks;
  }

  private constructor(generation: number) {
    this.#generation = generation;
  }

  /** Finds the blocks of other events on `documents`. */
  async load(tx: Transaction, documents: readonly FoldedDocument[]): Promise<void> {
    if (!this.#mayBeBlocked) return;
    const { table, parameter } = tx.dialect;
    const earliest = `select h.sequence from ${table(BLOCKS.table)} h
      cross join ${table('diascope_dead_letters')} d
      where h.generation = ${parameter(1)} and h.tenant = ${parameter(2)} and h.type = ${parameter(3)}
        and h.id = ${parameter(4)} and d.generation = h.generation and d.sequence = h.sequence
      order by h.sequence limit 1`;
    const flags = await tx.loadRows(
      BLOCKS,
      documents.map((document) => [...documentKey(document), FLAG]),
    );
    const lifted: Row[] = [];
    for (const [at, document] of documents.entries()) {
      if (!flags[at]) continue;
      const [[sequence] = []] = await tx.rows(earliest, documentKey(document));
      if (sequence === undefined) lifted.push(flags[at]);
      else this.#blockFrom(document, sequence as number);
    }
    await tx.deleteRows(BLOCKS, lifted);
  }

  /** Throws unless applying the event now keeps each of its documents in log order. */
  check(sequence: number, steps: readonly { readonly document: FoldedDocument }[]): void {
    const blocked = this.#retried.get(sequence);
    for (const { document } of steps) {
      const earliest = this.#earliest.get(document.mark);
      if (earliest !== undefined && earliest < sequence) {
        const reason = `It waits behind event ${earliest}, which is parked and also changes ${describeDocument(document)}.`;
        throw new DiascopeError('PARKED_BEHIND', reason);
      }
      if (blocked && !blocked.has(document.mark)) {
        const reason = `When it was parked it could not be traced to ${describeDocument(document)}, so later events went ahead`;
        throw new DiascopeError('REBUILD_NEEDED', `${reason}. Rebuild the projector to apply them in order.`);
      }
    }
  }

  add({ sequence, tenantId }: LogEntry, documents: readonly FoldedDocument[]): void {
    // Even an event with no known document leaves a row, by which its retry is recognised.
    this.#added.push([this.#generation, tenantId, '', '', sequence]);
    const blocked = this.#retried.get(sequence);
    for (const document of new Set(documents)) {
      if (blocked && !blocked.has(document.mark)) continue;
      if (!this.#earliest.has(document.mark)) this.#added.push([...documentKey(document), FLAG]);
      this.#blockFrom(document, sequence);
      this.#added.push([...documentKey(document), sequence]);
    }
  }

  async write(tx: Transaction): Promise<void> {
    await tx.upsertRows(BLOCKS, this.#added);
  }

  #blockFrom({ mark }: FoldedDocument, sequence: number): void {
    this.#earliest.set(mark, Math.min(this.#earliest.get(mark) ?? sequence, sequence));
  }
}
