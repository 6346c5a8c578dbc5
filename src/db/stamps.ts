// A write of documents alone has no sequence, and a document's version cannot tell a later write from an earlier one.
// So its commit leaves a stamp, which its token names. The store has the write for as long as it has the stamp.

import { randomInt } from 'node:crypto';
import type { Dialect } from './dialect.js';
import type { Executor } from './executor.js';

const PER_MS = 4096;
/** Longer than a token lives. A token that outlasts its stamp reads as stale. */
const KEPT_MS = 25 * 60 * 60 * 1000;
const SWEEP_EVERY = 256;

/** It starts at random, so that processes differ, and short-lived ones sweep too. */
let count = randomInt(PER_MS);

/** The commit's time, and a count that tells the commits of one millisecond apart. */
export function nextStamp(time: number): number {
  count = (count + 1) % PER_MS;
  return time * PER_MS + count;
}

/** The statements by which a commit stores its stamp, and now and then deletes more old ones than have been added. */
export function stampSql(table: Dialect['table'], stamp: string): string[] {
  const stamps = table('diascope_stamps');
  return [
    `insert into ${stamps} (stamp) values (${stamp}) on conflict do nothing`,
    `delete from ${stamps} where ${stamp} % ${SWEEP_EVERY} = 0 and stamp in (
      select stamp from ${stamps} where stamp < ${stamp} - ${KEPT_MS * PER_MS} order by stamp limit ${4 * SWEEP_EVERY})`,
  ];
}

/** Whether the store has the commit that it stamped under this ID. A reset deletes the stamps. */
export async function hasStamp(db: Executor, storeId: string, stamp: number): Promise<boolean> {
  const { table, parameter } = db.dialect;
  const sql = `select 1 from ${table('diascope_stamps')} where stamp = ${parameter(1)} and ${parameter(2)} in (
    select store_id from ${table('diascope_store')} union all select store_id from ${table('diascope_former_ids')})`;
  return (await db.rows(sql, [stamp, storeId])).length > 0;
}
