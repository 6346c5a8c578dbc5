import { setMaxListeners } from 'node:events';
import { callObserver } from '../common/callbacks.js';
import { closedError, hasCode, unknownName } from '../common/errors.js';
import type { Logger } from '../common/logger.js';
import type { Database } from '../db/database.js';
import { OUTBOX } from '../intake/outbox/outbox-claim.js';
import type { Log } from '../log/log.js';
import { Background } from './background.js';
import { retryTimeouts } from './dead-letters/timeouts.js';
import { type Failure, listFailures } from './failures.js';
import { Assignment, type Follower } from './follower.js';
import { Followers } from './followers.js';
import { type Graph, withInputs } from './graph/graph.js';
import { type Job, JobRunner } from './job.js';
import { DEFAULT_LEASE_MS } from './leases/lease-time.js';
import type { Worker } from './leases/worker-rows.js';
import type { KnownEvents, OwnPartition } from './own-commit.js';
import type { ReadModel } from './read-model.js';
import type { RebuildOptions, RebuildResult } from './rebuild/rebuild-types.js';
import type { SwapHooks } from './rebuild/replay.js';
import { type MigrateOptions, Upgrades } from './rebuild/upgrades.js';
import { formSharedScans, runSharedScan, type ScanContext } from './shared-scan.js';
import type { Threads } from './threads/threads.js';

const UPKEEP_MS = 1000;

export interface RunOptions {
  /** The read models to run. All of them by default. */
  readonly names?: readonly string[] | undefined;
  /** Rebuilds a read model that has changed at the same version, which is otherwise refused. */
  readonly dev?: boolean | undefined;
}

export interface CatchUpOptions extends RunOptions {
  /** Called after each batch, with the position of the read model that is furthest behind. */
  readonly onProgress?: ((progress: { position: number; head: number }) => void) | undefined;
}

interface RunnerParts {
  readonly db: Database;
  readonly log: Log;
  readonly logger: Logger;
  readonly graph: Graph;
  readonly jobs: readonly Job[];
  readonly swapHooks: SwapHooks;
  readonly threads: Threads;
  readonly batchSize?: number | undefined;
  readonly leaseMs?: number | undefined;
}

/** Drives every read model and job: in the background after `start()`, and on demand in `catchUp()`. */
export class Runner {
  readonly graph: Graph;
  readonly models: readonly ReadModel[];
  readonly followers: Followers;
  readonly jobs: readonly JobRunner[];
  readonly #upgrades: readonly Upgrades[];
  readonly #log: Log;
  readonly #context: ScanContext;
  readonly #stopping = new AbortController();
  readonly #leaseMs: number;
  readonly #work = new Set<Promise<void>>();
  #background: Background | undefined;

  constructor({
    db,
    log,
    logger,
    graph,
    jobs,
    swapHooks,
    threads,
    batchSize = Number.POSITIVE_INFINITY,
    leaseMs = DEFAULT_LEASE_MS,
  }: RunnerParts) {
    this.#leaseMs = leaseMs;
    this.#log = log;
    this.#context = { db, logger, batchSize, threads, signal: this.#stopping.signal, observers: new Set() };
    setMaxListeners(0, this.#stopping.signal);
    const { models } = graph;
    this.graph = graph;
    this.models = models;
    this.followers = new Followers(db, models);
    const building = { ...this.#context, graph, swapHooks, advance: (name: string) => this.advance(name) };
    this.#upgrades = models.map((model) => new Upgrades(building, this.followers, model));
    const upkeep = this.#upgrades.flatMap((upgrades): Job[] => {
      const { model } = upgrades;
      if (!model.inputs) return model.hasHandlers ? [retryTimeouts(db, model, this)] : [];
      return [
        { name: model.name, phase: 'upkeep', pollMs: UPKEEP_MS, step: () => upgrades.repair().then(() => false) },
      ];
    });
    this.jobs = [...jobs, ...upkeep].map((job) => new JobRunner(this.#context, job));
  }

  get context(): ScanContext {
    return this.#context;
  }

  get started(): boolean {
    return this.#background !== undefined && !this.#stopping.signal.aborted;
  }

  /** Whether this process keeps the read model up to date, or stands by to. */
  runs(name: string): boolean {
    return this.started && (this.#background?.names?.includes(name) ?? true);
  }

  /** The tenant's partition of the read model, if the background work holds it. */
  ownPartition(name: string, tenant: string): OwnPartition | undefined {
    return this.#background?.ownPartition(name, tenant);
  }

  /** Makes the stored checkpoints say all that this process knows, for a report of their lag. */
  async moveIdleCheckpoints(): Promise<void> {
    await this.#background?.moveIdleCheckpoints();
  }

  /** What this process is retrying, and then what the others among `workers` last said that they were. */
  failures(workers: readonly Worker[] = []): Failure[] {
    const others = workers.filter(({ id }) => id !== this.#background?.workerId);
    return [...listFailures(this.followers.all, this.jobs), ...others.flatMap(({ failures }) => failures)];
  }

  async start({ names: given, dev }: RunOptions = {}): Promise<void> {
    const names = given && this.graph.connected(given);
    await this.#prepare(names, dev);
    if (this.#background) return;
    this.#background = new Background({
      context: this.#context,
      followers: this.followers,
      jobs: (['intake', 'upkeep', 'timer', 'delivery'] as const).flatMap((phase) => this.#jobs(phase, names)),
      names,
      leaseMs: this.#leaseMs,
      launch: (assignments, known) => this.#launch(assignments, known),
    });
    this.#track(this.#background.run());
    for (const { job } of this.#upgradesOf(names)) this.#track(new JobRunner(this.#context, job).run());
  }

  /** It rejects at an outage, which background work would retry. If an intake job fails, the rest catch up first. */
  async catchUp({ names: given, dev, onProgress }: CatchUpOptions = {}): Promise<void> {
    const names = given && this.graph.connected(given);
    await this.#prepare(names, dev);
    const outages: unknown[] = [];
    const takeIn = async (): Promise<void> => {
      for (const job of this.#jobs('intake', names)) await job.catchUp().catch((error: unknown) => outages.push(error));
    };
    await takeIn();
    const { rebuilt, refusals } = await this.#upgrade(names, { onProgress });
    for (let round = 1, hasFired = true; hasFired; round++) {
      await this.#reachHead(names, onProgress);
      if (this.models.some(({ inputs }) => inputs)) await this.followers.refresh();
      for (const job of this.#jobs('upkeep', names)) await job.drain();
      // One timer's events may make another due, and no such chain without a circle is longer than this.
      hasFired = round <= this.#jobs('timer', names).length && (await this.#fireTimers(names));
    }
    // An erasure may have been waiting for a version that has just been swapped in.
    if (rebuilt.length > 0) await takeIn();
    // A feed cannot read a table whose version does not serve, and the table's error says why.
    await Promise.all(this.#jobs('delivery', names).map((job) => job.catchUp())).catch((error: unknown) => {
      outages.unshift(error);
    });
    this.#checkOpen();
    for (const upgrades of this.#upgradesOf(names)) upgrades.refuseOutdated();
    if (refusals.length > 0) throw refusals[0];
    if (outages.length > 0) throw outages[0];
  }

  /** Whether any has fired. Its events then wait to be applied. */
  async #fireTimers(names: readonly string[] | undefined): Promise<boolean> {
    const timers = this.#jobs('timer', names);
    const before = timers.map(({ job }) => job.headway);
    for (const timer of timers) await timer.catchUp();
    return timers.some(({ job }, index) => job.headway !== before[index]);
  }

  /** Brings one read model to the log's head, as its stored version, and runs nothing else. */
  async advance(name: string): Promise<void> {
    await this.followers.refresh();
    const model = this.graph.named(name);
    await this.#reachHead(model ? withInputs(model).map((each) => each.name) : [name]);
  }

  /** Builds each higher version, and each derived read model that is new on tables with rows. It gives their names. */
  async migrate(options: MigrateOptions = {}): Promise<{ readonly rebuilt: string[] }> {
    await this.#prepare(undefined);
    const { rebuilt, refusals } = await this.#upgrade(undefined, options);
    if (refusals.length > 0) throw refusals[0];
    for (const upgrades of this.#upgrades) upgrades.refuseOutdated();
    for (const upgrades of this.#upgrades) if (await upgrades.fill(options)) rebuilt.push(upgrades.model.name);
    return { rebuilt };
  }

  /** A version that is refused holds up no other read model. */
  async #upgrade(
    names: readonly string[] | undefined,
    options: MigrateOptions,
  ): Promise<{ rebuilt: string[]; refusals: unknown[] }> {
    const rebuilt: string[] = [];
    const refusals: unknown[] = [];
    for (const upgrades of this.#upgradesOf(names).filter(({ isDue }) => isDue)) {
      try {
        // The rebuild of one of its inputs may have included it.
        await upgrades.upgrade(options);
        rebuilt.push(upgrades.model.name);
      } catch (error) {
        if (!hasCode(error, 'REBUILD_REFUSED', 'SWAP_REFUSED')) throw error;
        refusals.push(error);
      }
    }
    return { rebuilt, refusals };
  }

  async #reachHead(names: readonly string[] | undefined, onProgress?: CatchUpOptions['onProgress']): Promise<void> {
    const { head } = await this.#log.position();
    const behind = (): Follower[] => this.followers.active(names).filter(({ position }) => position < head);
    const report = (): void =>
      onProgress?.({ position: Math.min(head, ...behind().map(({ position }) => position)), head });
    let reporting: NodeJS.Immediate | undefined;
    const off = this.#context.db.signals.on('progress', () => {
      clearImmediate(reporting);
      reporting = setImmediate(callObserver, report);
    });
    try {
      for (let followers = behind(); followers.length > 0; followers = behind()) {
        this.#checkOpen();
        const idle = followers.filter(({ pass, aside }) => !pass && aside.size === 0);
        for (const follower of followers) follower.goal = head;
        this.#launch(idle.map((follower) => assignmentBehind(follower, head)));
        await Promise.all(followers.map((follower) => follower.settled()));
        for (const { backoff } of idle) if (backoff.failure) throw backoff.failure.error;
        if (behind().length > 0) await this.followers.refresh();
        // After a reset the log may never reach the old head again.
        if (behind().length > 0 && (await this.#log.position()).head < head) break;
      }
    } finally {
      off();
      for (const follower of this.followers.named(names)) follower.goal = 0;
      clearImmediate(reporting);
    }
    if (reporting) report();
  }

  /** It starts no other read model, and no job. */
  async rebuild(name: string, options: RebuildOptions = {}): Promise<RebuildResult> {
    this.#checkNames([name], this.models);
    if (options.tenantId !== undefined) await this.advance(name);
    const result = await (this.#upgradesOf([name])[0] as Upgrades).rebuild(options);
    this.#background?.wake();
    return result;
  }

  /** Commits what has been folded, and starts nothing more. */
  async stop(): Promise<void> {
    this.#stopping.abort(closedError());
    this.#context.threads?.close();
    this.#background?.wake();
    await Promise.all([...this.#work, ...this.jobs.map((job) => job.settled())]);
    await Promise.all(this.followers.all.map((follower) => follower.settled()));
    await this.#background?.leave();
    for (const upgrades of this.#upgrades) await upgrades.settled();
  }

  async #prepare(names: readonly string[] | undefined, dev = false): Promise<void> {
    this.#checkNames(names, [...this.models, ...this.jobs.map(({ job }) => job)]);
    await this.followers.refresh();
    for (const upgrades of this.#upgradesOf(names)) await upgrades.check(dev);
    for (const { job } of this.#jobs('delivery', names)) await job.prepare?.();
    this.#checkOpen();
  }

  #upgradesOf(names: readonly string[] | undefined): Upgrades[] {
    return this.#upgrades.filter(({ model }) => names?.includes(model.name) ?? true);
  }

  #checkNames(names: readonly string[] | undefined, defined: readonly { readonly name: string }[]): void {
    this.#checkOpen();
    const known = defined.map(({ name }) => name);
    const unknown = names?.find((name) => !known.includes(name));
    if (unknown !== undefined) {
      const own = known.filter((name) => name !== OUTBOX && !name.startsWith('diascope.'));
      throw unknownName('UNKNOWN_READ_MODEL', 'read model', unknown, own);
    }
  }

  #launch(assignments: readonly Assignment[], known?: KnownEvents): void {
    if (this.#stopping.signal.aborted && !known) return;
    for (const scan of formSharedScans(assignments)) {
      for (const { follower } of scan) follower.due = false;
      const pass = runSharedScan(this.#context, scan, known).finally(() => {
        for (const { follower } of scan) follower.pass = undefined;
        this.#background?.wake();
      });
      for (const { follower } of scan) follower.pass = pass;
      this.#track(pass);
    }
  }

  /** Intake feeds every read model, so it runs whichever are named. */
  #jobs(phase: Job['phase'], names: readonly string[] | undefined): JobRunner[] {
    return this.jobs.filter(
      ({ job }) => job.phase === phase && (phase === 'intake' || (names?.includes(job.name) ?? true)),
    );
  }

  #track(work: Promise<void>): void {
    this.#work.add(work);
    void work.finally(() => this.#work.delete(work));
  }

  #checkOpen(): void {
    this.#stopping.signal.throwIfAborted();
  }
}

/**
 * Partitions that have reached the goal are left out, since the busy worker that holds them would win every
 * compare-and-swap.
 */
function assignmentBehind(follower: Follower, head: number): Assignment {
  const behind = follower.checkpoints.filter(({ position }) => position < head);
  return new Assignment(follower, behind);
}
