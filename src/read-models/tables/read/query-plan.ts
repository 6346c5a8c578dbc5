// Chooses where a query starts, when that depends on how many rows match and the database's statistics cannot tell. It
// counts those rows, where an index makes that cheap. No choice changes a result.

import type { MaybePromise } from '../../../common/maybe-promise.js';
import type { Dialect } from '../../../db/dialect.js';
import { allOf, type Filter, partsOf } from '../query/filter.js';
import type { Ordering } from '../query/ordering.js';
import type { Query } from '../query/parse-query.js';
import type { QueryTable } from '../query/query-table.js';
import type { Search } from '../query/search.js';
import type { Reading } from './table-selects.js';

/** Fewer rows than this are rare. */
const RARE_ROWS = 1000;

/** It names values of a column with which an index begins. */
type Equality = Extract<Filter, { kind: 'compare' | 'in' }>;

/** Most queries have nothing to choose, and a short read would notice a promise. */
export function planQuery(dialect: Dialect, reading: Reading, query: Query): MaybePromise<Query> {
  const { table, filter, search, related } = query;
  if (!search && related.length === 0) return query;
  const equalities = indexedEqualities(table, filter);
  if (equalities.length > 0) return search ? startAtRareRows(reading, query, search, equalities) : query;
  if (related.length === 0 || dialect.joinsSubqueries) return query;
  return withRareRelations(dialect, reading, table, filter).then((planned) => ({ ...query, filter: planned }));
}

/** A common word may be in most of the tenant's rows, of which a customer's own are a handful. Those are then tested one by one. */
async function startAtRareRows(reading: Reading, query: Query, search: Search, equalities: Equality[]): Promise<Query> {
  if (!(await anyIsRare(reading, query.table, equalities))) return query;
  const tested: Filter = { kind: 'or', parts: [search.filter], testsEachRow: true };
  const searched = partsOf(search.filter);
  const rest = partsOf(query.filter).filter((part) => !searched.includes(part));
  return { ...query, filter: allOf([...rest, tested]), search: { ...search, filter: tested } };
}

/** SQLite tests a relation for each row of the tenant, however few related rows match. Starting at those is better only if they are few. */
export async function withRareRelations(
  dialect: Dialect,
  reading: Reading,
  table: QueryTable,
  filter: Filter,
): Promise<Filter> {
  if (dialect.joinsSubqueries || indexedEqualities(table, filter).length > 0) return filter;
  const parts = [...partsOf(filter)];
  for (const [index, part] of parts.entries()) {
    if (part.kind !== 'related') continue;
    const { link, filter: theirs } = part;
    if (await anyIsRare(reading, link.target, indexedEqualities(link.target, theirs)))
      parts[index] = { kind: 'related', link, filter: theirs, isRare: true };
  }
  return allOf(parts);
}

async function anyIsRare(reading: Reading, table: QueryTable, equalities: readonly Equality[]): Promise<boolean> {
  for (const equality of equalities) {
    // Without the index's order, PostgreSQL may scan the table in the hope that the value is common.
    const orderBy = equality.kind === 'compare' ? indexOf(table, equality)?.sql : undefined;
    if (!(await reading.selectsOf(table).hasAtLeast(reading, equality, orderBy, RARE_ROWS))) return true;
  }
  return false;
}

function indexedEqualities(table: QueryTable, filter: Filter): Equality[] {
  return partsOf(filter).filter(
    (part): part is Equality =>
      (part.kind === 'in' || (part.kind === 'compare' && part.operator === '=')) && indexOf(table, part) !== undefined,
  );
}

function indexOf({ indexes }: QueryTable, { field }: Equality): Ordering | undefined {
  return indexes.find(({ fields }) => fields[0] === field);
}
