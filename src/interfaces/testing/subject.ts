import { type App, engineOf } from '../../app.js';
import { DiascopeError } from '../../common/errors.js';
import { followCursor } from '../../common/follow-cursor.js';
import { show } from '../../common/text.js';
import type { Config } from '../../config/config.js';
import { type Effect, perform } from '../../outbound/effects/define-effect.js';
import { tablesOf } from '../../outbound/feeds/define/define-domain.js';
import type { Feed } from '../../outbound/feeds/define/define-feed.js';
import type { Timer } from '../../outbound/timers/define-timer.js';
import type { ProjectorDefinition } from '../../read-models/documents/define-projector.js';
import { inputTables } from '../../read-models/tables/define/input-tables.js';
import { isOwnTable, relatedTables } from '../../read-models/tables/define/relations.js';
import type { AnyTable } from '../../read-models/tables/tables.js';
import type { ViewDefinition } from '../../read-models/views/define-view.js';
import type { ParametersOf } from '../../read-models/views/query.js';
import type { ProjectionScope } from '../../read-models/views/scope.js';

/** A definition under test. */
export type Subject = AnyTable | ProjectorDefinition | ViewDefinition | Feed | Effect | Timer;

export type ViewOptions<Input = unknown> = { readonly scope?: Omit<ProjectionScope, 'tenantId'> } & ParametersOf<Input>;

/** An event that an effect would act on. */
export interface PerformedEvent {
  readonly type: string;
  readonly data: unknown;
  readonly tenantId: string;
  readonly idempotencyKey: string;
}

export const isView = (subject: Subject): subject is ViewDefinition => 'reducers' in subject;
export const isProjector = (subject: Subject): subject is ProjectorDefinition => 'owns' in subject;
export const isFeed = (subject: Subject): subject is Feed => 'kind' in subject && subject.kind === 'feed';

/** All that the subject needs in order to run, and nothing that reaches outside the process. */
export function configFor(subject: Subject, sent: string[] = [], performed: PerformedEvent[] = []): Config {
  if (typeof subject !== 'object' || subject === null) throw untestable(`${show(subject)} is not a definition.`);
  if (isView(subject)) return { views: [subject], authorize: () => ({ allowed: true }) };
  if (isProjector(subject)) return { projectors: [subject] };
  if (subject.kind === 'effect') return { effects: [withoutHandlers(subject, performed)] };
  if (subject.kind === 'timer') return withTimers({}, [subject]);
  if (!isFeed(subject)) return { tables: withSources([subject]) };
  const tables = subject.domains.flatMap(tablesOf) as AnyTable[];
  const to: Feed['to'] = { batchSize: 1000, send: async (batch) => void sent.push(...batch.map(({ body }) => body)) };
  return { tables: withSources(tables), feeds: [{ ...subject, to }] };
}

/** A scenario has no time at which its store learned of a timer, so every time counts. */
export function withTimers(config: Config, timers: readonly Timer[]): Config {
  const { tables = [], timers: own = [] } = config;
  const added = timers.filter(({ name }) => !own.some((timer) => timer.name === name));
  const sources = withSources(added.map(({ from }) => from)).filter(
    ({ name }) => !tables.some((table) => table.name === name),
  );
  return {
    ...config,
    tables: [...tables, ...sources],
    timers: [...own, ...added.map((timer): Timer => ({ ...timer, since: 'start' }))],
  };
}

function withoutHandlers(effect: Effect, performed: PerformedEvent[]): Effect {
  const handlers = effect.events.map((event) =>
    perform(event, (data, { tenantId, idempotencyKey }) =>
      performed.push({ type: event.type, data, tenantId, idempotencyKey }),
    ),
  );
  return { ...effect, handlers, attempts: 1, concurrency: 1 };
}

function withSources(tables: readonly AnyTable[]): AnyTable[] {
  const all = new Set(tables);
  for (const table of all) {
    if (!isOwnTable(table as unknown)) {
      throw untestable(`${show(table.name)} is not a table that the test kit can hold in memory. Test it with open().`);
    }
    for (const input of [...inputTables(table), ...relatedTables(table.relations ?? {}, table)]) all.add(input);
  }
  // The fold is the same wherever the rows live.
  return [...all].map((table) => (table.store === undefined ? table : { ...table, store: undefined }));
}

export function untestable(message: string): DiascopeError {
  return new DiascopeError('NOT_TESTABLE', message);
}

export async function readRows(app: App, tenant: string, table: AnyTable): Promise<unknown[]> {
  const rows: unknown[] = [];
  const reader = app.tenant(tenant).table(table);
  for await (const page of followCursor((cursor) => reader.query({ limit: 10_000, cursor }))) rows.push(...page.rows);
  return rows;
}

/** Ids and payloads, in the order of the ids. A new store holds one generation of each type. */
export async function readPayloads(app: App, tenant: string, type: string): Promise<[string, string][]> {
  const { db } = engineOf(app);
  const sql = `select id, payload from ${db.dialect.table('diascope_documents')} where tenant = ? and type = ? order by id`;
  return (await db.rows(sql, [tenant, type])) as [string, string][];
}

export async function readState(app: App, tenantId: string, view: ViewDefinition, options: ViewOptions) {
  const { scope, parameters } = options;
  const actor = { id: 'test', type: 'test' };
  return (await app.project({ view, scope: { ...scope, tenantId }, actor, parameters })).state;
}
