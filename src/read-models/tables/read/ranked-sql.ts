// The statement that selects a page of a ranked search. Where only the row's own columns are searched, it finds the
// page's keys in the search index, the best rank first, and then reads those rows.

import { type Dialect, quote } from '../../../db/dialect.js';
import { allOf, type Filter, partsOf, type WordsFilter } from '../query/filter.js';
import type { Conditions, RowsSql, Statement } from '../query/filter-sql.js';
import { QUERY_LIMITS } from '../query/limits.js';
import type { Bound } from '../query/ordering.js';
import type { Query } from '../query/parse-query.js';
import type { Ranking, Search } from '../query/search.js';
import { type EntrySql, entryKey } from '../query/search-sql.js';
import { FIRST_IN_ORDER } from '../search/numbered-entries.js';

/** The matches of a search that follow one another in its order. All have the same `rank`, if it is given. */
interface Matches {
  readonly found: WordsFilter;
  readonly except?: WordsFilter;
  readonly rank?: number | undefined;
}

/** What the parts of one statement share. `rest` is the filter without the search. */
interface Page {
  readonly dialect: Dialect;
  readonly rows: RowsSql;
  readonly query: Query;
  readonly ranking: () => Ranking;
  readonly rest: Filter;
  readonly bounds: readonly Bound[];
  readonly entries: EntrySql;
  /** Whether the index alone says which rows are in the page. */
  readonly isDecided: boolean;
  /** Whether the index is taken to give its matches in key order. */
  readonly isInOrder: boolean;
}

/** One part of the statement's union, as it is written. */
interface Part {
  readonly sql: Conditions;
  readonly count: number;
  readonly page: Page;
  readonly matches: Matches;
  /** An entry's number, if the index has numbers and these matches have one rank. */
  readonly number: string | undefined;
  readonly readsRows: boolean;
}

export function rankedStatement(
  dialect: Dialect,
  rows: RowsSql,
  query: Query,
  { filter: words, ranking }: Search,
  bounds: readonly Bound[],
  trustsIndex: boolean,
): Statement {
  const { table, filter, ordering } = query;
  if (words.kind !== 'search') {
    return (sql, count) => {
      sql.write(', t._rank from (select t.*, ').rank(ranking(), undefined).write(' as _rank');
      return sql.from(rows, filter).write(') t where 1 = 1').within(bounds).limit(ordering.sql, count);
    };
  }
  const rest = partsOf(filter).filter((part) => part !== words);
  const isDecided = trustsIndex && rest.length === 0;
  const byRank = matchesByRank(words, bounds);
  // Both databases run the parts of this union one after the other, and stop once the page is full. PostgreSQL might run
  // parts in parallel, but never those that have a limit.
  return (sql, count) => {
    const entries = sql.entries(table);
    const isInOrder = trustsIndex && entries.isInOrder;
    const page: Page = { dialect, rows, query, ranking, rest: allOf(rest), bounds, entries, isDecided, isInOrder };
    sql.write(', k._rank from (');
    if (isInOrder) entries.nullsIfOutOfOrder().write(' union all ');
    for (let index = 0; index < byRank.length; index++) {
      sql.write(index === 0 ? 'select * from (' : ') part union all select * from (');
      selectPart(sql, count, page, byRank[index] as Matches);
    }
    sql.write(') part').firstOf(undefined, count).write(') k').joinRows(rows, table, true, dialect.rowId);
    return sql.limit(dialect.keepsJoinOrder ? undefined : ordering.sqlWith('k.'), count);
  };
}

function matchesByRank(words: WordsFilter, bounds: readonly Bound[]): Matches[] {
  if (words.words.length > QUERY_LIMITS.rankedWords) return [{ found: words }];
  // The rows of rank 0 have every word whole in the first column. The index alone finds them, and they often fill the page.
  const best: WordsFilter = {
    kind: 'search',
    table: words.table,
    fields: words.fields.slice(0, 1),
    words: words.words,
    isWhole: true,
  };
  const hasTwoRanks = words.fields.length === 1 && words.words.length === 1;
  const others: Matches = { found: words, except: best, rank: hasTwoRanks ? 1 : undefined };
  const isPastBest = ((bounds[0]?.values[0] ?? 0) as number) > 0;
  return isPastBest ? [others] : [{ found: best, rank: 0 }, others];
}

/** Writes a query for the key, row ID and rank of the first `count` rows of these matches. */
function selectPart(sql: Conditions, count: number, page: Page, matches: Matches): void {
  const { rowId, fullText } = page.dialect;
  const number = matches.rank === undefined ? undefined : fullText.numbered?.number;
  // The index keeps a row's ID apart from its words. To work out a rank takes the words, so the ID then comes from the row.
  const readsRows = !page.isDecided || (rowId !== undefined && number === undefined);
  const part: Part = { sql, count, page, matches, number, readsRows };
  if (number === undefined) selectSorted(part, selectEntries);
  else if (page.isInOrder) selectInOrder(part);
  else selectSorted(part, selectBothRanges);
}

/** Where the rows have a say, they are read in the order of the sorted entries until the page is full. */
function selectSorted(part: Part, selectCandidates: (part: Part) => void): void {
  const { query, isDecided } = part.page;
  // PostgreSQL would sort again by a constant rank, and read every row to do so.
  const order = part.matches.rank === undefined ? query.ordering : query.table.columns.ordering();
  selectFirst(part, order.sqlWith('k.'), () => {
    selectCandidates(part);
    part.sql.firstOf(order.sql, isDecided ? part.count : undefined);
  });
}

/** Of the entries whose numbers are in key order, only the first few can be in the page. */
function selectInOrder(part: Part): void {
  selectFirst(part, 'k._number', () => selectEntries(part, '>='));
}

/** Those first few, and all the entries whose numbers are in no order. */
function selectBothRanges(part: Part): void {
  const { sql } = part;
  sql.write('select * from (select * from (');
  selectInOrder(part);
  sql.write(') union all ');
  selectKeysFrom(part, false, () => selectEntries(part, '<'));
  // The offset keeps SQLite from sorting each part by itself.
  sql.write(' limit -1 offset 0) t');
}

/** The first `count` of these entries whose rows pass the rest of the filter. */
function selectFirst(part: Part, orderBy: string, writeEntries: () => void): void {
  const { sql, page, readsRows } = part;
  selectKeysFrom(part, readsRows, writeEntries);
  if (readsRows) sql.joinRows(page.rows, page.query.table, page.isDecided).filter(page.rest);
  sql.firstOf(orderBy, part.count);
}

/** Writes `select key, row ID, rank from (entries) k`. With `joinsRows`, the row ID is that of a row `t`. */
function selectKeysFrom({ sql, page }: Part, joinsRows: boolean, writeEntries: () => void): void {
  const { table } = page.query;
  const { rowId } = page.dialect;
  sql.writeOnce(joinsRows ? 'keys of rows' : 'keys of entries', table, () => {
    const id = rowId ? [joinsRows ? `t.${rowId} as _row` : 'k._row'] : [];
    return `select ${[...table.columns.key.map(({ sqlName }) => `k.${quote(sqlName)}`), ...id]}, k._rank from (`;
  });
  writeEntries();
  sql.write(') k');
}

/** The matching entries that follow the cursor, with their ranks. `range` keeps to one side of `FIRST_IN_ORDER`. */
function selectEntries({ sql, page, matches, number }: Part, range?: '<' | '>='): void {
  const { table } = page.query;
  const { found, except, rank } = matches;
  sql.writeOnce(number ? 'numbered entries' : 'entries', table, () => {
    const key = entryKey(table).map((column, at) => `${column} as ${quote(table.columns.key[at]?.sqlName as string)}`);
    return `select * from (select ${key}${number ? `, ${number} as _number, e._row` : ''}, `;
  });
  if (rank === undefined) sql.rank(page.ranking(), page.entries).write(' as _rank');
  else sql.writeOnce(rank, 'rank', () => `${rank} as _rank`);
  page.entries.found(found, except, rank === undefined);
  const end = (): string => `${range ? ` and ${number} ${range} ${FIRST_IN_ORDER}` : ''}) t where 1 = 1`;
  sql.writeOnce(range ?? 'all', number, end).within(page.bounds);
}
