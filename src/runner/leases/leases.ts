// This process's part of the work. Leases only spare effort: the checkpoint's compare-and-swap keeps results right.
//
//   falls to us, and nobody claims it ─▶ claimed ─▶ still nobody else's ─▶ held ─▶ falls to another ─▶ winding down ─▶ free
//
// A claim is written before the others' are read again, so of two workers that claim at once, at most one holds.

import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import { Backoff } from '../../common/backoff.js';
import { Alarm } from '../../db/alarm.js';
import type { RunnerContext } from '../batch-group.js';
import type { Failure } from '../failures.js';
import { assign, type Offer } from './assign.js';
import { liveWorkers, removeWorkers, renewWorker, type Worker, type WorkerIdentity } from './worker-rows.js';

/** How soon a worker that has come or gone is noticed. */
const LOOK_MS = 200;
const RENEWALS_PER_LEASE = 4;
const NONE: ReadonlySet<number> = new Set();

export interface Leaseholder {
  offers(): readonly Offer[];
  /** They go into its row, so that any process can say why work has stopped. */
  failures(): readonly Failure[];
  /** An erasure may have taken what their messages quote. */
  forgetMessages(): void;
  /** Its units of `key` have changed. Resolves once the work that was under way on them has ended. */
  changed(key: string): Promise<unknown> | undefined;
}

export class Leases {
  readonly #context: RunnerContext;
  readonly #holder: Leaseholder;
  readonly #leaseMs: number;
  readonly #self = newIdentity();
  readonly #alarm = new Alarm();
  readonly #windingDown = new Set<readonly string[]>();
  readonly #running: Promise<void>;
  #held = new Set<string>();
  /** The same by key, since every live write asks about every partition of every table. */
  #partitions = new Map<string, Set<number>>();
  /** When the last renewal was sent, so the lease ends here no later than it does in the database. */
  #renewedAt = Number.NEGATIVE_INFINITY;
  #written: string | undefined;
  #scrubs = 0;
  #hasJoined = false;
  #isLeaving = false;

  constructor(context: RunnerContext, holder: Leaseholder, leaseMs: number) {
    this.#context = context;
    this.#holder = holder;
    this.#leaseMs = leaseMs;
    this.#running = this.#run();
  }

  get workerId(): string {
    return this.#self.id;
  }

  /** The partitions of an offer that it holds. */
  partitionsOf(key: string): ReadonlySet<number> {
    return (!this.#hasLapsed && this.#partitions.get(key)) || NONE;
  }

  /** For when the offers may have changed. */
  review(): void {
    this.#alarm.ring();
  }

  /** Frees everything at once. The work on it must have ended. */
  async leave(): Promise<void> {
    this.#isLeaving = true;
    this.#alarm.ring();
    await this.#running;
  }

  get #hasLapsed(): boolean {
    return performance.now() >= this.#renewedAt + this.#leaseMs;
  }

  async #run(): Promise<void> {
    const { db, logger } = this.#context;
    const backoff = new Backoff();
    while (!this.#isLeaving) {
      try {
        await this.#rebalance();
        backoff.succeed();
      } catch (error) {
        backoff.fail(error);
        logger.error({ err: error }, 'The leases could not be renewed');
      }
      await this.#alarm.wait(Math.min(backoff.failure ? backoff.waitMs : LOOK_MS, this.#leaseMs / RENEWALS_PER_LEASE));
    }
    // If the database is out of reach, the row expires.
    await removeWorkers(db, [this.#self.id]).catch(() => {});
  }

  async #rebalance(): Promise<void> {
    const { db } = this.#context;
    const { id } = this.#self;
    const workers = await this.#look();
    if (!workers.some((worker) => worker.id === id) && this.#renewedAt >= 0) {
      this.#renewedAt = Number.NEGATIVE_INFINITY;
      // With its row gone, it cannot tell whether there has been a scrub.
      this.#holder.forgetMessages();
    }
    const offers = this.#holder.offers();
    const due = assign([...workers.filter((worker) => worker.id !== id), { id, offers }], id);
    this.#hold([...this.#held].filter((unit) => due.has(unit) && !this.#hasLapsed));
    const wanted = this.#uncontested([...due], workers);
    await this.#renew(offers, [...new Set([...wanted, ...[...this.#windingDown].flat()])]);
    if (wanted.length > this.#held.size) this.#hold(this.#uncontested(wanted, await liveWorkers(db)));
  }

  /** A worker that starts need not wait for the lease of the one that it replaces. */
  async #look(): Promise<Worker[]> {
    const { db } = this.#context;
    const workers = await liveWorkers(db);
    if (this.#hasJoined) return workers;
    const dead = workers.filter(hasDied).map(({ id }) => id);
    await removeWorkers(db, dead);
    this.#hasJoined = true;
    return workers.filter(({ id }) => !dead.includes(id));
  }

  async #renew(offers: readonly Offer[], claims: readonly string[]): Promise<void> {
    const failures = this.#holder.failures();
    const text = JSON.stringify([offers, claims, failures]);
    const sentAt = performance.now();
    if (text === this.#written && sentAt < this.#renewedAt + this.#leaseMs / RENEWALS_PER_LEASE) return;
    this.#written = undefined;
    const worker = { ...this.#self, offers, claims, failures };
    const scrubs = await renewWorker(this.#context.db, worker, this.#leaseMs, this.#scrubs);
    if (scrubs !== this.#scrubs) this.#holder.forgetMessages();
    this.#scrubs = scrubs;
    // Others may have taken over meanwhile.
    if (this.#hasLapsed) this.#hold([]);
    this.#written = text;
    this.#renewedAt = sentAt;
  }

  #uncontested(units: readonly string[], workers: readonly Worker[]): string[] {
    const taken = new Set(workers.flatMap(({ id, claims }) => (id === this.#self.id ? [] : claims)));
    return units.filter((unit) => this.#held.has(unit) || !taken.has(unit));
  }

  #hold(units: readonly string[]): void {
    const [before, after] = [this.#held, new Set(units)];
    this.#held = after;
    const lost = [...before].filter((unit) => !after.has(unit));
    const keyOf = (unit: string): string => unit.slice(0, unit.lastIndexOf('/'));
    this.#partitions = new Map();
    for (const unit of units) {
      const key = keyOf(unit);
      this.#partitions.set(
        key,
        (this.#partitions.get(key) ?? new Set<number>()).add(Number(unit.slice(key.length + 1))),
      );
    }
    for (const key of new Set([...lost, ...units.filter((unit) => !before.has(unit))].map(keyOf))) {
      const ending = this.#holder.changed(key);
      if (!ending) continue;
      const inUse = lost.filter((unit) => keyOf(unit) === key);
      this.#windingDown.add(inUse);
      void ending.then(() => {
        this.#windingDown.delete(inUse);
        this.#alarm.ring();
      });
    }
  }
}

const madeHere = new Set<string>();

/** Ids sort by age, so `assign` comes to a new worker last. */
function newIdentity(): WorkerIdentity {
  const id = `${Date.now().toString(36)}-${randomBytes(4).toString('hex')}`;
  madeHere.add(id);
  return { id, host: hostname(), pid: process.pid };
}

/**
 * Whether a worker of this host has died. A restarted container gives its process the same ID again. Two containers
 * that share a host name can mislead this test. The live one then loses its leases until it next renews them.
 */
function hasDied({ id, host, pid }: WorkerIdentity): boolean {
  if (host !== hostname()) return false;
  if (pid === process.pid) return !madeHere.has(id);
  try {
    return !process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ESRCH';
  }
}
