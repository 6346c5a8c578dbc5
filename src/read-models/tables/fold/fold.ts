import { TimeSlice } from '../../../common/time-slice.js';
import type { Executor } from '../../../db/database.js';
import { isSameRow, type RowMap } from '../../../db/row-map.js';
import type { Row } from '../../../db/row-shape.js';
import { describeFault } from '../../../log/fault.js';
import type { LogEntry } from '../../../log/log-entry.js';
import { readEventsAt } from '../../../log/read-entries.js';
import { EventFault } from '../../../runner/consumer.js';
import { type Mapping, mapEvent } from './event-mapping.js';
import { FoldedRows, type PackedRows } from './folded-rows.js';
import type { LookupPlan } from './lookup-plan.js';
import type { EventData } from './part.js';
import type { SetPlan } from './set-plan.js';
import type { TablePlan } from './table-plan.js';
import { type Remap, type StoredSets, TieWatch } from './version-ties.js';
import type { VersionedPart } from './versioned-part.js';

/** Events are read in small pages, since each may be a megabyte. */
const EVENTS_PER_READ = 100;

/** A fold as plain data, which another thread can take over. */
export interface PackedFold {
  readonly conflict: { readonly code: string; readonly message: string } | undefined;
  readonly folded: readonly PackedRows[];
}

/** A set of events, folded in memory to one row for each key that they touch. It reads nothing that is stored. */
export class Fold {
  readonly #plan: TablePlan;
  readonly #mappings: ReadonlyMap<string, readonly Mapping[]>;
  /** Events of one type mostly come in runs. */
  #lastType: string | undefined;
  #lastMappings: readonly Mapping[] = [];
  readonly #own: FoldedRows;
  /** The table's own rows, and then each lookup's snapshots. */
  readonly #folded: ReadonlyMap<LookupPlan | undefined, FoldedRows>;

  /** Pass `isOfLog` when every event is in the log of the database that the fold is written to. */
  constructor(plan: TablePlan, mappings: ReadonlyMap<string, readonly Mapping[]>, { isOfLog = false } = {}) {
    const watched = [...mappings.values()].flat().filter(({ parksTies }) => parksTies);
    const foldedOf = (lookup?: LookupPlan): FoldedRows => {
      const parts = new Set(watched.filter((each) => each.lookup === lookup).map(({ part }) => part as VersionedPart));
      const watches = [...parts].flatMap(({ name, registers }) =>
        registers.map((register) => new TieWatch(name, register, isOfLog)),
      );
      return lookup
        ? new FoldedRows(lookup.layout.keyLength, lookup.part, [lookup.part], watches)
        : new FoldedRows(plan.layout.keyLength, plan, plan.parts, watches);
    };
    this.#plan = plan;
    this.#mappings = mappings;
    this.#folded = new Map([undefined, ...plan.lookups].map((lookup) => [lookup, foldedOf(lookup)]));
    this.#own = this.#folded.get(undefined) as FoldedRows;
  }

  get rows(): RowMap {
    return this.#own.rows;
  }

  get snapshots(): ReadonlyMap<LookupPlan, RowMap> {
    return new Map(this.#plan.lookups.map((lookup) => [lookup, this.#of(lookup).rows]));
  }

  /**
   * Set when two of its events could not be merged. Which of them is at fault depends on what is stored, so the fold is
   * then of no use, and a smaller one must be made.
   */
  get conflict(): { readonly error: unknown } | undefined {
    for (const { conflict } of this.#folded.values()) if (conflict) return conflict;
    return undefined;
  }

  /** How many values it holds. */
  get weight(): number {
    let weight = 0;
    for (const [lookup, { rows }] of this.#folded) weight += rows.size * (lookup ?? this.#plan).layout.columns.length;
    return weight;
  }

  /** An estimate of the bytes of its events that it keeps alive. */
  get bytes(): number {
    let bytes = 0;
    for (const folded of this.#folded.values()) bytes += folded.bytes;
    return bytes;
  }

  /** For each of its own rows, how many events have come back to a row after many others. */
  get distantRepeatsPerRow(): number {
    const { rows, distantRepeats } = this.#own;
    return distantRepeats / Math.max(rows.size, 1);
  }

  /** Takes in all that the event says, or throws and takes in nothing. */
  add(entry: LogEntry, shared = false): void {
    if (entry.type !== this.#lastType) {
      this.#lastType = entry.type;
      this.#lastMappings = this.#mappings.get(entry.type) ?? [];
    }
    const mappings = this.#lastMappings;
    const only = mappings.length === 1 ? mappings[0] : undefined;
    if (only && !only.itemsOf) {
      const row = only.rowOf(entry.data(only.event, shared) as EventData, entry);
      if (row) this.merge(only.lookup, row, entry.size);
    } else this.#addAll(entry, mappings, shared || !only);
  }

  #addAll(entry: LogEntry, mappings: readonly Mapping[], shared: boolean): void {
    const mapped = mappings.map((mapping) => mapEvent(mapping, entry.data(mapping.event, shared) as EventData, entry));
    for (const each of mapped) {
      if (!each) continue;
      const { lookup, row, items } = each;
      const isWatched = items && this.#of(lookup).watches.length > 0;
      this.merge(lookup, row, entry.size, isWatched ? (lookup as SetPlan).digestItems(row, items) : undefined);
      for (const item of items ?? []) this.merge(undefined, item, entry.size);
    }
  }

  /**
   * Takes in a row that an event of `size` bytes gave: one of the table's own, or a snapshot of `lookup`. `set` is the
   * digest of its items.
   */
  merge(lookup: LookupPlan | undefined, row: Row, size = 0, set?: number): void {
    this.#of(lookup).add(row, size, set);
  }

  pack(): PackedFold {
    const conflict = this.conflict && describeFault(this.conflict.error, 'HANDLER_FAILED');
    return { conflict, folded: [...this.#folded.values()].map((folded) => folded.pack()) };
  }

  /** Takes over what a fold of the same definition packed, in place of any events. */
  unpack({ conflict, folded }: PackedFold): void {
    this.#own.conflict = conflict && { error: new EventFault(conflict.code, conflict.message) };
    for (const [at, each] of [...this.#folded.values()].entries()) each.unpack(folded[at] as PackedRows);
  }

  /** Whether {@link checkTies} has anything to check in the table's own rows. */
  get mayTie(): boolean {
    return this.#own.watches.length > 0;
  }

  /**
   * Throws if an event repeats a stored version with other values. `stored` has an entry for each of `folded`.
   * A fold that `isOfLog` needs `db`.
   */
  async checkTies(
    lookup: LookupPlan | undefined,
    folded: readonly Row[],
    stored: readonly (Row | undefined)[],
    { db, sets }: { readonly db?: Executor; readonly sets?: StoredSets | undefined } = {},
  ): Promise<void> {
    const remap: Remap = (wanted) => this.#remap(db as Executor, lookup, wanted);
    const { rows, watches } = this.#of(lookup);
    for (const watch of watches) await watch.check(rows, folded, stored, remap, sets);
  }

  #of(lookup: LookupPlan | undefined): FoldedRows {
    return lookup ? (this.#folded.get(lookup) as FoldedRows) : this.#own;
  }

  async #remap(db: Executor, lookup: LookupPlan | undefined, wanted: Parameters<Remap>[0]): Promise<Row[][]> {
    const { keyLength } = (lookup ?? this.#plan).layout;
    const sequences = [...new Set(wanted.map(([, sequence]) => sequence))];
    const mapped = new Map<number, Row[]>();
    const slice = new TimeSlice();
    for (let start = 0; start < sequences.length; start += EVENTS_PER_READ) {
      for (const entry of await readEventsAt(db, sequences.slice(start, start + EVENTS_PER_READ))) {
        const mappings = this.#mappings.get(entry.type)?.filter((each) => each.lookup === lookup) ?? [];
        const rows = mappings.map(({ event, rowOf }) => rowOf(entry.data(event) as EventData, entry));
        mapped.set(
          entry.sequence,
          rows.filter((row) => row !== undefined),
        );
        if (slice.isOver()) await slice.next();
      }
    }
    const keyOf = (row: Row): Row => row.slice(0, keyLength);
    return wanted.map(
      ([stored, sequence]) => mapped.get(sequence)?.filter((row) => isSameRow(keyOf(row), keyOf(stored))) ?? [],
    );
  }
}
