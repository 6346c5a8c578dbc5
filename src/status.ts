import { setTimeout as sleep } from 'node:timers/promises';
import type { Engine } from './engine.js';
import { type MoveStatus, unfinishedMoves } from './log/moved-tenants.js';
import type { EffectStatus } from './outbound/effects/effects.js';
import type { FeedStatus } from './outbound/feeds/feed-status.js';
import { type IntakeStatus, readIntakeStatus } from './runner/intake-status.js';
import { type RunnerStatus, readRunnerStatus } from './runner/status.js';
import { readOverview } from './runner/work-status.js';
import type { ErasureStatus } from './store/erasure/erasure-types.js';
import { lastRewind, type RewindStatus } from './store/rewind.js';

/** Where all the work on a store stands. */
export interface Status extends RunnerStatus {
  /** The last time that the store was found to have lost writes, as in a failover. */
  readonly lastRewind?: RewindStatus;
  readonly feeds: readonly FeedStatus[];
  readonly effects: readonly EffectStatus[];
  readonly intakes: readonly IntakeStatus[];
  readonly erasures: readonly ErasureStatus[];
  /** Present while a tenant's move from or to this store is unfinished. */
  readonly moves?: readonly MoveStatus[];
}

const IDLE_MOVE_WAIT_MS = 250;

/** A new kind of work adds a field to {@link Status}, and a line here. */
export async function readStatus(engine: Engine): Promise<Status> {
  const { db, runner } = engine;
  // A status must not wait for whoever may have locked the checkpoints.
  await Promise.race([runner.moveIdleCheckpoints(), sleep(IDLE_MOVE_WAIT_MS, undefined, { ref: false })]);
  const work = await readOverview(db, runner);
  // Input moves from the intakes to the read models and on to the feeds. Read in that order, none in flight is missed.
  const intakes = await readIntakeStatus(engine, work);
  const erasures = await engine.erasures.unfinished();
  const [rewind, moves] = [await lastRewind(db), await unfinishedMoves(db)];
  return {
    ...(await readRunnerStatus(engine, work)),
    feeds: await engine.feeds.status(work),
    effects: await engine.effects.status(work),
    intakes,
    erasures,
    ...(rewind && { lastRewind: rewind }),
    ...(moves.length > 0 && { moves }),
  };
}
