import type { Executor } from '../db/database.js';
import { DiascopeError } from '../errors.js';
import { show } from '../text.js';
import { type Generation, generationsInUse } from './generations.js';

/** The live and building generations of a read model, which the store must have, though this process need not define it. */
export async function generationsNamed(db: Executor, name: string): Promise<Generation[]> {
  const all = await generationsInUse(db);
  const named = all.filter((generation) => generation.name === name);
  if (named.length > 0) return named;
  const choice = [...new Set(all.map((generation) => generation.name))].join(', ') || 'none';
  throw new DiascopeError('UNKNOWN_READ_MODEL', `No read model is named ${show(name)}. The store has: ${choice}.`);
}
