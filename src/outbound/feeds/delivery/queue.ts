import type { Executor, Transaction } from '../../../db/database.js';
import type { StoreTables } from '../../../db/store-tables.js';
import { storeShape } from '../../../db/store-tables.js';
import { newEventId } from '../../../log/event-id.js';

/** The most keys in one item. */
export const PAGE_SIZE = 1000;

export type QueueKind = StoreTables['diascope_feed_queue']['kind'];

/** The stored kind of an item whose records are in the ledger, and have yet to reach the receiver. */
export const UNDELIVERED = 'owed';

export interface QueueItem {
  readonly id: string;
  readonly kind: QueueKind;
  readonly attempts: number;
  readonly keys: readonly string[];
  /** The keys that are left for later, when an item's rows are too wide to read at once. */
  readonly rest?: readonly string[];
}

const QUEUE = storeShape('diascope_feed_queue');

/** Adds keys to a stream's queue, and gives the items' ids. A key is JSON, so it has no line break. */
export async function enqueue(
  tx: Transaction,
  stream: number,
  kind: QueueKind,
  keys: readonly string[],
  { attempts = 0, dueAt = 0 } = {},
): Promise<string[]> {
  const rows = Array.from({ length: Math.ceil(keys.length / PAGE_SIZE) }, (_, page) => {
    const own = keys.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE);
    return [stream, newEventId(Date.now()), kind, own.length, attempts, dueAt, own.join('\n')];
  });
  await tx.insertRows(QUEUE, rows);
  return rows.map(([, id]) => id as string);
}

/** The oldest items that are due, up to about `limit` keys. They stay queued. */
export async function peek(
  db: Executor,
  stream: number,
  except: readonly string[],
  limit: number,
): Promise<QueueItem[]> {
  const queue = db.sql.selectFrom('diascope_feed_queue').where('stream', '=', stream);
  const due = await db.all(queue.select(['id', 'size']).where('due_at', '<=', Date.now()).orderBy('id').limit(200));
  let room = Math.max(limit, PAGE_SIZE);
  const ids = due
    .filter(({ id }) => !except.includes(id))
    .filter(({ size }) => {
      room -= size;
      return room >= 0;
    })
    .map(({ id }) => id);
  if (ids.length === 0) return [];
  const items = await db.all(queue.select(['id', 'kind', 'attempts', 'keys']).where('id', 'in', ids).orderBy('id'));
  return items.map((item) => ({ ...item, keys: item.keys.split('\n') }));
}

/** Gives the keys of those items that were still there, one text for each. */
export async function dequeue(tx: Transaction, stream: number, ids: readonly string[]): Promise<string[]> {
  if (ids.length === 0) return [];
  const items = tx.sql.deleteFrom('diascope_feed_queue').where('stream', '=', stream).where('id', 'in', ids);
  return (await tx.all(items.returning('keys'))).map(({ keys }) => keys);
}

/** Takes the keys of an item that was read in part out of the queue, and leaves it the rest. */
export async function shorten(tx: Transaction, stream: number, { id, rest = [] }: QueueItem): Promise<void> {
  const item = tx.sql.updateTable('diascope_feed_queue').where('stream', '=', stream).where('id', '=', id);
  await tx.run(item.set({ keys: rest.join('\n'), size: rest.length }));
}

/** Whether something of these streams has failed, and waits for another attempt. */
export async function hasFailedItems(db: Executor, streams: readonly number[]): Promise<boolean> {
  const items = db.sql.selectFrom('diascope_feed_queue').select('id').where('stream', 'in', streams);
  return (await db.all(items.where('attempts', '>', 0).limit(1))).length > 0;
}

export async function hasItems(db: Executor, stream: number, kinds: readonly QueueKind[]): Promise<boolean> {
  const items = db.sql.selectFrom('diascope_feed_queue').select('id').where('stream', '=', stream);
  return (await db.all(items.where('kind', 'in', kinds).limit(1))).length > 0;
}

/** The ids of the items that no process has compared with the ledger yet. Each is read once, and is then gone. */
export async function unreadItems(db: Executor, stream: number): Promise<string[]> {
  const items = db.sql.selectFrom('diascope_feed_queue').select('id').where('stream', '=', stream);
  return (await db.all(items.where('kind', '!=', UNDELIVERED))).map(({ id }) => id);
}

/** The identities of the records, of one tenant or of all, that the ledger has, and the receiver may not. */
export async function undeliveredRecords(db: Executor, stream: number, tenant?: string): Promise<string[]> {
  const items = db.sql.selectFrom('diascope_feed_queue').select('keys').where('stream', '=', stream);
  const undelivered = (await db.all(items.where('kind', '=', UNDELIVERED))).flatMap(({ keys }) => keys.split('\n'));
  return undelivered.filter((identity) => tenant === undefined || JSON.parse(identity)[0] === tenant);
}

/** Makes all that waits for another attempt due now. */
export async function hurry(db: Executor, streams: readonly number[]): Promise<void> {
  const items = db.sql.updateTable('diascope_feed_queue').where('stream', 'in', streams).where('due_at', '>', 0);
  if (await hasFailedItems(db, streams)) await db.run(items.set({ due_at: 0 }));
}
