// A filter is one tree. parse-filter.ts makes it, filter-sql.ts translates it, and `matches` evaluates it in memory.
// Every node is true or false for a row, and never unknown: a comparison with null is false, so `not` is a complement.

import { typeOf } from '../../../columns/column-types.js';
import type { Value } from '../../../db/dialect.js';
import type { Row } from '../../../db/row-shape.js';
import type { Field } from '../fold/layout.js';
import { wordsOf } from '../search/words.js';
import type { Link, QueryTable } from './query-table.js';

export type Operator = '=' | '<>' | '>' | '>=' | '<' | '<=';

/** Values are canonical, and never null. */
export type Filter =
  | {
      readonly kind: 'and' | 'or';
      readonly parts: readonly Filter[];
      /** The rows' table, if an index finds the rows of each part. It changes no result. */
      readonly unionIn?: QueryTable;
      /** Few rows reach it, so its searches look at those rows' words rather than into an index. It changes no result. */
      readonly testsEachRow?: boolean;
    }
  | { readonly kind: 'not'; readonly part: Filter }
  | { readonly kind: 'null'; readonly field: Field }
  | { readonly kind: 'compare'; readonly field: Field; readonly operator: Operator; readonly value: Value }
  | { readonly kind: 'in'; readonly field: Field; readonly values: ReadonlySet<Value> }
  | { readonly kind: 'contains'; readonly field: Field; readonly text: string }
  | WordsFilter
  /** Some related row matches `filter`. `isRare` says that few rows do, and changes no result. */
  | { readonly kind: 'related'; readonly link: Link; readonly filter: Filter; readonly isRare?: boolean };

/** Each of `words` begins a word of one of the row's `fields`, or with `isWhole` is one. */
export interface WordsFilter {
  readonly kind: 'search';
  readonly table: QueryTable;
  readonly fields: readonly Field[];
  readonly words: readonly string[];
  readonly isWhole: boolean;
}

export const EVERY_ROW: Filter = { kind: 'and', parts: [] };
export const NO_ROW: Filter = { kind: 'or', parts: [] };

/** Nested conjunctions are flattened, so whatever every matching row must meet is among the result's own parts. */
export function allOf(filters: readonly Filter[]): Filter {
  if (filters.length === 1) return filters[0] as Filter;
  const parts: Filter[] = [];
  for (const filter of filters) filter.kind === 'and' ? parts.push(...filter.parts) : parts.push(filter);
  return parts.length === 1 ? (parts[0] as Filter) : { kind: 'and', parts };
}

export function partsOf(filter: Filter): readonly Filter[] {
  return filter.kind === 'and' ? filter.parts : [filter];
}

export function anyOf(parts: readonly Filter[]): Filter {
  return parts.length === 1 ? (parts[0] as Filter) : { kind: 'or', parts };
}

export function not(part: Filter): Filter {
  return part.kind === 'not' ? part.part : { kind: 'not', part };
}

export function equals(field: Field, value: Value): Filter {
  return value === null ? { kind: 'null', field } : { kind: 'compare', field, operator: '=', value };
}

/** The columns that a filter tests or follows a relation by, of whichever table. */
export function fieldsOf(filter: Filter): readonly Field[] {
  if ('parts' in filter) return filter.parts.flatMap(fieldsOf);
  if (filter.kind === 'not') return fieldsOf(filter.part);
  if (filter.kind === 'related') return [...filter.link.own, ...filter.link.theirs, ...fieldsOf(filter.filter)];
  return filter.kind === 'search' ? filter.fields : [filter.field];
}

/** Gives the visible rows that a link leads to from `row`. */
export type RelatedRows = (link: Link, row: Row) => readonly Row[];

const HOLDS: Readonly<Record<Operator, (order: number) => boolean>> = {
  '=': (order) => order === 0,
  '<>': (order) => order !== 0,
  '>': (order) => order > 0,
  '>=': (order) => order >= 0,
  '<': (order) => order < 0,
  '<=': (order) => order <= 0,
};

/** Whether the databases would select this stored row. Only a filter through relations calls `related`. */
export function matches(filter: Filter, row: Row, related: RelatedRows): boolean {
  switch (filter.kind) {
    case 'and':
      return filter.parts.every((part) => matches(part, row, related));
    case 'or':
      return filter.parts.some((part) => matches(part, row, related));
    case 'not':
      return !matches(filter.part, row, related);
    case 'related':
      return related(filter.link, row).some((other) => matches(filter.filter, other, related));
    case 'null':
      return row[filter.field.slot] === null;
    case 'in':
      return filter.values.has(row[filter.field.slot] as Value);
    case 'contains':
      return (row[filter.field.slot] as string | null)?.includes(filter.text) ?? false;
    case 'search': {
      const own = filter.fields.flatMap(({ slot }) => wordsOf((row[slot] as string | null) ?? ''));
      return filter.words.every((word) => own.some((each) => (filter.isWhole ? each === word : each.startsWith(word))));
    }
    case 'compare': {
      const value = row[filter.field.slot] as Value;
      return value !== null && HOLDS[filter.operator](typeOf(filter.field).compare?.(value, filter.value) as number);
    }
  }
}
