import type { Executor, Transaction } from '../../db/database.js';

/** Every message of a source's stream up to `position` is in the log, or parked. */
export interface SourceCursor {
  readonly position: number;
  /** By the broker's clock, a time at which the stream had that position. A stream made later is another one. */
  readonly time: number;
}

export async function loadCursor(
  db: Executor,
  name: string,
  stream: string,
): Promise<SourceCursor & { storeId: string }> {
  const { table, parameter } = db.dialect;
  const sql = `select s.store_id, coalesce(c.position, 0), coalesce(c.time, 0) from ${table('diascope_store')} s
    left join ${table('diascope_source_cursors')} c on c.name = ${parameter(1)} and c.stream = ${parameter(2)}`;
  const [[storeId, position, time]] = (await db.rows(sql, [name, stream])) as [[string, number, number]];
  return { storeId, position, time };
}

/** Any process may save what it knows: a cursor that moves back only makes some messages be read twice. */
export async function saveCursor(
  db: Transaction,
  name: string,
  stream: string,
  { position, time, storeId }: SourceCursor & { readonly storeId: string },
): Promise<void> {
  const { table, parameter } = db.dialect;
  const sql = `insert into ${table('diascope_source_cursors')} (name, stream, position, time)
    select ${[1, 2, 3, 4].map((at) => parameter(at))} from ${table('diascope_store')} where store_id = ${parameter(5)}
    on conflict (name, stream) do update set position = excluded.position, time = excluded.time returning 1`;
  await db.rows(sql, [name, stream, position, time, storeId]);
}
