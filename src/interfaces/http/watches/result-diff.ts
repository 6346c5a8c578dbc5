// A watch's results on the wire. Rows that a client has are named by their places in its last result. A result's version
// comes from its content, so any server can tell a client that comes back that it has missed nothing.

import { hash } from 'node:crypto';
import type { LiveResult } from '../../../read-models/tables/live/live-query.js';
import type { Link, QueryTable } from '../../../read-models/tables/query/query-table.js';
import type { PublicRow } from '../../../read-models/tables/read/row-presenter.js';
import { toWire } from '../table-wire.js';

/** A longer difference is not kept for the other watches that need it. */
const MAX_KEPT_LENGTH = 8192;

/** Rows of the last result, or the index of a new row in this one. */
type Part = [start: number, count: number] | number;

export interface Versioned {
  readonly result: LiveResult;
  readonly version: string;
  /** The size of its JSON. */
  readonly bytes: number;
  /** For each row, a hash of its JSON and then the length of that. */
  readonly digests: Float64Array;
  difference?: { readonly from: string; readonly text: string };
}

const known = new WeakMap<LiveResult, Versioned>();

/** It looks only at the rows that `last` lacks, and does that once for all watches. */
export function versioned(table: QueryTable, result: LiveResult, last: Versioned | undefined): Versioned {
  const found = known.get(result);
  if (found) return found;
  const parts = partsOf(result, last);
  const { rows, types: _, ...rest } = wireForm(table, result, parts);
  const digests = new Float64Array(2 * result.rows.length);
  let at = 0;
  for (const row of rows) {
    const own = Array.isArray(row) ? last?.digests.subarray(2 * row[0], 2 * (row[0] + row[1])) : digestOf(row);
    digests.set(own ?? [], at);
    at += own?.length ?? 0;
  }
  const text = JSON.stringify(rest);
  const version = hash('sha1', hash('sha1', digests) + text, 'base64url');
  const bytes = digests.reduce((sum, value, index) => (index % 2 ? sum + value : sum), text.length);
  const made = { result, version, bytes, digests };
  known.set(result, made);
  return made;
}

/** The JSON object that turns `last` into `next`. */
export function differenceOf(table: QueryTable, next: Versioned, last: Versioned | undefined): string {
  if (last && next.difference?.from === last.version) return next.difference.text;
  const text = JSON.stringify({ version: next.version, ...wireForm(table, next.result, partsOf(next.result, last)) });
  if (last && text.length <= MAX_KEPT_LENGTH) next.difference = { from: last.version, text };
  return text;
}

function digestOf(row: PublicRow): number[] {
  const text = JSON.stringify(row);
  return [Number.parseInt(hash('sha1', text).slice(0, 13), 16), text.length];
}

function partsOf({ rows }: LiveResult, last: Versioned | undefined): Part[] {
  const places = new Map<PublicRow | undefined, number>();
  for (let place = 0; last && place < last.result.rows.length; place++) places.set(last.result.rows[place], place);
  const parts: Part[] = [];
  for (let index = 0; index < rows.length; index++) {
    const place = places.get(rows[index]);
    const run = parts.at(-1);
    if (place === undefined) parts.push(index);
    else if (Array.isArray(run) && run[0] + run[1] === place) run[1]++;
    else parts.push([place, 1]);
  }
  return parts;
}

/** `toWire` works in place, and results are shared, so it is given copies. */
function wireForm(table: QueryTable, result: LiveResult, parts: readonly Part[]) {
  const rows = parts.map((part) => (Array.isArray(part) ? part : copyOf(result.rows[part] as PublicRow, table.links)));
  const facets = result.facets && structuredClone(result.facets);
  const added = rows.filter((row): row is PublicRow => !Array.isArray(row));
  return { ...result, rows, facets, types: toWire(table, added, facets) };
}

function copyOf(row: PublicRow, links: ReadonlyMap<string, Link>): PublicRow {
  const copy = { ...row };
  for (const [name, { nested }] of links) {
    const related = row[name] as PublicRow | PublicRow[] | null | undefined;
    if (related)
      copy[name] = Array.isArray(related) ? related.map((each) => copyOf(each, nested)) : copyOf(related, nested);
  }
  return copy;
}
