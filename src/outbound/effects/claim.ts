// How a process gets events to perform. New events stay in the log until somebody has room for them, and enter the queue
// already claimed, so a backlog is never copied.

import { randomUUID } from 'node:crypto';
import type { Executor, Transaction } from '../../db/database.js';
import type { EventRow } from '../../db/log-store.js';
import { describeFault } from '../../log/fault.js';
import { LogEntry } from '../../log/log-entry.js';
import { readEventsAt } from '../../log/read-entries.js';
import { bundle } from './bundles.js';
import type { Effect } from './define-effect.js';
import { type DueRequest, listDue } from './due-tasks.js';
import { listWaiting, type NewEntry } from './new-entries.js';
import { orderKeyOf } from './perform.js';
import { busyKeys, deleteTasks, newTask, parked, storeTasks, type Task, unblockSuccessors } from './queue.js';
import { deleteSkips } from './skips.js';

const BYTES_PER_CLAIM = 32 * 2 ** 20;

export interface Claimed {
  readonly task: Task;
  readonly entry: LogEntry;
}

export interface ClaimRequest extends DueRequest {
  readonly leaseMs: number;
  /** The most events to look at. Those that are blocked, skipped or parked are not claimed. */
  readonly lookAhead: number;
  /** Queued and new events take turns, and this says which begin. */
  readonly isDueFirst: boolean;
}

export interface Claim {
  readonly claimed: Claimed[];
  /** The rows that stand for several of the claimed events. */
  readonly bundles: Task[];
  /** How many other events it has moved. */
  readonly passed: number;
}

/** Claims events that are new or due for a retry. */
export async function claimEvents(tx: Transaction, effect: Effect, request: ClaimRequest): Promise<Claim> {
  const first = await claimShares(tx, effect, request);
  const room = request.room - first.claimed.length;
  if (!first.hasBacklog || first.passed > 0 || room < request.room / 2) return first;
  // Tenants with few events have left most of their shares, which go to the others.
  const { claimed, bundles, passed } = await claimShares(tx, effect, { ...request, room, lookAhead: room });
  return { claimed: [...first.claimed, ...claimed], bundles: [...first.bundles, ...bundles], passed };
}

async function claimShares(
  tx: Transaction,
  effect: Effect,
  request: ClaimRequest,
): Promise<Claim & { hasBacklog: boolean }> {
  const { name } = effect;
  const { now, leaseMs, room, lookAhead, isDueFirst } = request;
  const due = await listDue(tx, effect, request);
  const waiting = await listWaiting(tx, request, lookAhead);
  const candidates = alternate(due.tasks, waiting.entries, isDueFirst);
  const unread = candidates.filter((each) => !isNew(each) || !(each.entry || each.isSkipped));
  const read = await readEventsAt(
    tx,
    unread.map(({ sequence }) => sequence),
  );
  const entries = new Map(read.map((entry) => [entry.sequence, entry]));
  // An event that a move has handed over is a candidate twice: as a task, and as a new entry that is skipped.
  const entryOf = (each: Task | NewEntry): LogEntry | undefined => {
    if (!isNew(each)) return entries.get(each.sequence);
    return each.isSkipped ? undefined : (each.entry ?? entries.get(each.sequence));
  };
  const tasks = candidates.map((each) => (isNew(each) ? toTask(effect, each, entryOf(each)) : each));
  const keyed = tasks.filter((task, index) => task !== candidates[index] && task.order_key !== null);
  const busy = await busyKeys(
    tx,
    name,
    keyed.map(({ order_key }) => order_key as string),
  );

  const claim = randomUUID();
  const claimed: Claimed[] = [];
  const [fresh, again, unclaimed, erased]: [Task[], Task[], Task[], Task[]] = [[], [], [], []];
  const taken: NewEntry[] = [];
  let index = 0;
  for (; index < candidates.length && claimed.length < room; index++) {
    const candidate = candidates[index] as Task | NewEntry;
    const [task, entry] = [tasks[index] as Task, entryOf(candidate)];
    if (isNew(candidate)) taken.push(candidate);
    if (!entry) {
      if (!isNew(candidate)) erased.push(task);
    } else if (task.parked_at !== null) unclaimed.push(task);
    else if (isNew(candidate) && task.order_key !== null && busy.size === busy.add(task.order_key).size)
      unclaimed.push({ ...task, due_at: null });
    else {
      task.claim = claim;
      task.due_at = now + leaseMs;
      claimed.push({ task, entry });
      (isNew(candidate) ? fresh : again).push(task);
    }
  }
  const rows = bundle(fresh);
  await storeTasks(tx, [...unclaimed, ...again, ...rows]);
  await unblockSuccessors(tx, erased, now);
  await deleteTasks(tx, erased);
  const skipped = taken.filter(({ isSkipped }) => isSkipped);
  await deleteSkips(tx, name, skipped);
  due.take(index - taken.length);
  const hasBacklog = await waiting.take(taken.length);
  const passed = unclaimed.length + erased.length + skipped.length;
  return { claimed, bundles: rows.filter(({ bundled }) => bundled !== null), passed, hasBacklog };
}

/** Claims all the new events in one round trip if the database can and they fit, and otherwise none. */
export async function claimAtOnce(db: Executor, effect: Effect, room: number, leaseMs: number): Promise<Claimed[]> {
  const { name, types, orderBy } = effect;
  const sql = db.dialect.claimNewEvents;
  if (!sql || orderBy) return [];
  const claim = randomUUID();
  const rows = (await db.rows(sql, [name, types, room, BYTES_PER_CLAIM, claim, leaseMs])) as EventRow[];
  return rows.map((row) => {
    const [sequence, tenant, type, , time, , , payload] = row;
    const task = newTask(name, { sequence, tenant, type, time, size: Buffer.byteLength(payload) });
    return { task: { ...task, claim }, entry: new LogEntry(row) };
  });
}

/** An event whose data or order key cannot be read is parked at once, since no retry would change that. */
export function toTask(effect: Effect, fresh: NewEntry, entry: LogEntry | undefined): Task {
  const task = newTask(effect.name, fresh);
  try {
    if (entry) task.order_key = orderKeyOf(effect, entry);
    return task;
  } catch (error) {
    return parked(task, describeFault(error, 'HANDLER_FAILED'));
  }
}

function isNew(candidate: Task | NewEntry): candidate is NewEntry {
  return 'isSkipped' in candidate;
}

/**
 * Merges the two lists, keeps the order of each, and ends where their payloads would not fit in memory. Events that were
 * given back come first. After those, one tenant's many retries take at most half of a claim from the new events of others.
 */
function alternate(due: readonly Task[], fresh: readonly NewEntry[], isDueFirst: boolean): (Task | NewEntry)[] {
  const merged: (Task | NewEntry)[] = [];
  for (let [d, f, bytes] = [0, 0, 0]; (d < due.length || f < fresh.length) && bytes < BYTES_PER_CLAIM; ) {
    const isDuesTurn = due[d]?.due_at === 0 || (merged.length % 2 === 0) === isDueFirst;
    const next = (d < due.length && (isDuesTurn || f === fresh.length) ? due[d++] : fresh[f++]) as Task | NewEntry;
    merged.push(next);
    bytes += next.size;
  }
  return merged;
}

export interface Outlook {
  /** How long it is until there is an event to claim. */
  readonly waitMs: number;
  readonly isPaused: boolean;
  /** False when the store lacks some of the effect's cursors. */
  readonly isKnown: boolean;
}

/** All that an idle effect asks of the database. It reads two entries of indexes for each type, and one for the queue. */
export async function lookForWork(db: Executor, { name, types }: Effect, through: number): Promise<Outlook> {
  const { table, parameter, oneOf, now } = db.dialect;
  const [queued, own] = [oneOf('q.type', parameter(4), types), oneOf('c.type', parameter(6), types)];
  const rows = (await db.rows(
    `select coalesce(
       (select b.sequence from ${table('diascope_effect_backlogs')} b
        where b.name = c.name and b.type = c.type and b.sequence + 0 <= ${parameter(1)} limit 1),
       (select e.sequence from ${table('diascope_events')} e
             where e.type = c.type and e.sequence > c.position and e.payload is not null order by e.type, e.sequence limit 1)),
       (select q.due_at from ${table('diascope_effect_queue')} q
        where q.name = ${parameter(2)} and q.due_at is not null and q.sequence + 0 <= ${parameter(3)} and ${queued.sql}
        order by q.due_at limit 1) - ${now},
       (select count(*) from ${table('diascope_paused_jobs')} p where p.name = c.name)
     from ${table('diascope_effect_cursors')} c where c.name = ${parameter(5)} and ${own.sql}`,
    [through, name, through, queued.parameter, name, own.parameter],
  )) as [next: number | null, waitMs: number | null, paused: number][];
  const hasNew = rows.some(([next]) => next !== null && next <= through);
  const waitMs = hasNew ? 0 : (rows[0]?.[1] ?? Number.POSITIVE_INFINITY);
  return { waitMs, isPaused: rows[0]?.[2] === 1, isKnown: rows.length === types.length };
}
