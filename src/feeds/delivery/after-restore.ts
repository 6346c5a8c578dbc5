// A restored ledger is ahead of its tables, which start empty. Until they have caught up they would show old states, and
// rows that seem to be gone.

import type { Database, Transaction } from '../../db/database.js';
import { readPosition } from '../../log/position.js';
import { loadCheckpoints, lowestPosition } from '../../runner/checkpoints.js';
import type { DomainSource } from '../source/domain-source.js';
import type { Stream } from './streams.js';
import { feedSql } from './tables.js';

export async function holdStreams(tx: Transaction): Promise<void> {
  const { head } = await readPosition(tx);
  await tx.run(feedSql(tx).updateTable('diascope_feed_streams').set({ progress: '{}', held_until: head }));
}

export async function isHeld(db: Database, { id, held_until }: Stream, source: DomainSource): Promise<boolean> {
  if (held_until === 0) return false;
  const generations = source.generations.split(',').map(Number);
  const checkpoints = (await loadCheckpoints(db)).filter(({ generation }) => generations.includes(generation));
  if (lowestPosition(checkpoints) < held_until) return true;
  await db.run(feedSql(db).updateTable('diascope_feed_streams').set({ held_until: 0 }).where('id', '=', id));
  return false;
}
