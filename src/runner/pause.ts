import { DiascopeError, unknownName } from '../common/errors.js';
import type { Database, Transaction } from '../db/database.js';
import { AHEAD_OF_LOG, loadCheckpoints, lowestPosition } from './checkpoints.js';
import { generationsInUse, liveGeneration } from './generations.js';
import { fenceWriters } from './graph/edges.js';
import type { Runner } from './runner.js';

/**
 * Pauses or resumes a read model, an effect, or a job that has a lease, such as a feed or a source, in every process.
 * Once a pause has committed, no batch of a read model commits. Jobs finish the step that they have begun.
 */
export async function setPaused(
  { db, runner }: { readonly db: Database; readonly runner: Runner },
  name: string,
  paused: boolean,
): Promise<void> {
  const own = runner.jobs.filter(({ job }) => job.lease);
  const jobs = [...own.map(({ job }) => job.name), ...(await storedJobs(db))];
  await db.transaction(async (tx) => {
    // A job does not wait for the lock, so that it can be paused during a long swap or erasure.
    if (!jobs.includes(name) || (await liveGeneration(tx, name))) await fenceReadModel(tx, name, paused, jobs);
    await tx.run(
      paused
        ? tx.sql
            .insertInto('diascope_paused_jobs')
            .values({ name, paused_at: Date.now() })
            .onConflict((conflict) => conflict.doNothing())
        : tx.sql.deleteFrom('diascope_paused_jobs').where('name', '=', name),
    );
  });
  own.find(({ job }) => job.name === name)?.wake();
  // This process need not wait for its next refresh.
  await runner.followers.refresh();
  db.signals.emit('log');
}

/** Makes every writer of the read model begin its batch again, and so see the pause or the resume. */
async function fenceReadModel(tx: Transaction, name: string, paused: boolean, jobs: readonly string[]): Promise<void> {
  await tx.lockSchema();
  const live = await liveGeneration(tx, name);
  if (!live) {
    const known = [...(await generationsInUse(tx)).map((each) => each.name), ...jobs];
    throw unknownName('UNKNOWN_READ_MODEL', 'stored read model, feed or source', name, known);
  }
  await fenceWriters(tx, [live.id]);
  if (paused && lowestPosition(await loadCheckpoints(tx, live.id)) >= AHEAD_OF_LOG)
    throw new DiascopeError('UNSUPPORTED', `${name} changes as part of each write, so it cannot be paused.`);
}

/** The feeds, effects and sources that have run on this store, whether this process defines them or not. */
async function storedJobs(db: Database): Promise<string[]> {
  const feeds = db.sql.selectFrom('diascope_feed_streams').select('feed as name');
  const sources = db.sql.selectFrom('diascope_source_cursors').select('name');
  const effects = db.sql.selectFrom('diascope_effect_cursors').select('name');
  const paused = db.sql.selectFrom('diascope_paused_jobs').select('name');
  return (await db.all(feeds.union(sources).union(effects).union(paused))).map(({ name }) => name);
}
