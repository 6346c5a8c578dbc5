import type { Row } from '../../../db/row-shape.js';
import { type CodeCheck, eventCodeCheck } from '../../../runner/fingerprint/stored-fingerprint.js';
import { type Mapping, mapEvent } from './event-mapping.js';
import type { Layout } from './layout.js';
import type { EventData } from './part.js';
import type { TablePlan } from './table-plan.js';

/** What the mappers make of an event, by group and column, so that the order of declarations does not count. */
export function mapperCheck(plan: TablePlan, mappings: ReadonlyMap<string, readonly Mapping[]>): CodeCheck {
  const writers = new Map([plan, ...plan.lookups].map(({ layout }) => [layout, jsonWriter(layout)]));
  const jsonOf = (layout: Layout, row: Row): string => (writers.get(layout) as JsonWriter)(row);
  // Stored fingerprints are digests of canonical JSON, which is several times quicker to write out than to derive.
  return eventCodeCheck([...mappings.keys()], (entry) => {
    const groups = new Map<string, string[]>();
    for (const mapping of mappings.get(entry.type) ?? []) {
      const mapped = mapEvent(mapping, entry.data(mapping.event) as EventData, entry);
      const items = mapped?.items?.map((item) => jsonOf(plan.layout, item)) ?? [];
      groups.set(mapping.part.name, mapped ? [jsonOf((mapped.lookup ?? plan).layout, mapped.row), ...items] : []);
    }
    return `[{${[...groups.keys()].sort().map((name) => `${JSON.stringify(name)}:[${groups.get(name)}]`)}}]`;
  });
}

type JsonWriter = (row: Row) => string;

/** Writes a row as an object whose keys are its columns' names, in sorted order. */
function jsonWriter({ columns }: Layout): JsonWriter {
  const sorted = columns.map(({ name }, slot) => ({ name, slot })).sort((a, b) => (a.name < b.name ? -1 : 1));
  const object: Record<string, unknown> = Object.fromEntries(sorted.map(({ name }) => [name, null]));
  return (row) => {
    for (const { name, slot } of sorted) object[name] = row[slot];
    return JSON.stringify(object);
  };
}
