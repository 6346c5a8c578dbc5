import type { Executor } from './database.js';
import { columnList, keyColumns, type Row, type RowShape, rowReader, selectList, toParameter } from './row-shape.js';

const FIRST_PAGE = 100;
const MAX_PAGE = 10_000;
const TARGET_BYTES = 4 * 2 ** 20;

/**
 * The rows whose key starts with `prefix` and that meet the SQL condition `where`, in key order. A page is sized by the
 * bytes of the one before. The caller may change or delete a page's rows before it asks for the next.
 */
export async function* keyedPages(db: Executor, shape: RowShape, prefix: Row, where = 'true'): AsyncGenerator<Row[]> {
  const { dialect } = db;
  const key = keyColumns(shape);
  const read = rowReader(dialect, shape.columns);
  const compare = (from: number, to: number, operator: string): string => {
    const columns = key.slice(from, to);
    const placeholders = columns.map((_, index) => dialect.parameter(from + index + 1));
    return to > from ? `(${columnList(columns, 't.')}) ${operator} (${placeholders})` : 'true';
  };
  for (let bound = prefix, limit = FIRST_PAGE; ; ) {
    const sql = `select ${selectList(dialect, shape.columns)} from ${dialect.table(shape.table)} t
      where ${compare(0, prefix.length, '=')} and ${compare(prefix.length, bound.length, '>')} and ${where}
      order by ${columnList(key, 't.')} limit 0 + ${dialect.parameter(bound.length + 1)}`;
    const parameters = key
      .slice(0, bound.length)
      .map(({ type }, slot) => toParameter(dialect, type, bound[slot] ?? null));
    const page = (await db.rows(sql, [...parameters, limit])).map(read);
    const last = page[limit - 1];
    if (last) {
      bound = last.slice(0, key.length);
      limit = Math.max(1, Math.min(MAX_PAGE, Math.floor(limit * Math.min(8, TARGET_BYTES / bytesOf(page)))));
    }
    if (page.length > 0) yield page;
    if (!last) return;
  }
}

function bytesOf(rows: readonly Row[]): number {
  let bytes = 0;
  for (const row of rows) for (const value of row) bytes += typeof value === 'string' ? value.length + 8 : 8;
  return bytes;
}
