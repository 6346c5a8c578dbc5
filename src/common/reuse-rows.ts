// The HTTP client imports this file, so it must run without Node.

import { isDeepEqual } from './deep-equal.js';
import { bigintsAsText } from './text.js';

function textOf(row: unknown): string {
  return JSON.stringify(row, bigintsAsText);
}

/** Replaces each of `rows` that equals one of `previous` with that very object, so that a screen can skip it. */
export function reuseRows<Row>(previous: readonly Row[], rows: Row[]): void {
  const left = new Set(previous);
  const added: number[] = [];
  for (let index = 0; index < rows.length; index++) if (!left.delete(rows[index] as Row)) added.push(index);
  if (left.size === 0 || added.length === 0) return;
  const byText = new Map(Array.from(left, (row) => [textOf(row), row]));
  for (const index of added) {
    const old = byText.get(textOf(rows[index]));
    if (old && isDeepEqual(old, rows[index])) rows[index] = old;
  }
}

interface Result {
  readonly rows: unknown[];
  readonly facets?: unknown;
}

/**
 * The result to give after `last`: that itself if `next` equals it, and else `next` with the objects of `last` for all
 * that is unchanged. It is `next` itself where that has those already.
 */
export function successor<Given extends Result>(last: Given | undefined, next: Given): Given {
  if (!last) return next;
  const rows = [...next.rows];
  reuseRows(last.rows, rows);
  const facets = isDeepEqual(last.facets, next.facets) ? last.facets : next.facets;
  const hasRows = (result: Result): boolean =>
    rows.length === result.rows.length && rows.every((row, index) => row === result.rows[index]);
  if (hasRows(last) && isDeepEqual({ ...last, rows }, { ...next, rows })) return last;
  return hasRows(next) && facets === next.facets ? next : { ...next, rows, ...(facets !== undefined && { facets }) };
}
