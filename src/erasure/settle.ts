import { sweepDocuments } from '../documents/drop-documents.js';
import { messageOf } from '../errors.js';
import { generationsInUse } from '../runner/generations.js';
import { isGenerationOf } from '../runner/read-model.js';
import type { Runner } from '../runner/runner.js';
import { type Debt, deleteDebts, loadDebts, updateDebts } from './debts.js';
import type { PendingErasure } from './erasure-types.js';
import { refold } from './refold.js';

export interface Settlement {
  /** What this process could not do, and why. */
  readonly pending: PendingErasure[];
  /** Whether any of that was a failure, and not a missing definition. */
  readonly failed: boolean;
}

/** Pays those of one tenant's owed debts that this process has the definitions for. One failure stops no other. */
export async function payOwed(runner: Runner, debts: readonly Debt[], signal: AbortSignal): Promise<Settlement> {
  const { db, logger } = runner.context;
  const inUse = await generationsInUse(db);
  const pending: PendingErasure[] = [];
  let failed = false;
  const retired = debts.filter(({ generation }) => !inUse.some(({ id }) => id === generation));
  await updateDebts(db, retired, { state: 'lingering' });
  const rollupsLast = inUse.toSorted((a, b) => Number(a.kind === 'rollup') - Number(b.kind === 'rollup'));
  for (const generation of rollupsLast) {
    const { id, name, version } = generation;
    const own = debts.filter((debt) => debt.generation === id);
    if (!own[0]) continue;
    const model = runner.models.find((each) => isGenerationOf(each, generation));
    if (!model) pending.push({ name, reason: `It needs a process whose config has version ${version} of it.` });
    else if (pending.some((each) => each.name === model.keptBy))
      pending.push({ name, reason: `It waits for ${model.keptBy}.` });
    else {
      try {
        signal.throwIfAborted();
        await refold(runner, model, generation, own[0].tenant, signal);
        await updateDebts(db, own, { state: 'lingering' });
      } catch (error) {
        signal.throwIfAborted();
        failed = true;
        logger.error({ readModel: name, err: error }, 'An erasure could not reach a read model');
        pending.push({ name, reason: messageOf(error) });
      }
    }
  }
  return { pending, failed };
}

/** Clears what lingers of every erasure at once. False when a reader is in the way. */
export async function payLingering(runner: Runner): Promise<boolean> {
  const { db } = runner.context;
  const debts = (await loadDebts(db)).filter(({ state }) => state === 'lingering');
  if (debts.length === 0) return true;
  await sweepDocuments(db);
  if (!(await db.scrub())) return false;
  await deleteDebts(db, debts);
  return true;
}
