import { comparator, typeOf } from '../../../columns/column-types.js';
import { invalidQuery } from '../../../common/check-options.js';
import { fromCursor, toCursor } from '../../../common/cursor.js';
import { isPlainObject, show } from '../../../common/text.js';
import { quote, type Value } from '../../../db/dialect.js';
import type { Row } from '../../../db/row-shape.js';
import type { Field } from '../fold/layout.js';
import { fieldNamed } from './caller-input.js';

interface Term {
  readonly field: Field;
  readonly descending: boolean;
}

/** A condition on columns that compare as one row value. Against null, `=` and `<>` ask whether one column is null. */
export interface Bound {
  readonly fields: readonly Field[];
  readonly operator: '=' | '<>' | '<' | '>';
  readonly values: readonly Value[];
}

/** One stretch of the ordering, which lies within all of its bounds. */
type Stretch = readonly Bound[];

const EVERYTHING: readonly Stretch[] = [[]];

/** A total order of a tenant's rows, and the cursors that are places in it. */
export class Ordering {
  readonly sql: string;
  readonly fields: readonly Field[];
  readonly #qualified = new Map<string, string>();
  readonly #terms: Term[];
  readonly #name: string;

  constructor(fields: ReadonlyMap<string, Field>, key: readonly Field[], orderBy: unknown = {}) {
    const given = typeof orderBy === 'string' ? { [orderBy]: 'asc' } : orderBy;
    if (!isPlainObject(given)) throw invalidQuery(`orderBy must be a column or an object, but is ${show(given)}`);
    const terms = Object.entries(given).map(([name, direction]): Term => {
      const field = fieldNamed(fields, name, 'orderBy');
      if (!typeOf(field).compare) throw invalidQuery(`orderBy.${name} is JSON, which has no order`);
      if (direction !== 'asc' && direction !== 'desc')
        throw invalidQuery(`orderBy.${name} must be 'asc' or 'desc', but is ${show(direction)}`);
      return { field, descending: direction === 'desc' };
    });
    // The key follows the last direction, so that one index serves both.
    const descending = terms.at(-1)?.descending ?? false;
    const ties = key.filter((field) => !terms.some((term) => term.field === field));
    this.#terms = [...terms, ...ties.map((field) => ({ field, descending }))];
    this.fields = this.#terms.map(({ field }) => field);
    this.sql = this.sqlWith('t.');
    this.#name = this.#terms.map((term) => (term.descending ? '-' : '') + term.field.name).join();
  }

  /** As `sql`, with another text in front of each column. */
  sqlWith(qualifier: string): string {
    const sql = this.#qualified.get(qualifier) ?? this.#terms.map((term) => qualifier + termSql(term)).join(', ');
    this.#qualified.set(qualifier, sql);
    return sql;
  }

  /** The same order in memory. `positionOf` says where a field stands in the rows, if not at its slot. */
  comparator(positionOf = ({ slot }: Field): number => slot): (left: Row, right: Row) => number {
    const terms = this.#terms.map(({ field, descending }) => ({
      at: positionOf(field),
      compare: comparator(field),
      sign: descending ? -1 : 1,
    }));
    return (left, right) => {
      for (const { at, compare, sign } of terms) {
        const order = compare(left[at], right[at]);
        if (order !== 0) return sign * order;
      }
      return 0;
    };
  }

  cursorAt(valueAt: (field: Field) => Value): string {
    return toCursor(
      this.#name,
      this.#terms.map(({ field }) => valueAt(field)),
    );
  }

  /**
   * The rows after the cursor, as stretches in order. Each is one range of an index, which a single condition with ORs
   * would not be. Without nulls or mixed directions there is only one.
   */
  after(cursor: unknown): readonly Stretch[] {
    if (cursor === undefined) return EVERYTHING;
    const values = this.#parse(cursor);
    const { fields } = this;
    const stretches: Stretch[] = [];
    for (let end = fields.length; end > 0; ) {
      const { field, descending } = this.#terms[end - 1] as Term;
      const joins = (term: Term | undefined): boolean => term?.descending === descending && !term.field.readsNull;
      let start = end - 1;
      if (!field.readsNull) while (joins(this.#terms[start - 1])) start--;
      const [run, bounds] = [fields.slice(start, end), values.slice(start, end)];
      const same = fields
        .slice(0, start)
        .map((each, index): Bound => ({ fields: [each], operator: '=', values: [values[index] as Value] }));
      if (bounds[0] !== null)
        stretches.push([...same, { fields: run, operator: descending ? '<' : '>', values: bounds }]);
      if (field.readsNull && descending === (bounds[0] !== null))
        stretches.push([...same, { fields: [field], operator: descending ? '=' : '<>', values: [null] }]);
      end = start;
    }
    return stretches;
  }

  #parse(cursor: unknown): Value[] {
    return fromCursor(this.#name, cursor, (values) =>
      this.#terms.map(({ field }, index) => {
        const value = values[index] as Value;
        return value === null && field.readsNull ? null : field.accept(typeOf(field).reveal?.(value) ?? value);
      }),
    );
  }
}

function termSql({ field, descending }: Term): string {
  return `${quote(field.sqlName)}${descending ? ' desc' : ''}${field.readsNull ? ` nulls ${descending ? 'last' : 'first'}` : ''}`;
}
