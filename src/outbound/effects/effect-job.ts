// One process's share of an effect. Handlers run beside the job's steps, so a slow call holds up only its own event.
//
//   step: one transaction records the calls that have ended, renews the claims of the others, and claims more
//   claimed ─▶ waiting for a free place ─▶ running ─▶ ended ─▶ the next step
//                       └▶ has waited too long: given back ─┘
//
// The job takes no lease. Each event is claimed instead, so any number of workers and calls of `catchUp()` share the work.

import { setImmediate as nextTurn } from 'node:timers/promises';
import { DiascopeError } from '../../common/errors.js';
import type { Logger } from '../../common/logger.js';
import { Alarm } from '../../db/alarm.js';
import type { Job } from '../../runner/job.js';
import { unbundle } from './bundles.js';
import { type Claimed, claimAtOnce, claimEvents, lookForWork } from './claim.js';
import { addCursors, lockEffect } from './cursors.js';
import type { Effect } from './define-effect.js';
import { afterFailure, callHandler, type HandlerHost, OUTAGE } from './perform.js';
import { applyChanges, type Task, type TaskChange, tasksOf } from './queue.js';
import { parkStranded } from './stranded.js';

/** A claimed event starts within this time or is given back, so that a pause or an erasure soon takes hold. */
export const START_WITHIN_MS = 50;
/** The most events that are claimed beyond the free places. A crash may repeat as many. */
const MAX_PREFETCH = 4000;
const POLL_MS = 1000;
const STRANDED_POLL_MS = 60_000;
/** `catchUp()` waits for the retries that are due this soon, and looks this often at what other processes have claimed. */
const SOON_MS = 1000;
const CATCH_UP_POLL_MS = 50;
const ALL = Number.MAX_SAFE_INTEGER;

export interface EffectHost extends HandlerHost {
  readonly logger: Logger;
  readonly leaseMs: number;
}

interface Held extends Claimed {
  readonly claimedAt: number;
}

interface Ended {
  readonly task: Task;
  readonly outcome: 'performed' | 'given back' | { readonly error: unknown };
}

export class EffectJob implements Job {
  readonly name: string;
  readonly phase = 'delivery';
  readonly wakeOn = 'log';
  readonly effect: Effect;
  readonly #host: EffectHost;
  readonly #openedAt = Date.now();
  readonly #turn = { tenant: '' };
  #waiting: Held[] = [];
  readonly #running = new Map<Held, Promise<void>>();
  #ended: Ended[] = [];
  /** The bundles of the last claim, which the next transaction takes apart. */
  #bundles: readonly Task[] = [];
  /** Each call of `catchUp()` that is under way, with the sequence that it must reach. */
  readonly #catchUps = new Map<Alarm, number>();
  /** Set once the job runs in the background. */
  #wake: (() => void) | undefined;
  /** Since the last step, the calls that ended soon after their claims. The more there are, the more it claims ahead. */
  #quickCalls = 0;
  /** The events that the last step moved without claiming them. The more there are, the further it looks ahead. */
  #passed = 0;
  #renewAt = 0;
  #nextDueMs = 0;
  #strandedLookAt = 0;
  #isPaused = false;
  #isClosing = false;
  #isDueFirst = false;
  #hasRested = false;

  constructor(host: EffectHost, effect: Effect) {
    this.name = effect.name;
    this.effect = effect;
    this.#host = host;
  }

  get pollMs(): number {
    const renewMs = this.#running.size > 0 ? this.#renewAt - performance.now() : POLL_MS;
    const dueMs = this.#waiting.length > 0 ? START_WITHIN_MS : this.#nextDueMs;
    return Math.max(1, Math.min(POLL_MS, renewMs, dueMs));
  }

  onWork(wake: () => void): void {
    this.#wake = wake;
  }

  async step(): Promise<boolean> {
    const hasWorked = await this.#step();
    this.#hasRested = !hasWorked;
    return hasWorked;
  }

  async #step(): Promise<boolean> {
    const { db, leaseMs } = this.#host;
    this.#startWaiting();
    const through = this.#wake ? ALL : Math.max(0, ...this.#catchUps.values());
    const prefetch = Math.min(2 * this.#quickCalls, MAX_PREFETCH);
    const room = Math.max(this.effect.concurrency - this.#running.size, prefetch) - this.#waiting.length;
    const mustRenew = this.#running.size > 0 && performance.now() >= this.#renewAt;
    this.#nextDueMs = POLL_MS;
    if (this.#ended.length === 0 && !mustRenew) {
      if (room <= 0) return false;
      // Most likely a new event has woken the job.
      if (this.#wake && this.#hasRested && !this.#isPaused) {
        const renewAt = performance.now() + leaseMs / 3;
        const claimed = await claimAtOnce(db, this.effect, room, leaseMs);
        if (claimed.length > 0) return this.#hold(claimed, renewAt, false).then(() => true);
      }
      const { waitMs, isPaused, isKnown } = await lookForWork(db, this.effect, through);
      // A failover has lost the cursors that `open()` added. What has been written since then is still new.
      if (!isKnown) return addCursors(db, [this.effect], this.#openedAt).then(() => true);
      this.#isPaused = isPaused;
      if (!isPaused) this.#nextDueMs = waitMs;
      if (isPaused) return false;
      if (waitMs > 0) return this.#parkStranded();
    }
    await this.#exchange(room, through, mustRenew);
    return true;
  }

  /** Ends when each event up to the head is performed, parked, or waiting for a retry that is not due soon. */
  async catchUp(drain: () => Promise<void>): Promise<void> {
    const { db } = this.#host;
    const { head } = await db.history.position();
    const own = tasksOf(db, this.name).where('type', 'in', this.effect.types).where('sequence', '<=', head);
    const outages = own.where('code', '=', OUTAGE).where('claim', 'is', null).where('due_at', 'is not', null);
    const findOutage = async () => (await db.all(outages.select('message').limit(1)))[0];
    // An outage may be over, and trying again uses up no attempt.
    if (await findOutage()) {
      await db.transaction(async (tx) => {
        const { now } = await lockEffect(tx, this.name);
        const retries = tx.sql.updateTable('diascope_effect_queue').where('name', '=', this.name);
        await tx.run(retries.set({ due_at: now }).where('sequence', 'in', outages.select('sequence')));
      });
    }
    const alarm = new Alarm();
    this.#catchUps.set(alarm, head);
    try {
      for (await drain(); !this.#isClosing && (await this.#hasWorkUpTo(head)); await drain())
        await alarm.wait(Math.min(this.pollMs, CATCH_UP_POLL_MS));
    } finally {
      this.#catchUps.delete(alarm);
    }
    const outage = this.#isClosing || this.#isPaused ? undefined : await findOutage();
    if (outage) throw new DiascopeError(OUTAGE, `The effect ${this.name} met an outage: ${outage.message}`);
  }

  /** Starts no more calls. */
  stop(): void {
    this.#isClosing = true;
  }

  /** Records the calls that end in time, and gives the other events back. The job's steps must have ended. */
  async close(): Promise<void> {
    this.#startWaiting();
    await Promise.all(this.#running.values());
    if (this.#ended.length === 0) return;
    await this.#exchange(0, 0, false).catch((err: unknown) =>
      this.#host.logger.error({ effect: this.name, err }, 'The last calls could not be recorded, and will be repeated'),
    );
  }

  async #parkStranded(): Promise<boolean> {
    if (performance.now() < this.#strandedLookAt) return false;
    this.#strandedLookAt = performance.now() + STRANDED_POLL_MS;
    return parkStranded(this.#host.db, this.effect);
  }

  /** Claims count whoever holds them: another worker will finish its event, and a dead one's claim will expire. */
  async #hasWorkUpTo(head: number): Promise<boolean> {
    const { db } = this.#host;
    if (!this.#wake && this.#running.size + this.#waiting.length + this.#ended.length > 0) return true;
    const { waitMs, isPaused } = await lookForWork(db, this.effect, head);
    this.#isPaused = isPaused;
    if (isPaused || waitMs === Number.POSITIVE_INFINITY) return false;
    if (waitMs <= 0) return true;
    const tasks = tasksOf(db, this.name).select('sequence').where('type', 'in', this.effect.types);
    const pending = tasks.where('sequence', '<=', head).where('due_at', 'is not', null);
    const [found] = await db.all(
      pending
        .where(({ or, and, eb }) =>
          or([
            eb('claim', 'is not', null),
            and([eb('due_at', '<=', Date.now() + SOON_MS), or([eb('code', 'is', null), eb('code', '<>', OUTAGE)])]),
          ]),
        )
        .limit(1),
    );
    return found !== undefined;
  }

  async #exchange(room: number, through: number, mustRenew: boolean): Promise<void> {
    const { db, logger, leaseMs } = this.#host;
    const { effect } = this;
    const ended = this.#ended.slice();
    const held = mustRenew ? [...this.#running.keys()] : [];
    const renewAt = performance.now() + leaseMs / 3;
    this.#quickCalls = 0;
    this.#isDueFirst = !this.#isDueFirst;
    // After a failover, an older claim's sequence may be another event's.
    const claims = new Set(this.#bundles.map(({ claim }) => claim));
    const mayBeBundled = ({ task, outcome }: Ended): boolean => outcome === 'performed' && claims.has(task.claim);
    const performed = new Set(ended.filter(mayBeBundled).map(({ task }) => task.sequence));
    const { claimed, bundles, passed, changes } = await db.transaction(async (tx) => {
      const { cursors: all, now, isPaused } = await lockEffect(tx, this.name);
      const recorded = await unbundle(tx, this.name, this.#bundles, performed);
      const renewals = held.map(({ task }) => ({ task, next: { ...task, due_at: now + leaseMs } }));
      const changes = ended.filter(({ task }) => !recorded.has(task.sequence)).map((each) => this.#changeOf(each, now));
      await applyChanges(tx, [...renewals, ...changes], now);
      if (room <= 0 || isPaused || this.#isClosing) return { claimed: [], bundles: [], passed: this.#passed, changes };
      const cursors = all.filter(({ type }) => effect.types.includes(type));
      const lookAhead = room + Math.min(2 * this.#passed, MAX_PREFETCH);
      const request = {
        cursors,
        now,
        leaseMs,
        room,
        lookAhead,
        through,
        turn: this.#turn,
        isDueFirst: this.#isDueFirst,
      };
      return { ...(await claimEvents(tx, effect, request)), changes };
    });
    this.#ended = this.#ended.slice(ended.length);
    this.#bundles = bundles;
    this.#passed = passed;
    const count = changes.filter(({ next }) => next?.parked_at).length;
    if (count > 0) logger.warn({ effect: this.name, count }, 'Parked events as dead letters');
    await this.#hold(claimed, renewAt, mustRenew);
  }

  async #hold(claimed: readonly Claimed[], renewAt: number, hasRenewed: boolean): Promise<void> {
    if (hasRenewed || this.#running.size + this.#waiting.length === 0) this.#renewAt = renewAt;
    const claimedAt = performance.now();
    this.#waiting = [...this.#waiting, ...claimed.map(({ task, entry }) => ({ task, entry, claimedAt }))];
    this.#startWaiting();
    // Handlers that do not wait all end before the next step, which then records them together.
    await nextTurn();
  }

  #changeOf({ task, outcome }: Ended, now: number): TaskChange {
    if (outcome === 'performed') return { task, next: undefined };
    // It keeps its place ahead of all that has not been claimed yet.
    if (outcome === 'given back') return { task, next: { ...task, claim: null, due_at: 0 } };
    return { task, next: afterFailure(this.effect, task, outcome.error, now) };
  }

  #startWaiting(): void {
    const tooOld = this.#isClosing ? Number.POSITIVE_INFINITY : performance.now() - START_WITHIN_MS;
    for (let next = this.#waiting[0]; next; next = this.#waiting[0]) {
      if (next.claimedAt < tooOld) this.#ended.push({ task: next.task, outcome: 'given back' });
      else if (this.#running.size < this.effect.concurrency) this.#start(next);
      else return;
      this.#waiting.shift();
    }
  }

  #start(held: Held): void {
    const { task, entry, claimedAt } = held;
    const end = (outcome: Ended['outcome']): void => {
      this.#running.delete(held);
      this.#ended.push({ task, outcome });
      if (performance.now() - claimedAt < START_WITHIN_MS / 2) this.#quickCalls++;
      this.#startWaiting();
      this.#wake?.();
      for (const alarm of this.#catchUps.keys()) alarm.ring();
    };
    const call = callHandler(this.effect, this.#host, task, entry).then(
      () => end('performed'),
      (error: unknown) => end(this.#isClosing ? 'given back' : { error }),
    );
    this.#running.set(held, call);
  }
}
