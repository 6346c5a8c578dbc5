import { typeOf } from '../../../columns/column-types.js';
import { invalidQuery } from '../../../common/check-options.js';
import { andThen, type MaybePromise } from '../../../common/maybe-promise.js';
import { show } from '../../../common/text.js';
import type { Field } from '../fold/layout.js';
import { type ActorContext, forbidden, ReadAccess } from './access.js';
import { fieldNamed, keyValues, pageLimit } from './caller-input.js';
import { allOf, EVERY_ROW, equals, type Filter } from './filter.js';
import { QUERY_LIMITS } from './limits.js';
import type { Ordering } from './ordering.js';
import { type Grant, parseFilter } from './parse-filter.js';
import type { ColumnSet, Link, QueryTable } from './query-table.js';
import { parseSearch, rankOrdering, type Search } from './search.js';

/** Some of a table's rows and columns, in an order. */
export interface Selection {
  readonly table: QueryTable;
  /** The caller's filter and the access rule's, in one tree. It may test columns that `columns` lacks. */
  readonly filter: Filter;
  readonly columns: ColumnSet;
  readonly ordering: Ordering;
  readonly includes: readonly Include[];
}

export interface Include extends Selection {
  readonly link: Link;
  /** For a link with `via`: the rows in between, which the reader does not get. */
  readonly via?: Include | undefined;
}

/** A query that has been checked, and bound by the access rules. `RowSource` runs it, and `matches` tests a row against it. */
export interface Query extends Selection {
  readonly limit: number;
  /** It is checked when the query runs, since a table in another store has cursors of its own. */
  readonly cursor: unknown;
  readonly total: boolean;
  readonly facets: readonly Field[] | undefined;
  /** The tables that it reads through relations. Its own is among them if a relation leads back to it. */
  readonly related: readonly QueryTable[];
  /** The columns by which its access rules decide, of whichever table. */
  readonly ruled: readonly Field[];
  /** Its filter is a part of `filter`. */
  readonly search?: Search | undefined;
  /** True when `ordering` starts with the rank of `search`, which stored rows lack. */
  readonly isRanked?: boolean;
}

export type QueryInput = {
  readonly [Name in 'where' | 'search' | 'orderBy' | 'limit' | 'cursor' | 'include' | 'facets' | 'total']?: unknown;
};

type Draft = { -readonly [Name in keyof Query]: Query[Name] };

const NONE: readonly never[] = [];

/** Only access rules and relations make it wait. */
export function parseQuery(table: QueryTable, input: QueryInput, actor?: ActorContext): MaybePromise<Query> {
  const access = new ReadAccess(actor);
  return andThen(access.grant(table), (grant) =>
    andThen(input.where === undefined ? EVERY_ROW : parseFilter(input.where, grant, access.follow), (filter) => {
      const { include, search, orderBy } = input;
      const plain = plainQuery(grant, filter, input, access);
      const query = include === undefined ? plain : withIncludes(plain, grant, include, access);
      if (search === undefined) return query;
      return andThen(query, (draft) =>
        andThen(parseSearch(search, grant, access), (parsed) => withSearch(draft, parsed, orderBy !== undefined)),
      );
    }),
  );
}

function plainQuery(
  { table, columns, filter: allowed }: Grant,
  filter: Filter,
  input: QueryInput,
  access: ReadAccess,
): Query {
  const { facets, total = false, cursor } = input;
  if (typeof total !== 'boolean') throw invalidQuery(`total must be true or false, but is ${show(total)}`);
  return {
    table,
    columns,
    limit: pageLimit(input.limit as number | undefined),
    ordering: columns.ordering(input.orderBy),
    cursor,
    total,
    facets: facets === undefined ? undefined : facetFields(columns, facets),
    filter: allowed === EVERY_ROW ? filter : filter === EVERY_ROW ? allowed : allOf([allowed, filter]),
    includes: NONE,
    related: access.related,
    ruled: access.ruled,
    search: undefined,
    isRanked: false,
  };
}

async function withIncludes(query: Draft, grant: Grant, include: unknown, access: ReadAccess): Promise<Draft> {
  query.includes = await includesOf(grant, linksNamed(grant.table, include), access);
  return query;
}

function withSearch(query: Draft, search: Search | undefined, isOrdered: boolean): Query {
  if (!search) return query;
  query.search = search;
  query.filter = allOf([query.filter, search.filter]);
  query.isRanked = !isOrdered && search.tables.length > 0;
  if (query.isRanked) query.ordering = rankOrdering(query.table);
  return query;
}

/** The query for the row with a key, if the actor may see it. */
export async function parseGet(table: QueryTable, key: unknown, actor: ActorContext): Promise<Query> {
  const query = await parseQuery(table, { limit: 1 }, actor);
  const values = keyValues(query.columns, key);
  const byKey = query.columns.key.map((field, index) => equals(field, values[index] ?? null));
  return { ...query, filter: allOf([...byKey, query.filter]) };
}

function namesIn(place: string, given: unknown, max: number): string[] {
  if (Array.isArray(given) && given.length <= max) return [...new Set(given)];
  throw invalidQuery(`${place} must be an array of at most ${max} names, but is ${show(given)}`);
}

function facetFields({ fields }: ColumnSet, facets: unknown): Field[] {
  return namesIn('facets', facets, QUERY_LIMITS.facets).map((name) => {
    const field = fieldNamed(fields, name, 'facets');
    if (typeOf(field).compare) return field;
    throw invalidQuery(`facets names ${name}, which is JSON and cannot be counted by`);
  });
}

function linksNamed({ links }: QueryTable, include: unknown): Link[] {
  return namesIn('include', include, QUERY_LIMITS.includes).map((name) => {
    const link = links.get(name);
    if (link) return link;
    const choice = links.size > 0 ? `The relations are ${[...links.keys()].join(', ')}.` : 'The table has none.';
    throw invalidQuery(`include names ${show(name)}, which is not a relation. ${choice}`);
  });
}

async function includesOf(from: Grant, links: Iterable<Link>, access: ReadAccess): Promise<Include[]> {
  const includes: Include[] = [];
  for (const link of links) {
    const [via] = await includesOf(from, link.via ? [link.via] : [], access);
    const grant = await access.follow(via ?? from, link);
    if (link.orderBy !== undefined && !grant.columns.fields.has(link.orderBy))
      throw forbidden(`The relation ${link.name} is ordered by a column that this actor may not read.`);
    const ordering = grant.columns.ordering(link.orderBy);
    includes.push({
      ...grant,
      link,
      via: via && { ...via, columns: via.table.columnsWith(link.own) },
      ordering,
      includes: await includesOf(grant, link.nested.values(), access),
    });
  }
  return includes;
}
