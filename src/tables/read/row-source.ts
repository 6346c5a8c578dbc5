import type { Executor } from '../../db/database.js';
import type { Value } from '../../db/dialect.js';
import { type Row, rowReader, selectList, toParameter } from '../../db/row-shape.js';
import { isPlainObject, show } from '../../text.js';
import type { Field, Layout } from '../fold/layout.js';
import { REVEAL } from '../fold/values.js';
import { Conditions, fieldNamed, invalidQuery, toValue } from './conditions.js';
import { Ordering } from './ordering.js';
import type { QueryOptions } from './query-types.js';

const DEFAULT_LIMIT = 100;
const MAX_LIMIT = 10_000;

export type PublicRow = Record<string, unknown>;

/** Turns values into the object that readers get. `positionOf` says where a field stands among them. */
export function rowPresenter(
  fields: readonly Field[],
  positionOf: (field: Field) => number,
): (values: Row) => PublicRow {
  const plans = fields.map((field) => ({ name: field.name, position: positionOf(field), reveal: REVEAL[field.type] }));
  const template: PublicRow = Object.fromEntries(fields.map(({ name }) => [name, null]));
  return (values) => {
    const row = { ...template };
    for (const { name, position, reveal } of plans) {
      const value = values[position] as Value;
      if (value !== null) row[name] = reveal ? reveal(value) : value;
    }
    return row;
  };
}

/** A caller's key as stored values, in the order of its columns. */
export function keyValues(layout: Pick<Layout, 'fields' | 'key'>, key: unknown): Value[] {
  if (!isPlainObject(key)) throw invalidQuery(`The key must be an object of its columns, but is ${show(key)}`);
  for (const name in key) {
    if (!layout.key.includes(fieldNamed(layout.fields, name, 'The key'))) {
      throw invalidQuery(`${name} is not part of the key. Use query() to filter by it.`);
    }
  }
  return layout.key.map((field) => toValue(field, key[field.name], 'key'));
}

/** Reads the visible rows of one physical table, always within one tenant. */
export class RowSource {
  readonly #db: Executor;
  readonly #layout: Pick<Layout, 'fields' | 'key'>;
  readonly #fields: readonly Field[];
  readonly #visible: readonly string[];
  readonly #leading: readonly unknown[];
  readonly #from: string;
  readonly #select: string;
  readonly #byKey: string;
  readonly #read: (selected: unknown[]) => Row;
  readonly #present: (values: Row) => PublicRow;

  /** `table` is SQL that can be given an alias, with `leading` for its parameters. A listed row meets `visible`. */
  constructor(
    db: Executor,
    table: string,
    layout: Pick<Layout, 'fields' | 'key'>,
    visible: readonly string[],
    leading: readonly unknown[] = [],
  ) {
    const { dialect } = db;
    const fields = [...layout.fields.values()];
    const columns = fields.map(({ sqlName, type }) => ({ name: sqlName, type }));
    this.#db = db;
    this.#layout = layout;
    this.#fields = fields;
    this.#visible = visible;
    this.#leading = leading;
    this.#from = `from ${table} t where`;
    this.#select = `select ${selectList(dialect, columns)} ${this.#from}`;
    this.#read = rowReader(dialect, columns);
    this.#present = rowPresenter(fields, (field) => fields.indexOf(field));
    const byKey = new Conditions(dialect, '', visible, leading);
    for (const field of layout.key) byKey.compare([field], '=', [null]);
    this.#byKey = `${this.#select} ${byKey.sql}`;
  }

  async get(tenant: string, key: unknown): Promise<PublicRow | undefined> {
    const values = keyValues(this.#layout, key);
    const parameters: unknown[] = [...this.#leading, tenant];
    for (const [index, { type }] of this.#layout.key.entries())
      parameters.push(toParameter(this.#db.dialect, type, values[index] as Value));
    const [selected] = await this.#db.rows(this.#byKey, parameters);
    return selected && this.#present(this.#read(selected));
  }

  async query(
    tenant: string,
    options: QueryOptions<unknown>,
  ): Promise<{ rows: PublicRow[]; nextCursor: string | undefined }> {
    const { where, orderBy, cursor, limit = DEFAULT_LIMIT } = options;
    if (!Number.isInteger(limit) || limit < 1 || limit > MAX_LIMIT)
      throw invalidQuery(`limit must be from 1 to ${MAX_LIMIT}, but is ${show(limit)}`);
    const ordering = new Ordering(this.#layout.fields, this.#layout.key, orderBy);
    const found: Row[] = [];
    for (const narrow of ordering.after(cursor)) {
      const conditions = this.#conditions(tenant, where);
      narrow(conditions);
      // One row more tells whether there is another page. A bare `limit ?` would make SQLite plan again at each call.
      const sql = `${this.#select} ${conditions.sql} order by ${ordering.sql} limit 0 + ${conditions.bind(limit + 1 - found.length)}`;
      for (const selected of await this.#db.rows(sql, conditions.parameters)) found.push(this.#read(selected));
      if (found.length > limit) break;
    }
    const last = found.length > limit && found.pop() ? found.at(-1) : undefined;
    const nextCursor = last && ordering.cursorAt((field) => last[this.#fields.indexOf(field)] as Value);
    return { rows: found.map(this.#present), nextCursor };
  }

  async count(tenant: string, where: unknown): Promise<number> {
    const { sql, parameters } = this.#conditions(tenant, where);
    const [[count]] = (await this.#db.rows(`select count(*) ${this.#from} ${sql}`, parameters)) as [[number]];
    return count;
  }

  #conditions(tenant: string, where: unknown): Conditions {
    return new Conditions(this.#db.dialect, tenant, this.#visible, this.#leading).filter(this.#layout.fields, where);
  }
}
