import { andThen } from '../../../common/maybe-promise.js';
import { Mutex } from '../../../common/mutex.js';
import type { Database, Executor } from '../../../db/database.js';
import { quote, type Value } from '../../../db/dialect.js';
import { type Row, toParameter } from '../../../db/row-shape.js';
import { TENANT_COLUMN } from '../define/sql-names.js';
import type { Field, Layout } from '../fold/layout.js';
import { keyValues } from '../query/caller-input.js';
import type { Filter } from '../query/filter.js';
import type { RowsSql } from '../query/filter-sql.js';
import { QUERY_LIMITS } from '../query/limits.js';
import type { Query } from '../query/parse-query.js';
import type { QueryTable } from '../query/query-table.js';
import type { IndexPlace } from '../query/search-sql.js';
import { attachIncluded } from './includes.js';
import type { OtherVersion } from './other-version.js';
import { pageStatements, plainStatement } from './page-sql.js';
import { planQuery, withRareRelations } from './query-plan.js';
import type { FacetCount } from './query-types.js';
import type { PublicRow } from './row-presenter.js';
import { type Reading, TableSelects } from './table-selects.js';

export interface Page {
  readonly rows: PublicRow[];
  readonly nextCursor: string | undefined;
  /** In a watch: a search index lacks changes that its table has. */
  readonly stale?: boolean;
  readonly total?: number;
  readonly facets?: Record<string, FacetCount[]>;
}

/** Where the tables that a query reaches through relations are now, and the indexes that it searches. */
export interface RelatedSources {
  readonly tables: ReadonlyMap<QueryTable, RowSource>;
  readonly indexes: ReadonlyMap<QueryTable, IndexPlace>;
}

/** Asks for some columns of the rows that match, in the table that is read or in a related one. */
export interface KeyRequest {
  readonly table: QueryTable;
  readonly filter: Filter;
  readonly fields: readonly Field[];
  readonly max: number;
}

/** A table's rows, in the database or in another store. */
export interface Rows {
  /** `onMissing` may refuse the read. It spares the caller a promise of its own, which a short read would notice. */
  get(tenant: string, key: unknown, onMissing?: () => Promise<void>): Promise<PublicRow | undefined>;
  query(tenant: string, query: Query, related?: RelatedSources): Promise<Page>;
  count(tenant: string, query: Query, related?: RelatedSources): Promise<number>;
}

/** One read of a tenant's rows of the table `own`, and of those that it reaches. */
class TenantReading implements Reading {
  readonly tenant: string;
  readonly rows: Executor['rows'];
  readonly #own: RowSource;
  readonly #related: RelatedSources | undefined;

  constructor(tenant: string, rows: Executor['rows'], own: RowSource, related: RelatedSources | undefined) {
    this.tenant = tenant;
    this.rows = rows;
    this.#own = own;
    this.#related = related;
  }

  /** A search through a relation names the query's own table too. */
  selectsOf(table: QueryTable): TableSelects {
    return (this.#related?.tables.get(table) ?? this.#own).selects;
  }

  rowsOf(table: QueryTable): RowsSql {
    return this.selectsOf(table).source;
  }

  indexOf(table: QueryTable): IndexPlace {
    return this.#related?.indexes.get(table) as IndexPlace;
  }
}

/** Reads the visible rows of one physical table, always within one tenant. */
export class RowSource implements Rows {
  readonly selects: TableSelects;
  readonly #db: Executor | Database;
  readonly #layout: Pick<Layout, 'fields' | 'key'>;
  readonly #get: (selected: unknown[]) => PublicRow;
  readonly #byKey: string;
  readonly #checkRuled: OtherVersion['checkRuled'] | undefined;

  /** `table` is SQL that can be given an alias, with `leading` for its parameters. A listed row meets `visible`. */
  constructor(
    db: Executor | Database,
    table: string,
    layout: Pick<Layout, 'fields' | 'key'>,
    visible: readonly string[],
    leading: readonly unknown[] = [],
    checkRuled?: OtherVersion['checkRuled'],
  ) {
    this.#checkRuled = checkRuled;
    this.#db = db;
    this.#layout = layout;
    this.selects = new TableSelects(db.dialect, { table, visible, parameters: leading });
    const all = this.selects.of(layout.fields);
    const byKey = [TENANT_COLUMN, ...layout.key.map(({ sqlName }) => quote(sqlName))].map(
      (column, index) => `t.${column} = ${db.dialect.parameter(leading.length + index + 1)}`,
    );
    this.#byKey = `${all.select().text} from ${table} t where ${[...byKey, ...visible].join(' and ')}`;
    this.#get = (selected) => all.present(all.read(selected));
  }

  async get(tenant: string, key: unknown, onMissing?: () => Promise<void>): Promise<PublicRow | undefined> {
    const values = keyValues(this.#layout, key);
    const parameters = this.selects.source.parameters.slice();
    parameters.push(tenant);
    for (let index = 0; index < values.length; index++)
      parameters.push(toParameter(this.#db.dialect, (this.#layout.key[index] as Field).type, values[index] as Value));
    const selected = (await this.#db.rows(this.#byKey, parameters))[0];
    if (selected) return this.#get(selected);
    await onMissing?.();
    return undefined;
  }

  query(tenant: string, query: Query, related?: RelatedSources): Promise<Page> {
    const db = this.#db;
    this.#checkRules(query.ruled, related);
    // Between two statements of one page, a row could move from the matches of one to those of the other.
    const isOneStatement = query.ordering.after(query.cursor).length <= 1;
    if (isOneStatement && !query.total && query.facets === undefined && query.includes.length === 0)
      return this.#page(this.#reading(tenant, related), query);
    if ('timedSnapshot' in db)
      return db.timedSnapshot(
        (snapshot) => this.#pageWithCounts(this.#reading(tenant, related, snapshot.rows.bind(snapshot)), query),
        tenant,
      );
    // Any other executor is a snapshot already, and runs one statement at a time.
    const mutex = new Mutex();
    const rows: Executor['rows'] = (sql, parameters) => mutex.take(() => db.rows(sql, parameters));
    return this.#pageWithCounts(this.#reading(tenant, related, rows), query);
  }

  async count(tenant: string, query: Query, related?: RelatedSources): Promise<number> {
    this.#checkRules(query.ruled, related);
    const reading = this.#reading(tenant, related);
    return this.selects.count(reading, (await planQuery(this.#db.dialect, reading, query)).filter);
  }

  /** Undefined when more than `max` rows match. */
  async keys(
    tenant: string,
    { table, filter, fields, max }: KeyRequest,
    related: RelatedSources,
  ): Promise<Row[] | undefined> {
    const reading = this.#reading(tenant, related);
    const selects = reading.selectsOf(table);
    const projection = selects.of(table.columnsWith(fields).fields);
    const statement = plainStatement(
      selects.source,
      await withRareRelations(this.#db.dialect, reading, table, filter),
      [],
    );
    const { rows, isCut } = await selects.rows(reading, projection, [statement], max + 1);
    if (isCut || rows.length > max) return undefined;
    return rows.map((row) => fields.map((field) => row[projection.positionOf(field)] as Value));
  }

  #checkRules(ruled: readonly Field[], related: RelatedSources | undefined): void {
    if (ruled.length === 0) return;
    for (const source of [this, ...(related?.tables.values() ?? [])]) source.#checkRuled?.(ruled);
  }

  #reading(tenant: string, related: RelatedSources | undefined, rows?: Executor['rows']): Reading {
    const db = this.#db;
    const timedRows: Executor['rows'] = (sql, parameters) =>
      'timedRows' in db ? db.timedRows(sql, parameters, tenant) : db.rows(sql, parameters);
    return new TenantReading(tenant, rows ?? timedRows, this, related);
  }

  async #pageWithCounts(reading: Reading, given: Query): Promise<Page> {
    const { selects } = this;
    const query = await planQuery(this.#db.dialect, reading, given);
    const { filter, facets } = query;
    const [page, ...counts] = await Promise.all([
      this.#rows(reading, query),
      ...(facets ?? []).map(async (field) => [field.name, await selects.facet(reading, filter, field)] as const),
    ]);
    if (query.total) {
      const isWhole = query.cursor === undefined && page.nextCursor === undefined;
      // A facet that lists all of its values has counted every row.
      const all = counts.find(([, values]) => values.length < QUERY_LIMITS.facetValues)?.[1];
      page.total = isWhole
        ? page.rows.length
        : (all?.reduce((sum, { count }) => sum + count, 0) ?? (await selects.count(reading, filter)));
    }
    if (facets) page.facets = Object.fromEntries(counts);
    return page;
  }

  #page(reading: Reading, query: Query): Promise<Page> {
    const planned = planQuery(this.#db.dialect, reading, query);
    return Promise.resolve(andThen(planned, (each) => this.#rows(reading, each)));
  }

  async #rows(
    reading: Reading,
    query: Query,
    trustsIndex = true,
  ): Promise<{ -readonly [Name in keyof Page]: Page[Name] }> {
    const { selects } = this;
    const { ordering, limit, columns } = query;
    const projection = selects.of(columns.fields);
    const statements = pageStatements(this.#db.dialect, selects.source, query, trustsIndex);
    // One row more tells whether there is another page.
    const { rows: found, isCut } = await selects.rows(reading, projection, statements, limit + 1);
    // The index may be behind its table, or no longer be as it was last seen.
    const keyAt = query.isRanked ? projection.positionOf(columns.key[0] as Field) : undefined;
    if (keyAt !== undefined && found.some((row) => row[keyAt] === null)) return this.#rows(reading, query, false);
    const last = isCut || (found.length > limit && found.pop()) ? found.at(-1) : undefined;
    const nextCursor = last && ordering.cursorAt((field) => last[projection.positionOf(field)] as Value);
    const rows = found.map(projection.present);
    if (query.includes.length > 0) await attachIncluded(reading, query.includes, { projection, values: found, rows });
    return { rows, nextCursor };
  }
}
