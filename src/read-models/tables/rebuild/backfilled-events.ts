// Backfilled events are those that `rebuildFrom` has listed. They are stored under the table's name and outside the
// log, so no other read model sees them. Each takes the sequence that the log's head had at the time, so under
// `version: 'log'` every later append wins over it.

import { digest } from '../../../common/digest.js';
import type { Executor, Transaction } from '../../../db/database.js';
import { keyedPages } from '../../../db/keyed-pages.js';
import type { EventRow } from '../../../db/log-store.js';
import type { Row } from '../../../db/row-shape.js';
import { storeShape } from '../../../db/store-tables.js';
import type { NewEvent } from '../../../events/envelope.js';
import { LogEntry } from '../../../log/log-entry.js';
import { toEntry, toRecord } from '../../../log/to-record.js';
import { type Mapping, mapEvent } from '../fold/event-mapping.js';
import type { EventData } from '../fold/part.js';
import type { EventTable } from '../store/stored-table.js';

const BACKFILLED = storeShape('diascope_listings');
const [POSITION, TYPE, TAGS, PAYLOAD] = [4, 5, 9, 10];

export interface BackfilledEvent {
  readonly entry: LogEntry;
  /** A later event with the same identity, which means the same type, keys and versions, replaces this one. */
  readonly identity: string;
  readonly isOrderedByLog: boolean;
}

/**
 * A table's rules without its deltas, which a backfill would count twice. A backfilled event is never parked for a tie.
 */
export function withoutDeltas(mappings: ReadonlyMap<string, readonly Mapping[]>): Map<string, Mapping[]> {
  const forBackfill = (all: readonly Mapping[]): Mapping[] =>
    all.filter(({ rule }) => rule.kind !== 'delta').map((mapping) => ({ ...mapping, parksTies: false }));
  const kept = [...mappings].map(([type, all]) => [type, forBackfill(all)] as const);
  return new Map(kept.filter(([, some]) => some.length > 0));
}

/** Undefined for an event that feeds no rule of the table but deltas. It throws if one refuses it. */
export function toBackfilled(
  model: EventTable,
  tenant: string,
  event: NewEvent,
  position: number,
): BackfilledEvent | undefined {
  const now = Date.now();
  const entry = toEntry(toRecord(tenant, event, now), position, now);
  const { type } = entry;
  const mappings = model.backfillMappings.get(type);
  if (!mappings) return undefined;
  let isOrderedByLog = false;
  const targets = mappings.map((mapping) => {
    const { event, lookup, part } = mapping;
    const data = entry.data(event) as EventData;
    const row = mapEvent(mapping, data, entry)?.row;
    if (!row) return undefined;
    const version = model.plan.table.groups[part.name]?.version;
    isOrderedByLog ||= version === 'log';
    const key = row.slice(1, (lookup?.layout ?? model.plan.layout).keyLength);
    // Every minimum or maximum counts, so one replaces only another with the same values.
    if (version === undefined) return [...key, part.name, part.columns?.map(({ valueSlot }) => row[valueSlot])];
    // Patches of one type may supply different columns.
    const supplied =
      mapping.rule.kind === 'patch' ? part.columns?.filter(({ start }) => row[start] !== null) : undefined;
    const columns = supplied?.map(({ column }) => column).sort() ?? [];
    return [...key, part.name, version === 'log' ? null : Number(data[version]), ...columns];
  });
  const first = targets.find((target) => target !== undefined);
  if (!first) return undefined;
  // The identity starts with the key, so that events are read back nearly in the order in which their rows are stored.
  const start = String(first[0]).slice(0, 36).toWellFormed();
  return { entry, identity: `${start} ${digest(JSON.stringify([type, targets]), 22)}`, isOrderedByLog };
}

/** `purge` is the number of the table's last purge. An event that is backfilled again unchanged keeps its times. */
export async function storeBackfilled(
  tx: Transaction,
  name: string,
  purge: number,
  page: readonly BackfilledEvent[],
): Promise<void> {
  const events = [...new Map(page.map((each) => [each.identity, each])).values()];
  const rows = events.map(({ identity, entry }): Row => {
    const { tenantId, sequence, type, id, time, occurredAtMs, tags, payload } = entry;
    return [name, tenantId, identity, purge, sequence, type, id, time.getTime(), occurredAtMs, tags, payload];
  });
  const stored = await tx.loadRows(BACKFILLED, rows);
  const changed = rows.flatMap((row, index) => {
    const before = stored[index];
    if (!before || before[PAYLOAD] !== row[PAYLOAD] || before[TAGS] !== row[TAGS]) return [row];
    return events[index]?.isOrderedByLog ? [[...row.slice(0, TYPE), ...before.slice(TYPE)]] : [];
  });
  await tx.upsertRows(BACKFILLED, changed);
}

/** The numbers of the purges after which events were backfilled, with 0 for the time before the first. */
export async function backfilledAfterPurges(db: Executor, name: string, tenant: string | undefined): Promise<number[]> {
  const { table, parameter } = db.dialect;
  const sql = `select distinct purge from ${table(BACKFILLED.table)} where name = ${parameter(1)}`;
  if (tenant === undefined) return (await db.rows(sql, [name])).flat() as number[];
  return (await db.rows(`${sql} and tenant = ${parameter(2)}`, [name, tenant])).flat() as number[];
}

export async function* backfilledEntries(
  db: Executor,
  name: string,
  tenant: string | undefined,
  purge: number,
): AsyncGenerator<LogEntry[]> {
  for await (const page of backfilledPages(db, name, tenant, `purge = ${purge}`)) yield page.map(entryOf);
}

function entryOf(row: Row): LogEntry {
  return new LogEntry([row[POSITION], row[1], ...row.slice(TYPE)] as EventRow);
}

/** Deletes the matching backfilled events of one tenant or of all, and gives their number. */
export async function eraseBackfilled(
  tx: Transaction,
  name: string,
  tenant: string | undefined,
  matches: (entry: LogEntry) => boolean = () => true,
): Promise<number> {
  let count = 0;
  for await (const page of backfilledPages(tx, name, tenant)) {
    const matching = page.filter((row) => matches(entryOf(row)));
    await tx.deleteRows(BACKFILLED, matching);
    count += matching.length;
  }
  return count;
}

function backfilledPages(db: Executor, name: string, tenant: string | undefined, where?: string): AsyncIterable<Row[]> {
  return keyedPages(db, BACKFILLED, { prefix: tenant === undefined ? [name] : [name, tenant], where, measured: true });
}
