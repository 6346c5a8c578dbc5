import type { Executor, Transaction } from '../../db/database.js';
import { checkTenant } from '../../log/names.js';
import { fenceGeneration } from '../../runner/checkpoints.js';
import { ownLiveGeneration } from '../../runner/own-generation.js';
import { refuseDuringRebuild } from '../../runner/rebuild/rebuild-record.js';
import type { RebuildContext } from '../../runner/rebuild/rebuild-types.js';
import { retireBuilding } from '../../runner/rebuild/swap.js';
import type { TableModel } from '../table-model.js';
import { gather } from './gather.js';
import { type RefoldScope, withRefold } from './refold.js';

/**
 * Makes one tenant's rows of a generation what the log, the kept listings, the purges and the discards give, as `tx`
 * sees them. Observers hear of every row that changes or goes. Gives the number of those.
 */
export async function refoldTenant(tx: Transaction, scope: RefoldScope & { readonly tenant: string }): Promise<number> {
  await fenceGeneration(tx, scope.generation);
  return withRefold(scope, (refold) => refold.reconcile(tx));
}

/** The long part, the fold, holds no lock. Gives the number of events that were listed. */
export async function rebuildTenant(model: TableModel, context: RebuildContext, tenant: string): Promise<number> {
  const { db, signal } = context;
  checkTenant(tenant);
  const { id } = await ownLiveGeneration(db, model);
  await refuseDuringRebuild(db, model.name);
  const listed = await gather(model, context);
  const onProgress: RefoldScope['onProgress'] = (progress) => context.onProgress?.({ phase: 'folding', ...progress });
  const scope = { model, generation: id, tenant, retry: true, signal, onProgress };
  await withRefold(scope, async (refold) => {
    const seen = await db.snapshot(async (snapshot) => {
      if ((await ownLiveGeneration(snapshot, model)).id === id) await refold.advance(snapshot);
      return inputsOf(snapshot, model, tenant);
    });
    await db.transaction(async (tx) => {
      await tx.lockSchema();
      if (listed !== undefined) await retireBuilding(tx, model);
      const live = await ownLiveGeneration(tx, model);
      await fenceGeneration(tx, live.id);
      if (live.id === id && (await inputsOf(tx, model, tenant)) === seen) await refold.reconcile(tx);
      else await refoldTenant(tx, { ...scope, generation: live.id });
    });
  });
  return listed ?? 0;
}

/** Differs after anything but an append has changed what a fold gives. */
async function inputsOf(db: Executor, { name }: TableModel, tenant: string): Promise<string> {
  const { table, parameter } = db.dialect;
  const sql = `select (select store_id from ${table('diascope_store')}),
    (select count(*) from ${table('diascope_events')} where payload is null),
    (select count(*) from ${table('diascope_discards')}),
    (select count(*) from ${table('diascope_purges')}),
    (select count(*) from ${table('diascope_dead_letters')} where code = 'DATA_REFUSED'),
    count(*), max(time), sum(position) from ${table('diascope_listings')}
    where name = ${parameter(1)} and tenant = ${parameter(2)}`;
  return String(await db.rows(sql, [name, tenant]));
}
