// The statements that read one physical table under a filter: its rows, their number, and their number by a column.

import { typeOf } from '../../../columns/column-types.js';
import { invalidQuery } from '../../../common/check-options.js';
import type { Executor } from '../../../db/database.js';
import { type Dialect, quote, type Value } from '../../../db/dialect.js';
import { type ColumnShape, type Row, rowReader } from '../../../db/row-shape.js';
import { guardedList, isTooWide, maxWidth, PAGE_BYTES, rowBytesSql } from '../../../db/wide-rows.js';
import type { Field } from '../fold/layout.js';
import type { Filter } from '../query/filter.js';
import { Conditions, type Places, type RowsSql, type Statement } from '../query/filter-sql.js';
import { QUERY_LIMITS } from '../query/limits.js';
import type { QueryTable } from '../query/query-table.js';
import { RANK } from '../query/search.js';
import { SqlText } from '../query/sql-text.js';
import type { FacetCount } from './query-types.js';
import { compiledPresenter, type PublicRow } from './row-presenter.js';

/** What the statements of one read share. */
export interface Reading extends Places {
  readonly rows: Executor['rows'];
  selectsOf(related: QueryTable): TableSelects;
}

/** Some columns of a table. Only they are selected, so a hidden column's size cannot show in where a page ends. */
export class Projection {
  readonly columns: readonly ColumnShape[];
  readonly sizes: SqlText;
  readonly read: (selected: unknown[]) => Row;
  readonly present: (values: Row) => PublicRow;
  readonly positionOf: (field: Field) => number;
  readonly #sqlFor: (width: number | undefined) => string;
  /** By the width that they allow a value. */
  readonly #selects = new Map<number | undefined, SqlText>();
  #lastPage: { readonly count: number; readonly width: number | undefined } | undefined;

  constructor(dialect: Dialect, fields: readonly Field[]) {
    this.columns = fields.map(({ sqlName, type }) => ({ name: sqlName, type }));
    this.sizes = new SqlText(`select ${rowBytesSql(this.columns)}`);
    this.read = rowReader(dialect, this.columns);
    // A ranked search selects the rank after the columns.
    this.positionOf = (field) => (field === RANK ? fields.length : fields.indexOf(field));
    this.present = compiledPresenter(
      fields.map((field, slot) => ({ ...field, slot })),
      [],
    ) as Projection['present'];
    this.#sqlFor = (width) => `select ${guardedList(dialect, this.columns, width)}`;
  }

  /** How wide a value may be in a page of `count` rows. Most queries of a table have the same limit. */
  widthFor(count: number): number | undefined {
    if (this.#lastPage?.count !== count) this.#lastPage = { count, width: maxWidth(PAGE_BYTES, count, this.columns) };
    return this.#lastPage.width;
  }

  select(width?: number): SqlText {
    if (!this.#selects.has(width)) this.#selects.set(width, new SqlText(this.#sqlFor(width)));
    return this.#selects.get(width) as SqlText;
  }
}

export class TableSelects {
  readonly source: RowsSql;
  readonly #dialect: Dialect;
  readonly #count = new SqlText('select count(*)');
  readonly #any = new SqlText('select 1');
  readonly #facets = new SqlText('');
  readonly #projections = new WeakMap<ReadonlyMap<string, Field>, Projection>();

  constructor(dialect: Dialect, source: RowsSql) {
    this.#dialect = dialect;
    this.source = source;
  }

  of(fields: ReadonlyMap<string, Field>): Projection {
    let projection = this.#projections.get(fields);
    if (!projection) {
      projection = new Projection(this.#dialect, [...fields.values()]);
      this.#projections.set(fields, projection);
    }
    return projection;
  }

  /** Runs the statements in order, until there are `count` rows. `isCut` says that more were too wide for one page. */
  async rows(
    reading: Reading,
    projection: Projection,
    statements: readonly Statement[],
    count: number,
  ): Promise<{ rows: Row[]; isCut: boolean }> {
    let rows: Row[] = [];
    const width = projection.widthFor(count);
    let isCut = false;
    for (let index = 0; index < statements.length && !isCut && rows.length < count; index++) {
      const statement = statements[index] as Statement;
      const wanted = count - rows.length;
      let page = await this.#run(reading, statement, projection.select(width), wanted);
      if (isTooWide(page, width)) {
        const fitting = countFitting(await this.#run(reading, statement, projection.sizes, wanted));
        isCut = fitting !== undefined;
        page = await this.#run(reading, statement, projection.select(), fitting ?? wanted);
      }
      for (const selected of page) projection.read(selected);
      rows = rows.length === 0 ? (page as Row[]) : rows.concat(page as Row[]);
    }
    return { rows, isCut };
  }

  async count(reading: Reading, filter: Filter): Promise<number> {
    const { sql, parameters } = this.#conditions(reading, this.#count, filter);
    const [[count]] = (await reading.rows(sql.text, parameters)) as [[number]];
    return count;
  }

  async facet(reading: Reading, filter: Filter, field: Field): Promise<FacetCount[]> {
    const dialect = this.#dialect;
    const { facets, facetValues } = QUERY_LIMITS;
    const columns = [{ name: field.sqlName, type: field.type }];
    const width = maxWidth(PAGE_BYTES, facets * facetValues, columns);
    const start = this.#facets.followedBy(
      field,
      'select',
      () => `select ${guardedList(dialect, columns, width)}, count(*)`,
    );
    const { sql, parameters } = this.#conditions(reading, start, filter);
    const column = `t.${quote(field.sqlName)}`;
    const selected = await reading.rows(
      `${sql.text} group by ${column} order by count(*) desc, ${column} nulls first limit ${facetValues}`,
      parameters,
    );
    if (isTooWide(selected, width))
      throw invalidQuery(
        `facets names ${field.name}, which has values of more than ${width} bytes, the limit for a facet.`,
      );
    const { reveal } = typeOf(field);
    return selected.map(rowReader(dialect, columns)).map(([value, count]) => ({
      value: value !== null && reveal ? reveal(value as Value) : value,
      count: count as number,
    }));
  }

  async hasAtLeast(reading: Reading, filter: Filter, orderBy: string | undefined, count: number): Promise<boolean> {
    const last = (): string => `${orderBy ? ` order by ${orderBy}` : ''} limit 1 offset ${count - 1}`;
    const { sql, parameters } = this.#conditions(reading, this.#any, filter).writeOnce(count, orderBy, last);
    return (await reading.rows(sql.text, parameters)).length > 0;
  }

  #run(reading: Reading, statement: Statement, list: SqlText, count: number): Promise<unknown[][]> {
    const { sql, parameters } = statement(this.#start(reading, list), count);
    return reading.rows(sql.text, parameters);
  }

  #conditions(reading: Reading, list: SqlText, filter: Filter): Conditions {
    return this.#start(reading, list).from(this.source, filter);
  }

  #start(reading: Reading, list: SqlText): Conditions {
    return new Conditions(this.#dialect, list, this.source.parameters.slice(), reading);
  }
}

/** How many rows of these sizes make a page, if not all do. It is at least one. */
function countFitting(sizes: readonly unknown[][]): number | undefined {
  let bytes = 0;
  for (const [index, [size]] of sizes.entries()) {
    bytes += Number(size);
    if (index > 0 && bytes > PAGE_BYTES) return index;
  }
  return undefined;
}
