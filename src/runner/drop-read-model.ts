import { sql } from 'kysely';
import { DiascopeError, unknownName } from '../common/errors.js';
import type { Database, Transaction } from '../db/database.js';
import { type Generation, generationsInUse } from './generations.js';
import type { ReadModel } from './read-model.js';
import { deleteRecord } from './rebuild/rebuild-record.js';

/** How one family of read models leaves the store. It needs no definition. */
interface Removal {
  readonly noun: string;
  readonly kinds: readonly string[];
  /** Retires one generation. `stored` has all that are of these kinds. */
  remove(tx: Transaction, generation: Generation, stored: readonly Generation[]): Promise<void>;
}

/** Removes a read model that `defined` no longer has from the store, with all that is kept under its name. */
export async function dropReadModel(
  db: Database,
  defined: readonly ReadModel[],
  name: string,
  { noun, kinds, remove }: Removal,
): Promise<void> {
  refuseDefined(defined, name);
  await db.transaction(async (tx) => {
    await tx.lockSchema();
    const stored = (await generationsInUse(tx)).filter(({ kind }) => kinds.includes(kind));
    const names = stored.map((generation) => generation.name);
    if (!names.includes(name)) throw unknownName('UNKNOWN_READ_MODEL', noun, name, names);
    for (const generation of stored) if (generation.name === name) await remove(tx, generation, stored);
    await deleteRecord(tx, name);
    for (const kept of ['diascope_listings', 'diascope_purges', 'diascope_discards', 'diascope_paused_jobs'])
      await tx.run(sql`delete from ${sql.raw(tx.dialect.table(kept))} where name = ${name}`);
  });
}

/** The next start would add what was dropped again. */
export function refuseDefined(defined: readonly { readonly name: string }[], name: string): void {
  if (defined.some((each) => each.name === name))
    throw new DiascopeError('INVALID_ARGUMENT', `The config still defines ${name}. Take it out before you drop it.`);
}
