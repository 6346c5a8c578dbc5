import type { Value } from '../../../db/dialect.js';
import type { Row } from '../../../db/row-shape.js';
import type { RowChange } from '../../../runner/graph/change-set.js';
import type { Field } from '../fold/layout.js';
import type { Query } from '../query/parse-query.js';
import { type PublicRow, rowPresenter } from '../read/row-presenter.js';
import type { Page } from '../read/row-source.js';

/** So many rows can leave a full page before the database must be asked for more. */
const SPARE_ROWS = 10;

/** A value that a reader has been given, as it is stored. */
export function storedValue(row: PublicRow, field: Field): Value {
  return row[field.name] === null ? null : field.accept(row[field.name]);
}

/**
 * A copy that equal watches can share. Rows are made by spreading, and V8 would give each of those a hidden class of its
 * own when it is frozen, which is larger than most rows.
 */
export function frozen(row: PublicRow): PublicRow {
  return Object.freeze(Object.assign({}, row));
}

/** Only the values that order the row. */
function orderingValues({ ordering }: Query, row: PublicRow): Row {
  const values: Row = [];
  for (const field of ordering.fields) values[field.slot] = storedValue(row, field);
  return values;
}

/**
 * Gives a test for the changes that leave a page as it is, because their row stays behind its end. It takes the sides of a
 * change that match the query. A row that ceases to match may have been the only one behind the page.
 */
export function passesPage(query: Query, { rows, nextCursor }: Page): (change: RowChange) => boolean {
  if (nextCursor === undefined || rows.length < query.limit || query.isRanked) return () => false;
  const { total, facets, ordering } = query;
  const [last, compare] = [orderingValues(query, rows.at(-1) as PublicRow), ordering.comparator()];
  return ({ before, after }) => {
    if (!after || compare(after, last) <= 0) return false;
    if (!before) return !total && !facets;
    return compare(before, last) > 0 && (facets ?? []).every(({ slot }) => before[slot] === after[slot]);
  };
}

/** The first rows that match a query, and their total, kept up to date from changed rows alone. */
export class RowWindow {
  /** In order, every matching row up to `#last`. */
  readonly rows: PublicRow[];
  /** Whether a change has reached the rows or the total. Its reader clears it. */
  hasChanged = false;
  readonly #query: Query;
  readonly #compare: (left: Row, right: Row) => number;
  /** Undefined when the window holds all matching rows. */
  #last: Row | undefined;
  #total: number | undefined;
  #present: ((values: Row) => PublicRow) | undefined;

  /** The query whose page fills a window. Undefined when only the database can work the result out. */
  static queryFor(query: Query): Query | undefined {
    const isPlain = query.includes.length === 0 && !query.facets && !query.search;
    return isPlain ? { ...query, limit: query.limit + SPARE_ROWS } : undefined;
  }

  constructor(query: Query, { rows, nextCursor, total }: Page) {
    this.rows = rows;
    this.#query = query;
    this.#compare = query.ordering.comparator();
    this.#last = nextCursor === undefined ? undefined : this.#valuesAt(rows.length - 1);
    this.#total = total;
  }

  /** Takes the sides of a change that match the query. */
  apply({ before, after }: RowChange): void {
    const { rows } = this;
    const [leaves, enters] = [before, after].map((row) => (row && this.#covers(row) ? row : undefined));
    const total = this.#total;
    if (total !== undefined) this.#total = total + (after ? 1 : 0) - (before ? 1 : 0);
    if (leaves || enters || this.#total !== total) this.hasChanged = true;
    if (leaves) rows.splice(this.#placeOf(leaves), 1);
    if (!enters) return;
    this.#present ??= rowPresenter([...this.#query.columns.fields.values()]);
    rows.splice(this.#placeOf(enters), 0, frozen(this.#present(enters)));
    if (rows.length <= this.#query.limit + SPARE_ROWS) return;
    rows.pop();
    this.#last = this.#valuesAt(rows.length - 1);
  }

  /** Undefined when too few rows are left to tell. */
  page(): Page | undefined {
    const { limit, ordering } = this.#query;
    const last = this.rows.length > limit ? this.rows[limit - 1] : undefined;
    if (!last && this.#last) return undefined;
    return {
      rows: this.rows.slice(0, limit),
      nextCursor: last && ordering.cursorAt((field) => storedValue(last, field)),
      ...(this.#total !== undefined && { total: this.#total }),
    };
  }

  #covers(row: Row): boolean {
    return !this.#last || this.#compare(row, this.#last) <= 0;
  }

  /** The index of the first row that does not come before this one. */
  #placeOf(row: Row): number {
    let [low, high] = [0, this.rows.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#compare(this.#valuesAt(middle), row) < 0) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  /** A search needs few of these, so none are kept. */
  #valuesAt(index: number): Row {
    return orderingValues(this.#query, this.rows[index] as PublicRow);
  }
}
