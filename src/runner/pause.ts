import type { Database } from '../db/database.js';
import { DiascopeError } from '../errors.js';
import { AHEAD_OF_LOG, fenceGeneration, lowestPosition } from './checkpoints.js';
import { generationsNamed } from './generations-named.js';
import type { Runner } from './runner.js';

/** Pauses or resumes a read model in every process. Once a pause has committed, no batch of it does. */
export async function setPaused(
  { db, runner }: { readonly db: Database; readonly runner: Runner },
  name: string,
  paused: boolean,
): Promise<void> {
  const isJob = runner.jobs.some(({ job }) => job.name === name && job.phase !== 'upkeep');
  if (isJob)
    throw new DiascopeError('UNSUPPORTED', `${name} is a feed or an intake, and only a read model can be paused.`);
  await db.transaction(async (tx) => {
    await tx.lockSchema();
    for (const { id } of await generationsNamed(tx, name)) {
      const position = lowestPosition(await fenceGeneration(tx, id));
      if (paused && position >= AHEAD_OF_LOG) {
        throw new DiascopeError('UNSUPPORTED', `${name} changes as part of each write, so it cannot be paused.`);
      }
      await tx.run(
        tx.sql
          .updateTable('diascope_generations')
          .set({ paused: Number(paused) })
          .where('id', '=', id),
      );
    }
  });
  // This process need not wait for its next survey.
  await runner.followers.survey();
  db.signals.emit('log');
}
