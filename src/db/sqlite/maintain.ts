import { statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Maintenance } from '../database.js';
import { type Connection, whenUnlocked } from './connection.js';
import { mergeFullTextIndexes, rewriteFullTextIndexes } from './full-text.js';

/**
 * Gives each index of a generation's tables, unless it has statistics, those of a large table with few tenants. Without
 * any, SQLite takes a tenant for ten rows, and scans all of a tenant's rows rather than use an index.
 */
export const ASSUME_STATISTICS: readonly string[] = [
  // The first of these creates the table of statistics, and the second loads it.
  'analyze sqlite_schema',
  `insert into sqlite_stat1 (tbl, idx, stat)
  select t.name, i.name as idx, (
    select '1000000 ' || group_concat(
      case seqno when 0 then 100000 when (select max(seqno) from pragma_index_info(i.name)) then 1 else max(2, 20 / seqno) end,
      ' ' order by seqno)
    from pragma_index_info(i.name))
  from sqlite_schema t, pragma_index_list(t.name) i
  where t.type = 'table' and t.name glob 'diascope_g[0-9]*'
    and not exists (select 1 from sqlite_stat1 s where s.tbl = t.name and s.idx = i.name)`,
  'analyze sqlite_schema',
];

// SQLite never revises statistics. Those of a small table would have it scanned, however large it grew.
// A sample never sees more than its limit of one tenant's rows, and SQLite would scan a tenant that it takes for so small.
// So the second figure, the rows of one tenant, is at least a tenth of the first, the rows of the table.
const ANALYZE = `
  pragma analysis_limit = 1000;
  analyze;
  delete from sqlite_stat1 where tbl like 'diascope%' and cast(stat as integer) < 10000;
  update sqlite_stat1
  set stat = format('%d %d%s', stat, max(stat / 10, cast(rest as integer)), substr(rest, instr(rest || ' ', ' ')))
  from (select rowid as id, substr(stat, instr(stat, ' ') + 1) as rest from sqlite_stat1)
  where id = sqlite_stat1.rowid and tbl glob 'diascope_g[0-9]*'
    and (select name from pragma_index_info(idx) where seqno = 0) = 'tenant_id';
  ${ASSUME_STATISTICS.join(';')}`;

export async function maintain({ native }: Connection): Promise<Maintenance> {
  const size = (): number => statSync(native.name).size + statSync(`${native.name}-wal`).size;
  const bytesBefore = size();
  await whenUnlocked(native.transaction(() => mergeFullTextIndexes(native)).immediate);
  await whenUnlocked(() => native.exec('vacuum'));
  await whenUnlocked(native.transaction(() => native.exec(ANALYZE)).immediate);
  await whenUnlocked(() => native.exec('pragma wal_checkpoint(truncate)'));
  return { bytesBefore, bytesAfter: size() };
}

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
  await whenUnlocked(() => rewriteFullTextIndexes(native));
  await whenUnlocked(() => native.exec('vacuum'));
  for (let waitedMs = 0; waitedMs < READERS_WAIT_MS; waitedMs += await sleep(RETRY_MS, RETRY_MS)) {
    if ((await whenUnlocked(() => native.pragma('wal_checkpoint(truncate)', { simple: true }))) === 0) return true;
  }
  return false;
}
