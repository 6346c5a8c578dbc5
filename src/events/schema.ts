import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';
import type { $ZodType } from 'zod/v4/core';
import { dropPromise } from '../common/callbacks.js';
import { DiascopeError } from '../common/errors.js';
import { extendPath } from '../common/text.js';

export type JsonSchema = Readonly<Record<string, unknown>>;

export function isSchema(value: unknown): value is StandardSchemaV1 {
  return typeof (value as Partial<StandardSchemaV1> | undefined)?.['~standard']?.validate === 'function';
}

export function validate<Output>(
  schema: StandardSchemaV1<unknown, Output>,
  value: unknown,
): StandardSchemaV1.Result<Output> {
  const result = isYup(schema) ? validateYup(schema, value) : schema['~standard'].validate(value);
  if (!result || dropPromise(result)) {
    throw new DiascopeError(
      'ASYNC_SCHEMA',
      'The schema answered with a promise. Remove its asynchronous checks, and make sure that none of its checks throws.',
    );
  }
  return result as StandardSchemaV1.Result<Output>;
}

export function pathOf({ path = [] }: StandardSchemaV1.Issue): PropertyKey[] {
  return path.map((segment) => (typeof segment === 'object' ? segment.key : segment));
}

/** The first few issues as one line, each behind its path: `data.title: expected string`. */
export function describeIssues(issues: readonly StandardSchemaV1.Issue[], root: string): string {
  const described = issues.slice(0, 5).map((issue) => {
    const place = pathOf(issue).reduce<string>(extendPath, root);
    return place ? `${place}: ${issue.message}` : issue.message;
  });
  return described.join('; ') + (issues.length > 5 ? `; and ${issues.length - 5} more` : '');
}

/** The schema as JSON Schema, or undefined when its library cannot tell. */
export function toJsonSchema(schema: StandardSchemaV1, side: 'input' | 'output'): JsonSchema | undefined {
  const { jsonSchema } = schema['~standard'] as Partial<StandardJSONSchemaV1.Props>;
  try {
    return jsonSchema?.[side]({ target: 'draft-2020-12', libraryOptions: { unrepresentable: 'any' } });
  } catch {
    return undefined;
  }
}

/** Enough to spare a short command the compiler, and too few for V8 to have optimised around the slower schema. */
const USES_BEFORE_COMPILING = 50;

/** Validates as `schema` does. A busy Zod schema is handed to Zod's own compiler, which takes a tenth off a catch-up. */
export function compiledWhenBusy<Input, Output>(
  schema: StandardSchemaV1<Input, Output>,
): StandardSchemaV1<Input, Output> {
  let current = schema['~standard'];
  const { version, vendor } = current;
  if (vendor !== 'zod') return schema;
  let uses = 0;

  // Imported here, so that nobody loads Zod who does not use it, and by name, so that a bundler can drop the rest.
  async function useCompiled(): Promise<void> {
    const { compile, config, version } = await import('zod/v4/core');
    const given = schema as $ZodType<Output, Input>;
    // The compiler knows only the schemas of its own copy of Zod.
    if (given._zod?.version === version && !config().jitless) current = compile(given)['~standard'];
  }

  function validate(value: unknown): ReturnType<StandardSchemaV1.Props<Input, Output>['validate']> {
    if (++uses === USES_BEFORE_COMPILING) useCompiled().catch(() => {});
    return current.validate(value);
  }

  return { '~standard': { version, vendor, validate } };
}

// Yup's Standard Schema interface always answers with a promise, so its own synchronous method is called instead.

interface YupSchema<Output> {
  validateSync(value: unknown, options: { abortEarly: boolean }): Output;
}

interface YupError extends Error {
  readonly path?: string;
  readonly inner: readonly YupError[];
}

function isYup<Output>(schema: StandardSchemaV1<unknown, Output>): schema is typeof schema & YupSchema<Output> {
  return (schema as { __isYupSchema__?: boolean }).__isYupSchema__ === true;
}

/** Undefined when one of the schema's own tests is asynchronous. */
function validateYup<Output>(schema: YupSchema<Output>, value: unknown): StandardSchemaV1.Result<Output> | undefined {
  try {
    return { value: schema.validateSync(value, { abortEarly: false }) };
  } catch (thrown) {
    const error = thrown as YupError | undefined;
    if (error?.name === 'ValidationError') return { issues: (error.inner.length ? error.inner : [error]).map(toIssue) };
    if (error?.message?.includes('returned a Promise')) return undefined;
    throw thrown;
  }
}

/** Yup writes a path as `lines[0]["a.b"].price`. */
function toIssue({ message, path = '' }: YupError): StandardSchemaV1.Issue {
  const steps = [...path.matchAll(/\[(\d+)\]|\["(.*?)"\]|[^.[]+/g)];
  return { message, path: steps.map(([name, index, quoted]) => (index ? Number(index) : (quoted ?? name))) };
}
