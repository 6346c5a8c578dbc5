import { type Generation, liveGeneration } from '../../runner/generations.js';
import type { RebuildContext } from '../../runner/rebuild/rebuild-types.js';
import { retireBuilding } from '../../runner/rebuild/swap.js';
import { repairTenant } from '../rebuild/rebuild-tenant.js';
import type { TableModel } from '../table-model.js';
import { readPurges } from './purge-log.js';

/**
 * A retry applies an event after the purges that a rebuild puts behind it, and the two orders give different rows. So
 * a tenant with such an event is folded again. `earliest` has the lowest retried sequence of each tenant.
 */
export async function repeatPurges(
  model: TableModel,
  { db, signal }: RebuildContext,
  generation: Generation,
  earliest: ReadonlyMap<string, number>,
): Promise<void> {
  const purgedAt = (await readPurges(db, model.name)).at(-1)?.position ?? 0;
  const tenants = [...earliest].filter(([, sequence]) => sequence <= purgedAt);
  if (tenants.length === 0) return;
  const isLive = await db.transaction(async (tx) => {
    await tx.lockSchema();
    if ((await liveGeneration(tx, model.name))?.id === generation.id) return true;
    if (generation.state === 'building') await retireBuilding(tx, model);
    return false;
  });
  for (const [tenant] of isLive ? tenants : []) await repairTenant(db, { model, tenant, signal });
}
