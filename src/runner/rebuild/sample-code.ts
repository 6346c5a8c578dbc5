import type { Executor } from '../../db/database.js';
import { type TrialResult, tryCode } from '../code-trial.js';
import type { ReadModel } from '../read-model.js';

/** Tries the read model's code on a generation's samples, and stores more of them if it has not changed. */
export async function sampleCode(db: Executor, model: ReadModel, id: number): Promise<TrialResult | undefined> {
  if (!model.trial) return undefined;
  const [stored] = await db.all(db.sql.selectFrom('diascope_generations').select('samples').where('id', '=', id));
  const result = await tryCode(db, model.trial, stored?.samples ?? null);
  const { samples } = result;
  if (samples !== (stored?.samples ?? '[]'))
    await db.run(db.sql.updateTable('diascope_generations').set({ samples }).where('id', '=', id));
  return result;
}
