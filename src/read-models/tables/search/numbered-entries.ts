// Writes the entries of an index that knows them by numbers, and gives its matches in the order of those numbers.
//
// From `FIRST_IN_ORDER` on, the numbers of a tenant's entries rise with their keys. So a page in key order takes the first
// few matches of that range, and need look at all the matches only below it. A new entry joins the range if its key is
// its tenant's highest, as counters and IDs that begin with the time are, and as every key is in a backfill.
//
// An entry also notes the ID under which the database keeps its row. That is only a hint, since a tool may renumber the
// rows: a reader checks the row's key, and looks for the row by its key if that differs.

import { comparator } from '../../../columns/column-types.js';
import type { Transaction } from '../../../db/database.js';
import type { Dialect, NumberedRows, Value } from '../../../db/dialect.js';
import { RowMap } from '../../../db/row-map.js';
import { columnList, keyColumns, type Row, type RowShape, rowReader, selectList } from '../../../db/row-shape.js';
import { TENANT_COLUMN } from '../define/sql-names.js';

export const FIRST_IN_ORDER = 2 ** 40;

/** A query that gives a row if the table of entries has one below that range. */
export const anyOutOfOrder = (table: string): string => `select 1 from ${table} where _id < ${FIRST_IN_ORDER} limit 1`;

export class NumberedEntries {
  readonly size = Number.POSITIVE_INFINITY;
  readonly #index: NumberedRows;
  /** An entry's key and words, and then its number. */
  readonly #entries: RowShape;
  readonly #numbers: RowShape;
  readonly #comparators: readonly ReturnType<typeof comparator>[];
  readonly #key: string;
  readonly #rowId: string;

  constructor(dialect: Dialect, index: NumberedRows, shape: RowShape, indexed: RowShape) {
    const number = { name: '_id', type: 'integer' } as const;
    this.#index = index;
    this.#entries = { ...shape, columns: [...shape.columns, number] };
    this.#numbers = { ...shape, columns: [...keyColumns(shape), number] };
    this.#comparators = keyColumns(shape).map(comparator);
    this.#key = columnList(keyColumns(shape), 'e.');
    this.#rowId = `(select t.${dialect.rowId} from ${dialect.table(indexed.table)} t
      where (${columnList(keyColumns(indexed), 't.')}) = (${this.#key}))`;
  }

  /** The index writes a segment for each statement that changes it, so all rows leave it in one, and enter it in one. */
  async write(tx: Transaction, entries: readonly Row[], removed: readonly Row[]): Promise<void> {
    const { table, keyLength } = this.#entries;
    const old = new RowMap<number>(keyLength);
    for (const row of await tx.loadRows(this.#numbers, entries.concat(removed)))
      if (row) old.set(row, row[keyLength] as number);
    const numbers = await this.#number(tx, entries, old);
    if (old.size > 0) await tx.script([this.#index.remove(table, old.values())]);
    if (entries.length === 0) return;
    await tx.insertRows(this.#entries, entries);
    await tx.script(this.#index.add(table, this.#key, this.#rowId, numbers));
  }

  /** Appends its number to each entry. It must come before the old entries are deleted, since their numbers are used again. */
  async #number(tx: Transaction, entries: readonly Row[], old: RowMap<number>): Promise<number[]> {
    const highest = `select max(_id) from ${tx.dialect.table(this.#entries.table)}`;
    let [[inOrder, other]] = (await tx.rows(
      `select max(coalesce((${highest}), 0), ${FIRST_IN_ORDER}), coalesce((${highest} where _id < ${FIRST_IN_ORDER}), 0)`,
      [],
    )) as [[number, number]];
    const lastOf = new Map<Value | undefined, Row | undefined>();
    const numbers: number[] = [];
    for (const entry of entries) {
      let number = old.size > 0 ? old.get(entry) : undefined;
      if (number === undefined) {
        const [tenant] = entry;
        if (!lastOf.has(tenant)) lastOf.set(tenant, await this.#lastKey(tx, tenant as string));
        const isLast = this.#follows(entry, lastOf.get(tenant));
        if (isLast) lastOf.set(tenant, entry);
        number = isLast ? ++inOrder : ++other;
      }
      entry[this.#entries.keyLength + 1] = number;
      numbers.push(number);
    }
    return numbers;
  }

  async #lastKey(tx: Transaction, tenant: string): Promise<Row | undefined> {
    const { dialect } = tx;
    const key = keyColumns(this.#entries);
    const [last] = await tx.rows(
      `select ${selectList(dialect, key)} from ${dialect.table(this.#entries.table)} t
       where ${TENANT_COLUMN} = ${dialect.parameter(1)} order by ${key.map(({ name }) => `t.${name} desc`)} limit 1`,
      [tenant],
    );
    return last && rowReader(dialect, key)(last);
  }

  #follows(entry: Row, last: Row | undefined): boolean {
    if (!last) return true;
    for (let slot = 1; slot < this.#comparators.length; slot++) {
      const order = this.#comparators[slot]?.(entry[slot], last[slot]) as number;
      if (order !== 0) return order > 0;
    }
    return false;
  }
}
