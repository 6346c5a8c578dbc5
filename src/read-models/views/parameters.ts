import canonicalize from 'canonicalize';
import { sha256 } from '../../common/digest.js';
import { isUnsafeInteger } from '../../common/json-value.js';
import { exceedsBytes, extendPath, isPlainObject, show } from '../../common/text.js';
import { describeIssues, type JsonSchema, toJsonSchema } from '../../events/schema.js';
import { labelOf, type ViewDefinition } from './define-view.js';
import { ProjectionParameterValidationError } from './errors.js';
import { toTree } from './state-codec.js';
import { validateWithoutUnset } from './unset-nulls.js';

const MAX_DEPTH = 20;
const MAX_VALUES = 10_000;
const MAX_BYTES = 65_536;

interface BoundParameters {
  /** The schema's output: a frozen copy with sorted keys, so that equal hashes mean equal reducer input. */
  readonly parameters: unknown;
  /** SHA-256 of the canonical JSON (RFC 8785), in hex. */
  readonly parameterHash: string;
}

const NONE: BoundParameters = { parameters: undefined, parameterHash: sha256('{}') };

export function bindParameters(view: ViewDefinition, given: unknown): BoundParameters {
  const refuse = (problem: string): Error => new ProjectionParameterValidationError(labelOf(view), problem);
  const schema = view.parameterSchema;
  if (!schema) {
    if (given === undefined || (isPlainObject(given) && Object.keys(given).length === 0)) return NONE;
    throw refuse('it takes no parameters.');
  }
  // A parser may have rounded these numbers, so none may go on as a bigint or a text, which would pass for exact.
  const inexact = new Map<unknown, string>();
  // The copy enforces the limits before the schema spends time on the input.
  const input = copy(
    given === undefined ? {} : given,
    refuse,
    (value) => value,
    (value, path) => {
      if (isUnsafeInteger(value)) inexact.set(BigInt(value as number), path).set(String(value), path);
    },
  );
  const result = validateWithoutUnset(schema, input);
  if (result.issues) throw refuse(describeIssues(result.issues, 'parameters'));
  const extra = findExtra(input, result.value, () => toJsonSchema(schema, 'input'), 'parameters');
  if (extra) throw refuse(`${extra} is not one of its parameters.`);

  const parameters = copy(result.value, refuse, Object.freeze, (value) => {
    if (inexact.has(value))
      throw refuse(`${inexact.get(value)} is too large to be exact as a number. Send it as text.`);
  });
  const canonical = canonicalize(toTree(parameters, { root: 'parameters', keepShared: false })) as string;
  if (exceedsBytes(canonical, MAX_BYTES)) throw refuse(`parameters are larger than ${MAX_BYTES} bytes.`);
  return { parameters, parameterHash: sha256(canonical) };
}

function copy(
  root: unknown,
  refuse: (problem: string) => Error,
  finish: (value: object) => unknown,
  inspect: (value: unknown, path: string) => void,
): unknown {
  let values = 0;
  function visit(value: unknown, path: string, depth: number): unknown {
    if (++values > MAX_VALUES) throw refuse(`parameters hold more than ${MAX_VALUES} values.`);
    if (depth > MAX_DEPTH) throw refuse(`parameters are nested deeper than ${MAX_DEPTH}.`);
    inspect(value, path);
    if (typeof value === 'string' && !value.isWellFormed()) throw refuse(`${path} contains half of a surrogate pair.`);
    if (typeof value === 'string' || typeof value === 'boolean' || typeof value === 'bigint') return value;
    if (value === null || Number.isFinite(value)) return value === 0 ? 0 : value;
    if (value instanceof Date) return new Date(value);
    if (Array.isArray(value)) return finish(Array.from(value, (item, i) => visit(item, `${path}[${i}]`, depth + 1)));
    if (!isPlainObject(value)) throw refuse(`${path} is ${show(value)}. Use JSON values, Dates and bigints.`);
    const keys = Object.keys(value).filter((key) => value[key] !== undefined);
    const field = (key: string): unknown[] => [
      visit(key, `A key of ${path}`, depth),
      visit(value[key], extendPath(path, key), depth + 1),
    ];
    return finish(Object.fromEntries(keys.sort().map(field)));
  }
  return visit(root, 'parameters', 0);
}

/** Most schemas drop unknown fields silently, which would answer a misspelt filter with the unfiltered state. */
function findExtra(
  input: unknown,
  output: unknown,
  shape: () => JsonSchema | undefined,
  path: string,
): string | undefined {
  if (Array.isArray(input) && Array.isArray(output) && input.length === output.length) {
    for (const [index, item] of input.entries()) {
      const extra = findExtra(item, output[index], () => shape()?.items as JsonSchema, extendPath(path, index));
      if (extra) return extra;
    }
  }
  if (!isPlainObject(input) || !isPlainObject(output)) return undefined;
  for (const key of Object.keys(input)) {
    // A transform may have renamed the field, and then the schema still declares it.
    const declared = (): JsonSchema | undefined => {
      const properties = (shape()?.properties ?? {}) as Record<string, JsonSchema>;
      return Object.hasOwn(properties, key) ? properties[key] : undefined;
    };
    if (!Object.hasOwn(output, key) && !declared()) return extendPath(path, key);
    const extra = findExtra(input[key], output[key], declared, extendPath(path, key));
    if (extra) return extra;
  }
  return undefined;
}
