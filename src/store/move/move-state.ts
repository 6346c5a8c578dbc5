import { DiascopeError } from '../../common/errors.js';
import { show } from '../../common/text.js';
import type { Database, Executor, Transaction } from '../../db/database.js';
import type { Intake } from '../../intake/parked.js';
import type { Log } from '../../log/log.js';
import { loadMove, type Move } from '../../log/moved-tenants.js';
import { changeRules, lockLog } from '../../log/position.js';
import type { Effect } from '../../outbound/effects/define-effect.js';
import type { Feed } from '../../outbound/feeds/define/define-feed.js';
import type { AccessRecord } from '../../read-models/tables/query/access-record.js';
import type { DeadLetters } from '../../runner/dead-letters/dead-letters.js';
import type { Runner } from '../../runner/runner.js';
import type { Erasures } from '../erasure/erasures.js';

/** The parts of an open app that a move works with. */
export interface MoveStore {
  readonly db: Database;
  readonly log: Log;
  readonly runner: Runner;
  readonly erasures: Erasures;
  readonly accessRecord: AccessRecord;
  readonly deadLetters: DeadLetters;
  readonly intakes: readonly Intake[];
  readonly config: { readonly feeds?: readonly Feed[] | undefined; readonly effects?: readonly Effect[] | undefined };
}

export interface MoveProgress {
  readonly phase: 'copying' | 'checking' | 'folding' | 'removing';
  /** While copying and checking, how far it has come in the source's log. */
  readonly position?: number;
  readonly head?: number;
}

/** One run of a move. */
export interface MoveRun {
  readonly id: string;
  readonly tenant: string;
  readonly source: MoveStore;
  readonly target: MoveStore;
  readonly signal: AbortSignal;
  /** Throws once the run is told to stop. */
  report(progress: MoveProgress): void;
}

/** Throws unless the store's record of this move is in one of `states`. Another process may have finished or cancelled it. */
export async function expectState(
  db: Executor,
  { id, tenant }: Pick<MoveRun, 'id' | 'tenant'>,
  ...states: Move['state'][]
): Promise<Move> {
  const move = await loadMove(db, tenant);
  if (move?.id === id && states.includes(move.state)) return move;
  throw refused(tenant, 'another process has carried on with this move, or has cancelled it');
}

/** A transaction of the target, which holds its log's lock, and commits only while the tenant is still arriving. */
export function whileArriving<Result>(
  run: MoveRun,
  work: (tx: Transaction, move: Move) => Promise<Result>,
): Promise<Result> {
  run.signal.throwIfAborted();
  return run.target.db.transaction(async (tx) => {
    await lockLog(tx);
    return work(tx, await expectState(tx, run, 'arriving'));
  });
}

export async function updateMove(tx: Transaction, tenant: string, changes: Partial<Move>): Promise<void> {
  await tx.run(tx.sql.updateTable('diascope_moves').set(changes).where('tenant', '=', tenant));
}

/**
 * A transaction that may open or close a tenant. It waits for the commits, erasures and feed pages under way, and makes
 * every writer and feed look at the moves again.
 */
export function changingState<Result>(db: Database, work: (tx: Transaction) => Promise<Result>): Promise<Result> {
  return db.transaction(async (tx) => {
    await tx.lockSchema();
    await changeRules(tx);
    await tx.run(
      tx.sql.updateTable('diascope_feed_streams').set((column) => ({ revision: column('revision', '+', 1) })),
    );
    return work(tx);
  });
}

export function changeState(
  db: Database,
  run: Pick<MoveRun, 'id' | 'tenant'>,
  [from, to]: [from: Move['state'], to: Move['state']],
  alongside?: (tx: Transaction) => Promise<void>,
): Promise<void> {
  return changingState(db, async (tx) => {
    if ((await expectState(tx, run, from, to)).state === to) return;
    await updateMove(tx, run.tenant, { state: to });
    await alongside?.(tx);
  });
}

export function refused(tenant: string, reason: string): DiascopeError {
  return new DiascopeError('MOVE_REFUSED', `The tenant ${show(tenant)} cannot be moved: ${reason}.`);
}

export function mismatch(tenant: string, difference: string): DiascopeError {
  return new DiascopeError(
    'MOVE_MISMATCH',
    `The copy of the tenant ${show(tenant)} differs from its source: ${difference}. Nothing was removed. ` +
      'Cancel the move with --cancel, and begin it again.',
  );
}
