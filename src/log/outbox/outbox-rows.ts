import type { Executor, Transaction } from '../../db/database.js';

/** When the oldest committed append that has not reached the log was made, in milliseconds since 1970. */
export async function oldestInOutbox(db: Executor): Promise<number | undefined> {
  const [[time]] = (await db.rows(`select min(time) from ${db.dialect.table('diascope_outbox')}`, [])) as [
    [number | null],
  ];
  return time ?? undefined;
}

/** A new store counts positions from 1 again, so restored appends move below 0. */
export function placeAheadOfNewAppends(tx: Transaction): Promise<void> {
  const outbox = tx.dialect.table('diascope_outbox');
  return tx.script([
    `update ${outbox} set position = position - newest - 1 from (select max(position) as newest from ${outbox}) last`,
  ]);
}
