import { sweepDocuments } from '../documents/drop-documents.js';
import { DiascopeError, messageOf } from '../errors.js';
import { generationsInUse } from '../runner/generations.js';
import type { Runner } from '../runner/runner.js';
import { unusedSpaces } from '../tables/targets/spaces.js';
import type { Targets } from '../tables/targets/targets.js';
import { type Debt, deleteDebts, loadDebts, updateDebts } from './debts.js';
import type { PendingErasure } from './erasure-types.js';
import { forgetMessages } from './forget-messages.js';
import { refold } from './refold.js';

export interface Settlement {
  /** What this process could not do, and why. */
  readonly pending: PendingErasure[];
  /** Whether any of that was a failure, and not a missing definition. */
  readonly failed: boolean;
}

/** Pays those of one tenant's owed debts that this process has the definitions for. One failure stops no other. */
export async function payOwed(runner: Runner, debts: readonly Debt[], signal: AbortSignal): Promise<Settlement> {
  const { db } = runner.context;
  const inUse = await generationsInUse(db);
  await runner.followers.survey();
  const retired = debts.filter(({ generation }) => !inUse.some(({ id }) => id === generation));
  await updateDebts(db, retired, { state: 'lingering' });
  const parts: Settlement[] = [];
  for (const generation of inUse.toSorted((a, b) => Number(a.kind === 'rollup') - Number(b.kind === 'rollup'))) {
    const own = debts.filter((debt) => debt.generation === generation.id);
    const tenant = own[0]?.tenant;
    if (tenant === undefined) continue;
    const model = runner.followers.writerOf(generation);
    const keeper = inUse.find(({ name, state }) => name === model?.keptBy && state === 'live');
    const pay = async (): Promise<string | undefined> => {
      if (!model)
        return `It needs a process whose config has version ${generation.version} of it, or else to be rebuilt or dropped.`;
      const isKeepers = (debt: Debt): boolean =>
        debt.generation === keeper?.id && debt.tenant === tenant && debt.state === 'owed';
      if (keeper && (await loadDebts(db)).some(isKeepers)) return `It waits for ${keeper.name}.`;
      await refold(runner, model, generation, tenant, signal);
      await forgetMessages(db, tenant);
      await updateDebts(db, own, { state: 'lingering' });
      return undefined;
    };
    parts.push(await attempt(runner, generation.name, signal, pay));
  }
  return combine(parts);
}

/** Clears what lingers of every erasure at once: retired generations, and then the store's free space. */
export function payLingering(runner: Runner, targets: Targets, signal: AbortSignal): Promise<Settlement> {
  const { db } = runner.context;
  return attempt(runner, 'files', signal, async () => {
    const debts = (await loadDebts(db)).filter(({ state }) => state === 'lingering');
    if (debts.length === 0) return undefined;
    await sweepDocuments(db);
    await targets.dropUnused();
    const [space] = await unusedSpaces(db);
    if (space) return `Old rows are still in the store "${space.target}". It needs a process whose config has that.`;
    if (!(await db.scrub()))
      throw new DiascopeError('DATABASE_UNAVAILABLE', 'A long read still needs the old pages of the file.');
    await deleteDebts(db, debts);
    return undefined;
  });
}

export function combine(parts: readonly Settlement[]): Settlement {
  return { pending: parts.flatMap(({ pending }) => pending), failed: parts.some(({ failed }) => failed) };
}

/** `work` gives the reason why this process cannot do it, if there is one. */
async function attempt(
  { context }: Runner,
  name: string,
  signal: AbortSignal,
  work: () => Promise<string | undefined>,
): Promise<Settlement> {
  try {
    signal.throwIfAborted();
    const reason = await work();
    return { pending: reason === undefined ? [] : [{ name, reason }], failed: false };
  } catch (error) {
    signal.throwIfAborted();
    context.logger.error({ name, err: error }, 'An erasure could not be finished');
    return { pending: [{ name, reason: messageOf(error) }], failed: true };
  }
}
