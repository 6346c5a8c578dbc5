import type { Executor } from '../db/database.js';
import { EVENT_COLUMNS, type EventRow } from '../db/log-store.js';
import { LogEntry } from './log-entry.js';

/** Those of the events that are in the log and not erased. */
export async function readEventsAt(db: Executor, sequences: readonly number[]): Promise<LogEntry[]> {
  if (sequences.length === 0) return [];
  const { table, oneOf, parameter } = db.dialect;
  const wanted = oneOf('sequence', parameter(1), sequences);
  const sql = `select ${EVENT_COLUMNS} from ${table('diascope_events')} where ${wanted.sql} and payload is not null`;
  return (await db.rows(`${sql} order by 1`, [wanted.parameter])).map((row) => new LogEntry(row as EventRow));
}
