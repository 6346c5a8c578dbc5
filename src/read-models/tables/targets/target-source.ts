import { invalidQuery } from '../../../common/check-options.js';
import { fromCursor, toCursor } from '../../../common/cursor.js';
import type { Row } from '../../../db/row-shape.js';
import { PAGE_BYTES } from '../../../db/wide-rows.js';
import { keyValues } from '../query/caller-input.js';
import { EVERY_ROW, type Filter, matches } from '../query/filter.js';
import type { Query } from '../query/parse-query.js';
import { type PublicRow, rowPresenter } from '../read/row-presenter.js';
import type { Page, Rows } from '../read/row-source.js';
import type { StoredRow } from './row-store.js';
import type { TargetModel } from './target-model.js';

const SCAN_SIZE = 500;
const ORDER = 'stored key';

/** Reads the visible rows of one space. A store has only the key's order, so a filter is a scan. */
export class TargetSource implements Rows {
  readonly #model: TargetModel;
  readonly #space: string;
  readonly #present: (row: Row) => PublicRow;

  constructor(model: TargetModel, space: string) {
    this.#model = model;
    this.#space = space;
    this.#present = rowPresenter([...model.plan.layout.fields.values()]);
  }

  async get(tenant: string, key: unknown, onMissing?: () => Promise<void>): Promise<PublicRow | undefined> {
    const { store, parts, plan } = this.#model;
    const stored = await store.get(this.#space, tenant, parts.keyOf(keyValues(plan.layout, key)));
    const row = stored && parts.join(stored);
    if (!row) await onMissing?.();
    return row && this.#present(row);
  }

  async query(tenant: string, { table, filter, ordering, limit, cursor, total, facets }: Query): Promise<Page> {
    if (ordering !== table.columns.ordering())
      throw invalidQuery(`${table.name} lives in a store, which orders rows only by their key.`);
    if (total || facets)
      throw invalidQuery(`${table.name} lives in a store, which has no snapshot for total or facets. Use count().`);
    const rows: PublicRow[] = [];
    let [last, bytes] = ['', 0];
    const size = filter === EVERY_ROW ? Math.min(limit + 1, SCAN_SIZE) : SCAN_SIZE;
    for await (const [stored, row] of this.#scan(tenant, filter, parseCursor(cursor), size)) {
      for (const { length } of stored.values) bytes += length;
      if (rows.length === limit || (bytes > PAGE_BYTES && rows.length > 0))
        return { rows, nextCursor: toCursor(ORDER, [last]) };
      rows.push(this.#present(row));
      last = stored.key;
    }
    return { rows, nextCursor: undefined };
  }

  async count(tenant: string, { filter }: Query): Promise<number> {
    let count = 0;
    for await (const _ of this.#scan(tenant, filter, undefined, SCAN_SIZE)) count++;
    return count;
  }

  async *#scan(
    tenant: string,
    filter: Filter,
    start: string | undefined,
    firstSize: number,
  ): AsyncGenerator<[StoredRow, Row]> {
    const { store, parts } = this.#model;
    for (let [after, size] = [start, firstSize]; ; size = SCAN_SIZE) {
      const page = await store.list(this.#space, tenant, after, size, PAGE_BYTES);
      for (const stored of page) {
        const row = parts.join(stored);
        if (row && matches(filter, row, () => [])) yield [stored, row];
        after = stored.key;
      }
      if (page.length < size && bytesOf(page) < PAGE_BYTES) return;
    }
  }
}

function bytesOf(rows: readonly StoredRow[]): number {
  let bytes = 0;
  for (const { values } of rows) for (const value of values) bytes += Buffer.byteLength(value);
  return bytes;
}

function parseCursor(cursor: unknown): string | undefined {
  if (cursor === undefined) return undefined;
  return fromCursor(ORDER, cursor, ([key]) => (typeof key === 'string' ? key : undefined));
}
