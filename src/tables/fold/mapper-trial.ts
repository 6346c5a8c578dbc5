import type { CodeTrial } from '../../runner/code-trial.js';
import type { Mapping } from './event-mapping.js';
import type { EventData } from './part.js';
import type { TablePlan } from './table-plan.js';

/** What the mappers make of an event, by group and column, so that the order of declarations does not count. */
export function mapperTrial(plan: TablePlan, mappings: ReadonlyMap<string, readonly Mapping[]>): CodeTrial {
  return {
    types: [...mappings.keys()],
    outcome: (entry) =>
      Object.fromEntries(
        (mappings.get(entry.type) ?? []).map(({ event, part, lookup, rowOf }) => {
          const row = rowOf(entry.data(event) as EventData, entry);
          const { columns } = lookup?.layout ?? plan.layout;
          const values = columns.map(({ name }, slot) => [name, row[slot]]).filter(([, value]) => value !== null);
          return [part.name, Object.fromEntries(values)];
        }),
      ),
  };
}
