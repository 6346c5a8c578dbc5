import type { Transaction } from '../../db/database.js';

/**
 * Following the log does not take in listings and purges: only a rebuild does. So a live generation that finds some from
 * before its time, as after a restore, gets version 0. Nobody follows it, and whoever defines it rebuilds it.
 */
export async function outdateKeptInputs(tx: Transaction, generation?: number): Promise<void> {
  const { table } = tx.dialect;
  const has = (inputs: string): string => `exists (select 1 from ${table(inputs)} i where i.name = g.name)`;
  await tx.script([
    `update ${table('diascope_generations')} as g set version = 0
     where ${generation === undefined ? "state <> 'retired'" : `id = ${generation}`}
       and (${has('diascope_listings')} or ${has('diascope_purges')})`,
  ]);
}
