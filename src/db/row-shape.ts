import { type Dialect, quote, type Value, type ValueType } from './dialect.js';

/** One value for each column of a shape, in its order. */
export type Row = Value[];

export interface ColumnShape {
  readonly name: string;
  readonly type: ValueType;
}

/** A physical table. Drivers prepare statements for each shape object, so keep it rather than make it anew. */
export interface RowShape {
  readonly table: string;
  /** The primary key's columns come first. */
  readonly columns: readonly ColumnShape[];
  readonly keyLength: number;
}

/** Set-based access to the rows of a shape. No call is limited by a count of parameters. */
export interface RowAccess {
  /**
   * The stored row for each of `keys`, or undefined. A key is any row: only its key columns are read. It throws
   * `TooWideError` if the rows may take more than `maxBytes`.
   */
  loadRows(shape: RowShape, keys: readonly Row[], maxBytes?: number): Promise<(Row | undefined)[]>;
  /**
   * Up to `limit` rows whose columns at `slots` equal one of `values`: all those of the first value, in key order,
   * then those of the second, and so on. The shape needs an index on those columns followed by its key.
   * It throws `TooWideError` if they may not fit in memory.
   */
  matchRows(shape: RowShape, slots: readonly number[], values: readonly Row[], limit: number): Promise<Row[]>;
  /** Adds rows whose keys are known to be free. */
  insertRows(shape: RowShape, rows: readonly Row[]): Promise<void>;
  /** Adds rows, or replaces those with the same keys. `areLikelyNew` changes only the cost, and needs a shape that has all of its table's columns, in their order. */
  upsertRows(shape: RowShape, rows: readonly Row[], areLikelyNew?: boolean): Promise<void>;
  deleteRows(shape: RowShape, keys: readonly Row[]): Promise<void>;
}

export function columnList(columns: readonly ColumnShape[], prefix = ''): string {
  return columns.map(({ name }) => prefix + quote(name)).join(', ');
}

export function keyColumns(shape: RowShape): readonly ColumnShape[] {
  return shape.columns.slice(0, shape.keyLength);
}

export function columnsAt(shape: RowShape, slots: readonly number[]): ColumnShape[] {
  return slots.map((slot) => shape.columns[slot] as ColumnShape);
}

/** Keys arrive in no order. With the rows apart from the key's index, a batch rewrites only that narrow index's pages. */
export function createTableSql(dialect: Dialect, shape: RowShape): string {
  const columns = shape.columns.map(({ name, type }) => `${quote(name)} ${dialect.codecs[type].sqlType}`);
  const key = `primary key (${columnList(keyColumns(shape))})`;
  return `create table ${dialect.table(shape.table)} (${columns.join(', ')}, ${key})`;
}

/** The clause that turns an INSERT into an upsert of whole rows. */
export function replaceOnConflict(shape: RowShape): string {
  const assignments = shape.columns
    .slice(shape.keyLength)
    .map(({ name }) => `${quote(name)} = excluded.${quote(name)}`);
  const action = assignments.length > 0 ? `update set ${assignments.join(', ')}` : 'nothing';
  return `on conflict (${columnList(keyColumns(shape))}) do ${action}`;
}

/** The select list for `columns` of the table that is aliased `t`. */
export function selectList(dialect: Dialect, columns: readonly ColumnShape[]): string {
  return columns
    .map(({ name, type }) => dialect.codecs[type].select?.(`t.${quote(name)}`) ?? `t.${quote(name)}`)
    .join(', ');
}

/** Turns what {@link selectList} gave into values, in place. */
export function rowReader(dialect: Dialect, columns: readonly ColumnShape[]): (selected: unknown[]) => Row {
  const readers = columns.flatMap(({ type }, slot) => {
    const { read } = dialect.codecs[type];
    return read ? [{ slot, read }] : [];
  });
  return (selected) => {
    for (const { slot, read } of readers) if (selected[slot] !== null) selected[slot] = read(selected[slot]);
    return selected as Row;
  };
}

export function toParameter(dialect: Dialect, type: ValueType, value: Value): unknown {
  const { write } = dialect.codecs[type];
  return write && value !== null ? write(value) : value;
}

/** Gives a parameter or a null the type of a column. */
export function castTo({ codecs }: Dialect, expression: string, type: ValueType): string {
  return `cast(${expression} as ${codecs[type].sqlType.split(' collate ')[0]})`;
}

export function perSize(make: (size: number) => string): (size: number) => string {
  const made: string[] = [];
  return (size) => {
    made[size] ??= make(size);
    return made[size];
  };
}

/** Remembers what `make` gives for each shape, for as long as the shape lives. */
export function perShape<Made>(make: (shape: RowShape) => Made): (shape: RowShape) => Made {
  const made = new WeakMap<RowShape, Made>();
  return (shape) => {
    if (!made.has(shape)) made.set(shape, make(shape));
    return made.get(shape) as Made;
  };
}
