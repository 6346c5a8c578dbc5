// Where a stream finds rows to look at. Each finder gives one page, with the progress that it makes, or nothing.
//
//   queue     our tables' changes, and undelivered records     scan      the application's rows behind the cursor
//   walk      every row, then every live ledger entry          overlap   the rows just before the cursor, again

import type { Database } from '../../../db/database.js';
import { fewerAfter } from '../../../db/wide-rows.js';
import type { Feed } from '../define/define-feed.js';
import type { DomainSource } from '../source/domain-source.js';
import { MAX_BYTES, type SourceRow } from '../source/source.js';
import { SqlSource } from '../source/sql-source.js';
import { readStamp, stampLike } from '../source/sql-values.js';
import type { Retraction } from '../wire/retraction.js';
import type { Ledger, LedgerEntry } from './ledger.js';
import { followLinks, hasLinks } from './parent-links.js';
import { peek, type QueueItem, type QueueKind, UNDELIVERED } from './queue.js';
import type { Page } from './reconcile.js';
import type { Progress } from './streams.js';

/** A repeated pass rests this many times as long as it took, so that a large table is not read without pause. */
export const REST_FACTOR = 10;

const WALK_OUR_TABLES_MS = 3_600_000;
const WALK_SQL_TABLES_MS = 300_000;

export interface Search {
  readonly db: Database;
  readonly feed: Feed;
  readonly stream: number;
  readonly revision: number;
  readonly progress: Progress;
  /** The most rows in a page. */
  readonly limit: number;
  readonly ledger: Ledger;
  readonly source: DomainSource;
  /** The queue's items that this process is sending. */
  readonly inFlight: readonly string[];
}

export interface Work extends Page {
  readonly progress?: Progress;
  readonly items?: readonly QueueItem[];
  readonly retraction?: Retraction;
}

export async function fromQueue(search: Search): Promise<Work | undefined> {
  const items = await peek(search.db, search.stream, search.inFlight, search.limit);
  const [first] = items;
  if (!first) return undefined;
  // Only the first item of a page can be left in part, so one with links has a page to itself.
  if (hasLinks(first)) return fittingWork(search, [await followLinks(first, search.source.own)]);
  return fittingWork(
    search,
    items.filter((item) => !hasLinks(item)),
  );
}

/** The work of as many of the items, or of the first one's keys, as fit in memory. */
async function fittingWork(search: Search, items: readonly QueueItem[]): Promise<Work> {
  const first = items[0] as QueueItem;
  // An undelivered item leaves the queue whole, once it is sent. Its rows were one page when it was made.
  const isWhole = items.length === 1 && (first.kind === UNDELIVERED || first.keys.length === 1);
  try {
    return await workOf(search, items, isWhole ? Number.POSITIVE_INFINITY : MAX_BYTES);
  } catch (error) {
    if (items.length > 1) return fittingWork(search, items.slice(0, fewerAfter(error, items.length)));
    const { keys, rest = [] } = first;
    const count = fewerAfter(error, keys.length);
    return fittingWork(search, [{ ...first, keys: keys.slice(0, count), rest: [...keys.slice(count), ...rest] }]);
  }
}

async function workOf(search: Search, items: readonly QueueItem[], maxBytes: number): Promise<Work> {
  const { db, ledger } = search;
  const keysOf = (kind: QueueKind): Set<string> =>
    new Set(items.flatMap((item) => (item.kind === kind ? item.keys : [])));
  const [changed, undelivered, resend, erased] = [
    [...keysOf('changed')],
    keysOf(UNDELIVERED),
    keysOf('resend'),
    keysOf('erased'),
  ];
  const entries = [
    ...(await ledger.ofRows(db, changed)),
    ...(await ledger.load(db, [...undelivered, ...resend, ...erased])),
  ];
  return { ...(await withRows(search, entries, changed, maxBytes)), undelivered, resend, erased, items };
}

export async function fromScan(search: Search): Promise<Work | undefined> {
  const { source, progress, feed } = search;
  if (!(source.own instanceof SqlSource) || progress.generations === undefined) return undefined;
  const { rows, last } = await source.own.scan(progress.cursor, search.limit);
  if (!last) return undefined;
  const doubtFrom = progress.doubtFrom ?? settledBefore(progress.cursor?.[0] ?? rows[0]?.changedAt, feed);
  return { ...(await withEntries(search, rows)), progress: { cursor: last, movedAt: Date.now(), doubtFrom } };
}

export async function fromOverlap(search: Search): Promise<Work | undefined> {
  const { source, feed } = search;
  const { cursor, doubtFrom, walk, movedAt = 0, nextOverlapAt = 0 } = search.progress;
  if (!(source.own instanceof SqlSource) || !cursor || doubtFrom === undefined || walk || Date.now() < nextOverlapAt)
    return undefined;
  const pass = search.progress.overlap ?? {
    startedAt: Date.now(),
    nextFrom: settledBefore(cursor[0], feed),
    at: [stampLike(cursor[0], doubtFrom)] as const,
  };
  const { rows, last } = await source.own.scan(pass.at, search.limit);
  const page = await withEntries(search, rows);
  if (last && rows.length === search.limit) return { ...page, progress: { overlap: { ...pass, at: last } } };
  // A row stamped in the future moves the cursor past rows that are yet to be written, so rescans go on until then.
  const isOver = pass.startedAt > Math.max(movedAt, readStamp(cursor[0]) ?? 0) + feed.overlapMs;
  const next = restUntil(pass.startedAt, feed.pollMs);
  return {
    ...page,
    progress: { overlap: undefined, doubtFrom: isOver ? undefined : pass.nextFrom, nextOverlapAt: next },
  };
}

export async function fromWalk(search: Search): Promise<Work | undefined> {
  const { db, feed, source, ledger } = search;
  const begun = await beginWalk(search);
  const walk = begun?.walk ?? search.progress.walk;
  if (!walk) return undefined;
  if (walk.over === 'rows') {
    const { rows, next } = await source.own.page(walk.after, search.limit, MAX_BYTES);
    const over = next === undefined ? 'ledger' : 'rows';
    return { rows, entries: [], progress: { ...begun, walk: { ...walk, over, after: next } } };
  }
  const entries = await ledger.page(db, { after: walk.after, liveThrough: walk.revision }, search.limit);
  const page = await withRows(search, entries);
  if (entries.length === search.limit)
    return { ...page, progress: { walk: { ...walk, after: entries.at(-1)?.identity } } };
  const everyMs = feed.walkEveryMs ?? (source.own instanceof SqlSource ? WALK_SQL_TABLES_MS : WALK_OUR_TABLES_MS);
  // The first walk waits for the receiver to take every row, so its duration does not predict that of the next.
  const nextWalkAt = Math.min(restUntil(walk.startedAt, everyMs), Date.now() + REST_FACTOR * everyMs);
  return { ...page, progress: { walk: undefined, nextWalkAt, nextOverlapAt: Date.now() + feed.pollMs } };
}

async function beginWalk({ source, progress, revision, feed }: Search): Promise<Progress | undefined> {
  const { generations, own } = source;
  const isCurrent = progress.generations === generations;
  if (isCurrent && (progress.walk || Date.now() < (progress.nextWalkAt ?? 0))) return undefined;
  const begun = { generations, walk: { over: 'rows', startedAt: Date.now(), revision } } as const;
  if (isCurrent) return begun;
  if (!(own instanceof SqlSource)) return { ...begun, nextWalkAt: undefined };
  // The walk covers all that is there now, so the scan starts at the end.
  const cursor = await own.newest();
  return { ...begun, cursor, movedAt: Date.now(), doubtFrom: cursor && settledBefore(cursor[0], feed) };
}

export async function withRows(
  { source }: Search,
  entries: LedgerEntry[],
  others: readonly string[] = [],
  maxBytes = MAX_BYTES,
): Promise<Page> {
  const keys = new Set([...others, ...entries.map(({ rowKey }) => rowKey)]);
  const rows = await source.own.load([...keys], maxBytes);
  for (const { key } of rows) keys.delete(key);
  return { rows, entries, gone: [...keys] };
}

async function withEntries({ db, ledger }: Search, rows: SourceRow[]): Promise<Page> {
  return {
    rows,
    entries: await ledger.ofRows(
      db,
      rows.map(({ key }) => key),
    ),
  };
}

/** Rows stamped before this had committed when a row with `stamp` was seen. */
function settledBefore(stamp: unknown, { overlapMs }: Feed): number {
  return Math.min(readStamp(stamp) ?? Date.now(), Date.now()) - overlapMs;
}

function restUntil(startedAt: number, leastMs: number): number {
  return Date.now() + Math.max(leastMs, REST_FACTOR * (Date.now() - startedAt));
}
