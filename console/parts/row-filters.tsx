import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { CatalogColumn } from '../../src/interfaces/http/admin/catalog.js';
import { fromTyped } from '../format.js';
import { fromJson } from '../state/place.js';
import { Field, submitted } from './basics.js';

const TESTS: Readonly<Record<string, string>> = {
  eq: '=',
  ne: '≠',
  gt: '>',
  gte: '≥',
  lt: '<',
  lte: '≤',
  contains: 'contains',
  startsWith: 'starts with',
  null: 'is null',
  notNull: 'is not null',
};

export type Filter = readonly [column: string, test: string, text: string];

const isNullTest = (test: string): boolean => test === 'null' || test === 'notNull';

/** Undefined when the text is mangled. */
export function parseFilters(text: string | undefined): Filter[] | undefined {
  const given = fromJson(text || '[]');
  const isFilter = (each: unknown): boolean =>
    Array.isArray(each) && each.length === 3 && each.every((part) => typeof part === 'string');
  return Array.isArray(given) && given.every(isFilter) ? given : undefined;
}

export function toWhere(filters: readonly Filter[] | undefined, columns: readonly CatalogColumn[]): object {
  if (!filters) throw new Error('The filter in this address cannot be read. Was the address cut short?');
  const conditions = filters.map(([column, test, text]) => {
    const { type } = columns.find(({ name }) => name === column) ?? {};
    return { [column]: isNullTest(test) ? { isNull: test === 'null' } : { [test]: fromTyped(text, type) } };
  });
  return conditions.length > 0 ? { AND: conditions } : {};
}

/** The server names a faulty value by its place in what `toWhere` made, which the operator has never seen. */
export function failByColumn(error: Error): never {
  error.message = error.message.replace(/^where\.AND\[\d+\]\.([^. ]+)\S*/, '$1');
  throw error;
}

/** A column has one value, one bound on each side, and is null or not. Other tests add up. */
function replaces([column, test, text]: Filter, [oldColumn, oldTest, oldText]: Filter): boolean {
  if (column !== oldColumn) return false;
  if (test !== oldTest) return isNullTest(test) && isNullTest(oldTest);
  return text === oldText || (test !== 'ne' && test !== 'contains');
}

interface FilterProps {
  readonly filters: readonly Filter[];
  onChange(filters: readonly Filter[]): void;
}

export function FilterForm({ columns, filters, onChange }: FilterProps & { columns: readonly CatalogColumn[] }) {
  const [test, setTest] = useState('eq');
  const add = submitted(({ column = '', text = '' }, form) => {
    const added: Filter = [column, test, text];
    onChange([...filters.filter((each) => !replaces(added, each)), added]);
    (form.elements.namedItem('text') as HTMLInputElement).value = '';
  });
  return (
    <form class="toolbar filter" onSubmit={add}>
      <Field label="Column">
        <select name="column">
          {columns.map(({ name }) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      </Field>
      <Field label="Test">
        <select value={test} onChange={({ currentTarget }) => setTest(currentTarget.value)}>
          {Object.entries(TESTS).map(([value, sign]) => (
            <option key={value} value={value}>
              {sign}
            </option>
          ))}
        </select>
      </Field>
      <Field label="Value">
        <input name="text" autocomplete="off" disabled={isNullTest(test)} />
      </Field>
      <button type="submit">Filter</button>
    </form>
  );
}

export function FilterChips({ filters, onChange }: FilterProps): JSX.Element | null {
  if (filters.length === 0) return null;
  return (
    <div>
      {filters.map((filter) => {
        const text = `${filter[0]} ${TESTS[filter[1]] ?? filter[1]} ${filter[2]}`.trim();
        const remove = (): void => onChange(filters.filter((each) => each !== filter));
        return (
          <button key={text} type="button" class="chip" aria-label={`Remove the filter ${text}`} onClick={remove}>
            <bdi>{text}</bdi> <span class="muted">×</span>
          </button>
        );
      })}
    </div>
  );
}
