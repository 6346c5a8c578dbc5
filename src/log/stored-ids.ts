import type { Executor } from '../db/database.js';
import type { EventRecord } from '../db/log-store.js';
import { DiascopeError } from '../errors.js';
import { show } from '../text.js';

/** What decides whether two events with one id are the same. An erased event has no payload. */
export interface EventContent extends Pick<EventRecord, 'type' | 'tags' | 'occurredAt'> {
  readonly payload: string | null;
}

export interface StoredId extends EventContent {
  readonly sequence: number;
  readonly time: number;
}

const IDS_PER_QUERY = 5000;

/** The events that a tenant has stored under any of `ids`, by id. */
export async function findStoredIds(
  db: Executor,
  tenant: string,
  ids: readonly string[],
): Promise<Map<string, StoredId>> {
  const { table, parameter, oneOf } = db.dialect;
  const found = new Map<string, StoredId>();
  for (let start = 0; start < ids.length; start += IDS_PER_QUERY) {
    const among = oneOf('id', parameter(2), ids.slice(start, start + IDS_PER_QUERY));
    const sql = `select id, sequence, time, type, occurred_at, tags, payload from ${table('diascope_events')}
      where tenant = ${parameter(1)} and ${among.sql}`;
    for (const [id, sequence, time, type, occurredAt, tags, payload] of await db.rows(sql, [tenant, among.parameter])) {
      found.set(id as string, { sequence, time, type, occurredAt, tags, payload } as StoredId);
    }
  }
  return found;
}

/** Throws unless `event` repeats `first`. A defaulted time is not compared, and neither is anything erased. */
export function checkRepeat(first: EventContent, event: EventRecord): void {
  if (first.payload === null) return;
  const differs = (['type', 'payload', 'tags'] as const).find((field) => first[field] !== event[field]);
  const otherTime = first.occurredAt !== null && event.occurredAt !== null && first.occurredAt !== event.occurredAt;
  if (!differs && !otherTime) return;
  throw new DiascopeError(
    'ID_CONFLICT',
    `id ${show(event.id)} already names an event that differs in its ${differs ?? 'occurredAt'}. Give this one an id of its own.`,
  );
}
