// `include`. The rows of each relation are read for the whole page at once, under the access rule of their table.

import { invalidQuery } from '../../../common/check-options.js';
import type { Value } from '../../../db/dialect.js';
import type { Row } from '../../../db/row-shape.js';
import { bytesOfRow, PAGE_BYTES } from '../../../db/wide-rows.js';
import type { Field } from '../fold/layout.js';
import { allOf, anyOf, equals, type Filter } from '../query/filter.js';
import { QUERY_LIMITS } from '../query/limits.js';
import type { Include } from '../query/parse-query.js';
import { plainStatement } from './page-sql.js';
import type { PublicRow } from './row-presenter.js';
import type { Projection, Reading } from './table-selects.js';

const ALTERNATIVES_PER_STATEMENT = 100;

/** Rows as they were selected, and at the same indexes the objects that the reader gets. */
interface Holders {
  readonly projection: Projection;
  readonly values: readonly Row[];
  readonly rows: readonly PublicRow[];
}

/** What is left of a page's limits. A parent counts once for each row that includes it, as it does in the answer. */
interface Budget {
  rows: number;
  bytes: number;
}

export async function attachIncluded(
  reading: Reading,
  includes: readonly Include[],
  holders: Holders,
  budget: Budget = { rows: QUERY_LIMITS.includedRows, bytes: PAGE_BYTES },
): Promise<void> {
  for (const include of includes) {
    const { link } = include;
    const keys = await keysOf(reading, include, holders, budget);
    const projection = reading.selectsOf(link.target).of(include.columns.fields);
    const families = await readFamilies(reading, include, projection, keys, budget);
    const included = { projection, values: [] as Row[], rows: [] as PublicRow[] };
    for (const [index, holder] of holders.rows.entries()) {
      const rows = (families.get(JSON.stringify(keys[index])) ?? []).map((values) => {
        budget.bytes -= bytesOfRow(values);
        if (--budget.rows < 0 || budget.bytes < 0) throw tooMuch(include);
        const row = projection.present(values);
        included.values.push(values);
        included.rows.push(row);
        return row;
      });
      holder[link.name] = link.kind === 'hasMany' ? rows : (rows[0] ?? null);
    }
    await attachIncluded(reading, include.includes, included, budget);
  }
}

/** For each holder, the values by which it names its related rows. */
async function keysOf(reading: Reading, { link, via }: Include, holders: Holders, budget: Budget): Promise<Row[]> {
  const keys = holders.values.map(picker(holders.projection, (via?.link ?? link).own));
  if (!via) return keys;
  const projection = reading.selectsOf(via.table).of(via.columns.fields);
  const between = await readFamilies(reading, via, projection, keys, budget);
  const keyOf = picker(projection, link.own);
  return keys.map((key) => between.get(JSON.stringify(key))?.map(keyOf)[0] ?? [null]);
}

/** The related rows by the JSON of each key, in the relation's order. */
async function readFamilies(
  reading: Reading,
  include: Include,
  projection: Projection,
  keys: readonly Row[],
  budget: Readonly<Budget>,
): Promise<Map<string, Row[]>> {
  const { link, ordering } = include;
  const keyOf = picker(projection, link.theirs);
  const families = new Map<string, Row[]>();
  const alternatives = filtersFor(link.theirs, keys);
  const selects = reading.selectsOf(link.target);
  const left = { ...budget };
  for (let start = 0; start < alternatives.length; start += ALTERNATIVES_PER_STATEMENT) {
    const filter = allOf([anyOf(alternatives.slice(start, start + ALTERNATIVES_PER_STATEMENT)), include.filter]);
    const count = (link.kind === 'hasMany' ? left.rows : Math.min(keys.length, left.rows)) + 1;
    // An ORDER BY could make the planner walk the primary key rather than the relation's index.
    const statement = plainStatement(selects.source, filter, []);
    const { rows, isCut } = await selects.rows(reading, projection, [statement], count);
    for (const row of rows) {
      const key = JSON.stringify(keyOf(row));
      if (!families.get(key)?.push(row)) families.set(key, [row]);
      left.bytes -= bytesOfRow(row);
    }
    left.rows -= rows.length;
    if (isCut || left.rows < 0 || left.bytes < 0) throw tooMuch(include);
  }
  const inOrder = ordering.comparator(projection.positionOf);
  for (const family of families.values()) family.sort(inOrder);
  return families;
}

/** Filters that together match exactly these keys. Keys that differ only in their last column share one. */
export function filtersFor(fields: readonly Field[], keys: readonly Row[]): Filter[] {
  const groups = new Map<string, { readonly leading: Row; readonly values: Set<Value> }>();
  for (const key of keys) {
    if (key.includes(null)) continue;
    const leading = key.slice(0, -1);
    const id = JSON.stringify(leading);
    const group = groups.get(id) ?? { leading, values: new Set() };
    group.values.add(key.at(-1) as Value);
    groups.set(id, group);
  }
  return Array.from(groups.values(), ({ leading, values }) =>
    allOf([
      ...leading.map((value, index) => equals(fields[index] as Field, value)),
      { kind: 'in', field: fields.at(-1) as Field, values },
    ]),
  );
}

function picker({ positionOf }: Projection, fields: readonly Field[]): (row: Row) => Row {
  const positions = fields.map(positionOf);
  return (row) => positions.map((position) => row[position] as Value);
}

function tooMuch({ link }: Include): Error {
  return invalidQuery(
    `With ${link.name}, the page includes more than ${QUERY_LIMITS.includedRows} rows or ${PAGE_BYTES / 2 ** 20} MiB, which is the limit. ` +
      `Lower \`limit\`, or query ${link.target.name} itself.`,
  );
}
