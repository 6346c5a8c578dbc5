// A page of appends goes into the log, and only then out of the outbox. Every event has its id by now, so a relay that
// is killed between the two, or that races another, repeats a write that changes nothing. No lock is needed.

import { hasCode, invalidEvent } from '../../common/errors.js';
import type { Database, Transaction } from '../../db/database.js';
import type { NewEvent } from '../../events/envelope.js';
import type { EventCatalog } from '../../events/event-catalog.js';
import { type Basis, findErased } from '../../log/basis.js';
import { closedTenants } from '../../log/moved-tenants.js';
import type { AppendedEvent } from '../../log/pending-write.js';
import { rangeOf, TOKEN_LIFETIME_MS } from '../../log/tokens.js';
import type { Writer } from '../../log/writer.js';
import { type Intake, park, type Refused } from '../parked.js';
import { type Outcome, writeInOrder } from '../write-in-order.js';
import { idsForToken, OUTBOX } from './outbox-claim.js';

const PAGE_APPENDS = 2000;
const PAGE_SIZE = 4 * 2 ** 20;

interface OutboxItem extends CausedAppend {
  readonly time: number;
  readonly events: readonly NewEvent[] | string;
}

/** The process that made an append may have had other definitions than the `catalog` of the one that relays it. */
export const outboxIntake = (catalog: EventCatalog): Intake<OutboxItem> => ({
  name: OUTBOX,
  kind: OUTBOX,
  read({ tenantId, time, events }) {
    if (typeof events === 'string') throw invalidEvent('The row holds no list of events with ids.');
    return {
      tenant: tenantId,
      events: events.map((event) => catalog.withDerivedTags(event)),
      times: events.map(() => time),
    };
  },
  admitted: leaveReceipt,
});

type OutboxRow = [id: string, tenant: string, time: number, events: string, size: number, storeId: string];

/** Moves the oldest appends, of one tenant or of all. `full` says that more may be waiting. */
export async function relayPage(
  db: Database,
  writer: Writer,
  tenant?: string,
): Promise<{ moved: number; full: boolean }> {
  const { table, parameter } = db.dialect;
  const sql = `
    select id, tenant, time, events, size, (select store_id from ${table('diascope_store')}) from (
      select *, sum(size) over (order by position rows unbounded preceding) - size as ahead from (
        select * from ${table('diascope_outbox')}
        where position is not null ${tenant === undefined ? '' : `and tenant = ${parameter(1)}`}
        order by position limit ${PAGE_APPENDS}
      ) oldest
    ) page where ahead < ${PAGE_SIZE} order by position`;
  const rows = (await db.rows(sql, tenant === undefined ? [] : [tenant])) as OutboxRow[];
  if (!rows[0]) return { moved: 0, full: false };
  const items = rows.map(([, tenantId, time, events]) => ({ tenantId, time, ...parse(events) }));
  const { erased, bases } = await checkCauses(db, items);
  if (erased.length > 0) {
    for (const item of erased) await leaveOut(db, writer, (rows[items.indexOf(item)] as OutboxRow)[0], item);
    return { moved: erased.length, full: true };
  }
  const { read } = outboxIntake(writer.tagged.source.catalog);
  let outcomes: Outcome[];
  try {
    outcomes = await writeInOrder(writer, items, (item) => ({ ...read(item), basis: bases.get(item) }), rows[0][5]);
  } catch (error) {
    // Since the page was read, a cause was erased or the store has lost writes, perhaps these very appends. So it is read again.
    if (hasCode(error, 'CONDITION_FAILED')) return { moved: 0, full: true };
    throw error;
  }
  await db.transaction((tx) => removeRelayed(tx, rows, items, outcomes));
  const size = rows.reduce((sum, row) => sum + row[4], 0);
  return { moved: rows.length, full: rows.length === PAGE_APPENDS || size >= PAGE_SIZE };
}

async function leaveOut(db: Database, writer: Writer, id: string, { tenantId, events }: OutboxItem): Promise<void> {
  const deleted = await db.run(db.sql.deleteFrom('diascope_outbox').where('id', '=', id));
  const ids = (events as readonly NewEvent[]).map((event) => event.id as string);
  if (deleted > 0) writer.onErased(tenantId, ids, 'causes');
}

/** Of two relays that race, only the one that deletes a row leaves its receipt or parks it. */
async function removeRelayed(
  tx: Transaction,
  rows: OutboxRow[],
  items: OutboxItem[],
  outcomes: Outcome[],
): Promise<void> {
  const { table, parameter, oneOf } = tx.dialect;
  const ids = rows.map(([id]) => id);
  const listed = oneOf('id', parameter(1), ids);
  const sql = `delete from ${table('diascope_outbox')} where ${listed.sql} returning id`;
  const deleted = new Set((await tx.rows(sql, [listed.parameter])).flat());
  const refused: Refused<OutboxItem>[] = [];
  for (const [index, id] of ids.entries()) {
    const [item, outcome] = [items[index] as OutboxItem, outcomes[index] as Outcome];
    if (!deleted.has(id)) continue;
    if ('events' in outcome) await leaveReceipt(tx, id, outcome.events);
    else {
      const type = String((item.events[0] as NewEvent | undefined)?.type ?? '');
      refused.push({ id, item: { ...item, cause: undefined }, tenant: item.tenantId, type, fault: outcome.fault });
    }
  }
  await park(tx, OUTBOX, refused);
  tx.notify('progress');
}

async function leaveReceipt(tx: Transaction, id: string, events: readonly AppendedEvent[]): Promise<void> {
  if (idsForToken(events) !== null) return;
  const { first, last } = rangeOf(events);
  const time = Date.now();
  await tx.run(tx.sql.deleteFrom('diascope_outbox_receipts').where('time', '<', time - TOKEN_LIFETIME_MS));
  await tx.run(
    tx.sql.insertInto('diascope_outbox_receipts').values({ id, first_sequence: first, last_sequence: last, time }),
  );
}

/** Its `events` are text for a row that was not made by an append. */
function parse(text: string): Pick<OutboxItem, 'events' | 'cause'> {
  try {
    const parsed: (NewEvent & Pick<CausedAppend, 'cause'>)[] = JSON.parse(text);
    if (parsed.some(({ id }) => id === undefined)) return { events: text };
    const cause = parsed[0]?.cause;
    return cause === undefined ? { events: parsed } : { events: parsed.map(({ cause: _, ...event }) => event), cause };
  } catch {
    return { events: text };
  }
}

/** A new store counts positions from 1 again, so restored appends move below 0. */
export function placeAheadOfNewAppends(tx: Transaction): Promise<void> {
  const outbox = tx.dialect.table('diascope_outbox');
  return tx.script([
    `update ${outbox} set position = position - newest - 1 from (select max(position) as newest from ${outbox}) last`,
  ]);
}

// An effect's append in the application's own transaction may commit after the effect's event, its cause, has been erased.
// That transaction cannot be refused by then, so the relay leaves the append out.

interface CausedAppend {
  readonly tenantId: string;
  /** The sequence of the event whose effect made it. */
  readonly cause?: number | undefined;
}

/** Gives the appends whose causes are erased. The others must be written with their `bases`, in case an erasure follows. */
async function checkCauses<Append extends CausedAppend>(
  db: Database,
  appends: readonly Append[],
): Promise<{ erased: Append[]; bases: Map<Append, Basis> }> {
  const bases = new Map<Append, Basis>();
  for (const append of appends)
    if (append.cause !== undefined) bases.set(append, { tenant: append.tenantId, sequences: [append.cause] });
  if (bases.size === 0) return { erased: [], bases };
  const isErased = await findErased(db, [...bases.values()]);
  // A move erases the source's copy too, and its tenant's appends must follow it. It closes the tenant first, so this is read last.
  const closed = await closedTenants(db);
  for (const append of bases.keys()) if (closed.has(append.tenantId)) bases.delete(append);
  return { erased: [...bases].flatMap(([append, basis]) => (isErased(basis) ? [append] : [])), bases };
}
