import { setImmediate as nextTurn } from 'node:timers/promises';
import { show } from '../../common/text.js';
import type { Executor, Transaction } from '../../db/database.js';
import { READ_BYTES } from '../../db/log-store.js';
import type { Row } from '../../db/row-shape.js';
import { storeShape } from '../../db/store-tables.js';
import { leftBehindBy } from '../../log/moved-tenants.js';
import { readPosition } from '../../log/position.js';
import { hasTags } from '../../log/stored-ids.js';
import { indexTags, TAG_INDEX } from '../../log/tag-index.js';
import { loadTaggers, queuesOf } from '../../log/tagging/taggers.js';
import { skipEffects } from '../../outbound/effects/skips.js';
import { expectState, type MoveRun, mismatch, refused, updateMove, whileArriving } from './move-state.js';

const EVENTS = storeShape('diascope_events');
const BY_ID = storeShape('diascope_events', ['tenant', 'id']);
const slotOf = (column: string): number => EVENTS.columns.findIndex(({ name }) => name === column);
const [ID, TYPE, TAGS] = [slotOf('id'), slotOf('type'), slotOf('tags')];
/** Where each column of {@link EVENTS} stands in {@link BY_ID}. */
const SLOTS_BY_ID = EVENTS.columns.map((column) => BY_ID.columns.findIndex(({ name }) => name === column.name));

/** A page is one transaction under the target's log lock, for which its other tenants' writes wait. */
const PAGE_EVENTS = 2000;
/** No index lists a tenant's erased events in order, so the log itself is read, this many sequences in a statement. */
const WINDOW = 100_000;

/** Appends the tenant's events that the target lacks, erased ones too, as they are but for their sequences. */
export async function copyEvents(run: MoveRun): Promise<void> {
  const { tenant } = run;
  let { position } = await expectState(run.target.db, run, 'arriving');
  for await (const { rows, through, head } of eventPages(run, position)) {
    await whileArriving(run, async (tx, move) => {
      if (move.position !== position) throw refused(tenant, 'another process is moving it');
      await append(tx, run, rows);
      await updateMove(tx, tenant, { position: through });
    });
    position = through;
    run.report({ phase: 'copying', position, head });
  }
}

async function append(tx: Transaction, { id, tenant }: MoveRun, rows: readonly Row[]): Promise<void> {
  if (rows.length === 0) return;
  const { table, parameter, oneOf } = tx.dialect;
  // The target may have erased an earlier copy of these events, whose ids they take back.
  const ids = rows.map((row) => row[ID] as string);
  const taken = (await copiesOf(tx, tenant, ids)).flatMap((row) => (row ? [row[0] as number] : []));
  if (taken.length > 0) {
    const listed = oneOf('sequence', parameter(2), taken);
    const sql = `update ${table(EVENTS.table)} set tenant = ${parameter(1)} where ${listed.sql} and payload is null`;
    await tx.rows(`${sql} returning 1`, [`diascope.replaced ${id}`, listed.parameter]);
  }
  const { head } = await readPosition(tx);
  // The target's definitions may derive tags that the source's did not.
  const queues = queuesOf(await loadTaggers(tx));
  const tags: Row[] = [];
  const copies = rows.map((row, index) => {
    const queued = row[slotOf('payload')] === null ? undefined : queues.get(row[TYPE] as string);
    const own = (row[TAGS] as string | null) ?? '[]';
    for (const hash of [...indexTags(tenant, JSON.parse(own)).tagHashes, ...(queued ?? [])])
      tags.push([hash, head + index + 1]);
    return (queued ? row.with(TAGS, own) : row).with(0, head + index + 1);
  });
  const kept = rows.filter((row) => row[slotOf('payload')] !== null);
  await skipEffects(
    tx,
    kept.map((row) => ({ tenant, id: row[ID] as string, type: row[TYPE] as string })),
  );
  await tx.insertRows(EVENTS, copies);
  await tx.insertRows(TAG_INDEX, tags);
  tx.notify('log');
}

/** How far the copy has been compared, in the source's log and in the target's. */
export interface Checked {
  readonly position: number;
  readonly copy: number;
  readonly events: number;
}

/** Reads the copied events back, and throws unless each equals its source and stands in the same order. */
export async function checkEvents(run: MoveRun, earlier?: Checked): Promise<Checked> {
  const { tenant, target } = run;
  const move = await expectState(target.db, run, 'arriving');
  let { position, copy, events } = earlier ?? { position: 0, copy: move.began_at, events: 0 };
  const [inSource, inTarget] = [queuesOf(await loadTaggers(run.source.db)), queuesOf(await loadTaggers(target.db))];
  /** Either store may have added derived tags since the event was copied. */
  const haveSameTags = (row: Row, found: Row): boolean => {
    const [type, tags, copied] = [row[TYPE], row[TAGS], found[TAGS]] as [string, string | null, string | null];
    return (
      tags === copied || (inTarget.has(type) && hasTags(copied, tags)) || (inSource.has(type) && hasTags(tags, copied))
    );
  };
  for await (const { rows, through, head } of eventPages(run, position, move.position)) {
    const ids = rows.map((row) => row[ID] as string);
    for (const [index, found] of (await copiesOf(target.db, tenant, ids)).entries()) {
      const row = rows[index] as Row;
      const isEqual =
        found &&
        haveSameTags(row, found) &&
        row.every((value, slot) => slot === 0 || slot === TAGS || value === found[slot]);
      if (!isEqual || (found[0] as number) <= copy)
        throw mismatch(tenant, `the event ${show(ids[index])} is missing, changed or out of order`);
      copy = found[0] as number;
    }
    events += rows.length;
    position = through;
    run.report({ phase: 'checking', position, head });
  }
  return { position, copy, events };
}

/** The number of the tenant's events after a sequence, erased ones included. */
export async function countEvents(db: Executor, tenant: string, after = 0): Promise<number> {
  const { table, parameter } = db.dialect;
  const sql = `select count(*) from ${table(EVENTS.table)} where tenant = ${parameter(1)} and sequence > ${parameter(2)}`;
  return (await db.rows(sql, [tenant, after]))[0]?.[0] as number;
}

/** For each of the `sequences` that is an event of the tenant in one store, the sequence of that event in the other. */
export async function sequencesIn(
  other: Executor,
  own: Executor,
  tenant: string,
  sequences: readonly number[],
): Promise<Map<number, number>> {
  const events = (db: Executor) =>
    db.sql.selectFrom('diascope_events').select(['sequence', 'id']).where('tenant', '=', tenant);
  const found = sequences.length > 0 ? await own.all(events(own).where('sequence', 'in', sequences)) : [];
  const byId = new Map(found.map(({ id, sequence }) => [id, sequence]));
  const copies = byId.size > 0 ? await other.all(events(other).where('id', 'in', [...byId.keys()])) : [];
  return new Map(copies.map(({ id, sequence }) => [byId.get(id) as number, sequence]));
}

/** Turns a position in the source's log into the one in the target's that has the same events of the tenant before it. */
export function positionMapper(
  { tenant, source, target }: MoveRun,
  start: number,
): (position: number) => Promise<number> {
  const known = new Map<number, number>();
  return async (position) => {
    if (!known.has(position)) {
      const events = source.db.sql.selectFrom('diascope_events').select('id').where('tenant', '=', tenant);
      const last = await source.db.all(events.where('sequence', '<=', position).orderBy('sequence', 'desc').limit(1));
      const [copy] = await copiesOf(
        target.db,
        tenant,
        last.map(({ id }) => id),
      );
      known.set(position, (copy?.[0] as number | undefined) ?? start);
    }
    return known.get(position) as number;
  };
}

/**
 * Gives the rows of a removed tenant, which are all erased, to a tenant that nobody has. Sequences stay gapless, and the
 * ids are free for the tenant's return.
 */
export async function releaseIds(tx: Transaction, { id, tenant }: Pick<MoveRun, 'id' | 'tenant'>): Promise<boolean> {
  const own = tx.sql.selectFrom('diascope_events').select('sequence').where('tenant', '=', tenant);
  const page = own.where('payload', 'is', null).limit(10 * PAGE_EVENTS);
  const events = tx.sql.updateTable('diascope_events').set({ tenant: leftBehindBy(id) });
  return (await tx.run(events.where('sequence', 'in', page))) > 0;
}

async function copiesOf(
  db: Pick<Transaction, 'loadRows'>,
  tenant: string,
  ids: readonly string[],
): Promise<(Row | undefined)[]> {
  const keys = ids.map((id) => [tenant, id]);
  return (await db.loadRows(BY_ID, keys)).map((row) => row && SLOTS_BY_ID.map((slot) => row[slot] ?? null));
}

async function* eventPages(
  { tenant, source: { db } }: MoveRun,
  from: number,
  until?: number,
): AsyncGenerator<{ rows: Row[]; through: number; head: number }> {
  const { table, parameter } = db.dialect;
  // The concatenation keeps the planner off the index by id, with which every page would sort the whole tenant.
  const sql = `select sequence, coalesce(octet_length(payload), 0) + coalesce(octet_length(tags), 0) from ${table(EVENTS.table)}
    where sequence > ${parameter(1)} and sequence <= ${parameter(2)} and tenant || '' = ${parameter(3)}
    order by sequence limit ${PAGE_EVENTS}`;
  const head = until ?? (await readPosition(db)).head;
  for (let after = from; after < head; await nextTurn()) {
    const end = Math.min(head, after + WINDOW);
    const sizes = (await db.rows(sql, [after, end, tenant])) as [sequence: number, bytes: number][];
    const keys: [number][] = [];
    let bytes = 0;
    for (const [sequence, size] of sizes) {
      if (bytes >= READ_BYTES) break;
      keys.push([sequence]);
      bytes += size;
    }
    const isAll = keys.length === sizes.length && keys.length < PAGE_EVENTS;
    after = isAll ? end : (keys.at(-1) as [number])[0];
    yield { rows: (await db.loadRows(EVENTS, keys)) as Row[], through: after, head };
  }
}
