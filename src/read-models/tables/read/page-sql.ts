// The statements that select a page of rows. A planner that is given only the filter and the order often reads every
// matching row to find the first few. So three kinds of query have forms of their own, which change no result:
//
//   an OR whose parts each have an index   merges the parts, each read in order
//   a filter through a relation            finds the page's keys, for which indexes may be enough, and then their rows
//   a ranked search                        see ranked-sql.ts

import { type Dialect, quote } from '../../../db/dialect.js';
import type { Field } from '../fold/layout.js';
import { allOf, type Filter, not, partsOf } from '../query/filter.js';
import { type Conditions, keyOf, type RowsSql, type Statement } from '../query/filter-sql.js';
import type { Bound, Ordering } from '../query/ordering.js';
import type { Query } from '../query/parse-query.js';
import type { QueryTable } from '../query/query-table.js';
import { rankedStatement } from './ranked-sql.js';

/** Each part of a merged OR repeats the rest of the filter. */
const MERGED_PARTS = 8;

export function plainStatement(rows: RowsSql, filter: Filter, bounds: readonly Bound[], orderBy?: string): Statement {
  return (sql, count) => sql.from(rows, filter).within(bounds).limit(orderBy, count);
}

/**
 * The statements whose rows, one after the other, follow the query's cursor. With `trustsIndex`, an entry of a search
 * index that does not lead to its row gives a row of nulls, and the page must then be read again without it.
 */
export function pageStatements(dialect: Dialect, rows: RowsSql, query: Query, trustsIndex: boolean): Statement[] {
  const { table, filter, ordering, search } = query;
  const stretches = ordering.after(query.cursor);
  if (search && query.isRanked)
    return stretches.map((bounds) => rankedStatement(dialect, rows, query, search, bounds, trustsIndex));
  // The parameters of such a table can stand only once in a statement.
  if (!search && rows.parameters.length === 0 && filter.kind !== 'compare') {
    const parts = mergeableParts(table, filter, ordering);
    if (parts) return stretches.map((bounds) => merged(dialect, rows, parts, bounds, ordering));
    const { key } = table.columns;
    if (partsOf(filter).some(({ kind }) => kind === 'related') && ordering.fields.every((field) => key.includes(field)))
      return stretches.map((bounds) => keysFirst(dialect, rows, query, bounds));
  }
  return stretches.map((bounds) => plainStatement(rows, filter, bounds, ordering.sql));
}

/** Filters that share no row and together equal `filter`, if an index gives the rows of each in order. */
function mergeableParts(table: QueryTable, filter: Filter, ordering: Ordering): Filter[] | undefined {
  for (const either of partsOf(filter)) {
    if (either.kind !== 'or' || either.parts.length < 2 || either.parts.length > MERGED_PARTS) continue;
    const rest = partsOf(filter).filter((part) => part !== either);
    if (either.parts.every((part) => isReadInOrder(table, partsOf(part), rest, ordering)))
      return either.parts.map((part, index) => allOf([part, ...rest, ...either.parts.slice(0, index).map(not)]));
  }
  return undefined;
}

/** Whether these filters allow the column only one value. */
function fixes(parts: readonly Filter[], field: Field): boolean {
  return parts.some((part) => part.kind === 'compare' && part.operator === '=' && part.field === field);
}

/** Whether some index begins with fixed columns, one that `own` fixes among them, and goes on as the ordering does. */
function isReadInOrder(
  table: QueryTable,
  own: readonly Filter[],
  shared: readonly Filter[],
  { fields }: Ordering,
): boolean {
  const isFree = (field: Field): boolean => !fixes(own, field) && !fixes(shared, field);
  const order = fields.filter(isFree);
  return table.indexes.some(({ fields: index }) => {
    const free = index.findIndex(isFree);
    if (!index.some((field, at) => (free < 0 || at < free) && fixes(own, field))) return false;
    return free < 0 || (index.length - free === order.length && order.every((field, at) => field === index[free + at]));
  });
}

function merged(
  { ordersUnionParts, rowId }: Dialect,
  rows: RowsSql,
  parts: Filter[],
  bounds: readonly Bound[],
  order: Ordering,
): Statement {
  return (sql, count) => {
    for (let index = 0; index < parts.length; index++) {
      sql.write(index === 0 ? ' from (' : ' union all ').writeOnce('part', order.sql, () => {
        // To pass whole rows through the merge would cost more than to find them again by their IDs.
        const list = rowId ? `${order.fields.map(({ sqlName }) => `t.${quote(sqlName)}`)}, t.${rowId} as _row` : '*';
        return `${ordersUnionParts ? '' : '('}select ${list}`;
      });
      sql.from(rows, parts[index] as Filter).within(bounds);
      if (!ordersUnionParts) sql.firstOf(order.sql, count).write(')');
    }
    sql.firstOf(order.sqlWith(''), count);
    return rowId
      ? joinByRowId(sql, rows, rowId).limit(order.sqlWith('k.'), count)
      : sql.write(') t').limit(order.sql, count);
  };
}

function keysFirst(
  { rowId }: Dialect,
  rows: RowsSql,
  { table, filter, ordering }: Query,
  bounds: readonly Bound[],
): Statement {
  return (sql, count) => {
    // Of a plain subquery, PostgreSQL would expect to read only a tenth, and would walk the table to get that soon.
    sql.writeOnce(
      'keys',
      table,
      () => ` from (with page as materialized (select ${keyOf(table, 0)}${rowId ? `, t.${rowId} as _row` : ''}`,
    );
    sql.from(rows, filter).within(bounds).firstOf(ordering.sql, count).write(') select * from page');
    const joined = rowId ? joinByRowId(sql, rows, rowId) : sql.write(') k').joinRows(rows, table, false);
    return joined.limit(ordering.sqlWith('k.'), count);
  };
}

/** Ends a subquery that has found the page's rows, and joins them by the IDs in its column `_row`. */
function joinByRowId(sql: Conditions, rows: RowsSql, rowId: string): Conditions {
  return sql.writeOnce('join by id', rows, () => `) k cross join ${rows.table} t where t.${rowId} = k._row`);
}
