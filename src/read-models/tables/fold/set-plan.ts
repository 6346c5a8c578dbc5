// A group with `each`. The parent is kept as a lookup's snapshot is, and every row copies which of its events is newest.
// An item's row keeps the newest event that listed it, and is hidden unless those two are the same event. So an older
// event that arrives late may add a row, but only a hidden one.

import { dropPromise } from '../../../common/callbacks.js';
import { show } from '../../../common/text.js';
import type { Value } from '../../../db/dialect.js';
import { RowMap } from '../../../db/row-map.js';
import type { Row } from '../../../db/row-shape.js';
import type { LogEntry } from '../../../log/log-entry.js';
import { EventFault } from '../../../runner/consumer.js';
import type { Group } from '../define/group.js';
import type { Rule } from '../define/rules.js';
import { digitRestorer } from './exact-decimals.js';
import { type Field, hiddenName, type Layout } from './layout.js';
import { LookupPlan } from './lookup-plan.js';
import { checkOutput, type EventData } from './part.js';
import { addDigest, digestOf } from './version-ties.js';
import type { VersionedPart } from './versioned-part.js';

const MAX_ITEMS = 100_000;

/** The rows of an event's items. `parent` is the snapshot that the same event gave. Undefined if the mapper skips it. */
export type ItemsOf = (data: EventData, entry: LogEntry, parent: Row) => Row[] | undefined;

export class SetPlan extends LookupPlan {
  readonly #rows: Layout;
  readonly #items: VersionedPart;
  /** What an item gives: the key but for its first column, and the group's columns. */
  readonly #fields: readonly Field[];

  constructor(rows: Layout, items: VersionedPart, { version, on }: Group) {
    const { name } = items;
    const by = (rows.key[0] as Field).name;
    super(rows, name, {
      kind: 'lookup',
      by,
      version: version as string,
      aggregateKey: undefined,
      onDelete: 'null',
      owns: {},
      on,
    });
    this.#rows = rows;
    this.#items = items;
    this.#fields = [...rows.key.slice(1), ...items.owned];
    // From `start`: the version and sequence of the parent's newest set (null once it is deleted), a time and a reason.
    rows.addSlot(hiddenName(name, 'set_version'), 'integer');
    rows.addSlot(hiddenName(name, 'set_sequence'), 'integer');
    rows.addSlot(hiddenName(name, 'set_at'), 'integer');
    rows.addSlot(hiddenName(name, 'set_reason'), 'text');
  }

  override shownOf(parent: Row | undefined): Value[] {
    if (!parent) return [null, null, null, null];
    const deleted = this.part.deletionSlot(parent);
    if (deleted !== undefined) return [null, null, ...parent.slice(deleted, deleted + 2)];
    return [...parent.slice(this.part.stateSlot, this.part.stateSlot + 3), null];
  }

  override deletionSlot(row: Row): number | undefined {
    const [start, own] = [this.start, this.#items.stateSlot];
    const isInSet = row[start] !== null && row[start] === row[own] && row[start + 1] === row[own + 1];
    return isInSet || row[start + 2] === null ? undefined : start + 2;
  }

  /** The digest of the items that `parent` lists among `rows`, added to `digest`. */
  digestItems(parent: Row, rows: readonly Row[], digest = 0): number {
    const [own, listed] = [this.#items.stateSlot, this.part.stateSlot];
    return rows.reduce(
      (sum, row) =>
        row[own] === parent[listed] && row[own + 1] === parent[listed + 1]
          ? addDigest(sum, digestOf(this.#fields, row))
          : sum,
      digest,
    );
  }

  /** `finish` completes and checks one row. */
  itemsOf({ map, event }: Rule, finish: (row: Row, entry: LogEntry) => void): ItemsOf {
    const { blank, keyLength } = this.#rows;
    const subject = `The mapper of ${event.type} in group ${this.name}`;
    const itemSubject = `${subject}, for an item,`;
    const fields = this.#fields;
    const known = new Set(fields.map(({ name }) => name));
    const restore = digitRestorer(fields, event, (data, entry) => map?.(data, entry), this.#rows.key.slice(1));
    const [from, to] = [this.part.stateSlot, this.#items.stateSlot];
    const fault = (problem: string): EventFault => new EventFault('INVALID_MAPPING', `${subject} ${problem}`);
    return (data, entry, parent) => {
      const items = map?.(data, entry);
      if (items === undefined) return undefined;
      if (dropPromise(items) || !Array.isArray(items)) throw fault(`must return an array, but returned ${show(items)}`);
      for (const item of items) dropPromise(item);
      if (items.length > MAX_ITEMS) throw fault(`returned ${items.length} items, and the limit is ${MAX_ITEMS}`);
      const rows: Row[] = [];
      for (let index = 0; index < items.length; index++) {
        const item = checkOutput(items[index], known, itemSubject);
        const row = blank.slice();
        row[0] = parent[0] as Value;
        row[1] = parent[1] as Value;
        for (let offset = 0; offset < 3; offset++) row[to + offset] = parent[from + offset] as Value;
        for (const { name, slot, accept } of fields) {
          if (!(name in item)) throw fault(`left ${name} out of item ${index}`);
          row[slot] = accept(item[name]);
        }
        rows.push(row);
      }
      restore?.(rows, entry);
      const seen = new RowMap(keyLength);
      for (let index = 0; index < rows.length; index++) {
        const row = rows[index] as Row;
        finish(row, entry);
        seen.set(row, row);
        if (seen.size <= index)
          throw fault(`gave item ${index} the key of an earlier one: ${show(row.slice(2, keyLength).join(', '))}`);
      }
      return rows;
    };
  }
}
