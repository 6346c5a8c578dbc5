import { typeOf } from '../../../columns/column-types.js';
import { invalidQuery } from '../../../common/check-options.js';
import { andThen, type MaybePromise, mapInTurn } from '../../../common/maybe-promise.js';
import { isPlainObject, show, textFault } from '../../../common/text.js';
import type { Field } from '../fold/layout.js';
import { fieldNamed, toValue } from './caller-input.js';
import { allOf, anyOf, EVERY_ROW, type Filter, not, type Operator } from './filter.js';
import { QUERY_LIMITS } from './limits.js';
import type { ColumnSet, Link, QueryTable } from './query-table.js';

const OPERATORS: Readonly<Record<string, Operator>> = { eq: '=', ne: '<>', gt: '>', gte: '>=', lt: '<', lte: '<=' };
const COMBINATIONS = ['AND', 'OR', 'NOT'];
const RELATION_TESTS = { hasMany: ['some', 'none', 'every'], belongsTo: ['is', 'isNot'] };

/** What a reader may see of one table. */
export interface Grant {
  readonly table: QueryTable;
  readonly filter: Filter;
  readonly columns: ColumnSet;
}

/** Gives what the reader may see at the other end of a link, or refuses to follow it. */
export type Follow = (from: Grant, link: Link) => Promise<Grant>;

/** The rows that a part of a filter speaks of, and how deep that part lies. */
interface Scope {
  readonly grant: Grant;
  readonly nested: ReadonlyMap<string, Link> | undefined;
  readonly relationDepth: number;
}

/** Makes the tree of a caller's `where`. It stops at the first limit that is passed, so a huge filter costs little. */
export function parseFilter(where: unknown, grant: Grant, follow: Follow): MaybePromise<Filter> {
  return new FilterParser(follow).filter(where, { grant, nested: undefined, relationDepth: 0 }, 'where', 0);
}

class FilterParser {
  readonly #follow: Follow;
  #conditions = 0;
  #relations = 0;
  #values = 0;

  constructor(follow: Follow) {
    this.#follow = follow;
  }

  /** Only a relation can make it wait, for the rule of its table. */
  filter(where: unknown, scope: Scope, place: string, depth: number): MaybePromise<Filter> {
    if (!isPlainObject(where)) throw invalidQuery(`${place} must be an object, but is ${show(where)}`);
    if (depth > QUERY_LIMITS.depth) throw pastLimit(`is nested more than ${QUERY_LIMITS.depth} deep`);
    const parts: Filter[] = [];
    const others: string[] = [];
    for (const name of Object.keys(where)) {
      // A column comes first, since a table may have one that is named OR.
      const field = scope.grant.columns.fields.get(name);
      if (field) this.#column(field, where[name], place, parts);
      else if (COMBINATIONS.includes(name) || linkNamed(scope, name)) others.push(name);
      else fieldNamed(scope.grant.columns.fields, name, place);
    }
    if (others.length > 0) {
      const nested = mapInTurn(others, (name) => this.#nested(name, where[name], scope, `${place}.${name}`, depth + 1));
      return andThen(nested, (more) => allOf(parts.concat(more)));
    }
    if (parts.length === 0) this.#count();
    return allOf(parts);
  }

  #nested(name: string, given: unknown, scope: Scope, place: string, depth: number): MaybePromise<Filter> {
    const link = linkNamed(scope, name);
    if (link) return this.#relation(link, given, scope, place, depth);
    if (name === 'NOT') return andThen(this.filter(given, scope, place, depth), not);
    if (!Array.isArray(given)) throw invalidQuery(`${place} must be an array of filters, but is ${show(given)}`);
    if (given.length === 0) this.#count();
    const parts = mapInTurn(given, (each, index) => this.filter(each, scope, `${place}[${index}]`, depth));
    return andThen(parts, name === 'AND' ? allOf : anyOf);
  }

  async #relation(link: Link, given: unknown, from: Scope, place: string, depth: number): Promise<Filter> {
    const known = RELATION_TESTS[link.kind];
    const tests = given === null && link.kind === 'belongsTo' ? { is: null } : given;
    const names = isPlainObject(tests) ? Object.keys(tests) : [];
    if (names.length === 0 || !names.every((name) => known.includes(name)))
      throw invalidQuery(`${place} is a relation, so it must be an object with any of ${known.join(', ')}`);
    this.#relations += names.length;
    if (this.#relations > QUERY_LIMITS.relationFilters)
      throw pastLimit(`tests more than ${QUERY_LIMITS.relationFilters} relations`);
    if (from.relationDepth === QUERY_LIMITS.relationDepth)
      throw pastLimit(`goes through more than ${QUERY_LIMITS.relationDepth} relations in a row`);
    const start = link.via ? await this.#follow(from.grant, link.via) : from.grant;
    const grant = await this.#follow(start, link);
    const scope = { grant, nested: link.nested, relationDepth: from.relationDepth + 1 };
    // A related row that the reader may not see does not exist, whichever way the test is negated.
    const some = (filter: Filter): Filter => {
      const related: Filter = { kind: 'related', link, filter: allOf([grant.filter, filter]) };
      return link.via ? { kind: 'related', link: link.via, filter: allOf([start.filter, related]) } : related;
    };
    const parts: Filter[] = [];
    for (const [test, operand] of Object.entries(tests as object)) {
      if (operand === null && link.kind === 'belongsTo') {
        parts.push(test === 'is' ? not(some(EVERY_ROW)) : some(EVERY_ROW));
        continue;
      }
      const filter = await this.filter(operand, scope, `${place}.${test}`, depth);
      parts.push(test === 'some' || test === 'is' ? some(filter) : not(some(test === 'every' ? not(filter) : filter)));
    }
    return allOf(parts);
  }

  #column(field: Field, given: unknown, place: string, parts: Filter[]): void {
    if (given === null) parts.push(this.#comparison(field, 'isNull', true, place));
    else if (!isPlainObject(given)) parts.push(this.#comparison(field, 'eq', given, place));
    else
      for (const operator of Object.keys(given)) parts.push(this.#comparison(field, operator, given[operator], place));
  }

  #comparison(field: Field, name: string, operand: unknown, place: string): Filter {
    this.#count();
    if (name === 'isNull') {
      if (typeof operand === 'boolean') return operand ? { kind: 'null', field } : notNull(field);
      throw invalidQuery(`${place}.${field.name}.isNull must be true or false, but is ${show(operand)}`);
    }
    if (!typeOf(field).compare) throw invalidQuery(`${place}.${field.name} is JSON, which can only be tested for null`);
    if (Object.hasOwn(OPERATORS, name))
      return { kind: 'compare', field, operator: OPERATORS[name] as Operator, value: toValue(field, operand, place) };
    if (name === 'in') return this.#oneOf(field, operand, place, name);
    if (name === 'notIn') return allOf([notNull(field), not(this.#oneOf(field, operand, place, name))]);
    if (name === 'contains' || name === 'startsWith') return textFilter(field, name, operand, place);
    throw invalidQuery(
      `${place}.${field.name} has ${show(name)}, which is none of in, notIn, ne, gt, gte, lt, lte, contains, startsWith and isNull`,
    );
  }

  #oneOf(field: Field, list: unknown, place: string, name: string): Filter {
    if (!Array.isArray(list) || list.length > QUERY_LIMITS.listValues)
      throw invalidQuery(
        `${place}.${field.name}.${name} must be an array of at most ${QUERY_LIMITS.listValues} values`,
      );
    this.#values += list.length;
    if (this.#values > QUERY_LIMITS.filterValues)
      throw pastLimit(`lists more than ${QUERY_LIMITS.filterValues} values`);
    return { kind: 'in', field, values: new Set(Array.from(list, (each) => toValue(field, each, place))) };
  }

  #count(): void {
    if (++this.#conditions > QUERY_LIMITS.conditions)
      throw pastLimit(`has more than ${QUERY_LIMITS.conditions} conditions`);
  }
}

function linkNamed({ grant, nested }: Scope, name: string): Link | undefined {
  return nested?.get(name) ?? grant.table.links.get(name);
}

function pastLimit(problem: string): Error {
  return invalidQuery(`where ${problem}, which is the limit. Simplify the filter, or split the query.`);
}

function notNull(field: Field): Filter {
  return not({ kind: 'null', field });
}

function textFilter(field: Field, name: 'contains' | 'startsWith', text: unknown, parent: string): Filter {
  const place = `${parent}.${field.name}.${name}`;
  if (field.type !== 'text') throw invalidQuery(`${place} needs a text column`);
  if (typeof text !== 'string') throw invalidQuery(`${place} must be text, but is ${show(text)}`);
  if (textFault(text)) throw invalidQuery(`${place} ${textFault(text)}`);
  if (name === 'contains') {
    if (text.length <= QUERY_LIMITS.containsLength) return { kind: 'contains', field, text };
    throw invalidQuery(`${place} must have at most ${QUERY_LIMITS.containsLength} characters`);
  }
  // Text sorts by code points, so the texts with a prefix are one range, which an index serves.
  const from: Filter = { kind: 'compare', field, operator: '>=', value: text };
  const end = afterPrefix(text);
  return end === undefined ? from : allOf([from, { kind: 'compare', field, operator: '<', value: end }]);
}

/** The least text that is greater than every text with this prefix, if there is one. */
function afterPrefix(prefix: string): string | undefined {
  let end = prefix.length;
  while (prefix.endsWith('\u{10ffff}', end)) end -= 2;
  if (end === 0) return undefined;
  const start = (prefix.codePointAt(end - 2) ?? 0) > 0xffff ? end - 2 : end - 1;
  const last = prefix.codePointAt(start) as number;
  return prefix.slice(0, start) + String.fromCodePoint(last === 0xd7ff ? 0xe000 : last + 1);
}
