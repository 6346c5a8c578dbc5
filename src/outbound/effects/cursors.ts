// Where each effect stands in the log. An effect's cursors are also its lock: whoever changes its queue locks them first.

import type { Database, Executor, Transaction } from '../../db/database.js';
import type { StoreTables } from '../../db/store-tables.js';
import type { Effect } from './define-effect.js';

export type Cursor = Pick<StoreTables['diascope_effect_cursors'], 'name' | 'type' | 'position'>;

/**
 * The position of a dropped effect's cursors. A worker of an older release may still run the effect. If the cursors were
 * deleted, it would take them for lost in a failover, and perform its events again.
 */
export const DROPPED = Number.MAX_SAFE_INTEGER;

export function loadCursors(db: Executor): Promise<Cursor[]> {
  const cursors = db.sql.selectFrom('diascope_effect_cursors').select(['name', 'type', 'position']);
  return db.all(cursors.where('position', '<', DROPPED).orderBy('name'));
}

/**
 * Gives the effects a cursor for each type that is new to the store. It starts at the head, or at the last event that
 * was written before the time `before`.
 */
export async function addCursors(db: Database, effects: readonly Effect[], before?: number): Promise<void> {
  if (effects.length === 0) return;
  const known = await loadCursors(db);
  const missing = effects.flatMap(({ name, types, since }) =>
    types
      .filter((type) => !known.some((cursor) => cursor.name === name && cursor.type === type))
      .map((type) => ({ name, type, since })),
  );
  if (missing.length === 0) return;
  await db.transaction(async (tx) => {
    // No restore or reset is under way, which would move the head from under the new cursors.
    await tx.lockSchema();
    const events = tx.sql.selectFrom('diascope_events').select('sequence').orderBy('sequence', 'desc').limit(1);
    const [last] = await tx.all(before === undefined ? events : events.where('time', '<', before));
    const cursors = missing.map((each) => ({ ...each, position: each.since === 'start' ? 0 : (last?.sequence ?? 0) }));
    const dropped = tx.sql.deleteFrom('diascope_effect_cursors').where('position', '=', DROPPED);
    for (const { name, type } of missing) await tx.run(dropped.where(({ and }) => and({ name, type })));
    const insert = tx.sql.insertInto('diascope_effect_cursors').values(cursors);
    await tx.run(insert.onConflict((conflict) => conflict.doNothing()));
  });
}

/** For a store whose log has been replaced by one that ends at `head`. All of that log is history to its effects. */
export async function restartCursors(tx: Transaction, head: number): Promise<void> {
  const cursors = tx.sql.updateTable('diascope_effect_cursors').where('position', '<', DROPPED);
  await tx.run(cursors.set({ position: 0 }));
  if (head > 0) await tx.run(cursors.set({ position: head }).where('since', '=', 'now'));
}

/** Locks an effect until `tx` ends. The time is the database's, so that workers need not agree on theirs. */
export async function lockEffect(
  tx: Transaction,
  name: string,
): Promise<{ cursors: Cursor[]; now: number; isPaused: boolean }> {
  const { table, parameter, now, hasOneWriter } = tx.dialect;
  const rows = (await tx.rows(
    `select type, position, ${now}, (select count(*) from ${table('diascope_paused_jobs')} p where p.name = c.name)
     from ${table('diascope_effect_cursors')} c where name = ${parameter(1)} order by type ${hasOneWriter ? '' : 'for update of c'}`,
    [name],
  )) as [string, number, number, number][];
  const cursors = rows.flatMap(([type, position]) => (position < DROPPED ? { name, type, position } : []));
  return { cursors, now: rows[0]?.[2] ?? Date.now(), isPaused: rows[0]?.[3] === 1 };
}

/** Moves those of one effect's locked cursors that stand before `position`, in the store and in `cursors`. */
export async function moveCursors(tx: Transaction, cursors: readonly Cursor[], position: number): Promise<void> {
  const { table, parameter, oneOf } = tx.dialect;
  const behind = cursors.filter((cursor) => cursor.position < position);
  if (behind.length === 0) return;
  const own = oneOf(
    'type',
    parameter(3),
    behind.map(({ type }) => type),
  );
  await tx.rows(
    `update ${table('diascope_effect_cursors')} set position = ${parameter(1)} where name = ${parameter(2)} and ${own.sql} returning 1`,
    [position, behind[0]?.name, own.parameter],
  );
  for (const cursor of behind) cursor.position = position;
}
