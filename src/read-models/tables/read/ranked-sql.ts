// The statements that select a page of a ranked search. Where only the row's own columns are searched, they find the
// page's keys in the search index, the best rank first, and then read those rows.

import { type Dialect, quote } from '../../../db/dialect.js';
import { allOf, partsOf, type WordsFilter } from '../query/filter.js';
import type { Conditions, RowsSql, Statement } from '../query/filter-sql.js';
import { QUERY_LIMITS } from '../query/limits.js';
import type { Bound } from '../query/ordering.js';
import type { Query } from '../query/parse-query.js';
import { RANK, type Search } from '../query/search.js';
import { FIRST_IN_ORDER } from '../search/numbered-entries.js';

/** The matches of a search that follow one another in its order. All have the same `rank`, if it is given. */
interface Matches {
  readonly found: WordsFilter;
  readonly except?: WordsFilter;
  readonly rank?: number | undefined;
}

export function rankedStatements(
  dialect: Dialect,
  rows: RowsSql,
  { table, filter, ordering }: Query,
  { filter: words, ranking }: Search,
  bounds: readonly Bound[],
  trustsIndex: boolean,
): Statement[] {
  if (words.kind !== 'search') {
    const ofRows: Statement = (sql, count) => {
      sql.write(`, t.${RANK.sqlName} from (select t.*, `).rank(ranking(), undefined).write(` as ${RANK.sqlName}`);
      return sql.from(rows).filter(filter).write(') t where 1 = 1').within(bounds).limit(ordering.sql, count);
    };
    return [ofRows];
  }
  const rest = partsOf(filter).filter((part) => part !== words);
  const isDecided = trustsIndex && rest.length === 0;
  const joinRows = (sql: Conditions): Conditions => sql.joinRows(rows, table, isDecided).filter(allOf(rest));

  const statementOf =
    ({ found, except, rank }: Matches): Statement =>
    (sql, count) => {
      // PostgreSQL would sort again by a constant rank, and read every row to do so.
      const order = rank === undefined ? ordering : table.columns.ordering();
      const number = rank === undefined ? undefined : dialect.fullText.numbered?.number;
      const entries = sql.entries(found);
      const selectEntries = (range = ''): void => {
        sql.writeOnce('entries', number, () => {
          const key = table.columns.key.map(({ sqlName }, position) => `${entries.key[position]} as ${quote(sqlName)}`);
          return `select * from (select ${key}${number ? `, ${number} as _number` : ''}, `;
        });
        rank === undefined ? sql.rank(ranking(), found) : sql.write(String(rank));
        sql.write(` as ${RANK.sqlName} ${entries.found({ except, readsWords: rank === undefined })}`);
        sql.write(range).write(') t where 1 = 1').within(bounds);
      };
      sql.write(`, k.${RANK.sqlName} from (`);
      if (number) {
        // Of the entries whose numbers are in key order, only the first few can be in the page.
        sql.write('select * from (select * from (select k.* from (');
        selectEntries(` and ${number} >= ${FIRST_IN_ORDER}`);
        sql.write(') k');
        if (!isDecided) joinRows(sql);
        sql.limit('k._number', count).write(') union all ');
        selectEntries(` and ${number} < ${FIRST_IN_ORDER} ${entries.unlessNoneBelow(FIRST_IN_ORDER)}`);
        sql.write(') t');
      } else selectEntries();
      // Where the rows have a say, they are read in the order of the sorted entries until the page is full.
      sql.firstOf(order.sql, isDecided ? count : undefined).write(') k');
      return joinRows(sql).limit(order.sqlWith('k.'), count);
    };

  if (words.words.length > QUERY_LIMITS.rankedWords) return [statementOf({ found: words })];
  // The rows of rank 0 have every word whole in the first column. The index alone finds them, and they often fill the page.
  const best: WordsFilter = {
    kind: 'search',
    table,
    fields: words.fields.slice(0, 1),
    words: words.words,
    isWhole: true,
  };
  const hasTwoRanks = words.fields.length === 1 && words.words.length === 1;
  const others = statementOf({ found: words, except: best, rank: hasTwoRanks ? 1 : undefined });
  const isPastBest = ((bounds[0]?.values[0] ?? 0) as number) > 0;
  return isPastBest ? [others] : [statementOf({ found: best, rank: 0 }), others];
}
