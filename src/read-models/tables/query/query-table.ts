// The tables of an app as queries see them: their columns, and their relations resolved to one another.

import { LRUCache } from 'lru-cache';
import { refuseFaults } from '../../../common/errors.js';
import { isPlainObject } from '../../../common/text.js';
import type { Table } from '../define/define-table.js';
import { isDerivedTable } from '../define/input-tables.js';
import type { AccessRule } from '../define/query-options.js';
import { byColumns, type Relation, type Relations } from '../define/relations.js';
import type { Field } from '../fold/layout.js';
import type { TablePlan } from '../fold/table-plan.js';
import { Ordering } from './ordering.js';

/** A relation between two tables of the app. Rows are related when their `own` and `theirs` columns are equal. */
export interface Link {
  readonly name: string;
  readonly kind: Relation['kind'];
  readonly target: QueryTable;
  readonly own: readonly Field[];
  readonly theirs: readonly Field[];
  readonly orderBy: string | undefined;
  /** For a join that lacks the `own` columns: the link to its row of `from`, which has them. */
  readonly via?: Link;
  /** The relations that come along when this one is included. */
  readonly nested: ReadonlyMap<string, Link>;
}

/** The columns of a table that a reader may see. The key is always among them. */
export class ColumnSet {
  readonly fields: ReadonlyMap<string, Field>;
  readonly key: readonly Field[];
  /** Only the default and the names of columns are kept, so these are few. */
  readonly #orderings = new Map<unknown, Ordering>();

  constructor(fields: ReadonlyMap<string, Field>, key: readonly Field[]) {
    this.fields = fields;
    this.key = key;
  }

  ordering(orderBy?: unknown): Ordering {
    if (isPlainObject(orderBy)) return new Ordering(this.fields, this.key, orderBy);
    const ordering = this.#orderings.get(orderBy) ?? new Ordering(this.fields, this.key, orderBy);
    this.#orderings.set(orderBy, ordering);
    return ordering;
  }
}

export class QueryTable {
  readonly name: string;
  readonly definition: Table;
  readonly columns: ColumnSet;
  /** The order of the key's index, and of each declared one. */
  readonly indexes: readonly Ordering[];
  readonly links = new Map<string, Link>();
  /** The columns that a search of it looks in, best first. One with a link is of the related rows. */
  readonly search: { readonly link: Link | undefined; readonly field: Field }[] = [];
  /** The different links of `search`. */
  readonly searchedLinks: (Link | undefined)[] = [];
  /** Its own columns that any table's search looks in, by name. Its search index holds these. */
  readonly indexed: Field[] = [];
  readonly #subsets = new LRUCache<string, ColumnSet>({ max: 100 });

  constructor({ table, layout }: TablePlan) {
    this.name = table.name;
    this.definition = table;
    this.columns = new ColumnSet(layout.fields, layout.key);
    this.indexes = [[], ...table.indexes].map((names) =>
      this.columns.ordering(Object.fromEntries(names.map((name) => [name, 'asc']))),
    );
  }

  get access(): AccessRule | undefined {
    return this.definition.access;
  }

  /** Readers from whom the same columns are hidden share one set, and with it their statements. */
  columnsWithout(hidden: readonly string[]): ColumnSet {
    if (hidden.length === 0) return this.columns;
    const id = hidden.toSorted().join();
    let subset = this.#subsets.get(id);
    if (!subset) {
      subset = new ColumnSet(
        new Map([...this.columns.fields].filter(([name]) => !hidden.includes(name))),
        this.columns.key,
      );
      this.#subsets.set(id, subset);
    }
    return subset;
  }

  /** These columns and the key. */
  columnsWith(needed: readonly Field[]): ColumnSet {
    const { fields, key } = this.columns;
    const others = [...fields.values()].filter((field) => !key.includes(field) && !needed.includes(field));
    return this.columnsWithout(others.map(({ name }) => name));
  }
}

/** A relation's table is found by its name, so the rule that binds it is that of the config, and not of some copy. */
export function queryTablesOf(plans: readonly TablePlan[]): ReadonlyMap<string, QueryTable> {
  const tables = new Map(plans.map((plan) => [plan.table.name, new QueryTable(plan)]));
  const linksOf = (holder: QueryTable, relations: Relations): [string, Link][] =>
    Object.entries(relations).map(([name, relation]) => {
      const { kind, table, orderBy } = relation;
      const target = table === 'self' ? holder : (tables.get(table.name) as QueryTable);
      const by = ({ columns }: QueryTable): Field[] =>
        byColumns(relation).map((column) => columns.fields.get(column) as Field);
      const [own, theirs] = kind === 'belongsTo' ? [by(holder), target.columns.key] : [holder.columns.key, by(target)];
      return [name, { name, kind, target, own, theirs, orderBy, nested: new Map(linksOf(target, relation.relations)) }];
    });
  for (const table of tables.values()) {
    const { definition } = table;
    const holder = isDerivedTable(definition) ? (tables.get(definition.from.name) as QueryTable) : table;
    const relations = isDerivedTable(definition) ? definition.sourceRelations : definition.relations;
    for (const [name, link] of linksOf(holder, relations ?? {})) {
      const usable = holder === table ? link : derivedLink(table, holder, link);
      if (usable) table.links.set(name, usable);
    }
    for (const path of definition.search ?? []) addSearched(table, path);
  }
  return tables;
}

function addSearched(table: QueryTable, path: string): void {
  const [column, relation] = path.split('.').reverse() as [string, string?];
  const link = relation === undefined ? undefined : table.links.get(relation);
  if (relation !== undefined && !link) {
    const message = `\`search\` names ${path}, but queries of a rollup can use only a belongsTo by columns of its key.`;
    refuseFaults(table.name, [{ code: 'INVALID_OPTION', message }]);
  }
  const { columns, indexed } = link?.target ?? table;
  const field = columns.fields.get(column) as Field;
  table.search.push({ link, field });
  if (!table.searchedLinks.includes(link)) table.searchedLinks.push(link);
  if (!indexed.includes(field)) indexed.push(field);
  indexed.sort((a, b) => (a.name < b.name ? -1 : 1));
}

/** The relations of a join or a rollup belong to the rows of `from`. This gives one as it starts from their own rows, if it can. */
function derivedLink({ definition, columns }: QueryTable, from: QueryTable, link: Link): Link | undefined {
  const isJoin = definition.kind === 'join';
  if (columns.fields.has(link.name) || (!isJoin && link.kind === 'hasMany')) return undefined;
  const candidates = isJoin ? [...columns.fields.values()] : columns.key;
  const own = link.own.flatMap(({ name, type, scale }) =>
    candidates.filter((each) => each.name === name && each.type === type && each.scale === scale),
  );
  if (own.length === link.own.length) return { ...link, own };
  if (!isJoin) return undefined;
  const keys = { own: columns.key, theirs: from.columns.key };
  return { ...link, via: { ...link, ...keys, target: from, nested: new Map() } };
}
