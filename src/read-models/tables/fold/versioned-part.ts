import { refusePromise } from '../../../common/callbacks.js';
import { show } from '../../../common/text.js';
import type { Value } from '../../../db/dialect.js';
import type { Row } from '../../../db/row-shape.js';
import type { LogEntry } from '../../../log/log-entry.js';
import { EventFault } from '../../../runner/consumer.js';
import type { Group } from '../define/group.js';
import { hasRule, type Rule } from '../define/rules.js';
import { isLaterRank, rankOf } from './date-versions.js';
import { type Field, hiddenName, type Layout } from './layout.js';
import { checkOutput, type EventData, exactFiller, type Fill, type Part } from './part.js';
import { PatchedColumns } from './patched-columns.js';
import {
  type ColumnRegister,
  copySlots,
  keepNewer,
  latestTime,
  type Register,
  type VersionedRegister,
} from './register.js';
import { acceptor, invalidValue } from './values.js';

const acceptReason = acceptor({ name: 'The reason', type: 'text', isNullable: true });

/** An aggregate with a version counter. It keeps its newest state and its newest tombstone apart. */
export class VersionedPart implements Part {
  readonly name: string;
  readonly stateSlot: number;
  readonly owned: readonly Field[];
  /** Set for a group with patches, whose columns are then no part of its state register. */
  readonly patched: PatchedColumns | undefined;
  readonly columns: readonly ColumnRegister[] | undefined;
  /** All that a `fullState` fills: the state, and then any patched columns. */
  readonly registers: readonly VersionedRegister[];
  readonly #group: Group;
  readonly #state: VersionedRegister;
  /** In a group with patches and `clear`: whether its state is a `clear`. */
  readonly #clearedSlot: number | undefined;
  readonly #tombstone: Register | undefined;
  /** The slot after each holds the sequence that supplied it. */
  readonly #insertOnly: readonly Field[];
  readonly #aggregateSlot: number | undefined;

  constructor(layout: Layout, name: string, group: Group, isAnchor: boolean) {
    const slot = (role: string, type: 'integer' | 'text' | 'boolean' = 'integer'): number =>
      layout.addSlot(hiddenName(name, role), type);
    const has = (kind: Rule['kind']): boolean => hasRule(group, kind);
    this.name = name;
    this.#group = group;
    this.stateSlot = slot('version');
    slot('sequence');
    slot('at');
    const mayBeUnset = !isAnchor || has('clear');
    if (has('patch')) {
      const [start, clearedSlot] = [this.stateSlot, has('clear') ? slot('cleared', 'boolean') : undefined];
      const values = clearedSlot === undefined ? [] : [{ slot: clearedSlot, type: 'boolean' } as const];
      this.#clearedSlot = clearedSlot;
      this.#state = { start, end: layout.columns.length, values };
      this.patched = new PatchedColumns(layout, name, group.owns, { start, clearedSlot, mayBeUnset });
      this.owned = this.patched.registers.map(({ field }) => field);
    } else {
      this.owned = layout.addFields(group.owns, mayBeUnset);
      this.#state = { start: this.stateSlot, end: layout.columns.length, values: this.owned };
    }
    this.columns = this.patched?.registers;
    this.registers = [this.#state, ...(this.patched?.registers ?? [])];
    if (has('tombstone')) {
      const start = slot('deleted_version');
      slot('deleted_sequence');
      slot('deleted_at');
      this.#tombstone = { start, end: slot('deleted_reason', 'text') + 1 };
    }
    const insertOnly = Object.keys(group.insertOnly).sort();
    this.#insertOnly = Object.entries(group.insertOnly).flatMap(([field, column]) => {
      const added = layout.addFields({ [field]: column }, true);
      slot(`first_${insertOnly.indexOf(field)}`);
      return added;
    });
    if (group.aggregateKey !== undefined) this.#aggregateSlot = slot('aggregate', 'text');
  }

  get timeSlot(): number {
    return this.stateSlot + 2;
  }

  filler({ kind, map, event }: Rule): Fill {
    const { start } = kind === 'tombstone' ? (this.#tombstone as Register) : this.#state;
    const subject = `The mapper of ${event.type} in group ${this.name}`;
    const { owned, patched } = this;
    const known = new Set([...owned, ...this.#insertOnly].map(({ name }) => name));
    const fillExactly = kind === 'fullState' && this.#insertOnly.length === 0 ? exactFiller(owned) : undefined;
    return (row, data, entry) => {
      // These are read before the mapper runs, since it may change its argument.
      this.#fillVersion(row, start, data, entry);
      row[start + 2] = entry.occurredAtMs;
      if (this.#aggregateSlot !== undefined) row[this.#aggregateSlot] = this.#aggregateOf(data);
      if (kind === 'tombstone') {
        row[start + 3] = acceptReason(refusePromise(map?.(data, entry), '`reason`'));
        return true;
      }
      if (kind !== 'patch') {
        if (this.#clearedSlot !== undefined) row[this.#clearedSlot] = kind === 'clear';
        patched?.supplyAll(row);
        if (kind !== 'fullState') return true;
      }
      const returned = map?.(data, entry);
      if (returned === undefined) return false;
      if (fillExactly?.(row, returned)) return true;
      const output = checkOutput(returned, known, subject);
      if (kind === 'patch') {
        // Backfilled events share one sequence. A patch then wins over the `fullState` that was backfilled with it.
        if (this.#group.version === 'log') row[start + 1] = 0;
        patched?.supply(row, output);
      } else {
        for (const { name, slot, accept } of owned) {
          const given = output[name];
          if (given === undefined && !(name in output))
            throw new EventFault('INVALID_MAPPING', `${subject} left out ${name}`);
          row[slot] = accept(given);
        }
      }
      for (const { name, slot, accept } of this.#insertOnly) {
        if (output[name] === undefined || output[name] === null) continue;
        row[slot] = accept(output[name]);
        row[slot + 1] = entry.sequence;
      }
      return true;
    };
  }

  merge(into: Row, from: Row): void {
    if (this.#aggregateSlot !== undefined) this.#mergeAggregate(into, from, this.#aggregateSlot);
    keepNewer(into, from, this.#state);
    if (this.#tombstone) keepNewer(into, from, this.#tombstone);
    if (this.patched) {
      for (const register of this.patched.registers) keepNewer(into, from, register);
      this.patched.show(into);
    }
    for (const { slot } of this.#insertOnly) {
      const [held, offered] = [into[slot + 1] as number | null, from[slot + 1] as number | null];
      if (offered !== null && (held === null || offered < held)) copySlots(into, from, slot, slot + 2);
    }
  }

  shownAt(row: Row): number | null {
    const time = row[this.stateSlot + 2] as number | null;
    return this.patched?.areShown(row) ? latestTime(row, this.patched.registers, time) : time;
  }

  /** Takes out of `row` whatever came from events before `version`, tombstones aside. */
  dropBefore(row: Row, version: number): void {
    for (const { start } of this.registers) if ((row[start] as number) < version) row[start] = null;
  }

  deletionSlot(row: Row): number | undefined {
    if (!this.#tombstone) return undefined;
    const deleted = row[this.#tombstone.start] as number | null;
    const saved = row[this.stateSlot] as number | null;
    if (deleted === null || (saved !== null && saved > deleted)) return undefined;
    const isRevived =
      saved === deleted && isLaterRank(row[this.stateSlot + 1] as number, row[this.#tombstone.start + 1] as number);
    return isRevived ? undefined : this.#tombstone.start + 2;
  }

  /** The event that decides the group, in a row that one has reached. */
  newest(row: Row): { version: number; sequence: number; deletes: boolean } {
    const deletes = this.deletionSlot(row) !== undefined;
    const { start } = deletes ? (this.#tombstone as Register) : this.#state;
    return { version: row[start] as number, sequence: row[start + 1] as number, deletes };
  }

  forget(row: Row, blank: Row): void {
    for (const { start, end } of this.registers) copySlots(row, blank, start, end);
    this.patched?.show(row);
    if (this.#tombstone) row[this.#tombstone.end - 1] = null;
    for (const { slot } of this.#insertOnly) copySlots(row, blank, slot, slot + 2);
  }

  #fillVersion(row: Row, start: number, data: EventData, entry: LogEntry): void {
    const field = this.#group.version as string;
    const given = field === 'log' ? entry.sequence : data[field];
    const version = typeof given === 'bigint' || given instanceof Date ? Number(given) : given;
    if (!Number.isSafeInteger(version))
      throw invalidValue(field, `is the version, and must be a safe integer, but is ${show(given)}`);
    row[start] = version as number;
    row[start + 1] = given instanceof Date ? rankOf(entry, field, version as number) : entry.sequence;
  }

  #aggregateOf(data: EventData): string {
    const field = this.#group.aggregateKey as string;
    const given = data[field];
    if (typeof given === 'string' || typeof given === 'number' || typeof given === 'bigint') {
      // As JSON, any text can be stored.
      return JSON.stringify(String(given));
    }
    throw invalidValue(field, `names the aggregate, and must be text or a number, but is ${show(given)}`);
  }

  #mergeAggregate(into: Row, from: Row, slot: number): void {
    into[slot] ??= from[slot] as Value;
    if (from[slot] === null || from[slot] === into[slot]) return;
    throw new EventFault(
      'AGGREGATE_CONFLICT',
      `Group ${this.name} of this row belongs to ${this.#group.aggregateKey} ${into[slot]}, and this event to ${from[slot]}. ` +
        'Their versions cannot be compared.',
    );
  }
}
