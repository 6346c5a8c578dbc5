import { type SelectQueryBuilder, sql } from 'kysely';
import type { Executor, Snapshot } from './database.js';
import type { Dialect } from './dialect.js';
import { RowMap } from './row-map.js';
import { columnList, columnsAt, keyColumns, type Row, type RowShape, rowReader, toParameter } from './row-shape.js';
import type { StoreTables } from './store-tables.js';
import {
  BATCH_BYTES,
  bytesOfRow,
  fewerAfter,
  guardedList,
  isTooWide,
  maxWidth,
  refuseTooWide,
  rowBytesSql,
} from './wide-rows.js';

const FIRST_PAGE = 100;
const MAX_PAGE = 10_000;
const TARGET_BYTES = 4 * 2 ** 20;

interface KeyRange {
  /** What every key starts with. */
  readonly prefix?: Row | undefined;
  /** The key to start behind. */
  readonly after?: Row | undefined;
  /** A condition in SQL. */
  readonly where?: string | undefined;
  /** A column, and the values that it may have. */
  readonly among?: readonly [column: string, values: readonly string[]];
  /** For rows that hold payloads, of which one may be a million times the size of the last: each page is measured first. */
  readonly measured?: boolean;
}

/**
 * A table's rows in key order. A page is sized by the bytes of the one before. The caller may change or delete a page's
 * rows before it asks for the next.
 */
export async function* keyedPages(db: Executor, shape: RowShape, range: KeyRange = {}): AsyncGenerator<Row[]> {
  const { prefix = [], after = prefix, measured } = range;
  const { dialect } = db;
  const fixed = [...prefix.keys()];
  const read = rowReader(dialect, shape.columns);
  for (let bound = after, limit = measured ? MAX_PAGE : FIRST_PAGE; ; ) {
    const { from, parameters } = seek(dialect, shape, fixed, bound, range);
    if (measured) limit = await fittingLimit(db, shape, from, parameters, limit);
    const select = (width?: number): Promise<unknown[][]> =>
      db.rows(`select ${guardedList(dialect, shape.columns, width)} ${from}`, [...parameters, limit]);
    const width = measured ? undefined : maxWidth(BATCH_BYTES, limit, shape.columns);
    let selected = await select(width);
    if (isTooWide(selected, width)) {
      limit = await fittingLimit(db, shape, from, parameters, limit);
      selected = await select();
    }
    const page = selected.map(read);
    const last = page[limit - 1];
    if (last) {
      bound = last;
      limit = Math.max(1, Math.min(MAX_PAGE, Math.floor(limit * Math.min(8, TARGET_BYTES / bytesOf(page)))));
    }
    if (page.length > 0) yield page;
    if (!last) return;
  }
}

/**
 * One page of at most `limit` rows, in key order: those behind `row` that equal it at the slots `fixed`. An empty `row`
 * gives the first page. Rows that could take more than `maxBytes` together are refused, so that the caller asks for fewer.
 */
export async function rowsAfter(
  db: Executor,
  shape: RowShape,
  row: Row,
  { fixed = [], limit, maxBytes }: { fixed?: readonly number[]; limit: number; maxBytes: number },
): Promise<Row[]> {
  const { dialect } = db;
  const { from, parameters } = seek(dialect, shape, fixed, row);
  const width = maxWidth(maxBytes, limit, shape.columns);
  const selected = await db.rows(`select ${guardedList(dialect, shape.columns, width)} ${from}`, [
    ...parameters,
    limit,
  ]);
  return refuseTooWide(selected, width).map(rowReader(dialect, shape.columns));
}

/** The stored rows that have these keys, each once, in pages of bounded size. */
export async function* pagesAt(
  db: Snapshot,
  shape: RowShape,
  keys: AsyncIterable<readonly Row[]>,
): AsyncGenerator<Row[]> {
  const seen = new RowMap<true>(shape.keyLength);
  for await (const page of keys) {
    const left: Row[] = [];
    for (const key of page) {
      if (!seen.get(key)) left.push(key);
      seen.set(key, true);
    }
    for (let size = left.length; left.length > 0; ) {
      const piece = left.slice(0, size);
      const rows = await db
        .loadRows(shape, piece, piece.length > 1 ? BATCH_BYTES : undefined)
        .catch((error: unknown) => {
          size = fewerAfter(error, piece.length);
        });
      if (!rows) continue;
      left.splice(0, piece.length);
      yield rows.filter((row) => row !== undefined);
    }
  }
}

/** The pages of any ordered query. `read` gives at most `limit` items behind `last`, or the first ones without it. */
export async function* pagesOf<Item>(
  limit: number,
  read: (last: Item | undefined) => Promise<Item[]>,
): AsyncGenerator<Item[]> {
  let last: Item | undefined;
  do {
    const page = await read(last);
    last = page[limit - 1];
    if (page.length > 0) yield page;
  } while (last !== undefined);
}

/** The rows of a query, in pages by their `id`. */
export function pagesById<Table extends keyof StoreTables, Selected extends { id: string }>(
  db: Executor,
  query: SelectQueryBuilder<StoreTables, Table, Selected>,
  limit: number,
): AsyncGenerator<Selected[]> {
  const id = sql.ref<string>('id');
  const ordered = query.orderBy(id).limit(limit);
  return pagesOf(limit, (last) => db.all<Selected>(ordered.where(id, '>', last?.id ?? '')));
}

/**
 * The clauses that find the rows which equal `row` at the slots `fixed`, and follow it in the rest of the key, as far as
 * `row` has values. The caller adds the limit as the last parameter.
 */
function seek(
  dialect: Dialect,
  shape: RowShape,
  fixed: readonly number[],
  row: Row,
  { where = 'true', among }: KeyRange = {},
): { from: string; parameters: unknown[] } {
  const parameters: unknown[] = [];
  const compare = (slots: readonly number[], operator: string): string => {
    const columns = columnsAt(shape, slots);
    const placeholders = columns.map(({ type }, index) =>
      dialect.parameter(parameters.push(toParameter(dialect, type, row[slots[index] as number] ?? null))),
    );
    return slots.length > 0 ? `(${columnList(columns, 't.')}) ${operator} (${placeholders})` : 'true';
  };
  const key = keyColumns(shape);
  const rest = [...key.keys()].filter((slot) => !fixed.includes(slot) && slot < row.length);
  const conditions = [compare(fixed, '='), compare(rest, '>'), `(${where})`];
  if (among) {
    const listed = dialect.oneOf(among[0], dialect.parameter(parameters.length + 1), among[1]);
    conditions.push(listed.sql);
    parameters.push(listed.parameter);
  }
  const from = `from ${dialect.table(shape.table)} t where ${conditions.join(' and ')}
    order by ${columnList(key, 't.')} limit 0 + ${dialect.parameter(parameters.length + 1)}`;
  return { from, parameters };
}

/** Halves `limit` until that many rows take at most twice the target, or are one. */
async function fittingLimit(
  db: Executor,
  shape: RowShape,
  from: string,
  parameters: unknown[],
  limit: number,
): Promise<number> {
  const size = rowBytesSql(shape.columns);
  const text = `select count(*), sum(size) from (select ${size} as size ${from}) page`;
  const [[count, bytes]] = (await db.rows(text, [...parameters, limit])) as [[number, number | string | null]];
  if (count <= 1 || Number(bytes) <= 2 * TARGET_BYTES) return limit;
  return fittingLimit(db, shape, from, parameters, Math.floor(count / 2));
}

function bytesOf(rows: readonly Row[]): number {
  return rows.reduce((bytes, row) => bytes + bytesOfRow(row), 0);
}

export async function hasRows(db: Executor, table: string): Promise<boolean> {
  return (await db.rows(`select 1 from ${db.dialect.table(table)} limit 1`, [])).length > 0;
}
