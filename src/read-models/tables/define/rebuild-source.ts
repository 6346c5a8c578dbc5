import type { MaybePromise } from '../../../common/maybe-promise.js';
import type { NewEvent } from '../../../events/envelope.js';

export interface SourcePage {
  /** The current state of some entities, as the events that the table's groups and lookups read. */
  readonly events: readonly NewEvent[];
  /** Null or undefined on the last page. It is stored, so that a rebuild can resume from it in another process. */
  readonly nextCursor?: string | null | undefined;
}

/**
 * The source's read contract. What it lists feeds every rule of the table except its deltas. An entity that it
 * leaves out is not taken for deleted.
 *
 * @example
 * rebuildFrom: {
 *   tenants: () => api.tenantIds(),
 *   async list({ tenantId, cursor }) {
 *     const { tasks, next } = await api.listTasks(tenantId, cursor);
 *     return { events: tasks.map((task) => TaskSaved(task)), nextCursor: next };
 *   },
 * }
 */
export interface RebuildSource<Key = Record<string, unknown>> {
  tenants(request: { readonly signal: AbortSignal }): MaybePromise<Iterable<string>> | AsyncIterable<string>;
  list(request: {
    readonly tenantId: string;
    readonly cursor: string | undefined;
    readonly signal: AbortSignal;
  }): MaybePromise<SourcePage>;
  /** The events for one row, or none. `onStale: 'source'` uses it. */
  get?(request: {
    readonly tenantId: string;
    readonly key: Key;
    readonly signal: AbortSignal;
  }): MaybePromise<readonly NewEvent[] | null | undefined>;
}

export function isRebuildSource(source: Partial<RebuildSource> | null): boolean {
  return [source?.tenants, source?.list, source?.get ?? source?.list].every((call) => typeof call === 'function');
}
