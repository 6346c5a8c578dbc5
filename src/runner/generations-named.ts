import type { Executor } from '../db/database.js';
import { unknownName } from '../errors.js';
import { type Generation, generationsInUse } from './generations.js';

/** The live and building generations of a read model, which the store must have, though this process need not define it. */
export async function generationsNamed(db: Executor, name: string): Promise<Generation[]> {
  const all = await generationsInUse(db);
  const named = all.filter((generation) => generation.name === name);
  if (named.length > 0) return named;
  const known = all.map((generation) => generation.name);
  throw unknownName('UNKNOWN_READ_MODEL', 'stored read model', name, known);
}
