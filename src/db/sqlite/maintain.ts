import { statSync } from 'node:fs';
import type { Maintenance } from '../database.js';
import { ASSUME_STATISTICS } from './assumed-statistics.js';
import { type Connection, whenUnlocked } from './connection.js';

// SQLite never revises statistics. Those of a small table would have it scanned, however large it grew.
const ANALYZE = `
  pragma analysis_limit = 1000;
  analyze;
  delete from sqlite_stat1 where tbl like 'diascope%' and cast(stat as integer) < 10000;
  ${ASSUME_STATISTICS.join(';')}`;

export async function maintain({ native }: Connection): Promise<Maintenance> {
  const size = (): number => statSync(native.name).size + statSync(`${native.name}-wal`).size;
  const bytesBefore = size();
  await whenUnlocked(() => native.exec('vacuum'));
  await whenUnlocked(native.transaction(() => native.exec(ANALYZE)).immediate);
  await whenUnlocked(() => native.exec('pragma wal_checkpoint(truncate)'));
  return { bytesBefore, bytesAfter: size() };
}
