// An erasure neither stops nor fences a generation that is being built, or frequent ones would let no rebuild end. It leaves
// a task, which the builder runs before the generation serves. A read model that cannot be recomputed by tenant takes its
// tasks live with it, in place of a generation that has the same ones.

import { sql } from 'kysely';
import { groupBy } from '../../common/group-by.js';
import type { Database, Executor } from '../../db/database.js';
import type { Generation } from '../../runner/generations.js';
import type { LogModel, TenantRecompute, TenantScope } from '../../runner/read-model.js';
import type { SwapHooks } from '../../runner/rebuild/replay.js';
import { AWAITING_SCRUB, loadTasks, NOT_BEGUN, rowKeysOf, updateTasks } from './erasure-tasks.js';
import { forgetMessages, type Holders } from './holders.js';

export function erasureSwapHooks(db: Database, holders: Holders): SwapHooks {
  return {
    before: (model, generation, signal) =>
      runTasksOf(db, holders, model, generation, (erasure, scope) => erasure.run(db, scope, signal)),
    async during(tx, model, generation) {
      await runTasksOf(tx, holders, model, generation, (erasure, scope) => erasure.runWithin(tx, scope));
    },
  };
}

async function runTasksOf(
  db: Executor,
  holders: Holders,
  { erasure }: LogModel,
  building: Generation,
  recompute: (erasure: TenantRecompute, scope: TenantScope) => Promise<void>,
): Promise<boolean> {
  const { id } = building;
  if (typeof erasure !== 'object') return false;
  const tasks = (await loadTasks(db)).filter(({ generation, state }) => generation === id && state === NOT_BEGUN);
  if (tasks.length === 0) return false;
  for (const [tenant, own] of groupBy(tasks, (task) => task.tenant)) {
    await recompute(erasure, { generation: building, tenant, erasedKeys: rowKeysOf(own) });
    await forgetMessages(db, holders, tenant);
  }
  // A batch that had read an event before its erasure may have parked it afterwards.
  // A scalar subquery seeks each event. With old statistics, PostgreSQL would join every pair.
  const isErased = sql<boolean>`(select e.payload is null from ${sql.raw(db.dialect.table('diascope_events'))} e where e.sequence = d.sequence)`;
  await db.run(db.sql.deleteFrom('diascope_dead_letters as d').where('generation', '=', id).where(isErased));
  await updateTasks(db, tasks, AWAITING_SCRUB);
  return true;
}
