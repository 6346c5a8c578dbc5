import type { Executor } from '../database.js';
import { type Checked, DIVERGED, headMarkSql, markSql } from '../history.js';
import {
  type CommitOutcome,
  EVENT_COLUMNS,
  type EventRecord,
  type EventRow,
  type LogCommit,
  type MarkedPosition,
  READ_BYTES,
  type ReadResult,
  type ScanRequest,
  type ScanResult,
  type Selector,
} from '../log-store.js';
import { binaryArray } from './binary-array.js';
import { dialect } from './dialect.js';

export const BYTES_PER_SCAN = 2 ** 20;

const parameters = (length: number): string[] => Array.from({ length }, (_, index) => `$${index + 1}`);
const COMMIT = `select * from diascope.diascope_commit(${parameters(28)})`;
const COMMIT_ONE = `select diascope.diascope_commit_one(${parameters(15)})`;

const DOCUMENT_TEXTS = ['tenant', 'type', 'id', 'expected', 'version', 'payload'] as const;

const newestInOutbox = (tenant: string): string =>
  `(select max(position) from diascope.diascope_outbox where tenant = ${tenant} and position is not null)`;

const SIZE = 'octet_length(payload) + coalesce(octet_length(tags), 0)';

// The last sequence that fits. Running totals are slow, and only the rare page that is too large needs them.
const LAST_FITTING = `(
  select case when sum(${SIZE}) <= $6::bigint then max(sequence) else greatest(min(sequence), (
    select max(sequence) from (select sequence, sum(${SIZE}) over (order by sequence) as total from page) totals
    where total <= $6::bigint)) end
  from page)`;

// The position is the row with sequence 0, in the shape of an event. In place of tags it has the number of matches, and
// in place of an id the head's mark. It is missing if the store does not have the known position.
const readSql = (peek: string): string => `
  with page as materialized (select * from diascope.diascope_read($1, $2))
  select ${EVENT_COLUMNS} from page where sequence <= ${LAST_FITTING}
  union all
  select 0, store_id, null, ${headMarkSql(dialect)}::text, (select coalesce(max(sequence), 0) from diascope.diascope_events), ${peek},
    (select count(*) from page)::text, null
  from diascope.diascope_store where store_id = $3 and ${markSql(dialect, '$4')} = $5
  order by 1`;
const [READ, READ_AND_PEEK] = [readSql('null'), readSql(newestInOutbox('$7'))];

const scanSql = (peek: string): string => `select *, ${peek} from diascope.diascope_scan(${parameters(9)})`;
const [SCAN, SCAN_AND_PEEK] = [scanSql('null'), scanSql(newestInOutbox('$10'))];

const valuesOf = ({ storeId, head, mark }: MarkedPosition): unknown[] => [storeId, head, mark];

export function commit(
  db: Executor,
  request: LogCommit,
  origin: string,
  known: MarkedPosition,
): Checked<CommitOutcome> {
  const { events, unmatched, documents, stamp } = request;
  const isLone = events.length === 1 && unmatched.length + documents.length === 0 && stamp === undefined;
  return isLone ? commitOne(db, request, origin, known) : commitAll(db, request, origin, known);
}

async function commitOne(
  db: Executor,
  request: LogCommit,
  origin: string,
  known: MarkedPosition,
): Checked<CommitOutcome> {
  const { storeId, rules, time, events, unusedIds } = request;
  const { tenant, type, id, occurredAt, tags, payload, tagHashes } = events[0] as EventRecord;
  const values = [storeId, rules, time, origin, tenant, type, id, occurredAt, tags, payload];
  const [[head]] = (await db.rows(COMMIT_ONE, [
    ...values,
    `{${tagHashes}}`,
    unusedIds.length > 0,
    ...valuesOf(known),
  ])) as [[number | null]];
  if (head === null) return commitAll(db, request, origin, known);
  return { storeId, rules, head, idTaken: false, matched: [], conflicts: [] };
}

async function commitAll(
  db: Executor,
  request: LogCommit,
  origin: string,
  known: MarkedPosition,
): Checked<CommitOutcome> {
  const { events, unusedIds, unmatched, documents } = request;
  const hashes: number[] = [];
  const offsets: number[] = [];
  for (const [index, event] of events.entries()) {
    for (const hash of event.tagHashes) {
      hashes.push(hash);
      offsets.push(index + 1);
    }
  }
  const texts = <Item>(records: readonly Item[], pick: (record: Item) => string | null): Buffer | null =>
    records.length > 0 ? binaryArray('text', records.map(pick)) : null;
  const shared = (pick: (event: EventRecord) => string): Buffer | null =>
    texts(events.every((event) => pick(event) === pick(events[0] as EventRecord)) ? events.slice(0, 1) : events, pick);
  const integers = (values: readonly (number | null)[]): Buffer | null =>
    values.length > 0 ? binaryArray('bigint', values) : null;

  const [outcome] = await db.rows(COMMIT, [
    request.storeId,
    request.rules,
    request.time,
    origin,
    shared((event) => event.tenant),
    shared((event) => event.type),
    texts(events, (event) => event.id),
    events.some((event) => event.occurredAt !== null) ? integers(events.map((event) => event.occurredAt)) : null,
    shared((event) => event.tags ?? ''),
    texts(events, (event) => event.payload),
    integers(hashes),
    integers(offsets),
    texts(unusedIds, (event) => event.tenant),
    texts(unusedIds, (event) => event.id),
    unmatched.length > 0 ? JSON.stringify(unmatched) : null,
    integers(unmatched.map(({ tagHashes }) => tagHashes[0] ?? null)),
    integers(unmatched.map(({ after }) => after)),
    integers(documents.map((document) => document.generation)),
    ...DOCUMENT_TEXTS.map((field) => texts(documents, (document) => document[field])),
    request.stamp ?? null,
    ...valuesOf(known),
  ]);
  const [storeId, rules, head, idTaken, ...lists] = outcome as [
    string | null,
    number,
    number,
    boolean,
    ...(string | null)[],
  ];
  if (storeId === null) return DIVERGED;
  const [matched, conflicts] = lists.map((list) => (list ? JSON.parse(list) : []));
  return { storeId, rules, head, idTaken, matched, conflicts };
}

export async function read(
  db: Executor,
  known: MarkedPosition,
  selectors: readonly Selector[],
  limit: number,
  outboxOf?: string,
  maxBytes = READ_BYTES,
): Checked<ReadResult> {
  const values = [JSON.stringify(selectors), limit + 1, ...valuesOf(known), maxBytes];
  const rows = (await (outboxOf ? db.rows(READ_AND_PEEK, [...values, outboxOf]) : db.rows(READ, values))) as EventRow[];
  if (rows[0]?.[0] !== 0) return DIVERGED;
  const [, storeId, , mark, head, waiting, matches] = rows.shift() as EventRow;
  if (rows.length > limit) rows.pop();
  const hasMore = Number(matches) > rows.length;
  return { storeId, head, mark: Number(mark), rows, hasMore, outboxWaiting: outboxOf ? waiting !== null : undefined };
}

/** A transaction has checked its position already, and so passes no `known`. */
export async function scan(
  db: Executor,
  known: MarkedPosition | undefined,
  { types, tenant = null, after, until, maxBytes, separator, outboxOf }: ScanRequest,
): Checked<ScanResult> {
  const values = [types, after, until, maxBytes, separator, tenant, ...(known ? valuesOf(known) : [null, null, null])];
  const [result] = await (outboxOf ? db.rows(SCAN_AND_PEEK, [...values, outboxOf]) : db.rows(SCAN, values));
  const [storeId, head, mark, count, bytes, text, waiting] = result as [
    string | null,
    number,
    number,
    number,
    number,
    string | null,
    unknown,
  ];
  if (storeId === null) return DIVERGED;
  return { storeId, head, mark, count, bytes, text, outboxWaiting: outboxOf ? waiting !== null : undefined };
}
