// Turns --where and --order-by into what a table's `query` takes. The table itself checks columns and values.

import { InvalidArgumentError } from 'commander';
import { fromText } from '../../columns/column-types.js';
import { invalidQuery } from '../../common/check-options.js';
import { messageOf } from '../../common/errors.js';
import type { ValueType } from '../../db/dialect.js';
import { parseKeepingDigits } from '../../events/exact-json.js';
import type { Actor } from '../../read-models/tables/define/query-options.js';

const OPERATORS = { '=': 'eq', '!=': 'ne', '>': 'gt', '>=': 'gte', '<': 'lt', '<=': 'lte' } as const;
const COMPARISON = /^\s*([^\s!<>=]+)\s*(!=|>=|<=|=|>|<)(.*)$/s;
const NULL_TEST = /^\s*(\S+)\s+is\s+(not\s+)?null\s*$/i;

export type Filter = readonly [column: string, operator: string, operand: string | boolean];
export type OrderBy = Readonly<Record<string, string>>;

export function addFilter(text: string, earlier: readonly Filter[] = []): Filter[] {
  const [, column, symbol, value = ''] = COMPARISON.exec(text) ?? [];
  if (column) return [...earlier, [column, OPERATORS[symbol as keyof typeof OPERATORS], value]];
  const [, tested, not] = NULL_TEST.exec(text) ?? [];
  if (tested) return [...earlier, [tested, 'isNull', !not]];
  throw new InvalidArgumentError("It must be like status=open, 'points>=3' or 'dueAt is null'.");
}

export function addOrder(text: string, earlier: OrderBy = {}): OrderBy {
  const [column = '', direction = 'asc'] = text.split(':');
  return { ...earlier, [column]: direction };
}

export function jsonFilter(text: string): unknown {
  try {
    return parseKeepingDigits(text);
  } catch (error) {
    throw new InvalidArgumentError(`It must be JSON: ${messageOf(error)}`);
  }
}

export function toActor(text: string): Actor {
  const [, type, id] = /^([^:]+):(.+)$/s.exec(text) ?? [];
  if (type && id) return { id, type };
  throw new InvalidArgumentError('It must be a type and an id, like contact:c7.');
}

export function toWhere(
  filters: readonly Filter[],
  columns: ReadonlyMap<string, { readonly type: ValueType }>,
): Record<string, Record<string, unknown>> {
  const where = new Map<string, Record<string, unknown>>();
  for (const [column, operator, operand] of filters) {
    const earlier = where.get(column) ?? {};
    if (operator in earlier) throw invalidQuery(`--where tests ${column} twice in the same way.`);
    const value = typeof operand === 'string' ? fromText(operand, columns.get(column)?.type) : operand;
    where.set(column, { ...earlier, [operator]: value });
  }
  return Object.fromEntries(where);
}
