// How a search index stores a row: one entry, with the row's key and all its words in one text.
//
//   (tenant, key…, " 4k10toner 4k10jam 4k11printer ")
//
// Each word is tagged with its tenant and its column. So a search reads only its own tenant's part of the database's
// index, and passes over a hidden column by not asking for its tag. Tenants may share a tag, and are told apart by their ID.

import { crc32 } from 'node:zlib';
import type { Transaction } from '../../../db/database.js';
import type { ColumnShape, Row, RowShape } from '../../../db/row-shape.js';
import { TENANT_COLUMN } from '../define/sql-names.js';
import type { Field } from '../fold/layout.js';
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

/** The tag of each indexed column, in their order. */
export function tagsOf(tenant: string, indexed: readonly Field[]): string[] {
  const digits = (value: number, length: number): string => value.toString(36).padStart(length, '0').slice(-length);
  const ofTenant = digits(crc32(tenant), 3);
  if (indexed.length === 1) return [ofTenant];
  return indexed.map((_, position) => ofTenant + digits(position, (indexed.length - 1).toString(36).length));
}

/** Empty for a row without words, which gets no entry. Otherwise every word has a space on both sides. */
export function taggedWords(row: Row, indexed: readonly Field[], tags: readonly string[]): string {
  let text = '';
  for (let position = 0; position < indexed.length; position++) {
    const value = row[(indexed[position] as Field).slot];
    if (value !== null) text += joinedWords(value as string, ` ${tags[position]}`);
  }
  return text && `${text} `;
}

/** Writes the entries of one index. */
export class EntryWriter {
  readonly #shape: RowShape;
  readonly #numbers: RowShape;

  constructor(shape: RowShape) {
    this.#shape = shape;
    this.#numbers = { ...shape, columns: [...shape.columns.slice(0, -1), { name: '_id', type: 'integer' }] };
  }

  /** Removes the entries of the keys `stale`, where there are any, and then adds `entries`. */
  async write(tx: Transaction, entries: readonly Row[], stale: readonly Row[]): Promise<void> {
    const shape = this.#shape;
    const { fullText, oneOf, parameter, table } = tx.dialect;
    if (!fullText.indexNewest) {
      await tx.deleteRows(shape, stale);
      return tx.insertRows(shape, entries);
    }
    // Such an index writes a segment for each statement that changes it, so all rows leave it in one, and enter it in one.
    const ids = (await tx.loadRows(this.#numbers, stale)).flatMap((row) => row?.at(-1) ?? []);
    if (ids.length > 0) {
      const old = oneOf('_id', parameter(1), ids);
      await tx.rows(`delete from ${table(shape.table)} where ${old.sql} returning 1`, [old.parameter]);
    }
    if (entries.length === 0) return;
    await tx.insertRows(shape, entries);
    await tx.script([fullText.indexNewest(shape.table, entries.length)]);
  }
}
