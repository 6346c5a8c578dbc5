// Reads the inputs of derivations. Most of the rows that a large batch relates are rows that the same batch has written,
// and several derivations often want the same ones. So this asks the database only for what is not yet in memory.
//
// What it remembers stays true, because nobody else can commit a change to these rows meanwhile, and every write of the
// transaction itself makes it forget that table.

import { comparator } from '../../columns/column-types.js';
import { Mutex } from '../../common/mutex.js';
import type { Snapshot, Transaction } from '../../db/database.js';
import type { Value } from '../../db/dialect.js';
import { matchingRows } from '../../db/matching-rows.js';
import { isSameRow, RowMap } from '../../db/row-map.js';
import { keyColumns, type Row, type RowShape } from '../../db/row-shape.js';
import { BATCH_BYTES, bytesOfRow, TooWideError } from '../../db/wide-rows.js';

const ROWS_PER_READ = 5000;
/** It remembers about this much of what it reads, beside the changed rows, which are in memory anyway. */
const MAX_REMEMBERED_BYTES = 8 * 2 ** 20;
/** What it takes to remember a link, beside its values. */
const MATCH_BYTES = 100;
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

/** Rows, and the slots at which each has a link. */
export interface Linking {
  readonly rows: readonly Row[];
  readonly slots: readonly number[];
}

/** The rows that some holders link to. A family is the rows of one link. All of it is shared, and must not be changed. */
export interface Families {
  /** Family after family, each in the order of its keys. */
  readonly rows: readonly Row[];
  /** Where each family starts in `rows`, and then where the last one ends. */
  readonly starts: Int32Array;
  /** By holder, its family, or -1 if its link has a null. */
  readonly familyOf: Int32Array;
}

/** What is known of the rows that have one link. */
interface Match {
  readonly link: Row;
  readonly changed: Row[];
  /** Whether the table has any besides `changed`. Undefined until they have been counted. */
  hasOthers: boolean | undefined;
  /** All the visible ones, in the order of their keys. */
  visible: readonly Row[] | undefined;
  /** Its place in the last list that `#matchesOf` put it in. */
  place: number;
}

/** A table's rows by one kind of link. */
interface LinkIndex {
  readonly matches: RowMap<Match>;
  /** Derivations with the same source and the same relation ask the same question, one after the other. */
  last?: { readonly holders: Linking; readonly families: Families };
}

interface KnownTable {
  readonly written?: { readonly tx: Transaction; readonly changes: readonly RowChange[] };
  /** Whether the changes have added every row that the table has. */
  isWhole?: Promise<boolean>;
  /** By the slots of their links. */
  readonly indexes: Map<string, LinkIndex>;
  /** Derivations that run side by side take turns, so that the second finds what the first has read. */
  readonly mutex: Mutex;
}

const NO_ROWS: Row[] = [];

export class InputRows {
  readonly #db: Snapshot;
  readonly #tables = new Map<string, KnownTable>();
  /** Set unless statements travel together. Then all the tables take turns, since a connection runs one at a time. */
  readonly #sharedMutex: Mutex | undefined;
  #rememberedBytes = 0;

  constructor(db: Snapshot & Pick<Transaction, 'deferring'>) {
    this.#db = db;
    this.#sharedMutex = db.deferring ? undefined : new Mutex();
  }

  /** Takes changes that `tx` has made, and whose rows have not changed again since. Each key occurs once. */
  hold(tx: Transaction, { table }: RowShape, changes: readonly RowChange[]): void {
    if (this.#tables.get(table)?.written?.changes !== changes)
      this.#tables.set(table, {
        written: { tx, changes },
        indexes: new Map(),
        mutex: this.#sharedMutex ?? new Mutex(),
      });
  }

  forget({ table }: RowShape): void {
    this.#tables.delete(table);
  }

  forgetAll(): void {
    this.#tables.clear();
    this.#rememberedBytes = 0;
  }

  /** The visible rows that the holders link to. It throws `TooWideError` if they are more than `maxRows`, or too many to hold. */
  familiesOf(lookup: Lookup, holders: Linking, maxRows: number): Promise<Families> {
    const table = this.#table(lookup.shape);
    return table.mutex.take(async () => {
      const holdsAll = await isWhole(table, lookup.shape);
      const index = linkIndex(table, lookup);
      const { last } = index;
      if (last?.holders.rows === holders.rows && isSameRow(last.holders.slots, holders.slots)) return last.families;
      const { matches, places } = this.#matchesOf(index.matches, holders);
      if (!holdsAll) await countOthers(table, lookup, matches);
      const weigh = weigher(maxRows);
      const unknown = fillFromChanges(lookup, matches, holdsAll, weigh);
      const links = unknown.values().map(({ match }) => match.link);
      for await (const page of this.#pages(lookup, links)) {
        this.#remember(weigh(page));
        for (const row of page) unknown.get(linkOf(row, lookup.slots))?.rows.push(row);
      }
      for (let at = 0; at < unknown.size; at++) unknown.at(at).match.visible = unknown.at(at).rows;
      index.last = { holders, families: laidOut(matches, places) };
      return index.last.families;
    });
  }

  /** Whether these changes are known to have added every row that the table has. */
  async areWholeTable(shape: RowShape, changes: readonly RowChange[]): Promise<boolean> {
    const table = this.#table(shape);
    return table.written?.changes === changes && isWhole(table, shape);
  }

  /** The visible rows that have the link of one of `linking`, apart from those whose keys are among `changes`, in pages. */
  async *rowsBesides(lookup: Lookup, linking: Linking, changes: readonly RowChange[]): AsyncGenerator<Row[]> {
    if (linking.rows.length === 0) return;
    const table = this.#table(lookup.shape);
    const wanted = new RowMap(lookup.slots.length);
    await table.mutex.take(async () => {
      const known = table.written?.changes === changes ? linkIndex(table, lookup).matches : undefined;
      const { matches } = this.#matchesOf(known ?? new RowMap(lookup.slots.length), linking);
      await countOthers(table, lookup, matches);
      for (const { link, hasOthers } of matches) if (hasOthers !== false) wanted.add(link, link);
    });
    for await (const page of this.#pages(lookup, wanted.values())) {
      const changed = keysOf(changes, lookup.shape);
      yield page.filter((row) => !changed.get(row));
    }
  }

  #table({ table }: RowShape): KnownTable {
    const known = this.#tables.get(table) ?? { indexes: new Map(), mutex: this.#sharedMutex ?? new Mutex() };
    this.#tables.set(table, known);
    return known;
  }

  /** The matches of the rows' links, each once, and for each row the place of its own among them. */
  #matchesOf(known: RowMap<Match>, { rows, slots }: Linking): { matches: Match[]; places: Int32Array } {
    const matches: Match[] = [];
    const places = new Int32Array(rows.length).fill(-1);
    const link = linkOf([], slots);
    let match: Match | undefined;
    for (let at = 0; at < rows.length; at++) {
      if (moveLink(link, rows[at] as Row, slots)) {
        match = known.get(link);
        if (!match && !link.includes(null)) {
          match = { link: link.slice(), changed: NO_ROWS, hasOthers: true, visible: undefined, place: 0 };
          known.add(link, match);
          this.#remember(MATCH_BYTES + bytesOfRow(link));
        }
        if (match && matches[match.place] !== match) match.place = matches.push(match) - 1;
      }
      if (match) places[at] = match.place;
    }
    return { matches, places };
  }

  /** Whoever is using an index that is dropped here goes on with it. */
  #remember(bytes: number): void {
    this.#rememberedBytes += bytes;
    if (this.#rememberedBytes <= MAX_REMEMBERED_BYTES) return;
    for (const { indexes } of this.#tables.values()) indexes.clear();
    this.#rememberedBytes = 0;
  }

  async *#pages({ shape, slots, isVisible }: Lookup, links: readonly Row[]): AsyncGenerator<Row[]> {
    for await (const page of matchingRows(this.#db, shape, slots, links, ROWS_PER_READ)) yield page.filter(isVisible);
  }
}

function isWhole(table: KnownTable, shape: RowShape): boolean | Promise<boolean> {
  if (!table.written || table.written.changes.length < MIN_COUNTED_ROWS) return false;
  const { tx, changes } = table.written;
  const beyond = `select 1 from ${tx.dialect.table(shape.table)} limit 1 offset 0 + ${tx.dialect.parameter(1)}`;
  table.isWhole ??= changes.some(({ before }) => before)
    ? Promise.resolve(false)
    : tx.rows(beyond, [changes.length]).then((rows) => rows.length === 0);
  return table.isWhole;
}

/** A new index starts with the changed rows. */
function linkIndex({ written, indexes }: KnownTable, { shape, slots }: Lookup): LinkIndex {
  const made = indexes.get(String(slots));
  if (made) return made;
  const index = { matches: new RowMap<Match>(slots.length) };
  indexes.set(String(slots), index);
  const hasOthers = slots.filter((slot) => slot < shape.keyLength).length === shape.keyLength ? false : undefined;
  const link = linkOf([], slots);
  let match: Match | undefined;
  written?.changes.forEach(({ after }) => {
    if (!after) return;
    if (moveLink(link, after, slots)) match = index.matches.get(link);
    if (match) match.changed.push(after);
    else if (!link.includes(null)) {
      match = { link: link.slice(), changed: [after], hasOthers, visible: undefined, place: 0 };
      index.matches.add(link, match);
    }
  });
  return index;
}

/** A link that has as many rows in the table as have changed has no others. An index tells that far sooner than it gives the rows. */
async function countOthers({ written }: KnownTable, { shape, slots }: Lookup, all: readonly Match[]): Promise<void> {
  const uncounted = all.filter(({ hasOthers }) => hasOthers === undefined);
  if (!written || uncounted.reduce((sum, { changed }) => sum + changed.length, 0) < MIN_COUNTED_ROWS) return;
  const links = uncounted.map(({ link }) => link);
  const counts = await written.tx.countRows(shape, slots, links);
  uncounted.forEach((match, index) => {
    match.hasOthers = counts[index] !== match.changed.length;
  });
}

type Weigher = (rows: readonly Row[]) => number;

/** It gives the bytes of some rows, and throws once all that it has been given are too many. */
function weigher(maxRows: number): Weigher {
  let [count, total] = [0, 0];
  return (rows) => {
    let bytes = 0;
    for (let index = 0; index < rows.length; index++) bytes += bytesOfRow(rows[index] as Row);
    count += rows.length;
    total += bytes;
    if (count > maxRows || total > BATCH_BYTES) throw new TooWideError();
    return bytes;
  };
}

/** Sets the visible rows of the matches that have none but changed ones, and gives those that must be read. */
function fillFromChanges(
  { shape, slots, isVisible }: Lookup,
  matches: readonly Match[],
  holdsAll: boolean,
  weigh: Weigher,
): RowMap<{ match: Match; rows: Row[] }> {
  const order = keyOrder(shape);
  const unknown = new RowMap<{ match: Match; rows: Row[] }>(slots.length);
  matches.forEach((match) => {
    const { changed } = match;
    if (holdsAll || match.hasOthers === false)
      match.visible ??= inOrder(changed.every(isVisible) ? changed : changed.filter(isVisible), order);
    if (match.visible) weigh(match.visible);
    else unknown.add(match.link, { match, rows: [] });
  });
  return unknown;
}

function laidOut(matches: readonly Match[], familyOf: Int32Array): Families {
  const rows: Row[] = [];
  const starts = new Int32Array(matches.length + 1);
  matches.forEach(({ visible = NO_ROWS }, family) => {
    for (let at = 0; at < visible.length; at++) rows.push(visible[at] as Row);
    starts[family + 1] = rows.length;
  });
  return { rows, starts, familyOf };
}

function linkOf(row: Row, slots: readonly number[]): Row {
  const link: Row = [];
  for (const slot of slots) link.push(row[slot] ?? null);
  return link;
}

/** Makes `link` that of the row, and says whether it has changed. Neighbouring rows often have the same one. */
function moveLink(link: Row, row: Row, slots: readonly number[]): boolean {
  let hasChanged = false;
  for (let index = 0; index < slots.length; index++) {
    const value = row[slots[index] as number] as Value;
    if (value === link[index]) continue;
    link[index] = value;
    hasChanged = true;
  }
  return hasChanged;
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
