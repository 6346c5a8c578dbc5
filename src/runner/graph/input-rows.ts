// Reads the inputs of derivations. Most of the rows that a large batch relates are rows that the same batch has written,
// and several derivations often want the same ones. So this asks the database only for what is not yet in memory.
//
// What it remembers stays true, because nobody else can commit a change to these rows meanwhile, and every write of the
// transaction itself makes it forget that table.

import { comparator } from '../../columns/column-types.js';
import type { Snapshot, Transaction } from '../../db/database.js';
import { matchingRows } from '../../db/matching-rows.js';
import { RowMap } from '../../db/row-map.js';
import { keyColumns, type Row, type RowShape } from '../../db/row-shape.js';
import { BATCH_BYTES, bytesOfRow, TooWideError } from '../../db/wide-rows.js';

const ROWS_PER_READ = 5000;
/** It remembers about this much of what it reads, beside the changed rows, which are in memory anyway. */
const MAX_REMEMBERED_BYTES = 8 * 2 ** 20;
/** Counting rows takes a round trip of its own, so fewer than this are simply read again. */
const MIN_COUNTED_ROWS = 100;

/** A way to find the visible rows of a table. A link is one value for each of `slots`, of which the first is the tenant's. */
export interface Lookup {
  readonly shape: RowShape;
  readonly slots: readonly number[];
  isVisible(row: Row): boolean;
}

/** As much of a change as matters here. */
type RowChange = { readonly before?: Row | undefined; readonly after?: Row | undefined };

/** What is known of the rows that have one link. */
interface Match {
  readonly link: Row;
  readonly changed: Row[];
  /** Whether the table has any besides `changed`. Undefined until they have been counted. */
  hasOthers: boolean | undefined;
  /** All the visible ones, in the order of their keys. */
  visible: readonly Row[] | undefined;
}

interface KnownTable {
  readonly written?: { readonly tx: Transaction; readonly changes: readonly RowChange[] };
  /** Whether the changes have added every row that the table has. */
  isWhole?: boolean;
  /** By the slots of their links. */
  readonly matches: Map<string, RowMap<Match>>;
}

const NO_ROWS: readonly Row[] = [];

export class InputRows {
  readonly #db: Snapshot;
  readonly #tables = new Map<string, KnownTable>();
  #rememberedBytes = 0;

  constructor(db: Snapshot) {
    this.#db = db;
  }

  /** Takes changes that `tx` has made, and whose rows have not changed again since. Each key occurs once. */
  hold(tx: Transaction, { table }: RowShape, changes: readonly RowChange[]): void {
    if (this.#tables.get(table)?.written?.changes !== changes)
      this.#tables.set(table, { written: { tx, changes }, matches: new Map() });
  }

  forget({ table }: RowShape): void {
    this.#tables.delete(table);
  }

  forgetAll(): void {
    this.#tables.clear();
    this.#rememberedBytes = 0;
  }

  /**
   * The visible rows of each of some distinct links, in the order of their keys. The lists are shared, and must not be
   * changed. It throws `TooWideError` if together they are more than `maxRows`, or too many to hold.
   */
  async rowsWith(lookup: Lookup, links: readonly Row[], maxRows: number): Promise<(readonly Row[])[]> {
    const { shape, slots, isVisible } = lookup;
    const isWhole = await this.#isWhole(shape);
    const matches = this.#matches(lookup);
    const known = links.map((link) => matches.get(link));
    if (!isWhole) await this.#count(lookup, known);
    let [count, bytes] = [0, 0];
    const weigh = (rows: readonly Row[]): void => {
      count += rows.length;
      for (let index = 0; index < rows.length; index++) bytes += bytesOfRow(rows[index] as Row);
      if (count > maxRows || bytes > BATCH_BYTES) throw new TooWideError();
    };
    const order = keyOrder(shape);
    const unknown = new RowMap<{ link: Row; rows: Row[] }>(slots.length);
    const found = known.map((match, index) => {
      if (match && !match.visible && (isWhole || match.hasOthers === false))
        match.visible = inOrder(
          match.changed.every(isVisible) ? match.changed : match.changed.filter(isVisible),
          order,
        );
      const rows = match?.visible ?? (isWhole ? NO_ROWS : undefined);
      if (rows) {
        weigh(rows);
        return rows;
      }
      const entry = { link: links[index] as Row, rows: [] };
      unknown.add(entry.link, entry);
      return entry.rows;
    });
    const entries = unknown.values();
    const knownBytes = bytes;
    const wanted = entries.map(({ link }) => link);
    for await (const page of this.#pages(lookup, wanted)) {
      weigh(page);
      for (const row of page) unknown.get(linkOf(row, slots))?.rows.push(row);
    }
    const readBytes = wanted.reduce((sum, link) => sum + bytesOfRow(link), bytes - knownBytes);
    if (this.#rememberedBytes + readBytes > MAX_REMEMBERED_BYTES) return found;
    this.#rememberedBytes += readBytes;
    for (const { link, rows } of entries) {
      const match = matches.get(link);
      if (match) match.visible = rows;
      else matches.set(link, { link, changed: [], hasOthers: true, visible: rows });
    }
    return found;
  }

  /** Whether these changes are known to have added every row that the table has. */
  async areWholeTable(shape: RowShape, changes: readonly RowChange[]): Promise<boolean> {
    return this.#holds(shape, changes) && this.#isWhole(shape);
  }

  /** The visible rows that have one of `links`, apart from those whose keys are among `changes`, in pages. */
  async *rowsBesides(lookup: Lookup, links: readonly Row[], changes: readonly RowChange[]): AsyncGenerator<Row[]> {
    if (links.length === 0) return;
    const matches = this.#holds(lookup.shape, changes) ? this.#matches(lookup) : undefined;
    const known = links.map((link) => matches?.get(link));
    await this.#count(lookup, known);
    const wanted = new RowMap(lookup.slots.length);
    for (let index = 0; index < links.length; index++) {
      const link = links[index] as Row;
      if (known[index]?.hasOthers !== false && !link.includes(null)) wanted.set(link, link);
    }
    for await (const page of this.#pages(lookup, wanted.values())) {
      const changed = keysOf(changes, lookup.shape);
      yield page.filter((row) => !changed.get(row));
    }
  }

  #holds({ table }: RowShape, changes: readonly RowChange[]): boolean {
    return this.#tables.get(table)?.written?.changes === changes;
  }

  async #isWhole(shape: RowShape): Promise<boolean> {
    const table = this.#tables.get(shape.table);
    if (!table?.written || table.written.changes.length < MIN_COUNTED_ROWS) return false;
    const { tx, changes } = table.written;
    const beyond = `select 1 from ${tx.dialect.table(shape.table)} limit 1 offset 0 + ${tx.dialect.parameter(1)}`;
    table.isWhole ??= changes.every(({ before }) => !before) && (await tx.rows(beyond, [changes.length])).length === 0;
    return table.isWhole;
  }

  async *#pages({ shape, slots, isVisible }: Lookup, links: readonly Row[]): AsyncGenerator<Row[]> {
    for await (const page of matchingRows(this.#db, shape, slots, links, ROWS_PER_READ)) yield page.filter(isVisible);
  }

  #matches({ shape, slots }: Lookup): RowMap<Match> {
    const table: KnownTable = this.#tables.get(shape.table) ?? { matches: new Map() };
    this.#tables.set(shape.table, table);
    const made = table.matches.get(String(slots));
    if (made) return made;
    const matches = new RowMap<Match>(slots.length);
    table.matches.set(String(slots), matches);
    const isKey = slots.filter((slot) => slot < shape.keyLength).length === shape.keyLength;
    let last: Match | undefined;
    table.written?.changes.forEach(({ after }) => {
      if (!after) return;
      if (!last || !hasLink(after, slots, last.link)) {
        const link = linkOf(after, slots);
        if (link.includes(null)) return;
        const match = { link, changed: [after], hasOthers: isKey ? false : undefined, visible: undefined };
        last = matches.at(matches.add(link, match));
        if (last === match) return;
      }
      last.changed.push(after);
    });
    return matches;
  }

  /** A link that has as many rows in the table as have changed has no others. An index tells that far sooner than it gives the rows. */
  async #count({ shape, slots }: Lookup, known: readonly (Match | undefined)[]): Promise<void> {
    const tx = this.#tables.get(shape.table)?.written?.tx;
    if (!tx) return;
    const uncounted = [...new Set(known.filter((match): match is Match => !!match && match.hasOthers === undefined))];
    if (uncounted.reduce((sum, { changed }) => sum + changed.length, 0) < MIN_COUNTED_ROWS) return;
    const links = uncounted.map(({ link }) => link);
    const counts = await tx.countRows(shape, slots, links);
    uncounted.forEach((match, index) => {
      match.hasOthers = counts[index] !== match.changed.length;
    });
  }
}

export function linkOf(row: Row, slots: readonly number[]): Row {
  const link: Row = new Array(slots.length);
  for (let index = 0; index < slots.length; index++) link[index] = row[slots[index] as number] ?? null;
  return link;
}

/** Neighbouring rows often have the same link, and comparing it is cheaper than looking it up. */
export function hasLink(row: Row, slots: readonly number[], link: Row): boolean {
  for (let index = slots.length - 1; index >= 0; index--) if (row[slots[index] as number] !== link[index]) return false;
  return true;
}

export function keyOrder(shape: RowShape): (left: Row, right: Row) => number {
  const compare = keyColumns(shape).map(comparator);
  return (left, right) => {
    for (let slot = 0; slot < compare.length; slot++) {
      const order = left[slot] === right[slot] ? 0 : compare[slot]?.(left[slot], right[slot]);
      if (order) return order;
    }
    return 0;
  };
}

function inOrder(rows: Row[], order: (left: Row, right: Row) => number): Row[] {
  for (let index = 1; index < rows.length; index++)
    if (order(rows[index - 1] as Row, rows[index] as Row) > 0) return rows.sort(order);
  return rows;
}

const keySets = new WeakMap<readonly RowChange[], RowMap<true>>();

function keysOf(changes: readonly RowChange[], { keyLength }: RowShape): RowMap<true> {
  let keys = keySets.get(changes);
  if (keys) return keys;
  keys = new RowMap(keyLength);
  for (const { before, after } of changes) keys.set((after ?? before) as Row, true);
  keySets.set(changes, keys);
  return keys;
}
