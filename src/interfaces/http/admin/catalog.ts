import type { ValueType } from '../../../db/dialect.js';
import type { Engine } from '../../../engine.js';
import type { EventType } from '../../../events/define-event.js';
import { tablesOf } from '../../../outbound/feeds/define/define-domain.js';
import type { Feed } from '../../../outbound/feeds/define/define-feed.js';
import { isConsumerTable } from '../../../read-models/tables/consumers/define-consumer.js';
import type { Table } from '../../../read-models/tables/define/define-table.js';
import { canExplain } from '../../../read-models/tables/explain/explain-row.js';
import type { Tables } from '../../../read-models/tables/tables.js';
import { eventsOfViews } from '../../../read-models/views/define-view.js';
import type { ReadModel } from '../../../runner/read-model.js';

/** What something is made from: a type of event (`*` for all), a read model, or a table of the application. */
export interface Input {
  readonly kind: 'event' | 'model' | 'sql';
  readonly name: string;
}

export interface CatalogColumn {
  readonly name: string;
  readonly type: ValueType;
  readonly isKey: boolean;
}

export type Ability = 'pause' | 'rebuild' | 'verify' | 'query' | 'search' | 'explain';

/** A read model, a view, a feed or an effect, as this process defines it. */
export interface CatalogEntry {
  readonly name: string;
  readonly kind: string;
  readonly inputs: readonly Input[];
  readonly can: readonly Ability[];
  readonly columns?: readonly CatalogColumn[];
  /** Of a projector. */
  readonly documentTypes?: readonly string[];
  /** Of a view. */
  readonly versions?: readonly string[];
}

export function catalogOf({ config, tables, runner }: Engine): CatalogEntry[] {
  const { views = [] } = config;
  return [
    ...tables.all.map(tableEntry),
    ...runner.models
      .filter(({ name, inputs }) => inputs && !tables.all.some((table) => table.name === name))
      .map(derivedEntry),
    ...(config.projectors ?? []).map(
      ({ name, mode, events, owns }): CatalogEntry => ({
        name,
        kind: `${mode} projector`,
        inputs: eventInputs(events),
        documentTypes: owns,
        can: mode === 'atomic' ? ['rebuild'] : ['pause', 'rebuild'],
      }),
    ),
    ...[...new Set(views.map(({ name }) => name))].map((name): CatalogEntry => {
      const versions = views.filter((view) => view.name === name);
      return {
        name,
        kind: 'view',
        inputs: eventInputs(eventsOfViews(versions)),
        can: [],
        versions: versions.map(({ version }) => version),
      };
    }),
    ...runner.models.filter(({ name }) => config.connectors?.some((each) => each.name === name)).map(connectorEntry),
    ...(config.feeds ?? []).map(feedEntry),
    ...(config.effects ?? []).map(
      ({ name, events }): CatalogEntry => ({ name, kind: 'effect', inputs: eventInputs(events), can: ['pause'] }),
    ),
  ];
}

function tableEntry(model: Tables['all'][number]): CatalogEntry {
  const { name, plan } = model;
  const { fields, key } = plan.layout;
  return {
    name,
    kind: kindOf(plan.table),
    inputs:
      'events' in model
        ? eventInputs(model.events)
        : model.inputs.map((input) => ({ kind: 'model', name: input.name })),
    can: abilities({
      pause: 'events' in model,
      rebuild: true,
      verify: !plan.table.store,
      query: true,
      search: Boolean(plan.table.search?.length),
      explain: canExplain(plan),
    }),
    columns: [...fields.values()].map((field) => ({ name: field.name, type: field.type, isKey: key.includes(field) })),
  };
}

function kindOf(table: Table): string {
  if (table.store !== undefined) return `table in ${table.store}`;
  return isConsumerTable(table) ? 'consumer' : table.kind;
}

/** A rebuild would publish the whole log again, which is not for one click. */
function connectorEntry(model: ReadModel): CatalogEntry {
  const { name, kind } = model;
  const types = model.inputs ? [] : model.types;
  return { name, kind, inputs: (types ?? ['*']).map((type) => ({ kind: 'event', name: type })), can: ['pause'] };
}

function derivedEntry({ name, kind, inputs = [] }: ReadModel): CatalogEntry {
  return {
    name,
    kind: kind === 'search' ? 'search index' : kind,
    inputs: inputs.map((input) => ({ kind: 'model', name: input.name })),
    can: abilities({ pause: kind === 'timer', rebuild: true }),
  };
}

function feedEntry({ name, domains }: Feed): CatalogEntry {
  const inputs = [...new Set(domains.flatMap(tablesOf))].map(
    ({ kind, name }): Input => ({ kind: kind === 'sql' ? 'sql' : 'model', name }),
  );
  return { name, kind: 'feed', inputs, can: ['pause'] };
}

function eventInputs(events: readonly EventType[]): Input[] {
  return [...new Set(events.flatMap(({ storedTypes }) => storedTypes))].map((name) => ({ kind: 'event', name }));
}

function abilities(given: Partial<Record<Ability, boolean>>): Ability[] {
  return (Object.keys(given) as Ability[]).filter((ability) => given[ability]);
}
