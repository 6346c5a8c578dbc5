// An effect's queue holds the events that it has taken from the log and not finished. It names them by sequence, and keeps
// none of their data. Of the events with one order key, only the first has a due time.
//
//   the log ─▶ blocked ─▶ due ─▶ claimed ─▶ performed: the row is deleted, and the next with its key is due
//          └──────────────▶ ▲       ├▶ failed, or the claim has expired: due again
//                           └───────┘└▶ failed too often: parked, and the next with its key is due

import type { Executor, Transaction } from '../../db/database.js';
import type { Row } from '../../db/row-shape.js';
import { type StoreTables, storeShape } from '../../db/store-tables.js';
import type { NewEntry } from './new-entries.js';

export type Task = StoreTables['diascope_effect_queue'];

const QUEUE = storeShape('diascope_effect_queue');
const COLUMNS = QUEUE.columns.map(({ name }) => name as keyof Task);
const CLAIMS = { ...QUEUE, columns: QUEUE.columns.filter(({ name }, slot) => slot < 2 || name === 'claim') };

export function tasksOf({ sql }: Executor, name: string) {
  return sql.selectFrom('diascope_effect_queue').where('name', '=', name);
}

export function newTask(
  name: string,
  { sequence, tenant, type, size, time }: Omit<NewEntry, 'id' | 'isSkipped' | 'entry'>,
): Task {
  return {
    name,
    sequence,
    tenant,
    type,
    size,
    order_key: null,
    due_at: time,
    claim: null,
    attempts: 0,
    outages: 0,
    code: null,
    message: null,
    parked_at: null,
    bundled: null,
  };
}

export function parked(task: Task, fault: { code: string; message: string }): Task {
  return { ...task, ...fault, order_key: null, due_at: null, claim: null, parked_at: Date.now() };
}

export async function storeTasks(tx: Transaction, tasks: readonly Task[]): Promise<void> {
  const rowOf = (task: Task): Row => COLUMNS.map((column) => task[column]);
  if (tasks.length > 0) await tx.upsertRows(QUEUE, tasks.map(rowOf));
}

export async function deleteTasks(tx: Transaction, tasks: readonly Task[]): Promise<void> {
  if (tasks.length > 0) await tx.deleteRows(QUEUE, tasks.map(keyOf));
}

/** A claimed task, and what it is to become. One that has been performed becomes nothing. */
export interface TaskChange {
  readonly task: Task;
  readonly next: Task | undefined;
}

/** Leaves out the tasks whose claims are gone: to another process, to an erasure, or with the writes that a failover lost. */
export async function applyChanges(tx: Transaction, changes: readonly TaskChange[], now: number): Promise<void> {
  if (changes.length === 0) return;
  const stored = await tx.loadRows(
    CLAIMS,
    changes.map(({ task }) => keyOf(task)),
  );
  const own = changes.filter(({ task }, index) => stored[index]?.[2] === task.claim);
  const ended = own.filter(({ next }) => !next || next.parked_at !== null).map(({ task }) => task);
  await unblockSuccessors(tx, ended, now);
  await deleteTasks(
    tx,
    own.flatMap(({ task, next }) => (next ? [] : task)),
  );
  await storeTasks(
    tx,
    own.flatMap(({ next }) => next ?? []),
  );
}

/** For tasks of one effect that are about to be deleted or parked. Each that is first of its key hands that place on. */
export async function unblockSuccessors(tx: Transaction, tasks: readonly Task[], now: number): Promise<void> {
  const firsts = tasks.filter(({ order_key, due_at }) => order_key !== null && due_at !== null);
  if (firsts.length === 0) return;
  const { name } = firsts[0] as Task;
  const { table, parameter, oneOf } = tx.dialect;
  const queue = table(QUEUE.table);
  const ended = oneOf(
    'a.sequence',
    parameter(4),
    firsts.map(({ sequence }) => sequence),
  );
  await tx.rows(
    `update ${queue} set due_at = ${parameter(1)} where name = ${parameter(2)} and sequence in (
       select (select min(b.sequence) from ${queue} b
               where b.name = a.name and b.order_key = a.order_key and b.order_key is not null and b.due_at is null)
       from ${queue} a where a.name = ${parameter(3)} and ${ended.sql}) returning 1`,
    [now, name, name, ended.parameter],
  );
}

/** Those of the order keys that some task in the queue has. */
export async function busyKeys(tx: Transaction, name: string, keys: readonly string[]): Promise<Set<string>> {
  if (keys.length === 0) return new Set();
  const { table, parameter, oneOf } = tx.dialect;
  const wanted = oneOf('order_key', parameter(2), [...new Set(keys)]);
  const sql = `select order_key from ${table(QUEUE.table)}
    where name = ${parameter(1)} and ${wanted.sql} and order_key is not null and due_at is not null`;
  return new Set((await tx.rows(sql, [name, wanted.parameter])).flat() as string[]);
}

/** For a restored store, in which nobody is working on what the backup says was claimed. */
export async function releaseClaims(tx: Transaction): Promise<void> {
  await tx.run(
    tx.sql.updateTable('diascope_effect_queue').set({ claim: null, due_at: 0 }).where('claim', 'is not', null),
  );
}

function keyOf({ name, sequence }: Task): Row {
  return [name, sequence];
}
