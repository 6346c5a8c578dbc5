import { setTimeout as sleep } from 'node:timers/promises';
import { type Connection, whenUnlocked } from './connection.js';

const READERS_WAIT_MS = 5000;
const RETRY_MS = 25;

/**
 * Rewrites the file, since old values outlive their rows in free pages and in the gaps of used ones, and then empties
 * the write-ahead log. False when a reader that began earlier still needs the old pages.
 */
export async function scrub({ native }: Connection): Promise<boolean> {
  // A full ANALYZE by some other tool leaves samples of index keys.
  const hasSamples = () => native.prepare("select 1 from sqlite_schema where name = 'sqlite_stat4'").get();
  await whenUnlocked(() => hasSamples() && native.exec('delete from sqlite_stat4'));
  await whenUnlocked(() => native.exec('vacuum'));
  for (let waitedMs = 0; waitedMs < READERS_WAIT_MS; waitedMs += await sleep(RETRY_MS, RETRY_MS)) {
    if ((await whenUnlocked(() => native.pragma('wal_checkpoint(truncate)', { simple: true }))) === 0) return true;
  }
  return false;
}
