// Which rows a result depends on, as filters that test only a row's own columns.
//
// A relation joins two sets of rows. The smaller is followed whole, and of the other only the rows with its keys:
// - If few related rows match, as with the projects of one member, the relation becomes a test for their keys.
// - If the query has few rows of its own, as with one ticket, only the related rows with their keys count.
// Keys hold until a row that they came from changes. That row is a dependency, so its change has them read again.

import type { Row } from '../../../db/row-shape.js';
import type { Field } from '../fold/layout.js';
import { allOf, anyOf, EVERY_ROW, type Filter, fieldsOf, not, partsOf } from '../query/filter.js';
import type { Include, Query } from '../query/parse-query.js';
import type { QueryTable } from '../query/query-table.js';
import { filtersFor } from '../read/includes.js';
import type { PublicRow } from '../read/row-presenter.js';
import type { KeyRequest } from '../read/row-source.js';
import { storedValue } from './row-window.js';

/** A side of a relation with more rows than this is not followed by its keys. */
const MAX_ROWS = 200;

export interface Dependency {
  readonly table: QueryTable;
  /** It may match more rows than matter. */
  readonly filter: Filter;
  /** If set, a row that goes on matching matters only when one of these changes. */
  readonly fields?: readonly Field[] | undefined;
}

/** Undefined when there are too many. */
type ReadKeys = (request: KeyRequest) => Promise<Row[] | undefined>;

type Related = Filter & { readonly kind: 'related' };

/** Whether a row's own columns decide if it matches. */
function isLocal(filter: Filter): boolean {
  if ('parts' in filter) return filter.parts.every(isLocal);
  return filter.kind === 'not' ? isLocal(filter.part) : filter.kind !== 'related';
}

/** What a row's own columns must meet. */
export function localPart(filter: Filter): Filter {
  return isLocal(filter) ? filter : allOf(partsOf(filter).filter(isLocal));
}

/** The dependencies of one result. */
export class Dependencies {
  /** Those on related rows. */
  readonly related: Dependency[] = [];
  readonly #readKeys: ReadKeys;
  readonly #tooLarge: Filter[];

  /** `tooLarge` collects the relations with many rows on both sides, which later results then do not read again. */
  constructor(readKeys: ReadKeys, tooLarge: Filter[]) {
    this.#readKeys = readKeys;
    this.#tooLarge = tooLarge;
  }

  /** Finds `related`, and gives the filter on the query's own rows. `isExact` says that just the query's rows match it. */
  async find(query: Query, rows: readonly PublicRow[]): Promise<{ filter: Filter; isExact: boolean }> {
    const filter = await this.#resolve(query.table, query.filter);
    await this.#addIncludes(query.includes, rows);
    return { filter: localPart(filter), isExact: isLocal(filter) };
  }

  async #add(table: QueryTable, filter: Filter, fields?: readonly Field[]): Promise<void> {
    const resolved = await this.#resolve(table, filter);
    this.related.push({ table, filter: localPart(resolved), fields });
  }

  /** An equal filter, with keys in place of relations where that is possible. */
  async #resolve(table: QueryTable, filter: Filter): Promise<Filter> {
    if (isLocal(filter)) return filter;
    const parts = [...partsOf(filter)];
    for (const [index, part] of parts.entries())
      parts[index] = await this.#replace(part, table, localPart(allOf(parts)));
    return allOf(parts);
  }

  /** Only the rows of `table` that match `scope` are tested by `filter`. */
  async #replace(filter: Filter, table: QueryTable, scope: Filter): Promise<Filter> {
    if (isLocal(filter)) return filter;
    if (filter.kind === 'related') return this.#replaceRelation(filter, table, scope);
    if (filter.kind === 'not') return not(await this.#replace(filter.part, table, scope));
    const parts: Filter[] = [];
    for (const part of 'parts' in filter ? filter.parts : []) parts.push(await this.#replace(part, table, scope));
    return filter.kind === 'and' ? allOf(parts) : anyOf(parts);
  }

  async #replaceRelation(relation: Related, table: QueryTable, scope: Filter): Promise<Filter> {
    const { link, filter } = relation;
    let own: Row[] | undefined;
    let theirs: Row[] | undefined;
    if (!this.#tooLarge.includes(relation)) {
      if (partsOf(scope).length > 0)
        own = await this.#readKeys({ table, filter: scope, fields: link.own, max: MAX_ROWS });
      theirs = await this.#readKeys({ table: link.target, filter, fields: link.theirs, max: own?.length ?? MAX_ROWS });
      if (!own && !theirs) this.#tooLarge.push(relation);
    }
    const joined = own && !theirs ? withKeys(link.theirs, own) : EVERY_ROW;
    await this.#add(link.target, allOf([joined, filter]), fieldsOf(relation));
    return theirs ? withKeys(link.own, theirs) : relation;
  }

  async #addIncludes(includes: readonly Include[], holders: readonly PublicRow[]): Promise<void> {
    for (const { link, via, table, filter, includes: nested } of includes) {
      let keys: Row[] | undefined = holders.map((row) => (via?.link ?? link).own.map((own) => storedValue(row, own)));
      if (via) {
        const between = allOf([withKeys(via.link.theirs, keys), via.filter]);
        await this.#add(via.table, between);
        keys = await this.#readKeys({ table: via.table, filter: between, fields: link.own, max: MAX_ROWS });
      }
      await this.#add(table, allOf([keys ? withKeys(link.theirs, keys) : EVERY_ROW, filter]));
      await this.#addIncludes(
        nested,
        holders.flatMap((row) => (row[link.name] ?? []) as PublicRow[]),
      );
    }
  }
}

function withKeys(fields: readonly Field[], keys: readonly Row[]): Filter {
  return anyOf(filtersFor(fields, keys));
}
