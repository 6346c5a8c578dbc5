// The events that an effect has yet to take from the log. While they are few, it takes them in log order. When there are
// more than a claim has room for, the cursors run ahead and leave a backlog for each tenant that they pass. The tenants
// then take turns, so that one with a million events waiting delays another by one claim. A backlog is a single row.

import { groupBy } from '../../common/group-by.js';
import type { Executor, Transaction } from '../../db/database.js';
import type { EventRow } from '../../db/log-store.js';
import { type StoreTables, storeShape } from '../../db/store-tables.js';
import { LogEntry } from '../../log/log-entry.js';
import { readPosition } from '../../log/position.js';
import { type Cursor, moveCursors } from './cursors.js';

type Backlog = StoreTables['diascope_effect_backlogs'];

const BACKLOGS = storeShape('diascope_effect_backlogs');
/** How far the cursors run ahead in one claim. */
const SEQUENCES_PER_CLAIM = 50_000;
/** An event up to this size comes with its listing. A larger one is read once it is known to fit in memory. */
const LISTED_BYTES = 2048;

export interface NewEntry {
  readonly sequence: number;
  readonly tenant: string;
  readonly type: string;
  readonly id: string;
  readonly time: number;
  readonly size: number;
  readonly isSkipped: boolean;
  readonly entry: LogEntry | undefined;
}

export interface Waiting {
  /** In the order in which to take them, which keeps each tenant's own. */
  readonly entries: readonly NewEntry[];
  /** Records that the first `count` have been taken, and says whether a backlog is known to have more. */
  take(count: number): Promise<boolean>;
}

export interface WaitingRequest {
  /** The locked cursors of the types that this process performs. */
  readonly cursors: readonly Cursor[];
  readonly now: number;
  /** Events after this sequence are left alone. */
  readonly through: number;
}

/** About `limit` of the events that are next. */
export async function listWaiting(tx: Transaction, request: WaitingRequest, limit: number): Promise<Waiting> {
  const { cursors, now, through } = request;
  const backlogs = await nextBacklogs(tx, cursors, through, limit);
  const fitting = backlogs.length === 0 ? limit : 0;
  const entries = (await listNewEntries(tx, cursors, fitting + 1)).filter(({ sequence }) => sequence <= through);
  if (entries.length > fitting) {
    const { head } = await readPosition(tx);
    const until = Math.min(through, head, (entries[0] as NewEntry).sequence + SEQUENCES_PER_CLAIM);
    await addBacklogs(tx, cursors, until, now);
    return takeTurns(tx, { cursors, now, through: until }, await nextBacklogs(tx, cursors, until, limit), limit);
  }
  if (backlogs.length > 0) return takeTurns(tx, request, backlogs, limit);
  return { entries, take: (count) => moveCursors(tx, cursors, entries[count - 1]?.sequence ?? 0).then(() => false) };
}

/** The first events beyond the cursors of one effect, in log order. One statement reads them all, so none is missed. */
export async function listNewEntries(
  db: Executor,
  cursors: readonly Cursor[],
  limit: number,
  onlyTenant?: string,
): Promise<NewEntry[]> {
  if (cursors.length === 0) return [];
  const { table, parameter } = db.dialect;
  const parameters: unknown[] = [];
  const bind = (value: unknown): string => parameter(parameters.push(value));
  const columns = entryColumns(db, bind(cursors[0]?.name), bind(cursors[0]?.name));
  const pages = cursors.map(
    ({ type, position }, index) => `select * from (
      select * from ${table('diascope_events')}
      where type = ${bind(type)} and sequence > ${bind(position)} and payload is not null
      ${onlyTenant === undefined ? '' : `and tenant = ${bind(onlyTenant)}`} order by type, sequence limit ${bind(limit)}) t${index}`,
  );
  const sql = `select ${columns} from (${pages.join(' union all ')}) e order by 1 limit ${bind(limit)}`;
  return (await db.rows(sql, parameters)).map(toNewEntry);
}

/** The cursors as one tenant's events see them, which is further back where it has a backlog. */
export async function cursorsOfTenant(db: Executor, cursors: readonly Cursor[], tenant: string): Promise<Cursor[]> {
  const own = db.sql.selectFrom('diascope_effect_backlogs').selectAll().where('tenant', '=', tenant);
  const backlogs = await db.all(own.where('name', '=', cursors[0]?.name ?? ''));
  return cursors.map((cursor) => {
    const backlog = backlogs.find(({ type }) => type === cursor.type);
    return backlog ? { ...cursor, position: backlog.sequence - 1 } : cursor;
  });
}

/** How many events of the cursor's type are in a backlog or beyond the cursor. */
export async function countWaiting(db: Executor, { name, type }: Cursor): Promise<number> {
  const { table, parameter, joinNextEvents } = db.dialect;
  const sql = `select
      (select count(*) from ${table('diascope_events')} where type = c.type and sequence > c.position and payload is not null) +
      (select count(*) from ${table(BACKLOGS.table)} b ${joinNextEvents(String(Number.MAX_SAFE_INTEGER))}
       where b.name = c.name and b.type = c.type and e.sequence <= c.position)
    from ${table('diascope_effect_cursors')} c where c.name = ${parameter(1)} and c.type = ${parameter(2)}`;
  return ((await db.rows(sql, [name, type]))[0]?.[0] ?? 0) as number;
}

/** All the backlogs of the tenants whose turn it is. */
async function nextBacklogs(
  tx: Transaction,
  cursors: readonly Cursor[],
  through: number,
  limit: number,
): Promise<Backlog[]> {
  const { table, parameter, oneOf } = tx.dialect;
  const [name, types] = [cursors[0]?.name ?? '', cursors.map(({ type }) => type)];
  const [first, own] = [oneOf('type', parameter(3), types), oneOf('b.type', parameter(6), types)];
  const rows = (await tx.rows(
    `select b.tenant, b.type, b.sequence, b.turn from (select distinct tenant from (
       select tenant from ${table(BACKLOGS.table)} where name = ${parameter(1)} and sequence + 0 <= ${parameter(2)} and ${first.sql}
       order by name, turn, sequence limit ${parameter(4)}) t) t
     cross join ${table(BACKLOGS.table)} b where b.name = ${parameter(5)} and b.tenant = t.tenant and ${own.sql} order by 4, 3`,
    [name, through, first.parameter, limit, name, own.parameter],
  )) as [string, string, number, number][];
  return rows.map(([tenant, type, sequence, turn]) => ({ name, tenant, type, sequence, turn }));
}

/** Moves the cursors to `until`. A backlog that is there already grows by that alone, and keeps its turn. */
async function addBacklogs(tx: Transaction, cursors: readonly Cursor[], until: number, now: number): Promise<void> {
  const { table, parameter } = tx.dialect;
  const sql = `insert into ${table(BACKLOGS.table)} (name, tenant, type, sequence, turn)
    select cast(${parameter(1)} as text), tenant, type, min(sequence), cast(${parameter(2)} as bigint) from (
      select tenant, type, sequence from ${table('diascope_events')}
      where type = ${parameter(3)} and sequence > ${parameter(4)} and sequence <= ${parameter(5)} and payload is not null
      order by type, sequence limit ${SEQUENCES_PER_CLAIM + 1}
    ) e where true group by tenant, type on conflict do nothing returning 1`;
  for (const { name, type, position } of cursors) await tx.rows(sql, [name, now, type, position, until]);
  await moveCursors(tx, cursors, until);
}

async function takeTurns(
  tx: Transaction,
  { cursors, now, through }: WaitingRequest,
  backlogs: readonly Backlog[],
  limit: number,
): Promise<Waiting> {
  const { table, parameter, oneOf, joinNextEvents } = tx.dialect;
  const name = cursors[0]?.name;
  const tenants = [...new Set(backlogs.map(({ tenant }) => tenant))];
  const share = Math.ceil(limit / Math.max(1, tenants.length));
  const positions = new Map(cursors.map(({ type, position }) => [type, position]));
  const [chosen, own] = [
    oneOf('b.tenant', parameter(5), tenants),
    oneOf('b.type', parameter(6), [...positions.keys()]),
  ];
  // One more than a share is listed, so that each backlog knows where it goes on, or that it has ended.
  const rows = await tx.rows(
    `select ${entryColumns(tx, parameter(1), parameter(2))} from ${table(BACKLOGS.table)} b ${joinNextEvents(parameter(3))}
     where b.name = ${parameter(4)} and ${chosen.sql} and ${own.sql}`,
    [name, name, share + 1, name, chosen.parameter, own.parameter],
  );
  const listed = rows.map(toNewEntry).filter(({ sequence, type }) => sequence <= (positions.get(type) as number));
  const byTenant = groupBy(
    listed.sort((a, b) => a.sequence - b.sequence),
    ({ tenant }) => tenant,
  );
  const lists = tenants.map((tenant) => byTenant.get(tenant) ?? []);
  const entries = inRounds(lists, share).filter(({ sequence }) => sequence <= through);
  async function take(count: number): Promise<boolean> {
    const taken = new Map<string, number>();
    for (const { tenant, sequence } of entries.slice(0, count)) taken.set(tenant, sequence);
    const [going, ended]: [Backlog[], Backlog[]] = [[], []];
    for (const backlog of backlogs) {
      const last = taken.get(backlog.tenant);
      const next = byTenant
        .get(backlog.tenant)
        ?.find(({ type, sequence }) => type === backlog.type && sequence > (last ?? 0));
      if (next) going.push({ ...backlog, sequence: next.sequence, turn: last ? now + 1 : backlog.turn });
      else ended.push(backlog);
    }
    await tx.upsertRows(
      BACKLOGS,
      going.map(({ name, tenant, type, sequence, turn }) => [name, tenant, type, sequence, turn]),
    );
    await tx.deleteRows(
      BACKLOGS,
      ended.map(({ name, tenant, type }) => [name, tenant, type]),
    );
    return going.length > 0;
  }
  return { entries, take };
}

/** The first of each list, then the second of each, and so on. */
export function inRounds<Item>(lists: readonly (readonly Item[])[], rounds: number): Item[] {
  const items: Item[] = [];
  for (let round = 0; round < rounds; round++)
    for (const list of lists) if (round < list.length) items.push(list[round] as Item);
  return items;
}

/** The select list for the events `e`. It takes the effect's name twice. Most effects have no skips to look through. */
function entryColumns({ dialect }: Executor, name: string, nameAgain: string): string {
  const skips = `select 1 from ${dialect.table('diascope_effect_skips')} s where s.name =`;
  const ifSmall = (column: string): string =>
    `case when octet_length(e.payload) + coalesce(octet_length(e.tags), 0) <= ${LISTED_BYTES} then ${column} end`;
  return `e.sequence, e.tenant, e.type, e.id, e.time, e.occurred_at, ${ifSmall('e.tags')}, ${ifSmall('e.payload')},
    octet_length(e.payload), case when exists (${skips} ${name}) then (${skips} ${nameAgain} and s.tenant = e.tenant and s.id = e.id) end`;
}

function toNewEntry(selected: unknown[]): NewEntry {
  const row = selected as EventRow;
  const [sequence, tenant, type, id, time] = row;
  row[5] ??= time;
  const entry = selected[7] === null ? undefined : new LogEntry(row);
  return { sequence, tenant, type, id, time, size: selected[8] as number, isSkipped: selected[9] !== null, entry };
}
