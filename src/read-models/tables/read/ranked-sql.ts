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
      return sql.from(rows).filter(filter).write(') t where 1 = 1').within(bounds).limit(ordering.sql, count);
    };
  }
  const rest = partsOf(filter).filter((part) => part !== words);
  const isDecided = trustsIndex && rest.length === 0;
  const byRank = matchesByRank(words, bounds);
  // Both databases run the parts of a union that have limits one after the other, and stop once the page is full.
  return (sql, count) => {
    const entries = sql.entries(table);
    const isInOrder = trustsIndex && entries.isInOrder;
    const page: Page = { dialect, rows, query, ranking, rest: allOf(rest), bounds, entries, isDecided, isInOrder };
    sql.write(', k._rank from (');
    if (isInOrder) entries.nullsIfOutOfOrder().write(' union all ');
    for (let index = 0; index < byRank.length; index++) {
      sql.write(index === 0 ? 'select * from (' : ') part union all select * from (');
      selectKeys(sql, count, page, byRank[index] as Matches);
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
function selectKeys(sql: Conditions, count: number, page: Page, { found, except, rank }: Matches): void {
  const { dialect, rows, query, rest, entries, isDecided } = page;
  const { table } = query;
  const { rowId } = dialect;
  // PostgreSQL would sort again by a constant rank, and read every row to do so.
  const order = rank === undefined ? query.ordering : table.columns.ordering();
  const number = rank === undefined ? undefined : dialect.fullText.numbered?.number;
  // An entry whose words are read comes without its row's ID.
  const readsRows = !isDecided || (rowId !== undefined && number === undefined);

  const select = (fromRow: boolean): Conditions =>
    sql.writeOnce(fromRow ? 'keys of rows' : 'keys of entries', table, () => {
      const id = rowId ? [fromRow ? `t.${rowId} as _row` : 'k._row'] : [];
      return `select ${[...table.columns.key.map(({ sqlName }) => `k.${quote(sqlName)}`), ...id]}, k._rank from (`;
    });
  const selectEntries = (range?: '<' | '>='): void => {
    sql.writeOnce(rank ?? 'entries', table, () => {
      const key = entryKey(table).map(
        (column, at) => `${column} as ${quote(table.columns.key[at]?.sqlName as string)}`,
      );
      return `select * from (select ${key}${number ? `, ${number} as _number, e._row` : ''}, ${rank ?? ''}`;
    });
    if (rank === undefined) sql.rank(page.ranking(), entries);
    sql.write(' as _rank');
    entries.found(found, except, rank === undefined);
    const end = (): string => `${range ? ` and ${number} ${range} ${FIRST_IN_ORDER}` : ''}) t where 1 = 1`;
    sql.writeOnce(range ?? 'all', number, end).within(page.bounds);
  };
  const endWithRows = (orderBy: string): Conditions => {
    sql.write(') k');
    if (readsRows) sql.joinRows(rows, table, isDecided).filter(rest);
    return sql.firstOf(orderBy, count);
  };
  // Of the entries whose numbers are in key order, only the first few can be in the page.
  const selectFirstInOrder = (): void => {
    select(readsRows);
    selectEntries('>=');
    endWithRows('k._number');
  };

  if (number && page.isInOrder) {
    selectFirstInOrder();
    return;
  }
  select(readsRows);
  if (number) {
    sql.write('select * from (select * from (');
    selectFirstInOrder();
    sql.write(') union all ');
    select(false);
    selectEntries('<');
    // The offset keeps SQLite from sorting each part by itself.
    sql.write(') k limit -1 offset 0) t');
  } else selectEntries();
  // Where the rows have a say, they are read in the order of the sorted entries until the page is full.
  sql.firstOf(order.sql, isDecided ? count : undefined);
  endWithRows(order.sqlWith('k.'));
}
