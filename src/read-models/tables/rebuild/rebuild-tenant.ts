import type { Database, Executor, Transaction } from '../../../db/database.js';
import type { Row } from '../../../db/row-shape.js';
import { checkTenant } from '../../../log/names.js';
import { CheckpointMovedError, fenceGeneration, loadCheckpoints } from '../../../runner/checkpoints.js';
import { type Generation, liveGeneration } from '../../../runner/generations.js';
import { ownLiveGeneration } from '../../../runner/own-generation.js';
import { refuseDuringRebuild } from '../../../runner/rebuild/rebuild-record.js';
import type { RebuildContext } from '../../../runner/rebuild/rebuild-types.js';
import { retireBuilding } from '../../../runner/rebuild/retire.js';
import type { EventTable } from '../store/stored-table.js';
import { backfill } from './backfill.js';
import { backfilledAfterPurges } from './backfilled-events.js';
import { BeyondKeysError } from './keyed-refold.js';
import { type Refold, type RefoldScope, withRefold } from './refold.js';

type TenantScope = RefoldScope & { readonly tenant: string };
/** `building` is the generation to repair, if that is not the live one. It must have passed all its replay barriers. */
type Repair = Omit<TenantScope, 'generation'> & { readonly building?: number };

/**
 * Recomputes one tenant's rows of a generation from the log, the backfilled events, the purges and the discards, as
 * `tx` sees them. It reports every row that changes or is removed, and gives their number.
 */
export async function refoldTenant(tx: Transaction, scope: TenantScope): Promise<number> {
  await fenceGeneration(tx, scope.generation);
  return withRefold(scope, (refold) => refold.reconcile(tx));
}

/** Gives the number of events that were backfilled. */
export async function rebuildTenant(model: EventTable, context: RebuildContext, tenant: string): Promise<number> {
  const { db, signal, acceptLoss } = context;
  checkTenant(tenant);
  await ownLiveGeneration(db, model);
  await refuseDuringRebuild(db, model.name);
  const count = await backfill(model, context);
  const onProgress: RefoldScope['onProgress'] = (progress) => context.onProgress?.({ phase: 'folding', ...progress });
  await repairTenant(db, { model, tenant, retry: true, acceptLoss, signal, onProgress }, count !== undefined);
  return count ?? 0;
}

/** Makes a tenant's rows what a fold gives. The long part, the fold, holds no lock. */
async function repairTenant(db: Database, repair: Repair, hasBackfilled = false): Promise<void> {
  for (let isDone = false; !isDone; ) {
    const scope = { ...repair, generation: await generationOf(db, repair) };
    isDone = await withRefold(scope, (refold) => foldAndReconcile(db, scope, refold, hasBackfilled));
  }
}

/** As {@link repairTenant}, after events have been erased that wrote only to the rows with these keys, given as JSON. */
export async function repairRows(
  db: Database,
  repair: Repair,
  erasedKeys: ReadonlySet<string> | undefined,
): Promise<void> {
  // Backfilled events cannot be searched.
  if (erasedKeys && (await backfilledAfterPurges(db, repair.model.name, repair.tenant)).length === 0) {
    const keys = [...erasedKeys].map((key) => JSON.parse(key) as Row);
    try {
      return await repairTenant(db, { ...repair, retry: false, keys });
    } catch (error) {
      if (!(error instanceof BeyondKeysError)) throw error;
    }
  }
  await repairTenant(db, repair);
}

async function generationOf(db: Executor, { model, building }: Repair): Promise<number> {
  if (building === undefined) return (await ownLiveGeneration(db, model)).id;
  if ((await loadCheckpoints(db, building)).length === 0) throw new CheckpointMovedError();
  return building;
}

/** False when the fold's inputs have changed meanwhile, so that it must start again. */
async function foldAndReconcile(
  db: Database,
  scope: TenantScope,
  refold: Refold,
  hasBackfilled: boolean,
): Promise<boolean> {
  const { model, generation } = scope;
  // A handler may wait for a write, so it never runs under the only write lock.
  const mayFoldWithin = !(model.hasHandlers && db.dialect.hasOneWriter);
  for (let seen: string | undefined; ; ) {
    await db.snapshot(async (snapshot) => {
      seen ??= await inputsOf(snapshot, scope, refold);
      if ((await generationOf(snapshot, scope)) === generation) await refold.advance(snapshot);
    });
    const outcome = await db.transaction(async (tx) => {
      await tx.lockSchema();
      if (hasBackfilled) await retireBuilding(tx, model);
      const current = await generationOf(tx, scope);
      // The fence commits in any case. It makes the workers restart their batches, so a fold that is behind can catch
      // up.
      await fenceGeneration(tx, current);
      const isCurrent = current === generation && (await inputsOf(tx, scope, refold)) === seen;
      if (!mayFoldWithin && !isCurrent) return 'worthless';
      if (!mayFoldWithin && (await refold.isBehind(tx))) return 'behind';
      await (isCurrent ? refold.reconcile(tx) : refoldTenant(tx, { ...scope, generation: current }));
      return 'done';
    });
    if (outcome !== 'behind') return outcome === 'done';
  }
}

/** Differs after anything but an append has changed what a fold gives. */
async function inputsOf(db: Executor, { model, tenant }: TenantScope, refold: Refold): Promise<string> {
  const { table, parameter } = db.dialect;
  const sql = `select (select store_id from ${table('diascope_store')}),
    (select count(*) from ${table('diascope_events')} where payload is null),
    (select count(*) from ${table('diascope_discards')}),
    (select count(*) from ${table('diascope_purges')}),
    count(*), max(time), sum(position) from ${table('diascope_listings')}
    where name = ${parameter(1)} and tenant = ${parameter(2)}`;
  return JSON.stringify([await db.rows(sql, [model.name, tenant]), await refold.keptDeadLetters(db)]);
}

/**
 * A batch would apply a dead letter after purges that a rebuild applies later than the event, and the two orders give
 * different rows. So the tenant is recomputed, with the event in its place in the log.
 */
export async function repeatPurges(
  model: EventTable,
  { db, signal }: RebuildContext,
  generation: Generation,
  deadLetters: ReadonlyMap<string, Set<number>>,
): Promise<void> {
  const isLive = await db.transaction(async (tx) => {
    await tx.lockSchema();
    if ((await liveGeneration(tx, model.name))?.id === generation.id) return true;
    if (generation.state === 'building') await retireBuilding(tx, model);
    return false;
  });
  for (const [tenant, released] of isLive ? deadLetters : [])
    await repairTenant(db, { model, tenant, released, signal });
}
