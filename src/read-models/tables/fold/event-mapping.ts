import { dropPromise } from '../../../common/callbacks.js';
import type { Row } from '../../../db/row-shape.js';
import { byStoredType } from '../../../events/by-stored-type.js';
import type { EventType } from '../../../events/define-event.js';
import type { LogEntry } from '../../../log/log-entry.js';
import type { Rule } from '../define/rules.js';
import { digitRestorer, type RestoreDigits } from './exact-decimals.js';
import { indexedTextCheck } from './indexed-texts.js';
import type { Layout } from './layout.js';
import type { LookupPlan } from './lookup-plan.js';
import { checkOutput, type EventData, type Part } from './part.js';
import { type ItemsOf, SetPlan } from './set-plan.js';
import type { TablePlan } from './table-plan.js';
import { VersionedPart } from './versioned-part.js';

/** One rule, ready to run. */
export interface Mapping {
  readonly event: EventType;
  readonly rule: Rule;
  readonly part: Part;
  /** The lookup whose snapshots it feeds, or undefined for the table's own rows. */
  readonly lookup: LookupPlan | undefined;
  /** Whether an event is parked that repeats its group's newest version with other values. */
  readonly parksTies: boolean;
  /** A blank row with the key that the event names. If the event names none it throws, unless the mapper skips the event. */
  keyOf(data: EventData, entry: LogEntry): Row | undefined;
  /** The row that this event alone would give, or undefined if the mapper skips it. It throws if the event is at fault. */
  rowOf(data: EventData, entry: LogEntry): Row | undefined;
  /** Set for `each`, whose `rowOf` gives the parent's snapshot. */
  readonly itemsOf: ItemsOf | undefined;
}

/** All that one rule makes of an event. `row` is a snapshot of `lookup` if that is set. */
export interface MappedEvent {
  readonly lookup: LookupPlan | undefined;
  readonly row: Row;
  readonly items: Row[] | undefined;
}

/** Undefined if the mapper skips the event. */
export function mapEvent(
  { lookup, rowOf, itemsOf }: Mapping,
  data: EventData,
  entry: LogEntry,
): MappedEvent | undefined {
  const row = rowOf(data, entry);
  const items = row && itemsOf?.(data, entry, row);
  return row && (items || !itemsOf) ? { lookup, row, items } : undefined;
}

/** A table's rules, by the stored types that reach them. */
export function mappingsOf(plan: TablePlan): Map<string, Mapping[]> {
  const { layout, table } = plan;
  const entries = [[], ...plan.indexes, ...plan.lookups.map(({ by }) => [by])].map((index) => [
    ...index,
    ...layout.key,
  ]);
  const mappings: Mapping[] = [];
  const checkItem = indexedTextCheck(layout, entries);
  const finishItem = (row: Row, entry: LogEntry): void => {
    row[plan.createdSlot] = entry.occurredAtMs;
    checkItem(row);
  };
  // The rules of a group with `each` reach its part through its parent.
  const parts = plan.lookups[0] instanceof SetPlan ? plan.parts.slice(1) : plan.parts;
  for (const source of [...parts, ...plan.lookups]) {
    const lookup = 'part' in source ? source : undefined;
    const part = 'part' in source ? source.part : source;
    const target = lookup?.layout ?? layout;
    const checkTexts = indexedTextCheck(target, entries);
    const values = [...target.fields.values()].filter((field) => !target.key.includes(field));
    const patched = part instanceof VersionedPart ? part.patched : undefined;
    const { version = 'log' } = table.groups[source.name] ?? {};
    for (const rule of table.groups[source.name]?.on ?? []) {
      const fillKey = keyFiller(target, rule, lookup?.definition.aggregateKey);
      const fill = part.filler(rule);
      const restoreKey = keyRestorer(target, rule, lookup?.definition.aggregateKey);
      const restoreValues = digitRestorer(values, rule.event, (data, entry) => [rule.map?.(data, entry)]);
      const keyed = (data: EventData, entry: LogEntry): Row | undefined => {
        const row = target.blank.slice();
        row[0] = entry.tenantId;
        try {
          fillKey(row, data, entry);
        } catch (error) {
          // An event that the rule skips needs no key.
          if (skips(rule, data, entry)) return undefined;
          throw error;
        }
        return row;
      };
      const keyOf = (data: EventData, entry: LogEntry): Row | undefined => {
        const row = keyed(data, entry);
        if (row) restoreKey?.([row], entry);
        return row;
      };
      const rowOf = (data: EventData, entry: LogEntry): Row | undefined => {
        const row = keyed(data, entry);
        if (!row || !fill(row, data, entry)) return undefined;
        restoreKey?.([row], entry);
        restoreValues?.([row], entry);
        if (!lookup) row[plan.createdSlot] = entry.occurredAtMs;
        checkTexts(row);
        patched?.keep(row);
        return row;
      };
      const itemsOf = lookup instanceof SetPlan && rule.kind === 'each' ? lookup.itemsOf(rule, finishItem) : undefined;
      mappings.push({ event: rule.event, rule, part, lookup, parksTies: version !== 'log', keyOf, rowOf, itemsOf });
    }
  }
  return byStoredType(mappings);
}

export function eventsOf(mappings: ReadonlyMap<string, readonly Mapping[]>): EventType[] {
  return [...new Set([...mappings.values()].flat().map(({ event }) => event))];
}

function skips({ kind, map }: Rule, data: EventData, entry: LogEntry): boolean {
  if (kind === 'tombstone' || !map) return false;
  const output = map(data, entry);
  dropPromise(output);
  return output === undefined;
}

function keyRestorer(layout: Layout, { key, event }: Rule, field: string | undefined): RestoreDigits | undefined {
  return digitRestorer(layout.key, event, (data, entry) => [
    key ? key(data, entry) : Object.fromEntries(layout.key.map(({ name }) => [name, data[field ?? name]])),
  ]);
}

function keyFiller(
  layout: Layout,
  rule: Rule,
  field: string | undefined,
): (row: Row, data: EventData, entry: LogEntry) => void {
  const { key } = rule;
  const names = new Set(layout.key.map(({ name }) => name));
  const subject = `The key mapper of ${rule.event.type}`;
  const sources = layout.key.map((column) => ({ ...column, source: key ? column.name : (field ?? column.name) }));
  return (row, data, entry) => {
    const values = key ? checkOutput(key(data, entry), names, subject) : data;
    for (const { slot, source, accept } of sources) row[slot] = accept(values[source]);
  };
}
