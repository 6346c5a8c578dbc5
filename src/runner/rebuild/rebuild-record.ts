// A rebuild has one row from its start to its swap. The row shows that a process is at work, and how far the backfill
// has come. Correctness never depends on its timestamp: a rebuild that is wrongly taken for dead fails, and changes
// nothing.

import { DiascopeError } from '../../common/errors.js';
import type { Database, Executor, Transaction } from '../../db/database.js';
import type { StoreTables } from '../../db/store-tables.js';
import { databaseTime, type SignOfLife, withHeartbeat } from '../leases/heartbeat.js';

const SILENCE_MS = 30_000;

type RebuildRecord = StoreTables['diascope_rebuilds'];

export async function readRecord(db: Executor, name: string): Promise<RebuildRecord | undefined> {
  return (await db.all(db.sql.selectFrom('diascope_rebuilds').selectAll().where('name', '=', name)))[0];
}

export async function writeRecord(db: Executor, name: string, changes: Partial<RebuildRecord> = {}): Promise<void> {
  const active = { active_at: databaseTime(db), ...changes };
  await db.run(
    db.sql
      .insertInto('diascope_rebuilds')
      .values({ name, bookmark: null, gathered: 0, ...active })
      .onConflict((conflict) => conflict.column('name').doUpdateSet(active)),
  );
}

export async function deleteRecord(tx: Transaction, name: string): Promise<void> {
  await tx.run(tx.sql.deleteFrom('diascope_rebuilds').where('name', '=', name));
}

/** The names of the read models that some process is rebuilding. */
function activeRebuilds(db: Executor) {
  return db.sql.selectFrom('diascope_rebuilds').select('name').where('active_at', '>', databaseTime(db, -SILENCE_MS));
}

export async function isBeingRebuilt(db: Executor, name: string): Promise<boolean> {
  return (await db.all(activeRebuilds(db).where('name', '=', name))).length > 0;
}

/** The building generations that no process is at work on. */
export async function stoppedRebuilds(db: Executor): Promise<number[]> {
  const building = db.sql.selectFrom('diascope_generations').select('id').where('state', '=', 'building');
  return (await db.all(building.where('name', 'not in', activeRebuilds(db)))).map(({ id }) => id);
}

export async function refuseDuringRebuild(db: Executor, name: string): Promise<void> {
  if (!(await isBeingRebuilt(db, name))) return;
  throw new DiascopeError(
    'REBUILD_RUNNING',
    `${name} is being rebuilt. Try again when that is done. A rebuild that was killed stops counting after half a minute.`,
  );
}

/** Shows that the read model is being rebuilt for as long as `work` takes. */
export async function whileActive<Result>(db: Database, name: string, work: () => Promise<Result>): Promise<Result> {
  const stamp = (active_at: SignOfLife): Promise<unknown> =>
    db.run(db.sql.updateTable('diascope_rebuilds').set({ active_at }).where('name', '=', name));
  await db.transaction(async (tx) => {
    // A purge holds this lock too, so one of the two sees the other.
    await tx.lockSchema();
    await writeRecord(tx, name);
  });
  return withHeartbeat(db, stamp, work);
}
