// A relation names the rows of another table that belong to a row. Joins, rollups, queries and feeds share this definition.

import { type FaultList, refuseUnknownOptions } from '../../../common/fault-list.js';
import { isPlainObject, show } from '../../../common/text.js';
import { type Column, type Columns, column } from './column.js';

const MAX_DEPTH = 8;

/** One of Diascope's tables or, for a feed, one of the application's. */
export interface RelatedTable {
  readonly '~types'?: { readonly row: unknown };
  readonly kind: string;
  readonly name: string;
}

/** `self` is the table that holds the relation. */
type Target = RelatedTable | 'self';

type RowOf<Table extends Target, Holder> = Table extends RelatedTable ? NonNullable<Table['~types']>['row'] : Holder;

type ColumnName<Table extends Target> = keyof RowOf<Table, Record<string, unknown>> & string;

/** A column, or the columns of a key of several, in that key's order. */
type By<Name extends string> = Name | readonly Name[];

export interface Relation<
  Kind extends 'belongsTo' | 'hasMany' = 'belongsTo' | 'hasMany',
  Table extends Target = Target,
  OwnColumn extends string = string,
  Nested = unknown,
> {
  /** `ownColumn` is what the relation asks of the table that holds it. */
  readonly '~types'?: { readonly ownColumn: OwnColumn; readonly nested: Nested };
  readonly kind: Kind;
  readonly table: Table;
  readonly by: By<string>;
  readonly orderBy?: string | undefined;
  readonly relations: Relations;
}

/** Relations by name, for a table whose rows are `Row`. */
export type Relations<Row = Record<string, unknown>> = {
  readonly [name: string]: Relation<Relation['kind'], Target, keyof Row & string>;
};

export type NoRelations = Record<never, never>;

type RelatedRow<Table extends Target, Nested, Holder> = keyof Nested extends never
  ? RowOf<Table, Holder>
  : RowOf<Table, Holder> & Related<Nested, RowOf<Table, Holder>>;

/** What the relations give for one row of the type `Holder`. */
export type Related<Declared, Holder> = {
  -readonly [Name in keyof Declared]: Declared[Name] extends Relation<infer Kind, infer Table, string, infer Nested>
    ? Kind extends 'hasMany'
      ? RelatedRow<Table, Nested, Holder>[]
      : RelatedRow<Table, Nested, Holder> | null
    : never;
};

interface NestedOptions<Table extends Target, Nested> {
  /** Relations of the related rows. Each of those rows gains them as properties. */
  readonly relations?: Nested & NoInfer<Relations<RowOf<Table, Record<string, unknown>>>>;
}

/**
 * The visible row of `table` whose key is in this row's `by` column, or null.
 *
 * @example
 * relations: { contact: belongsTo(contacts, { by: 'contactId' }) }
 */
export function belongsTo<
  const Table extends Target,
  const Name extends string,
  Nested extends Relations = NoRelations,
>(
  table: Table,
  options: { readonly by: By<Name> } & NestedOptions<Table, Nested>,
): NoInfer<Relation<'belongsTo', Table, Name, Nested>> {
  refuseUnknownOptions(`The relation belongsTo(${nameOf(table)})`, options, ['by', 'relations']);
  return { kind: 'belongsTo', table, by: options?.by, relations: options?.relations ?? {} };
}

/**
 * The visible rows of `table` whose `by` column holds this row's key. They are sorted by `orderBy`, and then by their key.
 *
 * @example
 * relations: { comments: hasMany(comments, { by: 'ticketId', orderBy: 'writtenAt' }) }
 */
export function hasMany<const Table extends Target, Nested extends Relations = NoRelations>(
  table: Table,
  options: { readonly by: By<ColumnName<Table>>; readonly orderBy?: ColumnName<Table> } & NestedOptions<Table, Nested>,
): NoInfer<Relation<'hasMany', Table, never, Nested>> {
  refuseUnknownOptions(`The relation hasMany(${nameOf(table)})`, options, ['by', 'orderBy', 'relations']);
  return { kind: 'hasMany', table, by: options?.by, orderBy: options?.orderBy, relations: options?.relations ?? {} };
}

export function byColumns({ by }: Relation): readonly string[] {
  return typeof by === 'string' ? [by] : by;
}

/** As much of one of Diascope's tables as a relation needs to know. */
export interface TableColumnsSource extends RelatedTable {
  readonly version: number;
  readonly key: Columns;
  readonly groups: Readonly<Record<string, { readonly owns: Columns; readonly insertOnly?: Columns }>>;
  readonly times: { readonly created?: string; readonly changed?: string };
  readonly store?: string | undefined;
}

/** Every column that readers of the table see. */
export function declaredColumns({ key, groups, times }: TableColumnsSource): Columns {
  const owned = Object.values(groups).flatMap(({ owns, insertOnly }) => Object.entries({ ...owns, ...insertOnly }));
  const timed = Object.values(times).map((name) => [name, column.timestamp()]);
  return { ...key, ...Object.fromEntries([...owned, ...timed]) };
}

/** The table that a relation of `holder` leads to. */
export function targetOf<Table extends RelatedTable>({ table }: Relation, holder: Table): Table {
  return table === 'self' ? holder : (table as Table);
}

/** Every table that the relations of `holder` lead to, nested ones included. */
export function relatedTables<Table extends RelatedTable>(relations: Relations, holder: Table): Table[] {
  return Object.values(relations).flatMap((relation) => {
    const target = targetOf(relation, holder);
    return [target, ...relatedTables(relation.relations, target)];
  });
}

/** Whether the value is a table, a consumer, a join or a rollup. */
export function isOwnTable(value: unknown): value is TableColumnsSource {
  return isPlainObject(value) && 'groups' in value && 'key' in value;
}

/** Adds the faults of the relations that one of Diascope's tables holds. */
export function checkRelations(
  list: FaultList,
  holder: TableColumnsSource,
  relations: unknown,
  path: string[] = [],
): void {
  if (!isPlainObject(relations)) {
    list.add('INVALID_RELATION', `\`relations\` must be an object of relations, but is ${show(relations)}.`);
    return;
  }
  for (const [name, given] of Object.entries(relations)) {
    const relation = given as Relation;
    const fault =
      path.length === MAX_DEPTH ? `is nested more than ${MAX_DEPTH} deep` : relationFault(holder, name, relation);
    if (fault) list.add('INVALID_RELATION', `The relation ${[...path, name].join('.')} ${fault}.`);
    else checkRelations(list, targetOf(relation, holder), relation.relations, [...path, name]);
  }
}

function relationFault(holder: TableColumnsSource, name: string, relation: Relation): string | undefined {
  if (relation?.kind !== 'belongsTo' && relation?.kind !== 'hasMany')
    return 'must be what belongsTo() or hasMany() gives';
  const target = targetOf(relation, holder);
  if (!isOwnTable(target)) return "must name a table that is already defined, or 'self'";
  if (target.store !== undefined) return `names ${target.name}, which is in a store and not in the database`;
  if (Object.hasOwn(declaredColumns(holder), name) || name in {}) return `has the name of a column of ${holder.name}`;
  const [parent, child] = relation.kind === 'belongsTo' ? [target, holder] : [holder, target];
  const [key, by, columns] = [Object.entries(parent.key), byColumns(relation), declaredColumns(child)];
  if (!Array.isArray(by) || by.length !== key.length || new Set(by).size < by.length)
    return `needs \`by\` to name one column for each key column of ${parent.name}: ${Object.keys(parent.key).join(', ')}`;
  const { orderBy } = relation;
  if (orderBy !== undefined && typeof orderBy !== 'string')
    return 'needs `orderBy` to be the name of one column, which it sorts in ascending order';
  const missing = [...by, orderBy].find((each) => each !== undefined && !Object.hasOwn(columns, each));
  if (missing !== undefined) return `names ${show(missing)}, which is not a column of ${child.name}`;
  if (orderBy && columns[orderBy]?.type === 'json') return `is ordered by ${orderBy}, which is JSON and has no order`;
  for (const [index, [keyName, { type, scale }]] of key.entries()) {
    const held = columns[by[index]] as Column;
    if (held.type !== type || held.scale !== scale)
      return `is by ${by[index]} of ${child.name}, which must have the type of the key column ${keyName} of ${parent.name}`;
  }
  return undefined;
}

function nameOf(table: Target): string {
  return table === 'self' ? table : table?.name;
}
