import { callObserver } from '../../common/callbacks.js';
import type { Transaction } from '../../db/database.js';
import { readPosition } from '../../log/position.js';
import { CheckpointMovedError, loadCheckpoints, moveCheckpoints } from '../checkpoints.js';
import { BRIEF, findCodeChange } from '../fingerprint/stored-fingerprint.js';
import { Assignment, Follower } from '../follower.js';
import { type Generation, liveGeneration } from '../generations.js';
import type { Graph } from '../graph/graph.js';
import { discardedSequences } from '../parking.js';
import type { LogModel } from '../read-model.js';
import { runSharedScan, type ScanContext } from '../shared-scan.js';
import { type Member, supersededError } from './begin.js';
import { deadLettersOf, refuseLoss } from './lost-events.js';
import type { RebuildOptions, ReplayBarrier } from './rebuild-types.js';

/** At most this many sequences are left for the swap to fold, since the old generation waits meanwhile. */
const MAX_TAIL = 2000;

/**
 * Tasks, such as erasures, that arrived during a rebuild. The rebuild runs them itself, so that they do not interrupt
 * it.
 */
export interface SwapHooks {
  /** Runs the pending tasks before the swap, outside its locks, and says whether there were any. */
  before(model: LogModel, generation: Generation, signal: AbortSignal): Promise<boolean>;
  /** Runs the tasks that have arrived since, in the swap's transaction. */
  during(tx: Transaction, model: LogModel, generation: Generation): Promise<void>;
}

export interface BuildContext extends ScanContext {
  readonly graph: Graph;
  readonly swapHooks: SwapHooks;
  /** Brings a live read model to the log's head. */
  advance(name: string): Promise<void>;
}

/** Fills one building generation from the log. */
export class Replay implements Member<LogModel> {
  readonly model: LogModel;
  readonly generation: Generation;
  /** It is replaced after every lost compare-and-swap, since another process may then have written. */
  follower!: Follower;
  readonly #context: BuildContext;
  readonly #options: RebuildOptions;
  #barriers: readonly ReplayBarrier[] = [];
  #head = 0;

  constructor(context: BuildContext, { model, generation }: Member<LogModel>, options: RebuildOptions) {
    this.#context = context;
    this.model = model;
    this.generation = generation;
    this.#options = options;
  }

  /** Does all the long work: it folds the log from barrier to barrier, and finishes the storage. */
  async fill(): Promise<void> {
    const { db, swapHooks, signal } = this.#context;
    const { model, generation } = this;
    this.#head = (await readPosition(db)).head;
    for (const barrier of this.#barriers) {
      if (barrier.position < this.follower.position) continue;
      await this.#advance(barrier.position);
      await barrier.apply((work) => this.#transact(work));
    }
    await this.#advance(this.#head);
    if ((await swapHooks.before(model, generation, signal)) && !(await this.reload())) throw new CheckpointMovedError();
    await findCodeChange(db, model.codeCheck, generation.id, BRIEF);
    if (!this.#options.acceptLoss) await this.#refuseLoss();
    await this.#transact(async (tx) => model.lifecycle.finish?.(tx, generation));
  }

  /** Scans the log again for as long as each scan leaves fewer events for the swap. */
  async closeIn(): Promise<void> {
    for (let last = Number.POSITIVE_INFINITY; ; ) {
      this.#head = (await readPosition(this.#context.db)).head;
      const tail = this.#head - this.follower.position;
      await this.#advance(this.#head);
      if (tail <= MAX_TAIL || tail >= last) return;
      last = tail;
    }
  }

  /** False when another process has swapped the generation in. */
  async reload(): Promise<boolean> {
    const { db } = this.#context;
    const { model, generation } = this;
    const checkpoints = await loadCheckpoints(db, generation.id);
    this.#barriers = (await model.replay?.barriers(db, generation)) ?? [];
    const isEmpty = this.#barriers.length === 0 && checkpoints.every(({ revision }) => revision === 0);
    const follower = new Follower(generation, model.consumer(generation, isEmpty));
    follower.checkpoints = checkpoints;
    follower.discarded = await discardedSequences(db, model.name);
    this.follower = follower;
    if ((await liveGeneration(db, model.name))?.id === generation.id) return false;
    if (checkpoints.length > 0) return true;
    throw supersededError(model.name);
  }

  report(phase: 'folding' | 'swapping'): void {
    const { position } = this.follower;
    this.#options.onProgress?.({ phase, position, head: Math.max(position, this.#head) });
  }

  /**
   * The swap checks this again. An early refusal saves building the indexes, and does not block the live generation's
   * workers.
   */
  #refuseLoss(): Promise<void> {
    const { id, name } = this.generation;
    return this.#context.db.snapshot(async (snapshot) => {
      const live = await liveGeneration(snapshot, name);
      if (live) await refuseLoss(snapshot, live, deadLettersOf(snapshot, id));
    });
  }

  async #advance(until: number): Promise<void> {
    const { follower } = this;
    const { db, signal } = this.#context;
    let isAdvancing = true;
    const off = db.signals.on('progress', () =>
      setImmediate(callObserver, () => isAdvancing && this.report('folding')),
    );
    try {
      while (follower.position < until) {
        signal.throwIfAborted();
        const from = follower.position;
        await runSharedScan({ ...this.#context, until }, [new Assignment(follower)]);
        signal.throwIfAborted();
        if (follower.backoff.failure) throw follower.backoff.failure.error;
        // If a scan makes no progress, the store has been reset.
        if (follower.hasStaleCheckpoints || follower.position === from) throw new CheckpointMovedError();
      }
    } finally {
      isAdvancing = false;
      off();
    }
    this.report('folding');
  }

  async #transact(work: (tx: Transaction) => Promise<void>): Promise<void> {
    this.#context.signal.throwIfAborted();
    const assignment = new Assignment(this.follower);
    this.follower.consumer.forget?.();
    await this.#context.db.transaction(async (tx) => {
      await moveCheckpoints(tx, assignment.checkpoints, assignment.position);
      await work(tx);
    });
    assignment.moved(assignment.position);
  }
}
