// A payload that arrives as text is stored as it came, and its schema reads it anew at every replay.

import type { StandardSchemaV1 } from '@standard-schema/spec';
import { isDeepEqual } from '../common/deep-equal.js';
import { invalidEvent } from '../common/errors.js';
import { toInstant } from '../common/instant.js';
import { extendPath, isPlainObject } from '../common/text.js';
import { replaceLongNumbers } from './exact-json.js';
import { checkNesting, parseData, parseJson, parsePayload } from './payload.js';
import { validate } from './schema.js';

type Path = readonly PropertyKey[];

/** Under this key an event may carry what its payload parses to, when no number of it was rounded. */
export const PARSED = Symbol();

/** The payload's data. It throws unless that is exactly what the payload says, and what every replay will read. */
export function parseArrived<Data>(
  type: string,
  schema: StandardSchemaV1<unknown, Data>,
  event: { readonly payload: string; [PARSED]?: unknown },
): Data {
  const { payload, [PARSED]: parsed } = event;
  checkNesting(type, payload);
  const input = parsed ?? parseJson(type, payload);
  const start = Date.now();
  const data = parseData(type, schema, input);
  const fault =
    (input === parsed ? undefined : roundedInteger(schema, payload, data)) ??
    unsteadyDefault(input, data, start, () => parsePayload(type, schema, payload));
  if (fault) throw invalidEvent(`${type}: ${fault}`);
  return data;
}

/** Every event that is read pays for this. A run of 16 digits covers a 16th character, and the 8th before or after that. */
function hasSixteenDigits(text: string): boolean {
  for (let at = 15; at < text.length; at += 16) {
    const mayBeInRun = isDigit(text, at) && (isDigit(text, at - 8) || (at + 8 < text.length && isDigit(text, at + 8)));
    if (mayBeInRun && /\d{16}/.test(text.slice(at - 15, at + 16))) return true;
  }
  return false;
}

function isDigit(text: string, at: number): boolean {
  return (text.charCodeAt(at) - 0x30) >>> 0 < 10;
}

/** The data of a stored payload, which a writer that lacked the definition has not checked. */
export function parseStored<Data>(type: string, schema: StandardSchemaV1<unknown, Data>, payload: string): Data {
  const data = parsePayload(type, schema, payload);
  const fault = hasSixteenDigits(payload) && roundedInteger(schema, payload, data);
  if (fault) throw invalidEvent(`${type}: ${fault}`);
  return data;
}

/** Describes an integer that parsing has rounded. One that the schema drops is fine: other values in its place give the same data. */
function roundedInteger(schema: StandardSchemaV1, payload: string, data: unknown): string | undefined {
  const replaced = (replace: (digits: string) => string): string =>
    replaceLongNumbers(payload, (number) => {
      const [, digits] = /^(-?\d+)(?:\.0+)?$/.exec(number) ?? [];
      return digits && String(Number(digits)) !== digits ? replace(digits) : number;
    });
  const givesSameData = (json: string): boolean => {
    const result = validate(schema, JSON.parse(json));
    return !result.issues && isDeepEqual(result.value, data);
  };
  const quoted = replaced((digits) => `"${digits}"`);
  // A schema that coerces to a number rounds the text as well, so the text alone proves nothing.
  if (quoted === payload || (givesSameData(quoted) && givesSameData(replaced(() => '1')))) return undefined;
  const field = pathToText(JSON.parse(quoted), JSON.parse(payload), 'data');
  return `${field} is an integer that a JavaScript number would round. Write it as a string, and read it with a schema such as z.coerce.bigint().`;
}

/** The first place where `quoted` has a text and `plain` a number. */
function pathToText(quoted: unknown, plain: unknown, path: string): string | undefined {
  if (typeof quoted !== 'object' || quoted === null) return quoted === plain ? undefined : path;
  for (const [key, item] of Array.isArray(quoted) ? quoted.entries() : Object.entries(quoted)) {
    const found = pathToText(item, (plain as Record<PropertyKey, unknown>)[key], extendPath(path, key));
    if (found) return found;
  }
  return undefined;
}

/** Describes a default that differs between readings. Two readings may share a millisecond, so a default of the present time counts too. */
function unsteadyDefault(input: unknown, data: unknown, start: number, readAgain: () => unknown): string | undefined {
  const added = addedFields(input, data, []);
  if (added.length === 0) return undefined;
  const again = readAgain();
  const isPresent = (value: unknown): boolean => {
    const time = typeof value === 'number' ? value : toInstant(value);
    return time !== undefined && time >= start && time <= Date.now();
  };
  const unsteady = added.find(
    (path) => isPresent(valueAt(data, path)) || !isDeepEqual(valueAt(data, path), valueAt(again, path)),
  );
  return (
    unsteady &&
    `${unsteady.reduce<string>(extendPath, 'data')} is missing, and its default would be another at every replay. Give it.`
  );
}

function addedFields(input: unknown, data: unknown, path: Path): Path[] {
  const areLists = Array.isArray(input) && Array.isArray(data);
  if (!areLists && !(isPlainObject(input) && isPlainObject(data))) return [];
  const added: Path[] = [];
  for (const key in data as object) {
    const [given, read] = [(input as Record<string, unknown>)[key], (data as Record<string, unknown>)[key]];
    if (given !== undefined && typeof given !== 'object') continue;
    const here = [...path, areLists ? Number(key) : key];
    for (const found of given === undefined ? [here] : addedFields(given, read, here)) added.push(found);
  }
  return added;
}

function valueAt(root: unknown, path: Path): unknown {
  return path.reduce((value, key) => (value as Record<PropertyKey, unknown> | undefined)?.[key], root);
}
