// A cell of CSV is text, and only an event's schema knows whether "007" is a name or a number. No Standard Schema need
// describe itself, so the schema is asked by trial: a cell that it refuses as text is offered in its other readings.

import type { StandardSchemaV1 } from '@standard-schema/spec';
import { invalidEvent } from '../../common/errors.js';
import { isPlainObject, show } from '../../common/text.js';
import { LongNumber, parseKeepingDigits, toNumber } from '../../events/exact-json.js';
import { pathOf, validate } from '../../events/schema.js';
import type { DecimalMark } from './record.js';

type Data = Readonly<Record<string, unknown>>;

const NUMBER = /^(?:\+|(-))?(?=[.,]?\d)0*([1-9]\d*)?(?:([.,])(\d+))?([eE][+-]?\d+)?$/;
const MAY_BE_THOUSANDS = /^[+-]?[1-9]\d{0,2}[.,]\d{3}$/;
const NUMBER_ADVICE = '. If it is a number, write it in plain digits, with no unit or thousands separator.';
const BOOLEANS = new Map(Object.entries({ true: true, false: false, 1: true, 0: false }));

/** `data`, with each text in the first reading that the schema takes. It throws at one that it never takes. */
export function typeCells(schema: StandardSchemaV1, data: Data, decimalMark: DecimalMark | undefined): Data {
  const cells = Object.entries(data).filter((entry): entry is [string, string] => typeof entry[1] === 'string');
  const typed = { ...data, ...Object.fromEntries(cells.map(([name, cell]) => [name, cell || undefined])) };
  /** The readings that have not been tried, for each cell that the schema has refused. */
  const untried = new Map<string, unknown[]>();
  /** What the schema said of a cell as a number or JSON. That it is too small tells more than that it is text. */
  const complaints = new Map<string, string>();

  for (;;) {
    const result = validate(schema, rounded(typed));
    const read = !result.issues && isPlainObject(result.value) ? result.value : undefined;
    // A union of objects does not say which field it refused.
    const paths = result.issues?.map((issue) => pathOf(issue)[0]);
    const issueAt = (name: string): string | undefined => result.issues?.[paths?.indexOf(name) ?? -1]?.message;
    let hasChanged = false;
    for (const [name, cell] of cells) {
      const issue = issueAt(name);
      const isRefused = issue !== undefined || (paths?.includes(undefined) && !untried.has(name));
      if (!isRefused && !(read && isCoerced(typed[name], read[name], untried.has(name)))) continue;
      if (issue && typeof typed[name] !== 'string' && !complaints.has(name)) complaints.set(name, issue);
      const readings = untried.get(name) ?? readingsOf(name, cell, decimalMark);
      untried.set(name, readings);
      if (readings.length === 0) continue;
      typed[name] = readings.shift();
      hasChanged = true;
    }
    if (hasChanged) continue;

    for (const [name, cell] of cells) {
      const issue = cell === '' ? undefined : issueAt(name);
      if (issue) {
        const reason = complaints.get(name) ?? issue + (/\p{Nd}/u.test(cell) ? NUMBER_ADVICE : '');
        throw invalidEvent(`${name} is ${show(cell)}, which the schema refuses: ${reason}`);
      }
      if (typeof read?.[name] === 'number' && typed[name] instanceof LongNumber && /^[+-]?\d+$/.test(cell))
        throw invalidEvent(
          `${name} is an integer that a JavaScript number would round. Read it as a bigint, or as text.`,
        );
    }
    return typed;
  }
}

/** A schema that coerces takes anything, and would read "false" as true, or an empty cell as 0. */
function isCoerced(given: unknown, read: unknown, wasRefused: boolean): boolean {
  if (typeof given === 'number') return typeof read === 'boolean';
  if (given === undefined) return read === 'undefined';
  if (given === null || given === '') return read !== given;
  return typeof given === 'string' && !wasRefused && (typeof read === 'boolean' || typeof read === 'number');
}

/** The list ends with the reading that was tried first, which stands if the schema takes none of the others. */
function readingsOf(name: string, cell: string, decimalMark: DecimalMark | undefined): unknown[] {
  if (cell === '') return [null, '', undefined];
  const readings = [asNumber(name, cell, decimalMark), BOOLEANS.get(cell.toLowerCase()), asJson(cell)];
  return [...readings.filter((reading) => reading !== undefined), cell];
}

function asNumber(name: string, cell: string, decimalMark: DecimalMark | undefined): unknown {
  const [number, sign = '', whole, mark, fraction, exponent = ''] = NUMBER.exec(cell) ?? [];
  if (number === undefined || (mark && decimalMark && mark !== decimalMark)) return undefined;
  if (!decimalMark && MAY_BE_THOUSANDS.test(cell)) {
    throw invalidEvent(
      `${name} is ${show(cell)}, where "${mark}" may mark decimals or thousands. ` +
        'Save numbers without thousands separators, and give --decimal point or --decimal comma.',
    );
  }
  return toNumber(`${sign}${whole || 0}${mark ? `.${fraction}` : ''}${exponent}`);
}

/** An array or an object, or undefined. */
function asJson(cell: string): unknown {
  try {
    return /^[[{]/.test(cell) ? parseKeepingDigits(cell) : undefined;
  } catch {
    return undefined;
  }
}

/** The value as the schema will get it from the stored payload. The event's own check refuses a rounded integer. */
function rounded(value: unknown): unknown {
  if (value instanceof LongNumber) return Number(value.digits);
  if (Array.isArray(value)) return value.map(rounded);
  if (!isPlainObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([name, item]) => (item === undefined ? [] : [[name, rounded(item)]])),
  );
}
