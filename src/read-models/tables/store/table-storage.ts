import { crc32 } from 'node:zlib';
import type { IndexDefinition } from '../../../db/database.js';
import { type Dialect, quote, type ViewShape } from '../../../db/dialect.js';
import { exposedColumns } from '../../../db/format/decimal-views.js';
import { type ColumnShape, createTableSql, type RowShape } from '../../../db/row-shape.js';
import { TENANT_COLUMN, toSqlName } from '../define/sql-names.js';
import type { Field } from '../fold/layout.js';
import type { LookupPlan } from '../fold/lookup-plan.js';
import type { TablePlan } from '../fold/table-plan.js';

/** The layout of a table that a generation keeps beside its rows. */
export type SideTable = Omit<RowShape, 'table'>;

/** Columns by which a relation finds a table's rows. With `findsHidden` it also finds those that no reader sees. */
export interface RelatedBy {
  readonly fields: readonly Field[];
  readonly findsHidden?: boolean;
}

/** The physical tables of one generation, and the SQL that makes them. */
export class TableStorage {
  readonly plan: TablePlan;
  readonly generation: number;
  readonly rows: RowShape;
  readonly snapshots: ReadonlyMap<LookupPlan, RowShape>;

  readonly sideTables: ReadonlyMap<string, RowShape>;
  readonly #relatedBy: readonly RelatedBy[];

  constructor(
    plan: TablePlan,
    generation: number,
    sideTables: ReadonlyMap<string, SideTable> = new Map(),
    relatedBy: readonly RelatedBy[] = [],
  ) {
    const table = physicalName(generation);
    this.plan = plan;
    this.#relatedBy = relatedBy;
    this.generation = generation;
    this.rows = shapeOf(table, plan.layout);
    this.snapshots = new Map(
      plan.lookups.map((each) => [each, shapeOf(`${table}_of_${toSqlName(each.name)}`, each.layout)]),
    );
    this.sideTables = new Map([...sideTables].map(([name, side]) => [name, shapeOf(`${table}_${name}`, side)]));
  }

  /** All of its tables, with the rows first. */
  get shapes(): RowShape[] {
    return [this.rows, ...this.snapshots.values(), ...this.sideTables.values()];
  }

  /** The index by which a relation finds rows, unless the key or a lookup's index serves. */
  indexOn(dialect: Dialect, fields: readonly Field[]): IndexDefinition | undefined {
    const columns = this.#indexColumns(dialect, fields);
    if ([[], ...this.#lookupIndexes()].some((each) => this.#indexColumns(dialect, each) === columns)) return undefined;
    return { name: `${this.rows.table}_by${crc32(columns)}`, on: `${dialect.table(this.rows.table)} (${columns})` };
  }

  /** The indexes that the relations of queries and feeds need. A declared index with the same first columns serves for visible rows. */
  relationIndexes(dialect: Dialect): IndexDefinition[] {
    const isDeclared = (fields: readonly Field[]): boolean =>
      this.plan.indexes.some((index) => fields.every((field, at) => index[at] === field));
    return this.#relatedBy.flatMap(({ fields, findsHidden }) =>
      !findsHidden && isDeclared(fields) ? [] : (this.indexOn(dialect, fields) ?? []),
    );
  }

  /** The conditions that a listed row meets. */
  get visible(): string[] {
    const { anchor, parts, deletedSlot, layout } = this.plan;
    const name = (slot: number): string => quote((layout.columns[slot] as ColumnShape).name);
    // With one group and no patches, a row that is not deleted has that group's state.
    const listed = parts.length > 1 || anchor.columns ? [`${name(anchor.stateSlot)} is not null`] : [];
    return deletedSlot === undefined ? listed : [...listed, `${name(deletedSlot)} is null`];
  }

  /** The tables, the indexes that writing needs and, if they are to be `read` at once, the others. */
  createTables(dialect: Dialect, { read = false } = {}): string[] {
    const tables = this.shapes.map((shape) => createTableSql(dialect, shape));
    return [
      ...tables,
      ...this.#lookupIndexes().map((fields, index) => this.#createIndex(dialect, `by${index}`, fields, [])),
      ...(read ? this.#readIndexes(dialect, this.relationIndexes(dialect)) : []),
      ...dialect.afterIndexes,
    ];
  }

  /** The indexes that only reading needs. */
  createIndexes(dialect: Dialect, relations = this.relationIndexes(dialect)): string[] {
    const indexes = this.#readIndexes(dialect, relations);
    return indexes.length > 0 ? [...indexes, ...dialect.afterIndexes] : [];
  }

  /** What the table's stable name shows: the visible rows, with the tenant and the declared columns. */
  view(dialect: Dialect): ViewShape {
    const types = [...this.plan.layout.fields.values()].map(({ sqlName, type }) => [sqlName, type] as const);
    return {
      name: this.plan.table.sqlName,
      columns: new Map([[TENANT_COLUMN, TENANT_COLUMN], ...exposedColumns(dialect, new Map(types))]),
      from: `from ${dialect.table(this.rows.table)}${whereAll(this.visible)}`,
    };
  }

  #readIndexes(dialect: Dialect, relations: readonly IndexDefinition[]): string[] {
    const existing = [[], ...this.#lookupIndexes()].map((fields) => this.#indexColumns(dialect, fields));
    const declared = this.plan.indexes.flatMap((fields, index) =>
      existing.includes(this.#indexColumns(dialect, fields))
        ? []
        : [this.#createIndex(dialect, `i${index}`, fields, this.visible)],
    );
    return [...declared, ...relations.map(({ name, on }) => `create index if not exists ${name} on ${on}`)];
  }

  #lookupIndexes(): Field[][] {
    const columns = new Set(this.plan.lookups.map(({ by }) => by));
    const { layout, table } = this.plan;
    const matches = (table.matchBy ?? []).map((names) => names.map((name) => layout.field(name)));
    return [...[...columns].filter((by) => by !== layout.key[0]).map((by) => [by]), ...matches];
  }

  #createIndex(dialect: Dialect, suffix: string, fields: readonly Field[], conditions: readonly string[]): string {
    const { table } = this.rows;
    const columns = this.#indexColumns(dialect, fields);
    return `create index if not exists ${quote(`${table}_${suffix}`)} on ${dialect.table(table)} (${columns})${whereAll(conditions)}`;
  }

  /** The key ends every index, as it ends every ordering. */
  #indexColumns({ nullsFirst }: Dialect, fields: readonly Field[]): string {
    const columns = [...new Set([...fields, ...this.plan.layout.key])];
    return [
      TENANT_COLUMN,
      ...columns.map(({ sqlName, readsNull }) => quote(sqlName) + (readsNull ? nullsFirst : '')),
    ].join(', ');
  }
}

/** The table of a generation's rows. Its other tables have this name and an underscore in front. */
export function physicalName(generation: number): string {
  return `diascope_g${generation}`;
}

function shapeOf(table: string, { columns, keyLength }: SideTable): RowShape {
  return { table, columns, keyLength };
}

function whereAll(conditions: readonly string[]): string {
  return conditions.length > 0 ? ` where ${conditions.join(' and ')}` : '';
}
