import type { DocumentRecord } from './document-rows.js';

/** An event as the log keeps it. Times are milliseconds since 1970. */
export interface EventRecord {
  readonly tenant: string;
  readonly id: string;
  readonly type: string;
  /** Null when the writer gave none. */
  occurredAt: number | null;
  /** `occurredAt` is when it was handed over for the log, so a repeat may differ in it. */
  timeDefaulted?: boolean;
  /** A JSON array of tags, or null for none. */
  readonly tags: string | null;
  /** The distinct hashes under which the tag index lists it. */
  readonly tagHashes: readonly number[];
  readonly payload: string;
}

/** One item of a query: a tenant's events after a sequence that have one of the types and all of the tags. */
export interface Selector {
  readonly tenant: string;
  readonly after: number;
  readonly types: readonly string[] | null;
  /** The JSON of each tag. An event has the tag exactly when its `tags` contain that text. */
  readonly tags: readonly string[];
  readonly tagHashes: readonly number[];
}

export interface LogPosition {
  readonly storeId: string;
  /** The last sequence, or 0 in an empty log. */
  readonly head: number;
}

/** A position that can be told from the same sequence of another history. See `History`. */
export interface MarkedPosition extends LogPosition {
  /** The time of the commit that stored the event at `head`, or 0 in an empty log. */
  readonly mark: number;
}

/** Events and documents to store as one transaction, provided that every check holds under the log's lock. */
export interface LogCommit {
  readonly storeId: string;
  /** The revision of the rules that the writer kept to. */
  readonly rules: number;
  readonly time: number;
  readonly events: readonly EventRecord[];
  /** Those of `events` whose ids may have been stored before. */
  readonly unusedIds: readonly EventRecord[];
  readonly unmatched: readonly Selector[];
  /** At most one of them changes any one document. All are checked before any is stored. */
  readonly documents: readonly DocumentRecord[];
  /** From `nextStamp`, if one of its writes is of documents alone. */
  readonly stamp?: number | undefined;
}

/** What a commit found. It stored its events after `head` if every check held, and otherwise nothing. */
export interface CommitOutcome extends LogPosition {
  readonly rules: number;
  readonly idTaken: boolean;
  /** Indexes into `unmatched`. */
  readonly matched: readonly number[];
  /** Indexes into `documents`, of those that are not at their expected version. */
  readonly conflicts: readonly number[];
}

/** Events that this process has just stored. */
export interface OwnCommit {
  readonly events: readonly EventRecord[];
  /** That of the last event. */
  readonly position: MarkedPosition;
  /** A time of `performance.now()` before the commit. */
  readonly sentAt: number;
}

/** Where a commit has left the log, if it stored events. */
export function positionAfter(commit: LogCommit, outcome: CommitOutcome): MarkedPosition | undefined {
  const { storeId, rules, head, idTaken, matched, conflicts } = outcome;
  const isStored = storeId === commit.storeId && rules === commit.rules && !idTaken;
  if (!isStored || matched.length + conflicts.length > 0 || commit.events.length === 0) return undefined;
  return { storeId, head: head + commit.events.length, mark: commit.time };
}

export const EVENT_COLUMNS = 'sequence, tenant, type, id, time, coalesce(occurred_at, time), tags, payload';

/** The values of {@link EVENT_COLUMNS}. */
export type EventRow = [
  sequence: number,
  tenant: string,
  type: string,
  id: string,
  time: number,
  occurredAt: number,
  tags: string | null,
  payload: string,
];

/** A read that names a tenant as `outboxOf` learns this too, without another round trip. */
export interface OutboxPeek {
  /** False only if each append that the tenant had committed when the read began was in the log that it saw, or parked. */
  readonly outboxWaiting?: boolean | undefined;
}

export interface ReadResult extends MarkedPosition, OutboxPeek {
  /** In log order. */
  readonly rows: EventRow[];
  /** Whether another event matches. `rows` is then not empty. */
  readonly hasMore: boolean;
}

/** Of payloads and tags, in one read. Several times the largest event, so that a count alone never decides memory. */
export const READ_BYTES = 8 * 2 ** 20;

export interface ScanRequest {
  readonly outboxOf?: string | undefined;
  /** Null for every type. */
  readonly types: readonly string[] | null;
  /** Narrows a list of types to one tenant's events. */
  readonly tenant?: string | null;
  readonly after: number;
  readonly until: number;
  readonly maxBytes: number;
  readonly separator: string;
  /** A guess that most events of the range are wanted, so that no index would help. */
  readonly dense: boolean;
}

export interface ScanResult extends MarkedPosition, OutboxPeek {
  readonly count: number;
  readonly bytes: number;
  /**
   * Every field of {@link scanFields} of every event, in any order of events, joined by the separator. One text
   * crosses a driver several times faster than as many rows. Null when there is no event, or `bytes` is over the limit.
   */
  readonly text: string | null;
}

/**
 * As {@link EVENT_COLUMNS}, but a defaulted `occurredAt` and an absence of tags are the empty text. So may be a tenant
 * or a type that the request leaves no doubt about.
 */
export function scanFields(tenant: string, type: string): string {
  return `sequence, ${tenant}, ${type}, id, time, coalesce(cast(occurred_at as text), ''), coalesce(tags, ''), payload`;
}

/** What an event counts for in a scan. The constant stands for its envelope and the objects made from it. */
export const SCAN_BYTES = 'octet_length(payload) + coalesce(octet_length(tags), 0) + 200';

/** Each scan sees one snapshot, and returns no erased event. */
export interface LogScans {
  /** The size of scan that costs least for each event. */
  readonly scanBytes: number;
  /** How many scans it takes to keep the database busy while the reader works. A transaction reads none ahead. */
  readonly scansAhead: number;
  scan(request: ScanRequest): Promise<ScanResult>;
}

/** The log's hot paths outside any transaction. Each call checks that the log has not gone back. */
export interface LogStore extends LogScans {
  commit(commit: LogCommit): Promise<CommitOutcome>;
  /** The first `limit` events that match any of the selectors, or as many of them as fit in {@link READ_BYTES} or `maxBytes`. */
  read(selectors: readonly Selector[], limit: number, outboxOf?: string, maxBytes?: number): Promise<ReadResult>;
}

/**
 * A query for the types of a tenant's events, in order. Each is one step in an index, however many events have it.
 * `follows` says that the event `e` is of `kinds.tenant` and after a type, in the form by which that planner seeks.
 */
export function tenantTypesSql(events: string, tenant: string, follows: (type: string) => string): string {
  const after = (type: string): string =>
    `(select e.type from ${events} where ${follows(type)} and e.payload is not null order by e.tenant, e.type limit 1)`;
  return `with recursive kinds(tenant, type) as (
    select tenant, ${after("''")} from (select ${tenant} as tenant) kinds union all
    select tenant, ${after('kinds.type')} from kinds where type is not null
  ) select type from kinds where type is not null`;
}
