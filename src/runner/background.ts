import { AsyncResource } from 'node:async_hooks';
import { Backoff } from '../common/backoff.js';
import { Alarm } from '../db/alarm.js';
import type { OwnCommit } from '../db/log-store.js';
import { AHEAD_OF_LOG, partitionOf } from './checkpoints.js';
import { type Failure, listFailures } from './failures.js';
import { Assignment, type Follower } from './follower.js';
import type { Followers } from './followers.js';
import type { Job, JobRunner } from './job.js';
import type { Offer } from './leases/assign.js';
import { type Leaseholder, Leases } from './leases/leases.js';
import { canTake, type KnownEvents, knownEventsOf, type OwnPartition } from './own-commit.js';
import type { ScanContext } from './shared-scan.js';

const REFRESH_MS = 1000;
/** The checkpoints of the partitions that this process's own commits have passed over are moved after this long. */
const IDLE_CHECKPOINTS_MS = 100;

interface BackgroundParts {
  readonly context: ScanContext;
  readonly followers: Followers;
  readonly jobs: readonly JobRunner[];
  readonly names: readonly string[] | undefined;
  readonly leaseMs: number;
  readonly launch: (assignments: readonly Assignment[], known?: KnownEvents) => void;
}

/** What a started process does by itself: it follows the log for the partitions that it holds, and runs its jobs. */
export class Background implements Leaseholder {
  readonly names: readonly string[] | undefined;
  readonly #parts: BackgroundParts;
  readonly #alarm = new Alarm();
  readonly #leases: Leases;
  /** Where the last own commit that was applied has left the log, and when to move the idle checkpoints there. */
  #idle: { readonly known: KnownEvents; readonly moveAt: number } | undefined;
  #idleMoves: Promise<unknown> = Promise.resolve();

  constructor(parts: BackgroundParts) {
    this.names = parts.names;
    this.#parts = parts;
    this.#leases = new Leases(parts.context, this, parts.leaseMs);
    parts.followers.onRefresh = () => this.#leases.review();
  }

  /** Resolves at shutdown. */
  async run(): Promise<void> {
    const jobs = this.#parts.jobs.map((runner) =>
      runner.run(() => !runner.job.lease || this.#leases.partitionsOf(this.#jobKey(runner.job)).has(0)),
    );
    await Promise.all([this.#follow(), ...jobs]);
  }

  wake(): void {
    this.#alarm.ring();
  }

  async leave(): Promise<void> {
    await this.moveIdleCheckpoints();
    await this.#leases.leave();
  }

  /** A follower that is busy, or that has missed a commit, moves all of its checkpoints with its next scan. */
  moveIdleCheckpoints(): Promise<unknown> {
    const known = this.#idle?.known;
    this.#idle = undefined;
    if (!known) return this.#idleMoves;
    const assignments = this.#parts.followers.active(this.names).flatMap((follower) => {
      if (!isIdle(follower)) {
        follower.due = true;
        return [];
      }
      const behind = this.#assignmentOf(follower)?.checkpoints.filter(
        (checkpoint) => checkpoint.position < known.through && follower.reached(checkpoint) === known.through,
      );
      return behind?.length ? new Assignment(follower, behind) : [];
    });
    this.#parts.launch(assignments, known);
    this.#idleMoves = Promise.all(assignments.map(({ follower }) => follower.pass));
    return this.#idleMoves;
  }

  get workerId(): string {
    return this.#leases.workerId;
  }

  ownPartition(name: string, tenant: string): OwnPartition | undefined {
    const follower = this.#parts.followers.active(this.names).find(({ generation }) => generation.name === name);
    const checkpoint = follower?.checkpoints[partitionOf(tenant, follower.checkpoints.length)];
    return follower && checkpoint && this.#leases.partitionsOf(keyOf(follower)).has(checkpoint.partition)
      ? { follower, checkpoint }
      : undefined;
  }

  failures(): Failure[] {
    return listFailures(this.#parts.followers.all, this.#parts.jobs);
  }

  forgetMessages(): void {
    for (const { backoff } of [...this.#parts.followers.all, ...this.#parts.jobs])
      if (backoff.failure) backoff.failure.isWithheld = true;
  }

  offers(): Offer[] {
    const { followers, jobs } = this.#parts;
    const followed = followers.named(this.names).filter(({ position }) => position < AHEAD_OF_LOG);
    return [
      ...followed.map((each) => ({
        key: keyOf(each),
        name: each.generation.name,
        partitions: each.checkpoints.length,
      })),
      ...jobs.flatMap(({ job }) => (job.lease ? [{ key: this.#jobKey(job), name: job.name, partitions: 1 }] : [])),
    ];
  }

  changed(key: string): Promise<unknown> | undefined {
    const runner = this.#parts.jobs.find(({ job }) => job.lease && key.startsWith(`${job.name} `));
    if (runner) {
      runner.wake();
      return runner.settled();
    }
    const follower = this.#parts.followers.all.find((each) => keyOf(each) === key);
    if (!follower) return undefined;
    follower.hasStaleCheckpoints = true;
    follower.due = true;
    this.#alarm.ring();
    return follower.pass || follower.aside.size > 0 ? follower.settled() : undefined;
  }

  /** Processes take turns at a job only if they can do the same part of it, which during a release they may not. */
  #jobKey({ name, lease }: Job): string {
    const readable = [...new Set(lease?.reads)].filter((read) => this.#parts.followers.canRead(read));
    return `${name} ${lease?.scope} ${readable.sort()}`;
  }

  async #follow(): Promise<void> {
    const { context, followers, launch } = this.#parts;
    const { db, logger, signal } = context;
    // Handlers must not run in the asynchronous context of whoever appended.
    const hear = AsyncResource.bind((commit?: OwnCommit) => this.#hear(commit));
    const unwatch = db.signals.watch('log', hear);
    const refreshes = new Backoff();
    for (let refreshAt = performance.now() + REFRESH_MS; !signal.aborted; ) {
      const isAnyStale = followers
        .active(this.names)
        .some(({ hasStaleCheckpoints, pass }) => hasStaleCheckpoints && !pass);
      if ((isAnyStale || performance.now() >= refreshAt) && refreshes.waitMs <= 0) {
        await followers.refresh().then(
          () => refreshes.succeed(),
          (error: unknown) => {
            refreshes.fail(error);
            logger.error({ err: error }, 'The checkpoints could not be loaded');
          },
        );
        refreshAt = performance.now() + REFRESH_MS;
      }
      if (this.#idle && performance.now() >= this.#idle.moveAt) void this.moveIdleCheckpoints();
      const due = followers
        .active(this.names)
        .filter(
          ({ due, pass, hasStaleCheckpoints, position }) =>
            due && !pass && !hasStaleCheckpoints && position < AHEAD_OF_LOG,
        )
        .flatMap((follower) => this.#assignmentOf(follower) ?? []);
      const waits = due.map(({ follower }) => follower.backoff.waitMs);
      launch(due.filter((_, index) => (waits[index] as number) <= 0));
      const nextRefreshMs = Math.max(refreshAt - performance.now(), refreshes.waitMs);
      const nextMoveMs = Math.max((this.#idle?.moveAt ?? Number.POSITIVE_INFINITY) - performance.now(), 0);
      await this.#alarm.wait(Math.min(nextRefreshMs, nextMoveMs, ...waits.filter((ms) => ms > 0)));
    }
    unwatch();
  }

  /** Hands this process's own commit to the followers that can take it. The others must scan the log. */
  #hear(commit: OwnCommit | undefined): void {
    const { context, followers, launch } = this.#parts;
    const takers: Assignment[] = [];
    for (const follower of commit && !context.signal.aborted ? followers.active(this.names) : []) {
      const assignment = isIdle(follower) && this.#assignmentOf(follower);
      if (assignment && canTake(assignment, commit as OwnCommit, context.batchSize)) takers.push(assignment);
    }
    const { all } = followers;
    for (const follower of all) follower.due = true;
    if (commit && takers.length > 0) {
      const known = knownEventsOf(commit);
      const moveAt = this.#idle?.moveAt ?? performance.now() + IDLE_CHECKPOINTS_MS;
      this.#idle = { known: { ...known, entries: [] }, moveAt };
      launch(takers, known);
    }
    // The followers that took the commit wake the loop when their scans end.
    if (takers.length < all.length) this.#alarm.ring();
  }

  #assignmentOf(follower: Follower): Assignment | undefined {
    const held = this.#leases.partitionsOf(keyOf(follower));
    const own = follower.checkpoints.filter(
      ({ partition, position }) => !follower.aside.has(partition) && (held.has(partition) || position < follower.goal),
    );
    if (own.length > 0) return Object.assign(new Assignment(follower, own), { maySetAside: own.length > 1 });
    // Whatever failed here is now another worker's to retry.
    follower.backoff.succeed();
    return undefined;
  }
}

/** Whether it has applied all that it has heard of. */
function isIdle({ due, pass, aside, hasStaleCheckpoints, backoff }: Follower): boolean {
  return !due && !pass && aside.size === 0 && !hasStaleCheckpoints && !backoff.failure;
}

function keyOf({ generation }: Follower): string {
  return String(generation.id);
}
