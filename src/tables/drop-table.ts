import { sql } from 'kysely';
import type { Database } from '../db/database.js';
import { DiascopeError } from '../errors.js';
import { fenceGeneration } from '../runner/checkpoints.js';
import { generationsInUse } from '../runner/generations.js';
import type { ReadModel } from '../runner/read-model.js';
import { deleteRecord } from '../runner/rebuild/rebuild-record.js';
import { retire } from '../runner/rebuild/swap.js';
import { show } from '../text.js';
import { rollupsOf, sourceName } from './rollups/steps.js';
import { dropStorage } from './store/generation-storage.js';
import { storedSqlName } from './store/table-shape.js';

const KINDS = ['table', 'rollup', 'store-table'];

/** Removes a table or a rollup that `defined` no longer has from the store, with all that is kept under its name. */
export async function dropTable(db: Database, defined: readonly ReadModel[], name: string): Promise<void> {
  if (defined.some((model) => model.name === name)) {
    throw new DiascopeError('INVALID_ARGUMENT', `The config still defines ${name}. Take it out before you drop it.`);
  }
  await db.transaction(async (tx) => {
    const { table } = tx.dialect;
    await tx.lockSchema();
    const stored = (await generationsInUse(tx)).filter(({ kind }) => KINDS.includes(kind));
    const own = stored.filter((generation) => generation.name === name);
    if (own.length === 0) {
      const choice = [...new Set(stored.map((generation) => generation.name))].join(', ') || 'none';
      throw new DiascopeError('UNKNOWN_READ_MODEL', `No table is named ${show(name)}. The store has: ${choice}.`);
    }
    for (const generation of own) {
      const [rollup] = await rollupsOf(tx, generation.id);
      if (rollup)
        throw new DiascopeError('INVALID_ARGUMENT', `${rollup.name} is a rollup of ${name}. Drop that first.`);
      // The batches that write it end before its tables are locked.
      const keeper = stored.find((each) => each.state === 'live' && each.name === sourceName(generation));
      await fenceGeneration(tx, (keeper ?? generation).id);
      if (generation.state === 'live' && generation.kind !== 'store-table')
        await tx.script([`drop view ${table(storedSqlName(generation.shape))}`]);
      await retire(tx, { drop: dropStorage }, generation);
    }
    await deleteRecord(tx, name);
    for (const kept of ['diascope_listings', 'diascope_purges', 'diascope_discards'])
      await tx.run(sql`delete from ${sql.raw(table(kept))} where name = ${name}`);
  });
}
