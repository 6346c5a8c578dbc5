import type { Executor } from '../db/database.js';
import type { LogPosition } from '../db/log-store.js';

export async function readPosition(db: Executor): Promise<LogPosition> {
  const { table } = db.dialect;
  const sql = `select store_id, (select coalesce(max(sequence), 0) from ${table('diascope_events')}) from ${table('diascope_store')}`;
  const [[storeId, head]] = (await db.rows(sql, [])) as [[string, number]];
  return { storeId, head };
}
