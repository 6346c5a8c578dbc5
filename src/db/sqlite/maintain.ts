import { statSync } from 'node:fs';
import type { Maintenance } from '../database.js';
import { type Connection, whenUnlocked } from './connection.js';

const STEPS = ['vacuum', 'pragma analysis_limit = 1000; analyze', 'pragma wal_checkpoint(truncate)'];

export async function maintain({ native }: Connection): Promise<Maintenance> {
  const size = (): number => statSync(native.name).size + statSync(`${native.name}-wal`).size;
  const bytesBefore = size();
  for (const step of STEPS) await whenUnlocked(() => native.exec(step));
  return { bytesBefore, bytesAfter: size() };
}
