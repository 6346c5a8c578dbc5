// How a search index stores a row: one entry, with the row's key and all its words in one text.
//
//   (tenant, key…, "4k1 0toner 0jam 1printer ")
//
// The text begins with its tenant's tag, and each word with its column's. The database's index has both in front of each
// word. So a search reads only its own tenant's part of that index, and passes over a hidden column by not asking for its
// tag. Tenants may share a tag, and are told apart by their ID.

import { setTimeout as sleep } from 'node:timers/promises';
import { crc32 } from 'node:zlib';
import type { Database, Transaction } from '../../../db/database.js';
import { TAG_LENGTH } from '../../../db/dialect.js';
import type { ColumnShape, Row, RowShape } from '../../../db/row-shape.js';
import { TENANT_COLUMN } from '../define/sql-names.js';
import type { Field } from '../fold/layout.js';
import { NumberedEntries } from './numbered-entries.js';
import { joinedWords } from './words.js';

export const keyColumnAt = (position: number): string => `_key${position}`;

export function entryShape(table: string, key: readonly Field[]): RowShape {
  const keyColumns = key.map(({ type }, position): ColumnShape => ({ name: keyColumnAt(position), type }));
  const columns: ColumnShape[] = [
    { name: TENANT_COLUMN, type: 'text' },
    ...keyColumns,
    { name: '_words', type: 'text' },
  ];
  return { table, columns, keyLength: key.length + 1 };
}

const digits = (value: number, length: number): string => value.toString(36).padStart(length, '0').slice(-length);

export const tenantTag = (tenant: string): string => digits(crc32(tenant), TAG_LENGTH);

/** The tag of the indexed column at this position. A table's only one needs none. */
export function columnTag(position: number, { length }: readonly Field[]): string {
  return length === 1 ? '' : digits(position, (length - 1).toString(36).length);
}

/** Empty for a row without words, which gets no entry. Otherwise every word has a space on both sides. */
export function taggedWords(row: Row, indexed: readonly Field[], ofTenant: string): string {
  let text = '';
  for (let position = 0; position < indexed.length; position++) {
    const value = row[(indexed[position] as Field).slot];
    if (value !== null) text += joinedWords(value as string, ` ${columnTag(position, indexed)}`);
  }
  return text && `${ofTenant}${text} `;
}

export interface EntryWriter {
  /** The most entries that one write should have. */
  readonly size: number;
  /**
   * Stores `entries`, and removes those of the keys `removed`. A row that seems new may have an entry already: a change
   * can come before the backfill, and a row that was deleted by hand leaves its entry.
   */
  write(tx: Transaction, entries: readonly Row[], removed: readonly Row[], seemNew: boolean): Promise<void>;
  /** Runs `work`, which makes many writes. */
  inBulk?(tx: Transaction, work: () => Promise<void>): Promise<void>;
}

/** A server indexes these while the next are split into words. */
const ENTRIES_PER_WRITE = 4000;

/** `shape` is that of the entries, and `indexed` that of their rows. */
export function entryWriter(db: Database, shape: RowShape, indexed: RowShape): EntryWriter {
  const { numbered, pending } = db.dialect.fullText;
  if (numbered) return new NumberedEntries(db.dialect, numbered, shape, indexed);
  let merging: 'no' | 'yes' | 'again' = 'no';
  /** Each merge rewrites the list of every word that it meets, so it rests twice as long as it took while more rows gather. */
  async function merge(sql: string): Promise<void> {
    do {
      merging = 'yes';
      const start = performance.now();
      await Promise.allSettled([db.rows(sql, [])]);
      await sleep(2 * (performance.now() - start), undefined, { ref: false });
    } while ((merging as string) === 'again');
    merging = 'no';
  }
  return {
    size: ENTRIES_PER_WRITE,
    async write(tx, entries, removed, seemNew) {
      await tx.deleteRows(shape, removed);
      await tx.upsertRows(shape, entries, seemNew);
    },
    // Merging is half of the index's work and needs no transaction, so another connection does it beside the next batch.
    // Searches read the list meanwhile. If the merge fails, a later write or a vacuum does it.
    async inBulk(tx, work) {
      if (!pending) return work();
      await tx.script([pending.keep]);
      await work();
      // The last rows may still be on their way.
      await tx.rows('select 1', []);
      if (merging === 'no') void merge(pending.merge(shape.table));
      else merging = 'again';
    },
  };
}
