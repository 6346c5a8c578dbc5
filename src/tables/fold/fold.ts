import type { Row } from '../../db/row-shape.js';
import type { LogEntry } from '../../log/log-entry.js';
import type { Mapping } from './event-mapping.js';
import type { LookupPlan } from './lookup-plan.js';
import type { EventData } from './part.js';
import { RowMap } from './row-map.js';
import type { TablePlan } from './table-plan.js';

/** A set of events, folded in memory to one row for each key that they touch. It reads nothing that is stored. */
export class Fold {
  readonly rows: RowMap;
  readonly snapshots: ReadonlyMap<LookupPlan, RowMap>;
  /**
   * Set when two of its events could not be merged. Which of them is at fault depends on what is stored, so the fold is
   * then of no use, and a smaller one must be made.
   */
  conflict: { readonly error: unknown } | undefined;
  readonly #plan: TablePlan;
  readonly #mappings: ReadonlyMap<string, readonly Mapping[]>;

  constructor(plan: TablePlan, mappings: ReadonlyMap<string, readonly Mapping[]>) {
    this.#plan = plan;
    this.#mappings = mappings;
    this.rows = new RowMap(plan.layout.keyLength);
    this.snapshots = new Map(plan.lookups.map((lookup) => [lookup, new RowMap(lookup.layout.keyLength)]));
  }

  /** How many values it holds. */
  get weight(): number {
    let weight = this.rows.size * this.#plan.layout.columns.length;
    for (const [{ layout }, snapshots] of this.snapshots) weight += snapshots.size * layout.columns.length;
    return weight;
  }

  /** Takes in all that the event says, or throws and takes in nothing. */
  add(entry: LogEntry, shared = false): void {
    const mappings = this.#mappings.get(entry.type) ?? [];
    const only = mappings.length === 1 ? mappings[0] : undefined;
    if (only && !only.itemsOf) {
      this.merge(only.lookup, only.rowOf(entry.data(only.event, shared) as EventData, entry));
      return;
    }
    const mapped = mappings.map(({ event, lookup, rowOf, itemsOf }) => {
      const data = entry.data(event, shared || !only) as EventData;
      const row = rowOf(data, entry);
      return { lookup, row, items: itemsOf?.(data, entry, row) ?? [] };
    });
    for (const { lookup, row, items } of mapped) {
      this.merge(lookup, row);
      for (const item of items) this.merge(undefined, item);
    }
  }

  /** Takes in a row that a mapping gave: one of the table's own, or a snapshot of `lookup`. */
  merge(lookup: LookupPlan | undefined, row: Row): void {
    const rows = lookup ? (this.snapshots.get(lookup) as RowMap) : this.rows;
    const held = rows.get(row);
    try {
      if (held) (lookup?.part ?? this.#plan).merge(held, row);
      else rows.set(row, row);
    } catch (error) {
      this.conflict ??= { error };
    }
  }
}
