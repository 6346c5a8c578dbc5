// How changed rows reach the watches of every process. While a table is watched, each transaction that changes it adds an
// entry to the stream of each partition that it touched. A partition's writers hold its checkpoint's lock, so a stream's
// entries are numbered without gaps and in commit order.
//
//   unwatched ─▶ a process registers the table: its writers are fenced, and each stream gets a first entry ─▶ watched
//       ▲                                                                                                      │
//       └──────────────── the sweep removes the registration and the streams ◀─ nobody has renewed it ─────────┘
//
// A reader that misses an entry can tell, and queries again. So entries can be removed or emptied at any time.

import { randomInt } from 'node:crypto';
import { sql } from 'kysely';
import { groupBy } from '../../../common/group-by.js';
import type { Database, Executor, Transaction } from '../../../db/database.js';
import { isSameRow } from '../../../db/row-map.js';
import type { Row } from '../../../db/row-shape.js';
import { bytesOfRow } from '../../../db/wide-rows.js';
import { ALL_PARTITIONS, PARTITIONS, partitionOf } from '../../../runner/checkpoints.js';
import { generationsOf } from '../../../runner/generations.js';
import { type ChangeConsumer, type RowChange, rowOf } from '../../../runner/graph/change-set.js';
import { fenceWriters } from '../../../runner/graph/edges.js';
import type { Job } from '../../../runner/job.js';
import type { Field } from '../fold/layout.js';
import type { TablePlan } from '../fold/table-plan.js';

const REGISTRATION_MS = 60_000;
/** How long entries are kept, and how often older ones are removed. */
const SWEEP_MS = 10_000;
/** Past these, querying again is cheaper than passing the rows on. */
const MAX_ROWS_PER_TENANT = 500;
const MAX_ENTRY_BYTES = 2 ** 18;
export const ENTRIES_PER_READ = 500;

/** Only the changes that readers can see. A row that is not visible is absent. Undefined says that any row may have changed. */
export type VisibleChanges = readonly RowChange[] | undefined;

/** The values of a row's declared columns, before and after. */
type Pair = readonly [before: Row | null, after: Row | null];
type StoredChanges = readonly [columns: string[], tenants: (readonly [tenant: string, pairs: Pair[] | null])[]];

export type Entry = [stream: string, number: number, stamp: number, changes: string | null];

export function streamOf(table: string, tenant: string): string {
  return `${table} ${partitionOf(tenant, PARTITIONS)}`;
}

function streamsOf(table: string): string[] {
  return [...ALL_PARTITIONS].map((partition) => `${table} ${partition}`);
}

/** During a release, a reader has another version of the table. It finds its columns by these, as its queries do. */
function columnOf({ name, type }: Field): string {
  return `${name} ${type}`;
}

/** Records the changes of the tables that any process watches. */
export function recordChanges(planOf: (name: string) => TablePlan | undefined): ChangeConsumer {
  return async (asking, { name }) => {
    const plan = planOf(name);
    const watched = asking.sql.selectFrom('diascope_watched').select('name').where('name', '=', name);
    if (!plan || (await asking.all(watched)).length === 0) return undefined;
    return (tx, { rows }) => (rows === 'reset' ? appendReset(tx, name) : append(tx, encode(plan, rows)));
  };
}

function encode(plan: TablePlan, changes: readonly RowChange[]): [stream: string, changes: string][] {
  const fields = [...plan.layout.fields.values()];
  const shown = (row: Row | undefined): Row | null =>
    row && plan.isVisible(row) ? fields.map(({ slot }) => row[slot] ?? null) : null;
  const byTenant = groupBy(changes, (change) => rowOf(change)[0] as string);
  return [...groupBy([...byTenant], ([tenant]) => streamOf(plan.table.name, tenant))].map(([stream, tenants]) => {
    let room = MAX_ENTRY_BYTES;
    const pairsOf = (own: readonly RowChange[]): Pair[] | null => {
      if (own.length > MAX_ROWS_PER_TENANT) return null;
      const pairs = own
        .map(({ before, after }): Pair => [shown(before), shown(after)])
        .filter(([before, after]) => (before && after ? !isSameRow(before, after) : before || after));
      const bytes = pairs.flat().reduce((sum, row) => sum + bytesOfRow(row ?? []), 0);
      if (bytes > room) return null;
      room -= bytes;
      return pairs;
    };
    const stored: StoredChanges = [fields.map(columnOf), tenants.map(([tenant, own]) => [tenant, pairsOf(own)])];
    return [stream, JSON.stringify(stored)];
  });
}

/** An entry's changes, with the values at their slots, for each tenant that `isWanted`. */
export function decode(
  plan: TablePlan,
  text: string,
  isWanted: (tenant: string) => boolean,
): [tenant: string, changes: VisibleChanges][] {
  const [columns, tenants] = JSON.parse(text) as StoredChanges;
  const places = Array.from(
    plan.layout.fields.values(),
    (field) => [field.slot, columns.indexOf(columnOf(field))] as const,
  );
  const atSlots = (values: Row | null): Row | undefined => {
    if (!values) return undefined;
    const row = plan.layout.blank.slice();
    for (const [slot, place] of places) row[slot] = values[place] ?? null;
    return row;
  };
  return tenants
    .filter(([tenant]) => isWanted(tenant))
    .map(([tenant, pairs]) => [
      tenant,
      pairs?.map(([before, after]) => ({ before: atSlots(before), after: atSlots(after) })),
    ]);
}

async function append(tx: Transaction, entries: readonly (readonly [string, string | null])[]): Promise<void> {
  const { table, parameter, jsonEntries, now } = tx.dialect;
  const changes = table('diascope_changes');
  await (tx.deferring ?? tx).rows(
    `insert into ${changes} (stream, number, stamp, time, changes)
     select e.key, coalesce((select max(number) from ${changes} where stream = e.key), 0) + 1,
       cast(${parameter(1)} as bigint), ${now}, e.value
     from ${jsonEntries(parameter(2))} e returning 1`,
    [randomInt(2 ** 47), JSON.stringify(Object.fromEntries(entries))],
  );
  tx.notify('rows');
}

function appendReset(tx: Transaction, table: string): Promise<void> {
  return append(
    tx,
    streamsOf(table).map((stream) => [stream, null]),
  );
}

/**
 * From one snapshot and in order, each stream's entries from a number on. The entry with that number comes without its
 * changes. For the number 0 only the stream's last entry comes.
 */
export async function readEntries(db: Executor, from: Readonly<Record<string, number>>): Promise<Entry[]> {
  const { table, parameter, jsonEntries } = db.dialect;
  const changes = table('diascope_changes');
  const first = `coalesce(nullif(cast(e.value as bigint), 0), (select max(number) from ${changes} where stream = e.key))`;
  const entries = await db.rows(
    `select c.stream, c.number, c.stamp, case when c.number > nullif(cast(e.value as bigint), 0) then c.changes end
     from ${jsonEntries(parameter(1))} e cross join ${changes} c
     where c.stream = e.key and c.number >= ${first} limit 0 + ${parameter(2)}`,
    [JSON.stringify(from), Object.keys(from).length + ENTRIES_PER_READ],
  );
  return (entries as Entry[]).sort((a, b) => a[1] - b[1]);
}

/** False when the table is not registered. */
export async function renew(db: Executor, name: string): Promise<boolean> {
  const expires_at = sql<number>`${sql.raw(db.dialect.now)} + ${sql.lit(REGISTRATION_MS)}`;
  return (await db.run(db.sql.updateTable('diascope_watched').set({ expires_at }).where('name', '=', name))) > 0;
}

export function register(db: Database, name: string): Promise<void> {
  return db.transaction(async (tx) => {
    await fenceTable(tx, name);
    const insert = tx.sql.insertInto('diascope_watched').values({ name, expires_at: 0 });
    await tx.run(insert.onConflict((conflict) => conflict.doNothing()));
    await renew(tx, name);
    await appendReset(tx, name);
  });
}

/** Makes every watch of the store query again. */
export async function resetWatches(db: Database): Promise<void> {
  for (const { name } of await db.all(db.sql.selectFrom('diascope_watched').select('name'))) await register(db, name);
}

/** The schema's lock keeps a swap from making another generation live meanwhile. */
async function fenceTable(tx: Transaction, name: string): Promise<void> {
  await tx.lockSchema();
  const live = (await generationsOf(tx, name)).filter(({ state }) => state === 'live');
  await fenceWriters(
    tx,
    live.map(({ id }) => id),
  );
}

/** Empties the entries, whose rows may hold what has since been erased. */
export async function scrubChanges(db: Executor): Promise<void> {
  await db.run(db.sql.updateTable('diascope_changes').set({ changes: null }).where('changes', 'is not', null));
}

/** Removes expired registrations and old entries. A stream keeps its last entry, emptied, to number the next from. */
export async function sweep(db: Database): Promise<void> {
  const now = sql.raw<number>(db.dialect.now);
  const hasExpired = sql<boolean>`expires_at < ${now}`;
  // A registered table always has entries.
  if ((await db.all(db.sql.selectFrom('diascope_changes').select('number').limit(1))).length === 0) return;
  for (const { name } of await db.all(db.sql.selectFrom('diascope_watched').select('name').where(hasExpired))) {
    await db.transaction(async (tx) => {
      await fenceTable(tx, name);
      if (await tx.run(tx.sql.deleteFrom('diascope_watched').where('name', '=', name).where(hasExpired)))
        await tx.run(tx.sql.deleteFrom('diascope_changes').where('stream', 'in', streamsOf(name)));
    });
  }
  const isOld = sql<boolean>`time < ${now} - ${sql.lit(SWEEP_MS)}`;
  const last = sql<number>`(select max(number) from ${sql.raw(db.dialect.table('diascope_changes'))} other
    where other.stream = diascope_changes.stream)`;
  await db.run(db.sql.deleteFrom('diascope_changes').where(isOld).where('number', '<', last));
  await db.run(
    db.sql.updateTable('diascope_changes').set({ changes: null }).where(isOld).where('changes', 'is not', null),
  );
}

/** Workers sweep, since the processes that watched may be gone. */
export function sweepJob(db: Database): Job {
  let sweptAt = Number.NEGATIVE_INFINITY;
  async function step(): Promise<boolean> {
    // A program may call `catchUp()` after every write.
    if (performance.now() - sweptAt < SWEEP_MS / 2) return false;
    sweptAt = performance.now();
    await sweep(db);
    return false;
  }
  return { name: 'diascope.watches', phase: 'upkeep', pollMs: SWEEP_MS, step };
}
