// The database can look for a text in a payload many times faster than the payload can be read and parsed.

import { setImmediate as nextTurn } from 'node:timers/promises';
import { sql } from 'kysely';
import type { Executor } from '../db/database.js';
import type { LogEntry } from './log-entry.js';
import { readEventsAt } from './read-entries.js';

/** SQLite holds the thread while it searches this many sequences. */
const THREAD_WINDOW = 50_000;
/** A server finds this many worth the start of parallel workers. */
const SERVER_WINDOW = 250_000;
/** Where the tenant's events lie far apart, a window widens until it has this many of one type. */
const LEAST_EVENTS = 2000;
const EVENTS_PER_PAGE = 2000;
const BYTES_PER_PAGE = 8 * 2 ** 20;

/** For each stored type, the texts of which a wanted payload has at least one, or undefined if any payload is wanted. */
export type PayloadTexts = ReadonlyMap<string, readonly string[] | undefined>;

interface PayloadSearch {
  readonly tenant: string;
  readonly after: number;
  readonly through: number;
  readonly texts: PayloadTexts;
  /** Sequences of the tenant's events that are wanted in any case. */
  readonly also?: readonly number[];
}

type Found = [sequence: number, bytes: number];

/** The wanted events in log order, in pages of bounded size. A page may be empty. */
export async function* searchPayloads(db: Executor, search: PayloadSearch): AsyncGenerator<LogEntry[]> {
  for (let { after } = search, through = after; after < search.through; after = through) {
    let [page, bytes] = [[] as number[], 0];
    through = await windowEnd(db, { ...search, after });
    for (const [sequence, size] of await findIn(db, { ...search, after, through })) {
      if (page.length === EVENTS_PER_PAGE || bytes > BYTES_PER_PAGE) {
        yield await readEventsAt(db, page);
        [page, bytes] = [[], 0];
      }
      page.push(sequence);
      bytes += size;
    }
    yield await readEventsAt(db, page);
    await nextTurn();
  }
}

async function windowEnd(db: Executor, { tenant, after, through, texts }: PayloadSearch): Promise<number> {
  const { table, parameter, hasOneWriter } = db.dialect;
  const least = after + (hasOneWriter ? THREAD_WINDOW : SERVER_WINDOW);
  const select = `select sequence from ${table('diascope_events')}
    where tenant = ${parameter(1)} and type = ${parameter(2)} and sequence > ${parameter(3)} and payload is not null
    order by sequence limit 1 offset ${LEAST_EVENTS}`;
  let end = through;
  for (const type of texts.keys()) {
    if (end <= least) break;
    const [[sequence = end] = []] = (await db.rows(select, [tenant, type, after])) as [number][];
    end = Math.min(end, sequence);
  }
  return Math.min(Math.max(end, least), through);
}

async function findIn(db: Executor, { tenant, after, through, texts, also = [] }: PayloadSearch): Promise<Found[]> {
  const { table, parameter, findText, oneOf } = db.dialect;
  const select = `select sequence, octet_length(payload) as bytes from ${table('diascope_events')} where payload is not null`;
  const found = new Map<number, number>();
  for (const [type, own] of texts) {
    if (own?.length === 0) continue;
    const tests = own?.map((text) => sql`${sql.raw(findText)}(payload, ${text}) > 0`);
    // PostgreSQL uses several cores only if it expects a wide window and few matches. It sees the window since a built
    // query is planned with its values, and it takes an equality for rare.
    const holds = tests ? sql`case when ${sql.join(tests, sql` or `)} then 1 else 0 end = 1` : sql`true`;
    const query = sql<{ sequence: number; bytes: number }>`${sql.raw(select)} and tenant = ${tenant} and type = ${type}
      and sequence > ${after} and sequence <= ${through} and ${holds}`;
    for (const { sequence, bytes } of await db.all(query)) found.set(sequence, bytes);
  }
  const listed = also.filter((sequence) => sequence > after && sequence <= through);
  if (listed.length > 0) {
    const wanted = oneOf('sequence', parameter(1), listed);
    for (const [sequence, bytes] of (await db.rows(`${select} and ${wanted.sql}`, [wanted.parameter])) as Found[])
      found.set(sequence, bytes);
  }
  return [...found].sort(([left], [right]) => left - right);
}
