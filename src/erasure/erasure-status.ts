import type { Executor } from '../db/database.js';
import { generationsInUse } from '../runner/generations.js';
import { loadDebts } from './debts.js';
import type { ErasureStatus } from './erasure-types.js';

export async function unfinishedErasures(db: Executor): Promise<ErasureStatus[]> {
  const debts = await loadDebts(db);
  const generations = debts.length > 0 ? await generationsInUse(db) : [];
  return [...new Map(debts.map(({ erasure, tenant }) => [erasure, tenant]))].map(([id, tenantId]) => {
    const owed = debts.filter(({ erasure, state }) => erasure === id && state === 'owed');
    const names = generations
      .filter((each) => owed.some(({ generation }) => generation === each.id))
      .map(({ name }) => name);
    return { id, tenantId, pending: names.length > 0 ? names : ['files'] };
  });
}
