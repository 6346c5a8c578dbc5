// Reads events by their sequences. The `Scanner` reads stretches of the log.

import type { Executor } from '../db/database.js';
import { EVENT_COLUMNS, type EventRow } from '../db/log-store.js';
import { LogEntry } from './log-entry.js';

/** Those of the events that are in the log and not erased. */
export async function readEventsAt(db: Executor, sequences: readonly number[]): Promise<LogEntry[]> {
  const rows = sequences.length > 0 ? await selectAt(db, EVENT_COLUMNS, sequences) : [];
  return rows.map((row) => new LogEntry(row as EventRow)).sort((a, b) => a.sequence - b.sequence);
}

/** The size of those events' payloads together. */
export async function payloadBytesAt(db: Executor, sequences: readonly number[]): Promise<number> {
  const [row] = await selectAt(db, 'sum(octet_length(payload))', sequences);
  return Number(row?.[0]);
}

/** An erased event keeps its row, without a payload. */
function selectAt(db: Executor, list: string, sequences: readonly number[]): Promise<unknown[][]> {
  const { sql, parameter } = db.dialect.oneOf('sequence', db.dialect.parameter(1), sequences);
  const from = db.dialect.table('diascope_events');
  return db.rows(`select ${list} from ${from} where ${sql} and payload is not null`, [parameter]);
}
