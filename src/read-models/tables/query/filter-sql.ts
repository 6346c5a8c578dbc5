// The one translation of a filter into SQL. Values reach the database only as parameters.
//
// SQL has a third truth value, null. Beneath AND and OR it selects what false would, so only `not` has to turn it into false.

import { type Dialect, quote, type Value } from '../../../db/dialect.js';
import { toParameter } from '../../../db/row-shape.js';
import { TENANT_COLUMN } from '../define/sql-names.js';
import type { Field } from '../fold/layout.js';
import type { Filter, WordsFilter } from './filter.js';
import type { Bound } from './ordering.js';
import type { Link, QueryTable } from './query-table.js';
import type { Ranking } from './search.js';
import { EntrySql, type IndexPlace } from './search-sql.js';
import { type SqlText, SqlWriter } from './sql-text.js';

/** SQLite limits the height of an expression, which a flat list adds to with each item. A longer list is halved. */
const FLAT_LIST = 8;

/** Ends a subquery of EXISTS that must run for each row. PostgreSQL might else hash all of its table, for every tenant. */
const FOR_EACH_ROW = ' limit 1 offset 0';

/** Where a table's rows are now. `table` is SQL that can be given an alias, and a listed row meets `visible`. */
export interface RowsSql {
  readonly table: string;
  readonly visible: readonly string[];
  /** Those of `table`, with which a statement's parameters start. */
  readonly parameters: readonly unknown[];
}

/** Where the tables of one read are, and the search indexes of those that it searches. */
export interface Places {
  readonly tenant: string;
  rowsOf(table: QueryTable): RowsSql;
  indexOf(table: QueryTable): IndexPlace;
}

/** Continues a select list to a statement for up to `count` rows. That of a ranked search adds the rank to the list. */
export type Statement = (sql: Conditions, count: number) => Conditions;

/** The rows that a condition speaks of. */
interface Level {
  /** The number of subqueries around it. */
  readonly depth: number;
  /** Whether many rows of the outer queries may lead to one of these, as children do to their parent. */
  readonly isShared: boolean;
  /** Whether the rows have been found already, so that a search looks at their entries rather than into the index. */
  readonly isFound?: boolean | undefined;
}

const TOP: Level = { depth: 0, isShared: false };

const aliasAt = (depth: number): string => `t${depth || ''}`;
const columnOf = ({ sqlName }: Field, depth = 0): string => `${aliasAt(depth)}.${quote(sqlName)}`;

export const keyOf = ({ columns }: QueryTable, depth: number): string =>
  columns.key.map((field) => columnOf(field, depth)).join();

/** Whether a search index finds all the rows that can match. */
function startsAtIndex(filter: Filter): boolean {
  if (filter.kind === 'related') return startsAtIndex(filter.filter);
  if (filter.kind === 'or') return filter.unionIn !== undefined;
  return filter.kind === 'search' || (filter.kind === 'and' && filter.parts.some(startsAtIndex));
}

/** Continues a statement and its parameters. A condition narrows a WHERE clause whose table is aliased `t`. */
export class Conditions extends SqlWriter {
  readonly #dialect: Dialect;
  readonly #places: Places;

  constructor(dialect: Dialect, start: SqlText, parameters: unknown[], places: Places) {
    super(start, parameters);
    this.#dialect = dialect;
    this.#places = places;
  }

  /** Continues a select list with the tenant's listed rows that match a filter. */
  from(rows: RowsSql, filter: Filter): this {
    const position = this.parameters.push(this.#places.tenant);
    const isJoined = startsAtIndex(filter);
    const from = (): string => ` from ${rows.table} t where ${this.#isListed(rows, 0, position, isJoined)}`;
    return this.writeOnce(isJoined ? 'from found' : 'from', rows, from).filter(filter);
  }

  /**
   * Joins the listed rows to the keys `k`, which both databases read first. With `keepsKeys`, a key without a row gives
   * nulls. With `rowId`, a row is looked for only under the ID that `k._row` gives, which is faster than by its key.
   */
  joinRows(rows: RowsSql, table: QueryTable, keepsKeys: boolean, rowId?: string): this {
    const position = this.parameters.push(this.#places.tenant);
    this.writeOnce(keepsKeys ? 'left join' : 'cross join', rows, () => {
      const join = keepsKeys ? `left join ${rows.table} t on` : `cross join ${rows.table} t where`;
      const key = table.columns.key.map(({ sqlName }) => `k.${quote(sqlName)}`);
      return ` ${join} ${this.#isListed(rows, 0, position)} and (${keyOf(table, 0)}) = (${key})`;
    });
    return rowId ? this.writeOnce('by id', rowId, () => ` and t.${rowId} = k._row`) : this;
  }

  /**
   * Ends a subquery that gives at least its first `count` rows, or all. PostgreSQL keeps its plan only if the limit is a
   * literal, and rounding that up to four bits makes few statements.
   */
  firstOf(orderBy: string | undefined, count: number | undefined): this {
    const step = 1 << Math.max(0, 28 - Math.clz32(count ?? 0));
    const limit = count === undefined ? Number.MAX_SAFE_INTEGER : Math.ceil(count / step) * step;
    return this.writeOnce(limit, orderBy, () => `${orderBy ? ` order by ${orderBy}` : ''} limit ${limit}`);
  }

  /** Ends the statement. */
  limit(orderBy: string | undefined, count: number): this {
    const position = this.parameters.push(count);
    // A bare `limit ?` would make SQLite plan again at each call.
    this.sql = this.sql.followedBy(
      orderBy,
      'order by',
      () => `${orderBy ? ` order by ${orderBy}` : ''} limit 0 + ${this.#dialect.parameter(position)}`,
    );
    return this;
  }

  filter(filter: Filter): this {
    this.#and(filter, TOP);
    return this;
  }

  /** Continues a select list with the rank. `joined` is given if the statement has the row's entry. */
  rank(ranking: Ranking, joined: EntrySql | undefined): this {
    for (const [index, tests] of ranking.entries()) {
      this.write(index === 0 ? 'case' : ' + case');
      // A row that matches and passes no other test passes the last.
      for (const [place, test] of tests.slice(0, -1).entries()) {
        this.write(' when ');
        if (joined) joined.hasWords(test as WordsFilter);
        else this.#condition(test, { ...TOP, isFound: true });
        this.writeOnce('then', place, () => ` then ${place}`);
      }
      this.writeOnce('else', tests.length, () => ` else ${tests.length - 1} end`);
    }
    return this;
  }

  entries(table: QueryTable): EntrySql {
    return new EntrySql(this, this.#dialect, table, this.#places.indexOf(table), this.#places.tenant);
  }

  within(bounds: readonly Bound[]): this {
    for (const bound of bounds) this.#within(bound);
    return this;
  }

  #within({ fields, operator, values }: Bound): void {
    this.write(' and ');
    if (values[0] === null) {
      this.#isNull(fields[0] as Field, operator === '=', 0);
      return;
    }
    const first = this.parameters.length + 1;
    for (const [index, field] of fields.entries()) this.#bind(field, values[index] as Value);
    this.sql = this.sql.followedBy(
      fields.length === 1 ? fields[0] : fields.map(({ name }) => name).join(),
      operator,
      () =>
        `(${fields.map((field) => columnOf(field))}) ${operator} (${fields.map((_, index) => this.#dialect.parameter(first + index))})`,
    );
  }

  #and(filter: Filter, level: Level): void {
    if (filter.kind === 'and' && filter.parts.length === 0) return;
    this.write(' and ');
    this.#condition(filter, level);
  }

  #condition(filter: Filter, level: Level): void {
    const dialect = this.#dialect;
    const { depth } = level;
    switch (filter.kind) {
      case 'and':
      case 'or':
        if (filter.unionIn && !level.isFound) this.#union(filter.unionIn, filter.parts, level);
        else this.#list(filter.kind, filter.parts, filter.testsEachRow ? { ...level, isFound: true } : level);
        break;
      case 'search':
        this.#search(filter, level);
        break;
      case 'not':
        this.#not(filter.part, level);
        break;
      case 'related':
        this.#related(filter, level);
        break;
      case 'null':
        this.#isNull(filter.field, true, depth);
        break;
      case 'compare': {
        const { field, operator } = filter;
        const position = this.#bind(field, filter.value);
        this.sql = this.sql.followedBy(
          field,
          operator,
          () => `${columnOf(field, depth)} ${operator} ${dialect.parameter(position)}`,
        );
        break;
      }
      case 'contains': {
        const placeholder = dialect.parameter(this.parameters.push(filter.text));
        this.write(`${dialect.findText}(${columnOf(filter.field, depth)}, ${placeholder}) > 0`);
        break;
      }
      case 'in': {
        const { field } = filter;
        const values = Array.from(filter.values, (value) => toParameter(dialect, field.type, value));
        const placeholder = dialect.parameter(this.parameters.length + 1);
        const { sql, parameter } = dialect.oneOf(columnOf(field, depth), placeholder, values);
        this.parameters.push(parameter);
        this.sql = this.sql.followedBy(field, 'in', () => sql);
        break;
      }
      default:
        filter satisfies never;
    }
  }

  #list(kind: 'and' | 'or', parts: readonly Filter[], level: Level): void {
    const half = parts.length >> 1;
    const items: readonly Filter[] =
      parts.length > FLAT_LIST
        ? [parts.slice(0, half), parts.slice(half)].map((each) => ({ kind, parts: each }))
        : parts;
    this.write('(');
    if (items.length === 0) this.write(kind === 'and' ? '1 = 1' : '1 = 0');
    for (let index = 0; index < items.length; index++) {
      if (index > 0) this.write(kind === 'and' ? ' and ' : ' or ');
      this.#condition(items[index] as Filter, level);
    }
    this.write(')');
  }

  #search(filter: WordsFilter, { depth, isFound }: Level): void {
    const entries = this.entries(filter.table);
    if (!isFound) {
      this.#isAmong(keyOf(filter.table, depth), () => entries.selectKeys(filter));
      return;
    }
    this.write('exists (select 1 ');
    entries.of(aliasAt(depth), filter);
    this.write(`${FOR_EACH_ROW})`);
  }

  /** With OR, both databases would test every row of the tenant. */
  #union(table: QueryTable, parts: readonly Filter[], { depth }: Level): void {
    this.#isAmong(keyOf(table, depth), () => {
      for (const [index, part] of parts.entries()) {
        if (index > 0) this.write(' union all ');
        if (part.kind === 'search') this.entries(part.table).selectKeys(part);
        else {
          this.write(`select ${keyOf(table, depth + 1)} ${this.#from(table, depth + 1)}`);
          this.#and(part, { depth: depth + 1, isShared: false });
        }
      }
    });
  }

  /** That a subquery gives these columns. It runs once, where PostgreSQL would repeat it for each row if it expected few. */
  #isAmong(columns: string, writeSubquery: () => void): void {
    const { joinsSubqueries } = this.#dialect;
    this.write(`(${columns}) in (${joinsSubqueries ? 'with found as materialized (' : ''}`);
    writeSubquery();
    this.write(joinsSubqueries ? ') select * from found)' : ')');
  }

  #from(target: QueryTable, depth: number): string {
    const rows = this.#places.rowsOf(target);
    const position = this.parameters.push(this.#places.tenant);
    return `from ${rows.table} ${aliasAt(depth)} where ${this.#isListed(rows, depth, position)}`;
  }

  /**
   * PostgreSQL takes a tenant that its statistics lack to have one row, and would read all its rows for each row that is
   * joined to them. It cannot see the value of a subquery, so naming the tenant again in one adds an average tenant's
   * rows to the estimate. An index then no longer gives the rows in order, which a joined table does not need.
   */
  #isListed({ visible }: RowsSql, depth: number, tenantAt: number, isJoined = true): string {
    const tenant = this.#dialect.parameter(tenantAt);
    const test = isJoined && this.#dialect.joinsSubqueries ? `in (${tenant}, (select ${tenant}))` : `= ${tenant}`;
    return [`${aliasAt(depth)}.${TENANT_COLUMN} ${test}`, ...visible].join(' and ');
  }

  #not(part: Filter, level: Level): void {
    if (part.kind === 'null') {
      this.#isNull(part.field, false, level.depth);
      return;
    }
    // EXISTS is never null, and PostgreSQL plans an anti-join only for a bare NOT EXISTS.
    const isExists = part.kind === 'related' && !this.#runsOnce(part.link, level);
    this.write(isExists ? 'not (' : 'not coalesce(');
    this.#condition(part, level);
    this.write(isExists ? ')' : ', 1 = 0)');
  }

  /**
   * SQLite runs a correlated subquery for each outer row. From children to their parent and on to its children, that would
   * be quadratic, and worse with each further step. So such a subquery refers to no outer row, and runs once.
   */
  #runsOnce(link: Link, { isShared }: Level): boolean {
    return isShared && link.kind === 'hasMany' && !this.#dialect.joinsSubqueries;
  }

  #related({ link, filter, isRare }: Filter & { kind: 'related' }, outer: Level): void {
    const depth = outer.depth + 1;
    const own = link.own.map((field) => columnOf(field, outer.depth));
    const theirs = link.theirs.map((field) => columnOf(field, depth));
    const from = this.#from(link.target, depth);
    const { isFound } = outer;
    const runsOnce = startsAtIndex(filter) ? !isFound : isRare || this.#runsOnce(link, outer);
    // Only SQLite is told of rare rows. It may else prefer to walk the tenant in the query's order.
    if (isRare) this.write('unlikely(');
    const narrow = (): void => this.#and(filter, { depth, isShared: link.kind === 'belongsTo', isFound });
    if (runsOnce) {
      this.#isAmong(own.join(), () => {
        this.write(`select ${theirs} ${from}`);
        narrow();
      });
    } else {
      this.write(`exists (select 1 ${from} and (${theirs}) = (${own})`);
      narrow();
      this.write(isFound ? `${FOR_EACH_ROW})` : ')');
    }
    if (isRare) this.write(')');
  }

  #isNull(field: Field, is: boolean, depth: number): void {
    const test = is ? 'is null' : 'is not null';
    this.sql = this.sql.followedBy(field, test, () => `${columnOf(field, depth)} ${test}`);
  }

  /** Gives the parameter's position. */
  #bind({ type }: Field, value: Value): number {
    return this.parameters.push(toParameter(this.#dialect, type, value));
  }
}
