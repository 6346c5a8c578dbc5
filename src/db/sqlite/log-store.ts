import { DOCUMENTS, type DocumentRecord, documentKey, splitRecords } from '../document-rows.js';
import { DIVERGED, headMarkSql, markSql } from '../history.js';
import {
  type CommitOutcome,
  EVENT_COLUMNS,
  type EventRow,
  type LogCommit,
  type MarkedPosition,
  READ_BYTES,
  type ReadResult,
  SCAN_BYTES,
  type ScanRequest,
  type ScanResult,
  type Selector,
  scanFields,
} from '../log-store.js';
import { stampSql } from '../stamps.js';
import type { Connection } from './connection.js';
import { dialect } from './dialect.js';
import { deleteRows, insertInto, writeRows } from './row-access.js';

const POSITION = `
  select store_id as storeId, (select coalesce(max(sequence), 0) from diascope_events) as head,
    ${headMarkSql(dialect)} as mark
  from diascope_store`;

const AT_POSITION = `from diascope_store where store_id = ? and ${markSql(dialect, '?')} = ?`;
const HAS_POSITION = `select 1 ${AT_POSITION}`;

const IN_OUTBOX = 'select 1 from diascope_outbox where tenant = ? and position is not null limit 1';

const STATE = `select store_id, rules, (select coalesce(max(sequence), 0) from diascope_events) ${AT_POSITION}`;

const FIND_ID = 'select 1 from diascope_events where tenant = ? and id = ?';

const VERSION = 'select version from diascope_documents where generation = ? and tenant = ? and type = ? and id = ?';

const STAMP = stampSql(dialect.table, '@stamp');

const NTH_WITH_TAG = 'select sequence from diascope_tags where hash = ? and sequence > ? order by 1 limit 1 offset 63';

const WITH_TAGS = `
  select e.sequence from diascope_tags t cross join diascope_events e on e.sequence = t.sequence
  where t.hash = @hash and t.sequence > @after and e.tenant = @tenant and e.payload is not null
    and (@types is null or e.type in (select value from json_each(@types)))
    and not exists (select 1 from json_each(@tags) where instr(e.tags, value) = 0)
  order by t.sequence limit 0 + @limit`;

const OF_TYPE = `
  select sequence from diascope_events indexed by diascope_events_by_tenant
  where tenant = ? and type = ? and sequence > ? and sequence < ? and payload is not null
  order by sequence limit 0 + ?`;

const BY_SEQUENCE = `
  select ${EVENT_COLUMNS} from diascope_events where sequence in (select value from json_each(?)) order by sequence`;

/** A scanned text of this size is still an ordinary object in V8's young generation. */
export const BYTES_PER_SCAN = 2 ** 17;

/** What {@link SCAN_BYTES} allows for an event beyond the text of its fields. */
const ENTRY_BYTES = 130;

const insertEventRows = insertInto('diascope_events', [
  'sequence',
  'time',
  'occurred_at',
  'tenant',
  'type',
  'id',
  'tags',
  'payload',
]);
const insertTags = insertInto('diascope_tags', ['hash', 'sequence']);

export function hasPosition(connection: Connection, { storeId, head, mark }: MarkedPosition): boolean {
  return connection.prepareArrays(HAS_POSITION).get(storeId, head, mark) !== undefined;
}

/** Gives the result of a read, unless the store has lost the known position by now. */
export function checked<Result extends MarkedPosition>(
  connection: Connection,
  known: MarkedPosition,
  result: Result,
): Result | typeof DIVERGED {
  const endsThere = result.head === known.head && result.mark === known.mark && result.storeId === known.storeId;
  return endsThere || hasPosition(connection, known) ? result : DIVERGED;
}

/** Call it in a write transaction of its own, and roll that back if it throws. */
export function commit(
  connection: Connection,
  request: LogCommit,
  known: MarkedPosition,
): CommitOutcome | typeof DIVERGED {
  const state = connection.prepareArrays(STATE).get(known.storeId, known.head, known.mark);
  if (!state) return DIVERGED;
  const [storeId, rules, head] = state as [string, number, number];
  const matched = request.unmatched.flatMap((selector, index) =>
    match(connection, selector, 1).length ? [index] : [],
  );
  const conflicts = request.documents.flatMap((document, index) => (isExpected(connection, document) ? [] : [index]));
  const mayStore = storeId === request.storeId && rules === request.rules && matched.length + conflicts.length === 0;
  const idTaken = mayStore
    ? !insertEvents(connection, request, head)
    : request.unusedIds.some(({ tenant, id }) => connection.prepareArrays(FIND_ID).get(tenant, id));
  if (mayStore && !idTaken && request.documents.length > 0) {
    const { written, deleted } = splitRecords(request.documents);
    writeRows(connection, DOCUMENTS, written, true);
    deleteRows(connection, DOCUMENTS, deleted);
  }
  const { stamp } = request;
  if (mayStore && !idTaken && stamp !== undefined) for (const sql of STAMP) connection.prepare(sql).run({ stamp });
  return { storeId, rules, head, idTaken, matched, conflicts };
}

/** False if an id was taken, and then none is stored. The index finds that out as it goes, which spares a search for each. */
function insertEvents(connection: Connection, { events, time, unusedIds }: LogCommit, head: number): boolean {
  const tags: [number, number][] = [];
  try {
    insertEventRows(connection, events, (event, parameters, index) => {
      const sequence = head + index + 1;
      parameters.push(sequence, time, event.occurredAt, event.tenant, event.type, event.id, event.tags, event.payload);
      for (const hash of event.tagHashes) tags.push([hash, sequence]);
    });
  } catch (error) {
    if (unusedIds.length === 0 || (error as { code?: string }).code !== 'SQLITE_CONSTRAINT_UNIQUE') throw error;
    connection.native.exec('rollback; begin');
    return false;
  }
  insertTags(connection, tags, (tag, parameters) => parameters.push(...tag));
  return true;
}

function isExpected(connection: Connection, document: DocumentRecord): boolean {
  return (connection.prepare(VERSION).pluck().get(documentKey(document)) ?? null) === document.expected;
}

export function read(
  connection: Connection,
  selectors: readonly Selector[],
  limit: number,
  outboxOf?: string,
  maxBytes = READ_BYTES,
): ReadResult {
  return connection.snapshot(() => {
    const matches = selectors.flatMap((selector) => match(connection, selector, limit + 1));
    const sequences = selectors.length > 1 ? [...new Set(matches)].sort(ascending) : matches;
    const rows = sequences.length > 0 ? rowsAt(connection, sequences.slice(0, limit), maxBytes) : [];
    const hasMore = sequences.length > rows.length;
    return { ...position(connection), rows, hasMore, outboxWaiting: peek(connection, outboxOf) };
  });
}

export function scan(connection: Connection, request: ScanRequest): ScanResult {
  const { types, tenant, after, until, maxBytes, separator, dense } = request;
  const { onePass, twoPasses } = scanStatements(request);
  const type = types?.length === 1 ? types[0] : JSON.stringify(types);
  const parameters = { type, tenant, after, until, maxBytes, share: Math.floor(maxBytes / (until - after)), separator };
  // Before the scan: an append leaves the outbox only once it is in the log.
  const outboxWaiting = peek(connection, request.outboxOf);
  const run = (sql: string): ScanResult => {
    const [storeId, head, mark, count, text, bytes] = connection.prepareArrays(sql).get(parameters) as ScannedRow;
    return {
      storeId,
      head,
      mark,
      count,
      text,
      bytes: bytes ?? (text?.length ?? 0) + count * ENTRY_BYTES,
      outboxWaiting,
    };
  };
  const page = dense ? run(onePass) : undefined;
  return page && !page.text?.includes('\0') ? page : run(twoPasses);
}

type ScannedRow = [storeId: string, head: number, mark: number, count: number, text: string | null, bytes?: number];

const scanForms = new Map<string, { readonly onePass: string; readonly twoPasses: string }>();

/** One pass does while no event is over its share of the limit. U+0000, which no stored text has, marks one that is. */
function scanStatements({ types, tenant, dense }: ScanRequest): { onePass: string; twoPasses: string } {
  const form = `${types ? types.length === 1 : 'any'} ${!tenant} ${dense}`;
  const known = scanForms.get(form);
  if (known) return known;
  const index = tenant ? 'diascope_events_by_tenant' : 'diascope_events_by_type';
  const conditions = ['sequence > @after and sequence <= @until and payload is not null'];
  if (types) conditions.push(types.length === 1 ? 'type = @type' : 'type in (select value from json_each(@type))');
  if (types && tenant) conditions.push('tenant = @tenant');
  const events = `diascope_events ${types && !dense ? `indexed by ${index}` : 'not indexed'} where ${conditions.join(' and ')}`;
  const fields = `concat_ws(@separator, ${scanFields(types && tenant ? "''" : 'tenant', types?.length === 1 ? "''" : 'type')})`;
  const statements = {
    onePass: `select * from (${POSITION}), (
      select count(*), group_concat(iif(${SCAN_BYTES} <= @share, ${fields}, char(0)), @separator) from ${events})`,
    twoPasses: `select position.*, count,
        case when bytes <= @maxBytes then (select group_concat(${fields}, @separator) from ${events}) end, bytes
      from (${POSITION}) position, (select count(*) as count, coalesce(sum(${SCAN_BYTES}), 0) as bytes from ${events})`,
  };
  scanForms.set(form, statements);
  return statements;
}

function peek(connection: Connection, tenant: string | undefined): boolean | undefined {
  return tenant === undefined ? undefined : connection.prepareArrays(IN_OUTBOX).get(tenant) !== undefined;
}

function position(connection: Connection): MarkedPosition {
  return connection.prepare(POSITION).get() as MarkedPosition;
}

function rowsAt(connection: Connection, sequences: readonly number[], maxBytes: number): EventRow[] {
  const rows: EventRow[] = [];
  let size = 0;
  for (const row of connection.prepareArrays(BY_SEQUENCE).iterate(JSON.stringify(sequences)) as Iterable<EventRow>) {
    const [, , , , , , tags, payload] = row;
    size += payload.length + (tags?.length ?? 0);
    if (size > maxBytes && rows.length > 0) break;
    rows.push(row);
  }
  return rows;
}

const ascending = (left: number, right: number): number => left - right;

/** The first `limit` sequences that match, in order. */
function match(connection: Connection, selector: Selector, limit: number): number[] {
  const { tenant, after, types, tags } = selector;
  if (tags.length > 0) {
    const hash = rarestTag(connection, selector);
    const parameters = {
      hash,
      after,
      tenant,
      limit,
      types: types && JSON.stringify(types),
      tags: JSON.stringify(tags),
    };
    return connection.prepare(WITH_TAGS).pluck().all(parameters) as number[];
  }
  const ofType = connection.prepare(OF_TYPE).pluck();
  let first: number[] = [];
  for (const type of types ?? typesOf(connection, tenant)) {
    // Only what comes before the last of a full page can still get into it.
    const found = ofType.all(tenant, type, after, first[limit - 1] ?? Number.MAX_SAFE_INTEGER, limit) as number[];
    if (found.length > 0) first = first.concat(found).sort(ascending).slice(0, limit);
  }
  return first;
}

/** The tag whose next events lie furthest apart. */
function rarestTag(connection: Connection, { tagHashes, after }: Selector): number | undefined {
  if (tagHashes.length === 1) return tagHashes[0];
  const nth = connection.prepare(NTH_WITH_TAG).pluck();
  const reaches = tagHashes.map((hash) => (nth.get(hash, after) as number | undefined) ?? Number.POSITIVE_INFINITY);
  return tagHashes[reaches.indexOf(Math.max(...reaches))];
}

function typesOf(connection: Connection, tenant: string): string[] {
  return connection.prepare(dialect.tenantTypes).pluck().all(tenant) as string[];
}
