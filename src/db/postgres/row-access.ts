import type { Executor } from '../database.js';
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
} from '../row-shape.js';
import { BATCH_BYTES, bytesOfRow, guardedList, maxWidth, refuseTooWide } from '../wide-rows.js';
import { binaryArray } from './binary-array.js';
import { dialect } from './dialect.js';

/** Few enough to encode without holding up live traffic, which is done while the server writes the last ones. */
const VALUES_PER_STATEMENT = 30_000;
const BYTES_PER_STATEMENT = 8 * 2 ** 20;
/** For fewer rows, a subtransaction and a new plan cost more than a plain insert saves. */
const WORTH_TRYING = 1000;

const planOf = perShape((shape) => {
  const table = dialect.table(shape.table);
  const key = keyColumns(shape);
  const insert = `insert into ${table} (${columnList(shape.columns)}) select ${unnested(shape.columns)}`;
  return {
    key,
    insert,
    upsert: `${insert} ${replaceOnConflict(shape)}`,
    tryInsert: `select diascope.diascope_try_insert(
      array(select row(${unnested(shape.columns)})::${table}), $$${table}$$, $$${replaceOnConflict(shape)}$$)`,
    load: perSize(
      (width) => `select ${guardedList(dialect, shape.columns, width || undefined)}, k.n from ${probes(key)},
      lateral (select * from ${table} t where ${equalToProbe(key)} limit 1) t`,
    ),
    delete: `delete from ${table} where ctid = any(array(
      select (select ctid from ${table} t where ${equalToProbe(key)}) from ${probes(key)}))`,
    read: rowReader(dialect, shape.columns),
  };
});

export async function loadRows(
  tx: Executor,
  shape: RowShape,
  keys: readonly Row[],
  maxBytes = Number.POSITIVE_INFINITY,
): Promise<(Row | undefined)[]> {
  const { load, key, read } = planOf(shape);
  const found = new Array<Row | undefined>(keys.length).fill(undefined);
  if (keys.length === 0) return found;
  const width = maxWidth(maxBytes, keys.length, shape.columns);
  for (const selected of refuseTooWide(await tx.rows(load(width ?? 0), arraysOf(key, keys)), width))
    found[(selected.pop() as number) - 1] = read(selected);
  return found;
}

export async function matchRows(
  tx: Executor,
  shape: RowShape,
  slots: readonly number[],
  values: readonly Row[],
  limit: number,
): Promise<Row[]> {
  const { key, read } = planOf(shape);
  const columns = columnsAt(shape, slots);
  const width = maxWidth(BATCH_BYTES, limit, shape.columns);
  // A lateral subquery with a LIMIT can only be a nested loop, which keeps the order of both sides.
  const sql = `select ${guardedList(dialect, shape.columns, width)} from ${probes(columns)}, lateral (
      select * from ${dialect.table(shape.table)} t where ${equalToProbe(columns)}
      order by ${columnList(key)} limit ${limit}
    ) t limit ${limit}`;
  return refuseTooWide(await tx.rows(sql, arraysOf(columns, values)), width).map(read);
}

export async function countRows(
  tx: Executor,
  shape: RowShape,
  slots: readonly number[],
  values: readonly Row[],
): Promise<number[]> {
  const columns = columnsAt(shape, slots);
  const count = `select count(*) from ${dialect.table(shape.table)} t where ${equalToProbe(columns)}`;
  const sql = `select coalesce(json_agg((${count}) order by k.n), '[]') from ${probes(columns)}`;
  return JSON.parse((await tx.rows(sql, arraysOf(columns, values)))[0]?.[0] as string);
}

/** `tryInsert` is an upsert that expects the keys to be free. */
export type WriteKind = 'insert' | 'upsert' | 'tryInsert';

export async function writeRows(tx: Executor, shape: RowShape, rows: readonly Row[], kind: WriteKind): Promise<void> {
  const plan = planOf(shape);
  const sql = plan[kind === 'tryInsert' && rows.length < WORTH_TRYING ? 'upsert' : kind];
  const size = Math.ceil(VALUES_PER_STATEMENT / shape.columns.length);
  let writing: Promise<unknown> | undefined;
  for (let start = 0, end = 0; start < rows.length; start = end) {
    const last = Math.min(start + size, rows.length);
    for (let bytes = 0; end < last && bytes < BYTES_PER_STATEMENT; end++) bytes += bytesOfRow(rows[end] as Row);
    const arrays = arraysOf(shape.columns, rows.slice(start, end));
    await writing;
    writing = tx.rows(sql, arrays);
    // Its failure is met at the next wait.
    writing.catch(() => {});
  }
  await writing;
}

export async function deleteRows(tx: Executor, shape: RowShape, keys: readonly Row[]): Promise<void> {
  const plan = planOf(shape);
  if (keys.length > 0) await tx.rows(plan.delete, arraysOf(plan.key, keys));
}

/** One array for each of `columns`, from the first values of the rows. */
function arraysOf(columns: readonly ColumnShape[], rows: readonly Row[]): Buffer[] {
  return columns.map(({ type }, slot) => {
    const { write, element = 'text' } = dialect.codecs[type];
    const values = rows.map((row) => row[slot] ?? null);
    return binaryArray(element, write ? values.map((value) => (value === null ? null : write(value))) : values);
  });
}

function arrayParameter({ type }: ColumnShape, index: number): string {
  return `$${index + 1}::${dialect.codecs[type].element ?? 'text'}[]`;
}

function cast(expression: string, { type }: ColumnShape): string {
  return dialect.codecs[type].element ? expression : `${expression}::${dialect.codecs[type].sqlType}`;
}

/** In a select list, arrays unnest side by side without being stored first. */
function unnested(columns: readonly ColumnShape[]): string {
  return columns.map((column, index) => cast(`unnest(${arrayParameter(column, index)})`, column)).join(', ');
}

function probes(columns: readonly ColumnShape[]): string {
  return `unnest(${columns.map(arrayParameter)}) with ordinality k(${columns.map((_, index) => `c${index}`)}, n)`;
}

function equalToProbe(columns: readonly ColumnShape[]): string {
  return columns.map((column, index) => `${columnList([column], 't.')} = ${cast(`k.c${index}`, column)}`).join(' and ');
}
