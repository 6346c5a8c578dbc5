import type { Executor } from '../../db/database.js';
import { pagesOf } from '../../db/keyed-pages.js';
import type { StoreTables } from '../../db/store-tables.js';
import type { DeadLetter, Selection } from './source.js';

export type ParkedEvent = StoreTables['diascope_dead_letters'];

/** An id that is not a number gives 0, which no event has. */
export function toSequence(id: string): number {
  return /^\d{1,15}$/.test(id) ? Number(id) : 0;
}

export function toDeadLetter(name: string, kind: string, parked: ParkedEvent): DeadLetter {
  const { sequence, tenant: tenantId, type, code, message } = parked;
  return { name, kind, id: String(sequence), tenantId, type, code, message, parkedAt: new Date(parked.parked_at) };
}

/** A generation's dead letters after a sequence, in log order. */
export async function selectDeadLetters(
  db: Executor,
  generation: number,
  { ids, tenantId }: Selection,
  after: number,
  limit: number,
): Promise<ParkedEvent[]> {
  if (ids?.length === 0) return [];
  let deadLetters = db.sql.selectFrom('diascope_dead_letters').selectAll().where('generation', '=', generation);
  if (ids) deadLetters = deadLetters.where('sequence', 'in', ids.map(toSequence));
  if (tenantId !== undefined) deadLetters = deadLetters.where('tenant', '=', tenantId);
  return db.all(deadLetters.where('sequence', '>', after).orderBy('sequence').limit(limit));
}

/** All of them, `limit` at a time. */
export function deadLetterPages(
  db: Executor,
  generation: number,
  selection: Selection,
  limit: number,
): AsyncGenerator<ParkedEvent[]> {
  return pagesOf(limit, (last) => selectDeadLetters(db, generation, selection, last?.sequence ?? 0, limit));
}

/** Gives the number of dead letters that still existed. */
export function deleteDeadLetters(tx: Executor, generation: number, sequences: readonly number[]): Promise<number> {
  const deadLetters = tx.sql.deleteFrom('diascope_dead_letters').where('generation', '=', generation);
  return tx.run(deadLetters.where('sequence', 'in', sequences));
}
