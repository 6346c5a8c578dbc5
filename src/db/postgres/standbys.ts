import { setTimeout as sleep } from 'node:timers/promises';
import type { Executor, Standbys } from '../database.js';
import { isUnavailable } from '../database-error.js';

const POLL_MS = 25;

// A role without `pg_read_all_stats` sees nulls, and so no standby. Logical subscribers have a database, and programs
// that only copy the write-ahead log replay nothing. A standby that is alive reports every ten seconds by default.
// After a restored dump, the given position may be one of another server.
const BEHIND = `select pg_current_wal_lsn()::text from pg_stat_replication r join pg_stat_activity a using (pid)
  where a.datid is null and r.replay_lsn is not null and r.reply_time > now() - interval '30 seconds'
    and r.flush_lsn < least($1::pg_lsn, pg_current_wal_lsn()) limit 1`;

export function standbysOf(db: Executor): Standbys {
  async function ifBehind(position: string | null): Promise<string | undefined> {
    // Some hosted services have no write-ahead log of the usual kind, and refuse this.
    const rows = await db
      .rows(BEHIND, [position])
      .catch((error) => (isUnavailable(error) ? Promise.reject(error) : []));
    return rows[0]?.[0] as string | undefined;
  }
  return {
    unflushedPosition: () => ifBehind(null),
    async haveFlushed(position, waitMs, signal) {
      const deadline = performance.now() + waitMs;
      while ((await ifBehind(position)) !== undefined) {
        if (performance.now() >= deadline) return false;
        await sleep(POLL_MS, undefined, { signal });
      }
      return true;
    },
  };
}
