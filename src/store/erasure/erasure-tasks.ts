// A task is work that an erasure has yet to do. It is written in the transaction that erases the events, so no crash
// can lose it. Its stored states are:
//
//   owed        A generation still holds what it made of the events, or a receiver's corrections are not queued yet.
//   sending     A receiver's corrections are queued, and have not all arrived.
//   lingering   The erased values remain only in free space. The task is deleted once the files have been scrubbed.
//               If a standby lacks the erasure then, the log's task stays, with a `standby_position`, until it has it.

import { groupBy } from '../../common/group-by.js';
import type { Executor } from '../../db/database.js';
import type { StoreTables } from '../../db/store-tables.js';
import type { RowKeys } from '../../log/data-holder.js';
import type { Generation } from '../../runner/generations.js';
import { databaseTime, type SignOfLife } from '../../runner/leases/heartbeat.js';

export type ErasureTask = StoreTables['diascope_erasure_debts'];

type TaskToWrite = Omit<ErasureTask, 'active_at' | 'standby_position'> & {
  readonly active_at: SignOfLife | number;
  readonly standby_position?: string | null;
};

/** After so long without a sign of life, a worker takes over another process's tasks. */
const SILENCE_MS = 10_000;

/** A statement's parameters are limited. */
const TASKS_PER_STATEMENT = 1000;

/** The `generation` of the task for the events themselves, which needs only the scrub. */
export const THE_LOG = 0;

/** The name under which an erasure is pending while a failover could still undo it. */
export const STANDBYS = 'standbys';

/** The stored state in which a task starts. */
export const NOT_BEGUN = 'owed';

/** The change that leaves a task with only the scrub to do. A row's key may be an erased value, so the keys go now. */
export const AWAITING_SCRUB = { state: 'lingering', row_keys: null, reason: null } as const;

/** The `generation` of the task of a receiver. */
export const taskOwnerOf = (receiver: { readonly id: number }): number => -receiver.id;

/** SQL that picks the tasks of receivers that have yet to get their corrections. */
export const PENDING_FOR_FEEDS = "generation < 0 and state <> 'lingering'";

/** Starts the tasks over in a restored store, where nobody is working on them and the tables have yet to be filled. */
export async function restartTasks(db: Executor): Promise<void> {
  await db.run(db.sql.updateTable('diascope_erasure_debts').set({ state: NOT_BEGUN, active_at: 0, reason: null }));
}

/** Gives the keys of the rows that these tasks concern, or undefined when they may concern any of the tenant's. */
export function rowKeysOf(tasks: readonly ErasureTask[]): Set<string> | undefined {
  if (tasks.some(({ row_keys }) => row_keys === null)) return undefined;
  return new Set(tasks.flatMap(({ row_keys }) => JSON.parse(row_keys as string) as string[]));
}

/** Gives, by tenant, the rows of which a receiver has yet to get an erasure's corrections. */
export async function uncorrectedRows(db: Executor, id: number): Promise<Map<string, RowKeys>> {
  const tasks = (await loadTasks(db)).filter(
    (task) => task.generation === taskOwnerOf({ id }) && task.state !== 'lingering',
  );
  return new Map([...groupBy(tasks, ({ tenant }) => tenant)].map(([tenant, own]) => [tenant, rowKeysOf(own)]));
}

/** With `unattended`, it leaves out the tasks on which some process is working. */
export function loadTasks(db: Executor, { unattended = false } = {}): Promise<ErasureTask[]> {
  const all = db.sql.selectFrom('diascope_erasure_debts').selectAll().orderBy('erasure').orderBy('generation');
  return db.all(unattended ? all.where('active_at', '<', databaseTime(db, -SILENCE_MS)) : all);
}

/** The tasks of `erasures` that a generation has not begun. It reads no others, of which there may be many. */
export async function stillNotBegun(
  db: Executor,
  generation: number,
  erasures: readonly string[],
): Promise<ErasureTask[]> {
  const tasks: ErasureTask[] = [];
  const own = notBegun(db).selectAll().where('generation', '=', generation);
  for (const some of inStatements(erasures)) tasks.push(...(await db.all(own.where('erasure', 'in', some))));
  return tasks;
}

/** The first of `generations` that has yet to take in any erasure of the tenant. */
export async function firstWaiting(
  db: Executor,
  tenant: string,
  generations: readonly Generation[],
): Promise<Generation | undefined> {
  if (generations.length === 0) return undefined;
  const waiting = await db.all(notBegun(db).select('generation').distinct().where('tenant', '=', tenant));
  return generations.find(({ id }) => waiting.some(({ generation }) => generation === id));
}

function notBegun(db: Executor) {
  return db.sql.selectFrom('diascope_erasure_debts').where('state', '=', NOT_BEGUN);
}

function* inStatements<Item>(items: readonly Item[]): Generator<Item[]> {
  for (let start = 0; start < items.length; start += TASKS_PER_STATEMENT)
    yield items.slice(start, start + TASKS_PER_STATEMENT);
}

export async function addTasks(db: Executor, tasks: readonly TaskToWrite[]): Promise<void> {
  const insert = db.sql.insertInto('diascope_erasure_debts').onConflict((conflict) => conflict.doNothing());
  for (const some of inStatements(tasks)) await db.run(insert.values(some));
}

export async function updateTasks(
  db: Executor,
  tasks: readonly ErasureTask[],
  changes: Partial<TaskToWrite>,
): Promise<void> {
  for (const { erasure, generation } of tasks) {
    await db.run(
      db.sql
        .updateTable('diascope_erasure_debts')
        .set(changes)
        .where(({ and }) => and({ erasure, generation })),
    );
  }
}

export async function deleteTasks(db: Executor, tasks: readonly ErasureTask[]): Promise<void> {
  for (const { erasure, generation } of tasks) {
    await db.run(db.sql.deleteFrom('diascope_erasure_debts').where(({ and }) => and({ erasure, generation })));
  }
}
