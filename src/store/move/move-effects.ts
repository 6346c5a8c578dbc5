// The target's effects pass over a tenant's copied events. What the source has yet to perform for the tenant, with its
// retries and dead letters, is handed over here, just before the target opens to the tenant.

import { setTimeout as sleep } from 'node:timers/promises';
import type { Executor, Transaction } from '../../db/database.js';
import { pagesOf } from '../../db/keyed-pages.js';
import { readEventsAt } from '../../log/read-entries.js';
import { unbundle } from '../../outbound/effects/bundles.js';
import { toTask } from '../../outbound/effects/claim.js';
import { lockEffect } from '../../outbound/effects/cursors.js';
import { cursorsOfTenant, listNewEntries, type NewEntry } from '../../outbound/effects/new-entries.js';
import { effectNames } from '../../outbound/effects/parked-effects.js';
import { busyKeys, deleteTasks, newTask, storeTasks, type Task, tasksOf } from '../../outbound/effects/queue.js';
import { skipEffects } from '../../outbound/effects/skips.js';
import { sequencesIn } from './move-events.js';
import type { MoveRun } from './move-state.js';

/** The payloads of a page are read together, and each may be large. */
const PAGE_SIZE = 100;
const POLL_MS = 50;

export async function carryEffects(run: MoveRun): Promise<void> {
  for (const name of await effectNames(run.source.db))
    while (!(await run.source.db.transaction((tx) => carryEffect(tx, run, name))))
      await sleep(POLL_MS, undefined, { signal: run.signal });
}

/**
 * The source's lock is held until the target has committed, so no worker there starts what has been handed over. False
 * while a handler is still running for the tenant.
 */
async function carryEffect(tx: Transaction, run: MoveRun, name: string): Promise<boolean> {
  const { tenant, source } = run;
  const { cursors: shared, now } = await lockEffect(tx, name);
  const own = tasksOf(tx, name).selectAll().where('tenant', '=', tenant);
  const isRunning = (await tx.all(own.where('claim', 'is not', null).where('due_at', '>', now).limit(1))).length > 0;
  const queued = own.orderBy('sequence').limit(PAGE_SIZE);
  if (isRunning) return false;
  await unbundle(tx, name, { tenant });
  for (let tasks = await tx.all(queued); tasks.length > 0; tasks = await tx.all(queued)) {
    await handOver(tx, run, name, tasks);
    await deleteTasks(tx, tasks);
  }
  const effect = source.config.effects?.find((each) => each.name === name);
  const cursors = await cursorsOfTenant(tx, shared, tenant);
  const pages = pagesOf<NewEntry>(PAGE_SIZE, (last) => {
    const from = cursors.map((cursor) => ({ ...cursor, position: Math.max(cursor.position, last?.sequence ?? 0) }));
    return listNewEntries(tx, from, PAGE_SIZE, tenant);
  });
  for await (const page of pages) {
    const fresh = page.filter(({ isSkipped }) => !isSkipped);
    const sequences = fresh.map(({ sequence }) => sequence);
    const entries = new Map((await readEventsAt(tx, sequences)).map((entry) => [entry.sequence, entry]));
    // Without the definition the keys cannot be told, so all of these events share one.
    const tasks = fresh.map((each) =>
      effect?.types.includes(each.type)
        ? toTask(effect, each, entries.get(each.sequence))
        : { ...newTask(name, each), order_key: run.id },
    );
    await handOver(tx, run, name, tasks);
    await skipEffects(tx, fresh, name);
  }
  return true;
}

/** Queues tasks in the target, under the sequences that their events have there. A task that it has already stays as it is. */
async function handOver(source: Executor, run: MoveRun, name: string, tasks: readonly Task[]): Promise<void> {
  if (tasks.length === 0) return;
  const sequences = tasks.map(({ sequence }) => sequence);
  await run.target.db.transaction(async (tx) => {
    await lockEffect(tx, name);
    const copies = await sequencesIn(tx, source, run.tenant, sequences);
    const held = await tx.all(
      tasksOf(tx, name)
        .select('sequence')
        .where('sequence', 'in', [...copies.values()]),
    );
    const keys = tasks.flatMap(({ order_key }) => order_key ?? []);
    const busy = await busyKeys(tx, name, keys);
    const moved = tasks.flatMap((task) => {
      const sequence = copies.get(task.sequence) as number;
      if (held.some((each) => each.sequence === sequence)) return [];
      const isBlocked = task.order_key !== null && busy.size === busy.add(task.order_key).size;
      const due_at = isBlocked || task.parked_at !== null ? null : (task.due_at ?? 0);
      return { ...task, sequence, claim: null, due_at };
    });
    await storeTasks(tx, moved);
    tx.notify('log');
  });
}
