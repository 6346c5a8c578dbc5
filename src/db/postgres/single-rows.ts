// Statements for one row, which is what most live batches change. Arrays cost both sides more than the row does.

import type { Executor } from '../database.js';
import {
  columnList,
  keyColumns,
  perShape,
  type Row,
  type RowShape,
  replaceOnConflict,
  rowReader,
  selectList,
  toParameter,
} from '../row-shape.js';
import { dialect } from './dialect.js';

const planOf = perShape((shape) => {
  const table = dialect.table(shape.table);
  const { columns } = shape;
  const insert = `insert into ${table} (${columnList(columns)}) values (${columns.map((_, slot) => `$${slot + 1}`)})`;
  const byKey = keyColumns(shape).map((column, slot) => `${columnList([column], 't.')} = $${slot + 1}`);
  return {
    insert,
    upsert: `${insert} ${replaceOnConflict(shape)}`,
    load: `select ${selectList(dialect, columns)} from ${table} t where ${byKey.join(' and ')}`,
    read: rowReader(dialect, columns),
  };
});

function parametersOf({ columns }: RowShape, row: Row, count: number): unknown[] {
  return columns.slice(0, count).map(({ type }, slot) => toParameter(dialect, type, row[slot] ?? null));
}

export async function loadRow(tx: Executor, shape: RowShape, key: Row): Promise<[Row | undefined]> {
  const { load, read } = planOf(shape);
  const [selected] = await tx.rows(load, parametersOf(shape, key, shape.keyLength));
  return [selected && read(selected)];
}

export async function writeRow(tx: Executor, shape: RowShape, row: Row, replace: boolean): Promise<void> {
  const { insert, upsert } = planOf(shape);
  await tx.rows(replace ? upsert : insert, parametersOf(shape, row, shape.columns.length));
}
