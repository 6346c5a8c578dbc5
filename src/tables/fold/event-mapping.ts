import type { Row } from '../../db/row-shape.js';
import type { EventType } from '../../events/define-event.js';
import type { LogEntry } from '../../log/log-entry.js';
import type { Rule } from '../define/rules.js';
import type { Layout } from './layout.js';
import type { LookupPlan } from './lookup-plan.js';
import { checkOutput, type EventData, type Part } from './part.js';
import { indexedTextCheck, type TablePlan } from './table-plan.js';

/** One rule, ready to run. */
export interface Mapping {
  readonly event: EventType;
  readonly rule: Rule;
  readonly part: Part;
  /** The lookup whose snapshots it feeds, or undefined for the table's own rows. */
  readonly lookup: LookupPlan | undefined;
  /** The row that this event alone would give. It throws if the event is at fault. */
  rowOf(data: EventData, entry: LogEntry): Row;
}

/** A table's rules, by the stored types that reach them. */
export function mappingsOf(plan: TablePlan): Map<string, Mapping[]> {
  const { layout, table } = plan;
  const entries = [[], ...plan.indexes, ...plan.lookups.map(({ by }) => [by])].map((index) => [
    ...index,
    ...layout.key,
  ]);
  const byType = new Map<string, Mapping[]>();
  for (const source of [...plan.parts, ...plan.lookups]) {
    const lookup = 'part' in source ? source : undefined;
    const part = 'part' in source ? source.part : source;
    const target = lookup?.layout ?? layout;
    const checkTexts = indexedTextCheck(target, entries);
    for (const rule of table.groups[source.name]?.on ?? []) {
      const fillKey = keyFiller(target, rule, lookup?.definition.aggregateKey);
      const fill = part.filler(rule);
      const rowOf = (data: EventData, entry: LogEntry): Row => {
        const row = target.blank.slice();
        row[0] = entry.tenantId;
        fillKey(row, data, entry);
        fill(row, data, entry);
        if (!lookup) row[plan.createdSlot] = entry.occurredAtMs;
        checkTexts(row);
        return row;
      };
      for (const type of rule.event.storedTypes) {
        byType.set(type, [...(byType.get(type) ?? []), { event: rule.event, rule, part, lookup, rowOf }]);
      }
    }
  }
  return byType;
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
