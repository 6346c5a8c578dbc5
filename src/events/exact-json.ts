import { isDeepEqual } from '../common/deep-equal.js';
import { invalidEvent } from '../common/errors.js';
import { sortedJson } from '../common/json-value.js';
import { isPlainObject, show } from '../common/text.js';

/** A number of up to 15 digits and no exponent comes back from a double as the same number. */
const MAY_ROUND = /^\s*-?(?:[\d.]{16}|[\d.]+[eE])/;
const HOLDS_ONE = new RegExp(`[:,[]${MAY_ROUND.source.slice(1)}`);
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

const MARK = crypto.getRandomValues(new Uint32Array(4)).join('x');
const MARKED = new RegExp(`"${MARK}([^"]*)"`, 'g');

/** False only if `JSON.parse` keeps each of its numbers exactly. */
export function mayRound(json: string): boolean {
  return HOLDS_ONE.test(json) || MAY_ROUND.test(json);
}

/** Valid JSON, with `replace` applied to each number that `JSON.parse` may round. */
export function replaceLongNumbers(json: string, replace: (number: string) => string): string {
  if (!mayRound(json)) return json;
  return json.replace(STRING_OR_NUMBER, (token) =>
    token[0] === '"' || !MAY_ROUND.test(token) || String(Number(token)) === token ? token : replace(token),
  );
}

/** The numbers of a JSON text, as they are written. */
export function numbersIn(json: string): string[] {
  return (json.match(STRING_OR_NUMBER) ?? []).filter((token) => token[0] !== '"');
}

/** Whether two texts are equal, or are the same JSON but for spacing and key order. Long numbers go by their digits. */
export function isSameJson(left: string, right: string): boolean {
  if (left === right) return true;
  try {
    return isDeepEqual(parseMarked(left), parseMarked(right));
  } catch {
    return false;
  }
}

/** A text to hash in place of `text`, which the same JSON shares whatever its spacing and key order. */
export function comparableJson(text: string): string {
  try {
    return sortedJson(parseMarked(text));
  } catch {
    return text;
  }
}

function parseMarked(json: string, reviver?: (key: string, value: unknown) => unknown): unknown {
  return JSON.parse(
    replaceLongNumbers(json, (number) => `"${MARK}${number}"`),
    reviver,
  );
}

/** A part of a JSON text, written as `JSON.stringify` would, but with long numbers digit for digit. */
export function restringify<Parsed>(json: string, parsed: Parsed, part: (whole: Parsed) => unknown): string {
  const marked = replaceLongNumbers(json, (number) => `"${MARK}${number}"`);
  return marked === json
    ? JSON.stringify(part(parsed))
    : JSON.stringify(part(JSON.parse(marked))).replace(MARKED, '$1');
}

/** A JSON number that a JavaScript number cannot hold. It gives its digits as text, and refuses arithmetic. */
export class LongNumber {
  readonly digits: string;

  constructor(digits: string) {
    this.digits = digits;
  }

  toString(): string {
    return this.digits;
  }

  toJSON(): string {
    return this.digits;
  }

  valueOf(): never {
    throw invalidEvent(
      `A JavaScript number would round ${this.digits}. Pass it on as it is, or take its digits with String(value).`,
    );
  }
}

/** The value of a JSON number. */
export function toNumber(token: string): number | LongNumber {
  const value = Number(token);
  const isExact = Math.abs(value) <= Number.MAX_SAFE_INTEGER && significant(token) === significant(String(value));
  return isExact ? value : new LongNumber(token);
}

function significant(number: string): string {
  return number.replace(/[eE].*|\D/g, '').replace(/^0+|(?<=[1-9])0+$/g, '');
}

/** As `JSON.parse`, but with a {@link LongNumber} for each number that a double cannot hold. */
export function parseKeepingDigits(json: string): unknown {
  const parsed: unknown = JSON.parse(json);
  if (!mayRound(json)) return parsed;
  return parseMarked(json, (_, value) => {
    if (typeof value === 'number') return toNumber(String(value));
    return typeof value === 'string' && value.startsWith(MARK) ? toNumber(value.slice(MARK.length)) : value;
  });
}

/** The JSON of each item of a valid JSON array, with long numbers digit for digit. */
export function splitArray(json: string): string[] {
  const items = parseMarked(json) as unknown[];
  return items.map((item) => JSON.stringify(item).replace(MARKED, '$1'));
}

/** As `JSON.stringify`, with a bigint as text. It throws at a value that would be stored as another. */
export function toExactJson(root: unknown): string {
  function replace(this: Record<string, unknown>, key: string, value: unknown): unknown {
    const given = this[key];
    if (given instanceof LongNumber) return MARK + given.digits;
    if (typeof value === 'bigint') return String(value);
    const fault = faultOf(given, value);
    if (fault) throw invalidEvent(`${key === '' ? 'The event' : show(key)} ${fault}`);
    return value;
  }
  return JSON.stringify(root, replace).replace(MARKED, '$1');
}

/** `value` is what the `toJSON` of `given` made of it. */
function faultOf(given: unknown, value: unknown): string | undefined {
  if (given instanceof Date && value === null) return 'is an invalid Date.';
  if (typeof value === 'number' && Number.isFinite(value)) {
    const isSafe = Math.abs(value) <= Number.MAX_SAFE_INTEGER;
    return isSafe ? undefined : `is ${value}, which is too large to be exact. Give it as text, or as a bigint.`;
  }
  const isScalar = value === undefined || value === null || typeof value === 'string' || typeof value === 'boolean';
  return isScalar || Array.isArray(value) || isPlainObject(value)
    ? undefined
    : `is ${show(value)}, which JSON cannot carry.`;
}
