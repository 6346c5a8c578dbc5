import pg from 'pg';
import { DatabaseError } from '../database-error.js';
import type { Queryable } from './executor.js';
import { queryOn } from './pipeline.js';

const SLOW_MS = 5;
const REPLAN_EVERY_MS = 1000;

const ignore = (): void => {};

export function createPool(connectionString: string): pg.Pool {
  const pool = new pg.Pool({
    connectionString,
    keepAlive: true,
    // Left to the operating system, a query would wait two hours for a server that has vanished.
    keepAliveInitialDelayMillis: 10_000,
    connectionTimeoutMillis: 30_000,
    allowExitOnIdle: true,
  });
  // The pool has already dropped the idle connection that failed.
  return pool.on('error', ignore);
}

/**
 * `pg` reports a lost connection as an event, which ends the process if nothing listens: on the pool while the connection
 * is idle, and on the client while it is lent. Its queries reject in any case. The listeners stay, as the connections do.
 */
export function survivingRestarts(pool: pg.Pool): pg.Pool {
  if (pool.listeners('error').includes(ignore)) return pool;
  const heard = new WeakSet<pg.PoolClient>();
  return pool.on('error', ignore).on('acquire', (client) => {
    if (!heard.has(client)) heard.add(client.on('error', ignore));
  });
}

/** Lends `work` a connection, which is closed afterwards if it failed or `work` calls `discard`. */
export async function withClient<Result>(
  pool: pg.Pool,
  work: (client: pg.PoolClient, discard: () => void) => Promise<Result>,
): Promise<Result> {
  let broken = false;
  const discard = (): void => {
    broken = true;
  };
  // Without a listener, a connection that is lost meanwhile would end the process. A promise would add it too late:
  // the read that completes a connection may also hold its loss.
  const client = await new Promise<pg.PoolClient>((resolve, reject) => {
    pool.connect((error, lent) =>
      lent ? resolve(lent.on('error', discard)) : reject(new DatabaseError('DATABASE_UNAVAILABLE', error)),
    );
  });
  try {
    return await work(client, discard);
  } finally {
    if (!broken) client.off('error', discard);
    client.release(broken);
  }
}

/** Runs single statements, each on a connection that it borrows for `run`. */
export function onPool(
  pool: pg.Pool,
  run: (client: pg.PoolClient, config: pg.QueryConfig, discard: () => void) => Promise<pg.QueryResult> = queryOn,
): Queryable {
  return {
    query: (config) =>
      withClient(pool, async (client, discard) => {
        try {
          return await run(client, config, discard);
        } catch (error) {
          // The server may be about to close it.
          discard();
          throw error;
        }
      }),
  };
}

/**
 * As {@link onPool}. A prepared statement keeps the plan that suited its table at the time, which for a tiny table is a
 * scan, until the server next analyses it. So a connection on which one is slow makes its plans again.
 */
export function replanningWhenSlow(pool: pg.Pool): Queryable {
  const replannedAt = new WeakMap<pg.PoolClient, number>();
  return onPool(pool, async (client, config, discard) => {
    const start = performance.now();
    const result = await queryOn(client, config);
    const now = performance.now();
    if (
      config.name &&
      now - start > SLOW_MS &&
      now - (replannedAt.get(client) ?? -REPLAN_EVERY_MS) >= REPLAN_EVERY_MS
    ) {
      replannedAt.set(client, now);
      await client.query('discard plans').catch(discard);
    }
    return result;
  });
}
