// Reads events through a transaction or a snapshot. The `Scanner` is faster, but reads outside of any transaction.

import type { Executor } from '../db/database.js';
import { EVENT_COLUMNS, type EventRow } from '../db/log-store.js';
import { LogEntry } from './log-entry.js';

const MAX_EVENTS = 5000;
const MAX_BYTES = 8 * 2 ** 20;

export interface EntryRange {
  /** Null for every type. */
  readonly types: readonly string[] | null;
  readonly tenant?: string | undefined;
  readonly after: number;
  readonly through: number;
}

/** A stretch of the log as a transaction or a snapshot sees it, in pages of bounded size and at most `wanted` events. */
export async function* entryPages(db: Executor, range: EntryRange, wanted = MAX_EVENTS): AsyncGenerator<LogEntry[]> {
  const { parameter, oneOf } = db.dialect;
  const { types, tenant, through } = range;
  const conditions = [`sequence > ${parameter(1)}`, `sequence <= ${parameter(2)}`];
  const filters: unknown[] = [];
  if (types) {
    const wanted = oneOf('type', parameter(3), types);
    conditions.push(wanted.sql);
    filters.push(wanted.parameter);
  }
  if (tenant !== undefined) conditions.push(`tenant = ${parameter(filters.push(tenant) + 2)}`);
  const where = conditions.join(' and ');
  const most = Math.min(wanted, MAX_EVENTS);
  for (let { after } = range, window = most; after < through; ) {
    const until = Math.min(after + window, through);
    const parameters = [after, until, ...filters];
    const { count, bytes } = await measure(db, where, parameters);
    const fullness = Math.max(count / most, bytes / MAX_BYTES);
    window = Math.max(1, Math.floor((until - after) * Math.min(4, 0.8 / fullness)));
    if (fullness > 1 && count > 1) continue;
    if (count > 0) yield await select(db, where, parameters);
    after = until;
  }
}

/** Those of the events that are in the log and not erased. */
export async function readEventsAt(db: Executor, sequences: readonly number[]): Promise<LogEntry[]> {
  if (sequences.length === 0) return [];
  const { sql, parameter } = db.dialect.oneOf('sequence', db.dialect.parameter(1), sequences);
  return select(db, sql, [parameter]);
}

/** The size of those events' payloads together. */
export async function payloadBytesAt(db: Executor, sequences: readonly number[]): Promise<number> {
  const { sql, parameter } = db.dialect.oneOf('sequence', db.dialect.parameter(1), sequences);
  return (await measure(db, sql, [parameter])).bytes;
}

async function select(db: Executor, where: string, parameters: unknown[]): Promise<LogEntry[]> {
  const rows = await db.rows(`select ${EVENT_COLUMNS} ${fromEvents(db, where)}`, parameters);
  return rows.map((row) => new LogEntry(row as EventRow)).sort((a, b) => a.sequence - b.sequence);
}

async function measure(db: Executor, where: string, parameters: unknown[]): Promise<{ count: number; bytes: number }> {
  const [row] = await db.rows(`select count(*), sum(octet_length(payload)) ${fromEvents(db, where)}`, parameters);
  return { count: Number(row?.[0]), bytes: Number(row?.[1]) };
}

/** An erased event keeps its row, without a payload. */
function fromEvents(db: Executor, where: string): string {
  return `from ${db.dialect.table('diascope_events')} where ${where} and payload is not null`;
}
