import { Backoff } from '../common/backoff.js';
import { Mutex } from '../common/mutex.js';
import { Alarm } from '../db/alarm.js';
import type { Topic } from '../db/signals.js';
import type { RunnerContext } from './batch-group.js';
import { pausedNames } from './paused.js';

/** Background work that does not follow the log by sequence, such as a relay or a feed. */
export interface Job {
  readonly name: string;
  /** `catchUp()` runs the `intake` jobs, then the read models, and then the other phases in this order. */
  readonly phase: 'intake' | 'upkeep' | 'timer' | 'delivery';
  /**
   * Makes background work leave it to one process at a time, of those that have the same `scope` and can read the same
   * of the read models in `reads`. It must still be right when two overlap: `catchUp()` takes no lease.
   * Such a job can be paused.
   */
  readonly lease?: { readonly scope: string; readonly reads: readonly string[] };
  readonly wakeOn?: Topic;
  /** Receives the function that wakes the job, for work that no signal of the store announces. */
  onWork?(wake: () => void): void;
  /** How long it sleeps when nothing wakes it. */
  readonly pollMs?: number;
  /** For a job that serves several read models, and goes on past one's outage: those outages, by name. */
  readonly outages?: ReadonlyMap<string, unknown>;
  /** Rises with the work that is done, also in a step that then fails. Such a failure is no outage, and is retried soon. */
  readonly headway?: number;
  /** Does a bounded piece of work, and says whether more may be waiting. A failure is retried for ever. */
  step(signal: AbortSignal): Promise<boolean>;
  /** Throws if the job could never work, which fails `start()` and `catchUp()`. */
  prepare?(): Promise<void>;
  /** For a job whose steps leave some work for later, which `catchUp()` must not. */
  catchUp?(drain: () => Promise<void>): Promise<void>;
}

/** How soon a resume in another process is noticed. */
const PAUSED_POLL_MS = 1000;

/** Runs one job's steps, one at a time. */
export class JobRunner {
  readonly job: Job;
  readonly backoff = new Backoff();
  readonly #context: RunnerContext;
  readonly #alarm = new Alarm();
  readonly #steps = new Mutex();
  #wasPaused = false;

  constructor(context: RunnerContext, job: Job) {
    this.#context = context;
    this.job = job;
  }

  /** Steps until nothing is waiting. */
  async drain(mayStep: () => boolean = () => true): Promise<void> {
    const { signal } = this.#context;
    for (let more = true; more; ) {
      more = await this.#steps.take(
        async () => !signal.aborted && mayStep() && !(await this.#isPaused()) && this.job.step(signal),
      );
      this.backoff.succeed();
    }
  }

  async catchUp(): Promise<void> {
    // Its steps ask too, but a job's own catch-up does work around them, and fails if they leave any.
    if (await this.#isPaused()) return;
    return this.job.catchUp?.(() => this.drain()) ?? this.drain();
  }

  /** Resolves at shutdown. */
  async run(mayStep?: () => boolean): Promise<void> {
    const { db, logger, signal } = this.#context;
    const alarm = this.#alarm;
    const unwatch = this.job.wakeOn && db.signals.watch(this.job.wakeOn, alarm.ring);
    this.job.onWork?.(alarm.ring);
    signal.addEventListener('abort', alarm.ring);
    while (!signal.aborted) {
      if (this.backoff.waitMs <= 0) {
        const { headway } = this.job;
        await this.drain(mayStep).catch((error: unknown) => {
          if (signal.aborted) return;
          if (this.job.headway !== headway) this.backoff.succeed();
          this.backoff.fail(error);
          logger.error({ job: this.job.name, err: error }, 'A job failed');
        });
      }
      const pollMs = this.#wasPaused ? PAUSED_POLL_MS : this.job.pollMs;
      await alarm.wait(this.backoff.failure ? this.backoff.waitMs : pollMs);
    }
    unwatch?.();
  }

  wake(): void {
    this.#alarm.ring();
  }

  /** Resolves once no step is under way. */
  settled(): Promise<void> {
    return this.#steps.settled();
  }

  async #isPaused(): Promise<boolean> {
    this.#wasPaused = this.job.lease !== undefined && (await pausedNames(this.#context.db)).includes(this.job.name);
    return this.#wasPaused;
  }
}
