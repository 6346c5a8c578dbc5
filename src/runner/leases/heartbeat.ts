// A process shows that it is alive by writing the database's time into a row again and again. Workers, rebuilds and
// erasures all go by that one clock, so processes whose own clocks differ still agree on who is alive.

import { type RawBuilder, sql } from 'kysely';
import type { Executor } from '../../db/database.js';

const HEARTBEAT_MS = 3000;

/** What a row stores as its last sign of life. It is 0 while nobody is at work. */
export type SignOfLife = RawBuilder<number> | 0;

export function databaseTime(db: Executor, offsetMs = 0): RawBuilder<number> {
  return sql`(${sql.raw(db.dialect.now)} + ${sql.lit(offsetMs)})`;
}

/**
 * Calls `stamp` regularly while `work` runs, and with 0 if it fails, so that others can take over at once. A stamp that
 * cannot be written is skipped: nothing that must be right depends on it.
 */
export async function withHeartbeat<Result>(
  db: Executor,
  stamp: (sign: SignOfLife) => Promise<unknown>,
  work: () => Promise<Result>,
): Promise<Result> {
  let isStamping = false;
  // Stamps that take longer than the interval would pile up, until the work got no turn.
  const beat = async (): Promise<void> => {
    if (isStamping) return;
    isStamping = true;
    await stamp(databaseTime(db)).catch(() => {});
    isStamping = false;
  };
  const heartbeat = setInterval(beat, HEARTBEAT_MS).unref();
  try {
    return await work().finally(() => clearInterval(heartbeat));
  } catch (error) {
    await stamp(0).catch(() => {});
    throw error;
  }
}
