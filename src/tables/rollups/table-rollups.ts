import type { Transaction } from '../../db/database.js';
import type { Row } from '../../db/row-shape.js';
import type { Checkpoint } from '../../runner/checkpoints.js';
import { isEventFault } from '../../runner/consumer.js';
import { type Generation, generationsInUse } from '../../runner/generations.js';
import { ALL_PARTITIONS } from '../../runner/partition.js';
import { isGenerationOf } from '../../runner/read-model.js';
import type { ChangeObserver } from '../store/table-writer.js';
import { addChanges, partitioner } from './add-changes.js';
import type { RollupModel } from './rollup-model.js';
import { moveAlong, readStep, rollupsOf, setStep } from './steps.js';

/** What a table owes its rollups: those that this process defines, and those that it does not. */
export class TableRollups {
  readonly defined: RollupModel[] = [];

  /** For a batch of the runner. A rollup that is not defined here falls behind by itself. */
  async moveAlong(tx: Transaction, from: readonly Checkpoint[], position: number): Promise<ChangeObserver[]> {
    const observers: ChangeObserver[] = [];
    for (const rollup of this.defined) {
      const step = await moveAlong(tx, rollup, from, position);
      if (!step) continue;
      if (await rollup.mayWrite(tx, step.generation, (from[0] as Checkpoint).generation))
        observers.push((_, changes) => addChanges(tx, rollup, step, changes));
      else await setStep(tx, step.generation, step.partitions, 'loose');
    }
    return observers;
  }

  /**
   * For changes that move no checkpoint, such as a retry or a repair. A rollup that cannot take them is set loose, unless
   * its failure may `refuse` them.
   */
  inPlace(source: number, onFailure: 'refuse' | 'loosen'): ChangeObserver {
    return async (tx, changes) => {
      for (const generation of await rollupsOf(tx, source)) {
        const rollup = await this.#keeperOf(tx, generation, source);
        try {
          if (rollup) {
            await addChanges(tx, rollup, await readStep(tx, generation.id, source), changes);
            continue;
          }
        } catch (error) {
          if (onFailure === 'refuse' || !isEventFault(error)) throw error;
        }
        const partitions = changes.map(({ before, after }) => (after ?? before) as Row).map(partitioner());
        await setStep(tx, generation.id, new Set(partitions), 'loose');
      }
    };
  }

  /**
   * For a generation of `table` that is being built. It has no rollups yet, and would take in an event that one of them
   * has refused, which would stop that rollup after the swap. While no such event is parked, no row is tried.
   */
  onTrial(table: string): ChangeObserver {
    let wary: readonly RollupModel[] | undefined;
    return async (tx, changes) => {
      wary ??= await this.#thatMayRefuse(tx, table);
      for (const { shares } of wary) for (const { after } of changes) shares.shareOf(after);
    };
  }

  /** In the swap that makes `source` live. A rollup that fails does not refuse it, and its own job reports that. */
  async afterSwap(tx: Transaction, source: number): Promise<void> {
    for (const generation of await rollupsOf(tx, source)) {
      const rollup = await this.#keeperOf(tx, generation, source);
      if (rollup) await rollup.resum(tx, { generation: generation.id, source, partitions: ALL_PARTITIONS });
      else await setStep(tx, generation.id, ALL_PARTITIONS, 'loose');
    }
  }

  async #thatMayRefuse(tx: Transaction, table: string): Promise<RollupModel[]> {
    if (this.defined.length === 0) return [];
    const live = (await generationsInUse(tx)).filter(({ state }) => state === 'live');
    const liveOf = (name: string): Generation | undefined => live.find((each) => each.name === name);
    const letters = tx.sql.selectFrom('diascope_dead_letters').select('sequence').where('code', '=', 'ROLLUP_FAILED');
    const refused = await tx.all(letters.where('generation', '=', liveOf(table)?.id ?? 0).limit(1));
    return refused.length > 0 ? this.defined.filter(({ name }) => !liveOf(name)?.paused) : [];
  }

  async #keeperOf(tx: Transaction, generation: Generation, source: number): Promise<RollupModel | undefined> {
    const rollup = generation.paused ? undefined : this.defined.find((each) => isGenerationOf(each, generation));
    return (await rollup?.mayWrite(tx, generation.id, source)) ? rollup : undefined;
  }
}
