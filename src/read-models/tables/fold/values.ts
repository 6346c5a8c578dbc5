import type { ColumnType, Units, Value } from '../../../columns/column-type.js';
import { typeOf, type ValueType } from '../../../columns/column-types.js';
import { show } from '../../../common/text.js';
import { EventFault } from '../../../runner/consumer.js';

/** A column, as far as its values are concerned. */
export interface ValueRules {
  readonly name: string;
  readonly type: ValueType;
  readonly isNullable: boolean;
  readonly scale?: number | undefined;
  /** Of an enum. */
  readonly values?: readonly string[] | undefined;
}

/** Gives the canonical value, or throws. It never alters one. */
export type Accept = (given: unknown) => Value;

export function invalidValue(name: string, problem: string): EventFault {
  return new EventFault('INVALID_VALUE', `${name} ${problem}`);
}

/** Gives the canonical value, or undefined for one that the column does not take. */
export function checker(rules: ValueRules): (given: unknown) => Value | undefined {
  const check = checkedType(rules).checker(rules.scale);
  return rules.isNullable ? (given) => (given === null || given === undefined ? null : check(given)) : check;
}

export function acceptor(rules: ValueRules): Accept {
  const check = checker(rules);
  return (given) => {
    const value = check(given);
    if (value !== undefined) return value;
    throw new EventFault('INVALID_VALUE', checkedType(rules).problem(rules.name, given, rules.scale));
  };
}

function checkedType(rules: ValueRules): Pick<ColumnType, 'checker' | 'problem'> {
  return rules.values ? enumOf(rules.values) : typeOf(rules);
}

const MAX_VALUES_SHOWN = 20;

function enumOf(values: readonly string[]): Pick<ColumnType, 'checker' | 'problem'> {
  const known = new Set<unknown>(values);
  const shown = values.slice(0, MAX_VALUES_SHOWN).map((value) => show(value));
  if (values.length > shown.length) shown.push('…');
  return {
    checker: () => (given) => (known.has(given) ? (given as string) : undefined),
    problem: (name, given) => `${name} must be one of ${shown.join(', ')}, but is ${show(given)}`,
  };
}

/** The exact sum of two canonical values of a type that has units. It may throw. */
export function adder(rules: ValueRules): (left: Value, right: Value) => Value {
  return (left, right) => {
    if (typeof left === 'number' && Number.isSafeInteger(left + (right as number))) return left + (right as number);
    return fromUnits(rules, toUnits(rules, left) + toUnits(rules, right));
  };
}

/** A canonical value as a count of its column's smallest unit. */
export function toUnits(rules: ValueRules, value: Value): bigint {
  return (typeOf(rules).units as Units).count(value, rules.scale);
}

/** The canonical value of a sum. It throws when that is out of range. */
export function fromUnits(rules: ValueRules, units: bigint): Value {
  const value = (typeOf(rules).units as Units).value(units, rules.scale);
  if (value === undefined) throw invalidValue(rules.name, `would grow past the range of its type, ${rules.type}`);
  return value;
}
