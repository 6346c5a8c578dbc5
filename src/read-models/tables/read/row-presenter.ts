import { typeOf } from '../../../columns/column-types.js';
import type { Value } from '../../../db/dialect.js';
import type { Row } from '../../../db/row-shape.js';
import type { Field } from '../fold/layout.js';

export type PublicRow = Record<string, unknown>;

/** Turns values into the object that readers get. `positionOf` says where a field stands, if not at its slot. */
export function rowPresenter(
  fields: readonly Field[],
  positionOf = ({ slot }: Field): number => slot,
): (values: Row) => PublicRow {
  const plans = fields.map((field) => ({
    name: field.name,
    position: positionOf(field),
    reveal: typeOf(field).reveal,
  }));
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

type Getter = (index: unknown, extra: unknown) => unknown;
type CompiledPresenter = (values: Row, getters: readonly Getter[], index: unknown, extra: unknown) => PublicRow;

/**
 * As {@link rowPresenter}, for millions of rows: an object literal is made ten times as fast as properties are set by
 * name. The object also gets a property for each of `more`, from the getter at the same position.
 */
export function compiledPresenter(fields: readonly Field[], more: readonly string[]): CompiledPresenter {
  const reveals = fields.map((field) => typeOf(field).reveal);
  const properties = [
    ...fields.map(({ name, slot }, at) => {
      const value = reveals[at]
        ? `values[${slot}] === null ? null : reveals[${at}](values[${slot}])`
        : `values[${slot}]`;
      return `${JSON.stringify(name)}: ${value}`;
    }),
    ...more.map((name, at) => `${JSON.stringify(name)}: getters[${at}](index, extra)`),
  ];
  try {
    return new Function('reveals', `return (values, getters, index, extra) => ({ ${properties} })`)(reveals);
  } catch {
    // Node.js runs with --disallow-code-generation-from-strings.
    const present = rowPresenter(fields);
    return (values, getters, index, extra) =>
      Object.assign(present(values), ...more.map((name, at) => ({ [name]: getters[at]?.(index, extra) })));
  }
}
