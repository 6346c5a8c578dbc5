import { quote } from '../dialect.js';
import {
  type ColumnShape,
  columnList,
  columnsAt,
  keyColumns,
  perShape,
  perSize,
  type Row,
  type RowShape,
  replaceOnConflict,
  rowReader,
  selectList,
} from '../row-shape.js';
import { BATCH_BYTES, bytesOfRow, guardedList, maxWidth, refuseTooWide, TooWideError } from '../wide-rows.js';
import type { Connection } from './connection.js';
import { dialect } from './dialect.js';

/** Rows share a statement up to about this many values, which spreads the cost of each call into SQLite. */
const VALUES_PER_STATEMENT = 500;

const planOf = perShape((shape) => ({
  table: dialect.table(shape.table),
  loadMany: perSize((size) => {
    const key = keyColumns(shape);
    const probes = Array.from({ length: size }, (_, index) => `(${index}, ${key.map(() => '?')})`);
    const equal = key.map((column, index) => `${columnList([column], 't.')} = k.column${index + 2}`);
    return `select ${selectList(dialect, shape.columns)}, k.column1
      from (values ${probes}) k cross join ${dialect.table(shape.table)} t on ${equal.join(' and ')}`;
  }),
  insert: insertInto(
    shape.table,
    shape.columns.map(({ name }) => name),
  ),
  upsert: insertInto(
    shape.table,
    shape.columns.map(({ name }) => name),
    replaceOnConflict(shape),
  ),
  read: rowReader(dialect, shape.columns),
  bindKey: binder(keyColumns(shape)),
  bindRow: binder(shape.columns),
}));

export function loadRows(
  connection: Connection,
  shape: RowShape,
  keys: readonly Row[],
  maxBytes = Number.POSITIVE_INFINITY,
): (Row | undefined)[] {
  const { loadMany, read, bindKey } = planOf(shape);
  const found = new Array<Row | undefined>(keys.length).fill(undefined);
  // A statement gives few rows, so it is enough to count them as they come.
  let bytes = keys.length > 1 ? 0 : Number.NEGATIVE_INFINITY;
  inStatements(keys, shape.keyLength, bindKey, (size) => {
    const statement = connection.prepareArrays(loadMany(size));
    return (parameters, start) => {
      for (const row of statement.all(...parameters) as unknown[][]) {
        found[start + (row.pop() as number)] = read(row);
        bytes += bytesOfRow(row as Row);
      }
      if (bytes > maxBytes) throw new TooWideError();
    };
  });
  return found;
}

export function matchRows(
  connection: Connection,
  shape: RowShape,
  slots: readonly number[],
  values: readonly Row[],
  limit: number,
): Row[] {
  const { table, read } = planOf(shape);
  const columns = columnsAt(shape, slots);
  const order = columnList(keyColumns(shape), 't.');
  const width = maxWidth(BATCH_BYTES, limit, shape.columns);
  const list = guardedList(dialect, shape.columns, width);
  // A bare `limit ?` would make SQLite plan the statement again at every call.
  const ofOne = `select ${list} from ${table} t where ${equalTo(columns)} order by ${order} limit 0 + ?`;
  const size = Math.ceil(VALUES_PER_STATEMENT / columns.length);
  const many = values.length < size ? undefined : matchMany(shape, columns, list, size);
  const bind = binder(columns);
  const rows: Row[] = [];
  const select = (sql: string, from: number, count: number): unknown[][] => {
    const parameters: unknown[] = [];
    for (let index = from; index < from + count; index++) bind(values[index] as Row, parameters);
    return refuseTooWide(connection.prepareArrays(sql).all(parameters, limit - rows.length) as unknown[][], width);
  };
  for (let next = 0, isNearLimit = false; next < values.length && rows.length < limit; ) {
    const isMany: boolean = many !== undefined && !isNearLimit && next + size <= values.length;
    const found = isMany ? select(many as string, next, size) : select(ofOne, next, 1);
    // Where the limit has cut a read of many values, nothing says which rows it has left out.
    if (isMany && rows.length + found.length === limit) {
      isNearLimit = true;
      continue;
    }
    for (const selected of found) rows.push(read(selected));
    next += isMany ? size : 1;
  }
  return rows;
}

/** It sorts only after the limit, so that a value with very many rows does not have them all read. */
function matchMany(shape: RowShape, columns: readonly ColumnShape[], list: string, size: number): string {
  const probes = Array.from({ length: size }, (_, index) => `(${index}, ${columns.map(() => '?')})`);
  const equal = columns.map((column, index) => `${columnList([column], 't.')} = k.column${index + 2}`);
  return `select ${list} from (
      select t.*, k.column1 as "probe number" from (values ${probes}) k
      cross join ${dialect.table(shape.table)} t on ${equal.join(' and ')} limit 0 + ?
    ) t order by "probe number", ${columnList(keyColumns(shape), 't.')}`;
}

export function countRows(
  connection: Connection,
  shape: RowShape,
  slots: readonly number[],
  values: readonly Row[],
): number[] {
  const columns = columnsAt(shape, slots);
  const counts = new Array<number>(values.length).fill(0);
  const equal = columns.map((column, index) => `${columnList([column], 't.')} = k.column${index + 2}`);
  inStatements(values, columns.length, binder(columns), (size) => {
    const probes = Array.from({ length: size }, (_, index) => `(${index}, ${columns.map(() => '?')})`);
    const count = `select count(*) from ${planOf(shape).table} t where ${equal.join(' and ')}`;
    // One text costs far less to hand over than a row for each count.
    const statement = connection.prepareArrays(
      `select json_group_array((${count}) order by k.column1) from (values ${probes}) k`,
    );
    return (parameters, start) => {
      for (const count of JSON.parse((statement.get(...parameters) as [string])[0])) counts[start++] = count;
    };
  });
  return counts;
}

export function writeRows(connection: Connection, shape: RowShape, rows: readonly Row[], replace: boolean): void {
  const { insert, upsert, bindRow } = planOf(shape);
  (replace ? upsert : insert)(connection, rows, bindRow);
}

export function deleteRows(connection: Connection, shape: RowShape, keys: readonly Row[]): void {
  const { table, bindKey } = planOf(shape);
  const statement = connection.prepare(`delete from ${table} where ${equalTo(keyColumns(shape))}`);
  for (const key of keys) statement.run(bindKey(key, []));
}

/** Inserts `items`, many to a statement. `bind` pushes the parameters of one. */
type Insert = <Item>(connection: Connection, items: readonly Item[], bind: Bind<Item>) => void;
type Bind<Item> = (item: Item, parameters: unknown[], index: number) => unknown;

export function insertInto(table: string, columns: readonly string[], onConflict = ''): Insert {
  // `or fail` spares each statement a journal by which to undo it alone. A failure rolls the transaction back.
  const head = `insert or fail into ${dialect.table(table)} (${columns.map(quote)})`;
  const sqlOf = perSize((size) => `${head} values ${Array(size).fill(`(${columns.map(() => '?')})`)} ${onConflict}`);
  return (connection, items, bind) =>
    inStatements(items, columns.length, bind, (size) => {
      const statement = connection.prepare(sqlOf(size));
      return (parameters) => statement.run(...parameters);
    });
}

/** Runs `items` through full statements, and the rest one at a time, so that only two are ever prepared. */
function inStatements<Item>(
  items: readonly Item[],
  width: number,
  bind: Bind<Item>,
  prepare: (size: number) => (parameters: unknown[], start: number) => unknown,
): void {
  let index = 0;
  for (const size of [Math.ceil(VALUES_PER_STATEMENT / width), 1]) {
    if (index + size > items.length) continue;
    const run = prepare(size);
    while (index + size <= items.length) {
      const parameters: unknown[] = [];
      for (const end = index + size; index < end; index++) bind(items[index] as Item, parameters, index);
      run(parameters, index - size);
    }
  }
}

function equalTo(columns: readonly ColumnShape[]): string {
  return columns.map((column) => `${columnList([column])} = ?`).join(' and ');
}

/** Pushes the parameters for the first values of a row, one for each of `columns`. */
function binder(columns: readonly ColumnShape[]): (row: Row, parameters: unknown[]) => unknown[] {
  const writers = columns.map(({ type }) => dialect.codecs[type].write);
  return (row, parameters) => {
    for (let slot = 0; slot < writers.length; slot++) {
      const write = writers[slot];
      const value = row[slot] ?? null;
      parameters.push(write && value !== null ? write(value) : value);
    }
    return parameters;
  };
}
