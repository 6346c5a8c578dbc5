import type { ValueType } from '../../db/dialect.js';

export type Json = string | number | boolean | null | readonly Json[] | { readonly [key: string]: Json | undefined };

/** A column that reads as `Read`, and that a mapper or a filter may give as `Write`. */
export class Column<Read = unknown, Write = unknown, Type extends ValueType = ValueType> {
  declare readonly '~types': { readonly read: Read; readonly write: Write };
  readonly type: Type;
  readonly isNullable: boolean;
  /** A decimal's fixed number of digits after the point. */
  readonly scale: number | undefined;

  constructor(type: Type, isNullable = false, scale?: number) {
    this.type = type;
    this.isNullable = isNullable;
    this.scale = scale;
  }

  nullable(): Column<Read | null, Write | null | undefined, Type> {
    return new Column(this.type, true, this.scale);
  }
}

export type Columns = Readonly<Record<string, Column>>;
export type Reads<Declared extends Columns> = { -readonly [Name in keyof Declared]: Declared[Name]['~types']['read'] };
export type Writes<Declared extends Columns> = { [Name in keyof Declared]: Declared[Name]['~types']['write'] };

/** A config may load its own copy of this package, so a column is known by its form. */
export function isColumn(value: unknown): value is Column {
  return typeof (value as Partial<Column> | undefined)?.nullable === 'function' && 'isNullable' in (value as object);
}

/**
 * The column types. Each reads back the same on both databases.
 *
 * @example
 * owns: { title: column.text(), dueAt: column.timestamp().nullable(), price: column.decimal({ scale: 2 }) }
 */
export const column = {
  text: (): Column<string, string, 'text'> => new Column('text'),
  /** Up to `Number.MAX_SAFE_INTEGER` either way. */
  integer: (): Column<number, number, 'integer'> => new Column('integer'),
  /** 64 bits, signed. */
  bigint: (): Column<bigint, bigint | number | string, 'bigint'> => new Column('bigint'),
  real: (): Column<number, number, 'real'> => new Column('real'),
  /** Exact, and read as text: with `scale` digits after the point, or else with no trailing zeros. */
  decimal: (options?: { readonly scale: number }): Column<string, string | number | bigint, 'decimal'> =>
    new Column('decimal', false, options?.scale),
  boolean: (): Column<boolean, boolean, 'boolean'> => new Column('boolean'),
  /** An instant, to the millisecond. */
  timestamp: (): Column<Date, Date | string, 'timestamp'> => new Column('timestamp'),
  /** Read in lower case. */
  uuid: (): Column<string, string, 'uuid'> => new Column('uuid'),
  json: <Shape = Json>(): Column<Shape, Shape, 'json'> => new Column('json'),
};
