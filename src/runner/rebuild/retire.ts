import type { Transaction } from '../../db/database.js';
import { deleteFingerprint } from '../fingerprint/stored-fingerprint.js';
import { type Generation, generationsInUse, generationsOf } from '../generations.js';
import { inputsOf, markOutdated } from '../graph/edges.js';
import { DEAD_LETTER_TABLES } from '../parking.js';
import type { Definition, Lifecycle } from '../read-model.js';

/** Removes a generation's checkpoints, dead letters and storage, and marks its row as retired. Whoever still follows it loses the next compare-and-swap. */
export async function retire(tx: Transaction, storage: Pick<Lifecycle, 'drop'>, generation: Generation): Promise<void> {
  await tx.run(tx.sql.deleteFrom('diascope_checkpoints').where('generation', '=', generation.id));
  for (const table of [...DEAD_LETTER_TABLES, 'diascope_backlog'] as const)
    await tx.run(tx.sql.deleteFrom(table).where('generation', '=', generation.id));
  await deleteFingerprint(tx, generation.id);
  await setState(tx, generation, 'retired');
  for (const each of await generationsInUse(tx))
    if (inputsOf(each).includes(generation.id)) await markOutdated(tx, each.id);
  await storage.drop?.(tx, generation);
  tx.notify('progress');
}

/** Retires the building generations after a change that they may have missed. The caller holds `tx.lockSchema()`. */
export async function retireBuilding(tx: Transaction, model: Definition): Promise<void> {
  for (const each of await generationsOf(tx, model.name))
    if (each.state === 'building') await retire(tx, model.lifecycle, each);
}

export async function setState(tx: Transaction, { id }: Generation, state: Generation['state']): Promise<void> {
  await tx.run(tx.sql.updateTable('diascope_generations').set({ state }).where('id', '=', id));
}

/**
 * Only a rebuild applies backfilled events and purges. So a generation that starts in a store that already has some, as
 * after a restore, gets version 0. No worker follows it, and a process that defines it rebuilds it.
 */
export async function outdateIfReplayNeeded(tx: Transaction, generation?: number): Promise<void> {
  const { table } = tx.dialect;
  const has = (inputs: string): string => `exists (select 1 from ${table(inputs)} i where i.name = g.name)`;
  await tx.script([
    `update ${table('diascope_generations')} as g set version = 0
     where ${generation === undefined ? "state <> 'retired'" : `id = ${generation}`}
       and (${has('diascope_listings')} or ${has('diascope_purges')})`,
  ]);
}
