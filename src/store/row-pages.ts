import type { Executor } from '../db/database.js';
import { quote } from '../db/dialect.js';
import { columnList, keyColumns, type Row, type RowShape } from '../db/row-shape.js';

const MAX_ROWS = 10_000;
const MAX_BYTES = 8 * 2 ** 20;

export interface RowRange {
  /** A condition in SQL. */
  readonly where?: string | undefined;
  /** The key to start behind. */
  readonly after?: Row | undefined;
}

/** A table's rows in key order, in pages of bounded size. Its columns are text and integers. */
export async function* rowPages(db: Executor, shape: RowShape, { where, after }: RowRange = {}): AsyncGenerator<Row[]> {
  const { table, parameter } = db.dialect;
  const key = keyColumns(shape);
  const texts = shape.columns.filter(({ type }) => type === 'text');
  const size = [0, ...texts.map(({ name }) => `coalesce(octet_length(${quote(name)}), 0)`)].join(' + ');
  for (let last = after ?? [], limit = MAX_ROWS; ; ) {
    const behind = last.length > 0 ? `(${columnList(key)}) > (${key.map((_, at) => parameter(at + 1))})` : 'true';
    const rows = `from ${table(shape.table)} where (${where ?? 'true'}) and ${behind}
      order by ${columnList(key)} limit ${parameter(last.length + 1)}`;
    const measure = `select count(*), sum(size) from (select ${size} as size ${rows}) page`;
    for (limit = Math.min(2 * limit, MAX_ROWS); ; ) {
      const [[count, bytes]] = (await db.rows(measure, [...last, limit])) as [[number, number | string]];
      if (count === 0) return;
      if (count === 1 || Number(bytes) <= MAX_BYTES) break;
      limit = Math.floor(count / 2);
    }
    const page = (await db.rows(`select ${columnList(shape.columns)} ${rows}`, [...last, limit])) as Row[];
    last = (page.at(-1) as Row).slice(0, shape.keyLength);
    yield page;
  }
}
