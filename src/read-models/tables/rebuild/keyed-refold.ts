// A row is a function of the events that name it and its parents. So after an erasure, only the rows that the erased
// events wrote to are folded again.
//
// Parking is the exception, since an event is applied to all its rows or to none. If an event of these rows is parked,
// before or now, other rows may change too, and the whole tenant must be folded.

import type { Executor, Transaction } from '../../../db/database.js';
import { isSameRow, RowMap } from '../../../db/row-map.js';
import type { Row } from '../../../db/row-shape.js';
import type { LogEntry } from '../../../log/log-entry.js';
import { type EntryRange, entryBatches } from '../../../log/scanner.js';
import { type PayloadTexts, searchPayloads } from '../../../log/search-payloads.js';
import type { Park } from '../../../runner/consumer.js';
import { textsOfKeys } from '../fold/key-search.js';
import type { EventData } from '../fold/part.js';
import type { FreshCopy } from '../store/fresh-copy.js';
import type { EventTable } from '../store/stored-table.js';
import type { TableWriter } from '../store/table-writer.js';

/** A row may be very wide. */
const ROWS_PER_WRITE = 100;

/** Rows beside the given ones may have to change. */
export class BeyondKeysError extends Error {}

/** The parts of a `Refold` that differ when it has keys. */
export class KeyedRefold {
  readonly #model: EventTable;
  readonly #tenant: string;
  readonly #keys: readonly Row[];
  readonly #wanted: RowMap<true>;
  readonly #texts: PayloadTexts;

  constructor(model: EventTable, tenant: string, keys: readonly Row[]) {
    const { layout } = model.plan;
    this.#model = model;
    this.#tenant = tenant;
    this.#keys = keys;
    this.#wanted = new RowMap(layout.keyLength);
    for (const key of keys) this.#wanted.set(key, true);
    // Which parents the rows have is known only once they are folded.
    this.#texts = textsOfKeys(layout, model.mappings, ({ lookup }) => (lookup ? undefined : keys));
  }

  readonly park: Park = () => {
    throw new BeyondKeysError();
  };

  /** The events of the rows and of all parents. One whose key cannot be read may be among them, and so is kept. */
  async *pages(db: Executor, range: EntryRange, parked: ReadonlySet<number>): AsyncGenerator<LogEntry[]> {
    const texts = this.#texts;
    const canSearch = [...texts.values()].some(Boolean);
    const pages = canSearch ? searchPayloads(db, { ...range, tenant: this.#tenant, texts }) : entryBatches(db, range);
    for await (const entries of pages) {
      yield entries.filter((entry) => {
        const namesRow = this.#namesRow(entry);
        if (namesRow && parked.has(entry.sequence)) throw new BeyondKeysError();
        return namesRow !== false || this.#model.mappings.get(entry.type)?.some(({ lookup }) => lookup);
      });
    }
  }

  /** The copy's other rows lack most of their events. Gives the number of rows changed. */
  async reconcile(tx: Transaction, { scratch }: FreshCopy, writer: TableWriter): Promise<number> {
    const { rows } = writer.storage;
    let count = 0;
    for (let start = 0; start < this.#keys.length; start += ROWS_PER_WRITE) {
      const keys = this.#keys.slice(start, start + ROWS_PER_WRITE);
      const [stored, fresh] = [await tx.loadRows(rows, keys), await scratch.loadRows(rows, keys)];
      const changes = stored
        .map((before, index) => ({ before, after: fresh[index] }))
        .filter(({ before, after }) => (before && after ? !isSameRow(before, after) : before || after));
      await writer.replace(tx, changes);
      count += changes.length;
    }
    return count;
  }

  /** Undefined if a key of the event cannot be read. */
  #namesRow(entry: LogEntry): boolean | undefined {
    try {
      return this.#model.mappings.get(entry.type)?.some(({ event, lookup, keyOf }) => {
        const key = lookup ? undefined : keyOf(entry.data(event) as EventData, entry);
        return key !== undefined && this.#wanted.get(key);
      });
    } catch {
      return undefined;
    }
  }
}
