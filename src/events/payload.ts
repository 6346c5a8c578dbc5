import type { StandardSchemaV1 } from '@standard-schema/spec';
import { isDeepEqual } from '../common/deep-equal.js';
import { type DiascopeError, invalidEvent, messageOf } from '../common/errors.js';
import { FINER_THAN_MS } from '../common/instant.js';
import { isJsonScalar, jsonFault, MAX_DEPTH } from '../common/json-value.js';
import { bigintsAsText, isPlainObject } from '../common/text.js';
import { describeIssues, validate } from './schema.js';

export function parseData<Data>(type: string, schema: StandardSchemaV1<unknown, Data>, input: unknown): Data {
  const result = validate(schema, input);
  if (result.issues) throw invalid(type, describeIssues(result.issues, 'data'));
  return result.value;
}

export function parsePayload<Data>(type: string, schema: StandardSchemaV1<unknown, Data>, payload: string): Data {
  return parseData(type, schema, parseJson(type, payload));
}

export function parseJson(type: string, payload: string): unknown {
  try {
    return JSON.parse(payload);
  } catch (cause) {
    throw invalid(type, `the payload is not JSON: ${messageOf(cause)}`, cause);
  }
}

/**
 * JSON that the schema reads back as `data`. That is `data` itself wherever possible, so that defaults are fixed and
 * stripped fields stay out of the log; behind a transform it is `input`.
 */
export function toPayload(type: string, schema: StandardSchemaV1, input: unknown, data: unknown): string {
  if (isEqualJsonValue(input, data, 0)) return JSON.stringify(data);
  const fault = jsonFault(input, 'data', 0);
  if (!fault?.tooDeep) {
    for (const candidate of [withFineTimes(data, input), input]) {
      const payload = JSON.stringify(candidate, bigintsAsText);
      const reread = payload === undefined ? undefined : validate(schema, JSON.parse(payload));
      if (reread && !reread.issues && isDeepEqual(asStored(reread.value), asStored(data))) return payload;
    }
  }
  throw invalid(
    type,
    fault
      ? `${fault.message}. Use a schema that reads it back from JSON, such as z.coerce.date() or z.coerce.bigint().`
      : 'the schema gives another value each time that it reads this data, so it cannot be replayed.',
  );
}

/** `data`, with the text that `input` has for each Date that lost digits of it. A Date version is compared by those. */
function withFineTimes(data: unknown, input: unknown): unknown {
  if (data instanceof Date) return typeof input === 'string' && FINER_THAN_MS.test(input) ? input : data;
  if (Array.isArray(data) && Array.isArray(input)) return data.map((item, index) => withFineTimes(item, input[index]));
  if (!isPlainObject(data) || !isPlainObject(input)) return data;
  return Object.fromEntries(Object.entries(data).map(([key, item]) => [key, withFineTimes(item, input[key])]));
}

/** Throws if a payload nests deeper than {@link toPayload} allows. It reads the text, so no depth exhausts the stack. */
export function checkNesting(type: string, payload: string): void {
  if (payload.length <= 2 * MAX_DEPTH || countUpTo(payload, '[') + countUpTo(payload, '{') <= MAX_DEPTH) return;
  let depth = -1;
  for (let index = 0, isInText = false; index < payload.length; index++) {
    const character = payload[index];
    if (character === '\\') index++;
    else if (character === '"') isInText = !isInText;
    else if (isInText) continue;
    else if (character === ']' || character === '}') depth--;
    else if ((character === '[' || character === '{') && ++depth > MAX_DEPTH)
      throw invalid(type, `data is nested deeper than ${MAX_DEPTH}. Flatten it, or send that part as a string.`);
  }
}

/** How often a character occurs, or just over the deepest nesting. */
function countUpTo(text: string, character: string): number {
  let count = 0;
  for (let at = text.indexOf(character); at >= 0 && count <= MAX_DEPTH; at = text.indexOf(character, at + 1)) count++;
  return count;
}

/** Whether both are values that JSON carries exactly, and are equal. */
function isEqualJsonValue(left: unknown, right: unknown, depth: number): boolean {
  if (typeof left !== 'object' || left === null) return left === right && isJsonScalar(left);
  if (depth > MAX_DEPTH) return false;
  if (Array.isArray(left)) {
    if (!Array.isArray(right) || left.length !== right.length) return false;
    for (let i = 0; i < left.length; i++) if (!isEqualJsonValue(left[i], right[i], depth + 1)) return false;
    return true;
  }
  if (!isPlainObject(left) || !isPlainObject(right)) return false;
  for (const key in right) {
    if (right[key] !== undefined && !isEqualJsonValue(left[key], right[key], depth + 1)) return false;
  }
  for (const key in left) if (right[key] === undefined && left[key] !== undefined) return false;
  return true;
}

/** Drops the two distinctions that JSON drops and nobody means: an undefined field, and negative zero. */
function asStored(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(asStored);
  if (!isPlainObject(value)) return value === 0 ? 0 : value;
  const fields = Object.entries(value).filter(([, item]) => item !== undefined);
  return Object.fromEntries(fields.map(([key, item]) => [key, asStored(item)]));
}

function invalid(type: string, problem: string, cause?: unknown): DiascopeError {
  return invalidEvent(`${type}: ${problem}`, cause === undefined ? undefined : { cause });
}
