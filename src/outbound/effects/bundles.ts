// New events without an order key enter the queue as bundles: one claimed row stands for all that a claim took of one
// tenant and type. The worker's next step deletes that row, and writes a row only for each event that is not yet performed.
// So events that succeed at once cost no row of their own. Whoever else must change such an event unbundles it first.

import { groupBy } from '../../common/group-by.js';
import type { Executor, Transaction } from '../../db/database.js';
import { storeTasks, type Task, tasksOf } from './queue.js';

/** The rows for tasks that one claim has taken from the log. */
export function bundle(tasks: readonly Task[]): Task[] {
  const rows = tasks.filter(({ order_key }) => order_key !== null);
  const unordered = tasks.filter(({ order_key }) => order_key === null);
  for (const own of groupBy(unordered, ({ tenant }) => tenant).values()) {
    for (const group of groupBy(own, ({ type }) => type).values()) {
      const size = group.reduce((largest, task) => Math.max(largest, task.size), 0);
      const others = group.slice(1).map(({ sequence }) => sequence);
      rows.push({ ...(group[0] as Task), size, bundled: others.length > 0 ? JSON.stringify(others) : null });
    }
  }
  return rows;
}

/**
 * Replaces a tenant's bundles, or these ones if their claims still stand, by a row for each event. The events that are
 * `performed` get none, and their sequences are returned.
 */
export async function unbundle(
  tx: Transaction,
  name: string,
  which: { readonly tenant: string } | readonly Task[],
  performed: ReadonlySet<number> = new Set(),
): Promise<Set<number>> {
  const recorded = new Set<number>();
  if ('length' in which && which.length === 0) return recorded;
  let bundles = tx.sql.deleteFrom('diascope_effect_queue').where('name', '=', name).where('bundled', 'is not', null);
  if ('tenant' in which) bundles = bundles.where('tenant', '=', which.tenant);
  else {
    const claims = [...new Set(which.map(({ claim }) => claim ?? ''))];
    bundles = bundles
      .where(
        'sequence',
        'in',
        which.map(({ sequence }) => sequence),
      )
      .where(({ eb, fn, val }) => eb(fn.coalesce('claim', val('')), 'in', claims));
  }
  const tasks: Task[] = [];
  for (const row of await tx.all(bundles.returningAll())) {
    for (const sequence of [row.sequence, ...othersOf(row)]) {
      if (performed.has(sequence)) recorded.add(sequence);
      else tasks.push({ ...row, sequence, bundled: null });
    }
  }
  await storeTasks(tx, tasks);
  return recorded;
}

/** How many of an effect's queued events have no row of their own. */
export async function countBundled(db: Executor, name: string): Promise<number> {
  const rows = await db.all(tasksOf(db, name).select('bundled').where('bundled', 'is not', null));
  return rows.reduce((count, row) => count + othersOf(row).length, 0);
}

function othersOf({ bundled }: Pick<Task, 'bundled'>): number[] {
  return JSON.parse(bundled ?? '[]');
}
