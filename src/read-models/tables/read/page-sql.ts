// The statements that select a page of rows. A planner that is given only the filter and the order often reads every
// matching row to find the first few. So three kinds of query have forms of their own, which change no result:
//
//   an OR whose parts each have an index   merges the parts, each read in order
//   a filter through a relation            finds the page's keys, for which indexes may be enough, and then their rows
//   a ranked search of the row's columns   finds the page's keys in the search index, the best rank first

import { type Dialect, quote } from '../../../db/dialect.js';
import type { Field } from '../fold/layout.js';
import { allOf, type Filter, not, partsOf, type WordsFilter } from '../query/filter.js';
import type { Conditions, RowsSql } from '../query/filter-sql.js';
import type { Bound, Ordering } from '../query/ordering.js';
import type { Query } from '../query/parse-query.js';
import type { QueryTable } from '../query/query-table.js';
import { RANK, type Search } from '../query/search.js';

/** Each part of a merged OR repeats the rest of the filter. */
const MERGED_PARTS = 8;
const NO_LIMIT = Number.MAX_SAFE_INTEGER;

/** Continues a select list to a statement for up to `count` rows. That of a ranked search adds the rank to the list. */
export type Statement = (sql: Conditions, count: number) => Conditions;

export function plainStatement(rows: RowsSql, filter: Filter, bounds: readonly Bound[], orderBy?: string): Statement {
  return (sql, count) => sql.from(rows).filter(filter).within(bounds).limit(orderBy, count);
}

/**
 * The statements whose rows, one after the other, follow the query's cursor. With `trustsIndex`, an entry of a search
 * index whose row is gone gives a row of nulls, and the page must then be read again without it.
 */
export function pageStatements(dialect: Dialect, rows: RowsSql, query: Query, trustsIndex: boolean): Statement[] {
  const { table, filter, ordering, search } = query;
  const stretches = ordering.after(query.cursor);
  if (search && query.isRanked)
    return stretches.flatMap((bounds) => rankedStatements(rows, query, search, bounds, trustsIndex));
  // The parameters of such a table can stand only once in a statement.
  if (!search && rows.parameters.length === 0 && filter.kind !== 'compare') {
    const parts = mergeableParts(table, filter, ordering);
    if (parts) return stretches.map((bounds) => merged(dialect, rows, parts, bounds, ordering));
    const { key } = table.columns;
    if (partsOf(filter).some(({ kind }) => kind === 'related') && ordering.fields.every((field) => key.includes(field)))
      return stretches.map((bounds) => keysFirst(rows, query, bounds));
  }
  return stretches.map((bounds) => plainStatement(rows, filter, bounds, ordering.sql));
}

/** PostgreSQL keeps the plan of a subquery only if its limit is a literal. Rounding that up to four bits makes few statements. */
function firstOf(orderBy: string, count: number): string {
  const step = 2 ** Math.max(0, Math.floor(Math.log2(count)) - 3);
  return ` order by ${orderBy} limit ${Math.ceil(count / step) * step}`;
}

function columnsOf(fields: readonly Field[], alias: string): string[] {
  return fields.map(({ sqlName }) => `${alias}.${quote(sqlName)}`);
}

/** That the row `t` has the key `k`. */
function hasKey({ columns: { key } }: QueryTable): string {
  return ` and (${columnsOf(key, 't')}) = (${columnsOf(key, 'k')})`;
}

/** Filters that share no row and together equal `filter`, if an index gives the rows of each in order. */
function mergeableParts(table: QueryTable, filter: Filter, ordering: Ordering): Filter[] | undefined {
  for (const either of partsOf(filter)) {
    if (either.kind !== 'or' || either.parts.length < 2 || either.parts.length > MERGED_PARTS) continue;
    const rest = partsOf(filter).filter((part) => part !== either);
    if (either.parts.every((part) => isReadInOrder(table, fixedBy(partsOf(part)), fixedBy(rest), ordering)))
      return either.parts.map((part, index) => allOf([part, ...rest, ...either.parts.slice(0, index).map(not)]));
  }
  return undefined;
}

/** The names of the columns to which these filters allow one value. */
function fixedBy(parts: readonly Filter[]): string[] {
  return parts.flatMap((part) => (part.kind === 'compare' && part.operator === '=' ? part.field.name : []));
}

/** Whether some index begins with fixed columns, one of `own` among them, and goes on as the ordering does. */
function isReadInOrder(table: QueryTable, own: string[], shared: string[], { fields }: Ordering): boolean {
  const isFree = (name: string): boolean => !own.includes(name) && !shared.includes(name);
  const key = table.columns.key.map(({ name }) => name);
  const order = fields.map(({ name }) => name).filter(isFree);
  return [[], ...table.definition.indexes].some((declared) => {
    const index = [...new Set([...declared, ...key])];
    const free = index.findIndex(isFree);
    if (!index.slice(0, free < 0 ? undefined : free).some((name) => own.includes(name))) return false;
    return free < 0 || index.slice(free).join() === order.join();
  });
}

function merged(
  dialect: Dialect,
  rows: RowsSql,
  parts: Filter[],
  bounds: readonly Bound[],
  order: Ordering,
): Statement {
  return (sql, count) => {
    const [start, end] = dialect.ordersUnionParts ? ['', ''] : ['(', `${firstOf(order.sql, count)})`];
    for (const [index, part] of parts.entries()) {
      sql.write(index === 0 ? ' from (' : ' union all ').write(`${start}select *`);
      sql.from(rows).filter(part).within(bounds).write(end);
    }
    return sql.write(`${firstOf(order.sqlWith(''), count)}) t`).limit(order.sql, count);
  };
}

function keysFirst(rows: RowsSql, { table, filter, ordering }: Query, bounds: readonly Bound[]): Statement {
  return (sql, count) => {
    // Of a plain subquery, PostgreSQL would expect to read only a tenth, and would walk the table to get that soon.
    sql.write(` from (with page as materialized (select ${columnsOf(table.columns.key, 't')}`);
    sql.from(rows).filter(filter).within(bounds);
    // SQLite keeps the order of a cross join.
    sql
      .write(`${firstOf(ordering.sql, count)}) select * from page) k cross join ${rows.table} t where `)
      .isListed(rows);
    return sql.write(hasKey(table)).limit(ordering.sqlWith('k.'), count);
  };
}

function rankedStatements(
  rows: RowsSql,
  { table, filter, ordering }: Query,
  { filter: words, ranking }: Search,
  bounds: readonly Bound[],
  trustsIndex: boolean,
): Statement[] {
  if (words.kind !== 'search') {
    const ofRows: Statement = (sql, count) => {
      sql.write(`, t.${RANK.sqlName} from (select t.*, `).rank(ranking, undefined).write(` as ${RANK.sqlName}`);
      return sql.from(rows).filter(filter).write(') t where 1 = 1').within(bounds).limit(ordering.sql, count);
    };
    return [ofRows];
  }
  const rest = partsOf(filter).filter((part) => part !== words);
  const isDecided = trustsIndex && rest.length === 0;
  const ofEntries =
    (found: WordsFilter, rank?: number, except?: WordsFilter): Statement =>
    (sql, count) => {
      // PostgreSQL would sort again by a constant rank, and read every row to do so.
      const order = rank === undefined ? ordering : table.columns.ordering();
      const entries = sql.entries(found);
      const key = table.columns.key.map(({ sqlName }, position) => `${entries.key[position]} as ${quote(sqlName)}`);
      sql.write(`, k.${RANK.sqlName} from (select * from (select ${key}, `);
      rank === undefined ? sql.rank(ranking, found) : sql.write(String(rank));
      sql
        .write(` as ${RANK.sqlName} ${entries.found({ except, readsWords: rank === undefined })}) t where 1 = 1`)
        .within(bounds);
      // Where the rows have a say, they are read in the order of the sorted entries until the page is full.
      sql.write(
        isDecided
          ? `${firstOf(order.sql, count)}) k left join ${rows.table} t on `
          : ` order by ${order.sql} limit ${NO_LIMIT}) k cross join ${rows.table} t where `,
      );
      return sql.isListed(rows).write(hasKey(table)).filter(allOf(rest)).limit(order.sqlWith('k.'), count);
    };
  if (words.words.length > 1) return [ofEntries(words)];
  // One word matches the most rows. Those of rank 0 have it whole in the first column. The index alone finds them, and they often fill the page.
  const best: WordsFilter = { ...words, fields: words.fields.slice(0, 1), isWhole: true };
  const others = ofEntries(words, words.fields.length === 1 ? 1 : undefined, best);
  const isPastBest = ((bounds[0]?.values[0] ?? 0) as number) > 0;
  return isPastBest ? [others] : [ofEntries(best, 0), others];
}
