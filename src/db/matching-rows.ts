import type { Transaction } from './database.js';
import type { Value } from './dialect.js';
import { columnList, columnsAt, type Row, type RowShape, rowReader, selectList, toParameter } from './row-shape.js';

/**
 * Every row whose columns at `slots` equal the first values of one of `wanted`, in pages. The caller may rewrite a page
 * before it asks for the next, so long as it leaves those columns alone.
 */
export async function* matchingRows(
  tx: Transaction,
  shape: RowShape,
  slots: readonly number[],
  wanted: readonly Row[],
  pageSize: number,
): AsyncGenerator<Row[]> {
  for (let next = 0; next < wanted.length; ) {
    const values = wanted.slice(next, next + pageSize);
    let page = await tx.matchRows(shape, slots, values, pageSize);
    const last = page[pageSize - 1];
    next += last
      ? values.findIndex((value) => slots.every((slot, index) => last[slot] === value[index])) + 1
      : values.length;
    while (page.length > 0) {
      yield page;
      const cutAt = page[pageSize - 1];
      page = cutAt ? await rowsAfter(tx, shape, slots, cutAt, pageSize) : [];
    }
  }
}

/** The next rows, in key order, that equal `row` at `slots`. */
async function rowsAfter(
  tx: Transaction,
  shape: RowShape,
  slots: readonly number[],
  row: Row,
  limit: number,
): Promise<Row[]> {
  const { dialect } = tx;
  const rest = [...shape.columns.keys()].filter((slot) => slot < shape.keyLength && !slots.includes(slot));
  if (rest.length === 0) return [];
  const parameters: unknown[] = [];
  const compare = (compared: readonly number[], operator: string): string => {
    const columns = columnsAt(shape, compared);
    const placeholders = columns.map(({ type }, index) =>
      dialect.parameter(parameters.push(toParameter(dialect, type, row[compared[index] as number] as Value))),
    );
    return `(${columnList(columns, 't.')}) ${operator} (${placeholders})`;
  };
  const sql = `select ${selectList(dialect, shape.columns)} from ${dialect.table(shape.table)} t
    where ${compare(slots, '=')} and ${compare(rest, '>')} order by ${columnList(columnsAt(shape, rest), 't.')} limit ${limit}`;
  return (await tx.rows(sql, parameters)).map(rowReader(dialect, shape.columns));
}
