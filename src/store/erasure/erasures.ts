// An erasure is one transaction, and then its tasks.
//
//   erase the events and record the tasks ─▶ recompute each read model ─▶ correct the receivers ─▶ scrub the files
//                                         └▶ killed, or no definition here: any worker that has it carries on

import { randomUUID } from 'node:crypto';
import { Backoff, backoffMs, retry } from '../../common/backoff.js';
import { hasCode } from '../../common/errors.js';
import { groupBy } from '../../common/group-by.js';
import { Mutex } from '../../common/mutex.js';
import type { Database, Transaction } from '../../db/database.js';
import { isUnavailable } from '../../db/database-error.js';
import { type MadeErasure, unerased } from '../../db/history.js';
import type { Tag } from '../../events/tags.js';
import type { Log } from '../../log/log.js';
import { TENANT_MOVED } from '../../log/moved-tenants.js';
import { generationsInUse } from '../../runner/generations.js';
import type { Job } from '../../runner/job.js';
import { databaseTime, type SignOfLife, withHeartbeat } from '../../runner/leases/heartbeat.js';
import type { Runner } from '../../runner/runner.js';
import { describeDoubts, keepDoubts } from './doubts.js';
import { type Begun, type ErasingParts, type ErasureScope, eraseSources } from './erase-sources.js';
import { unfinishedErasures } from './erasure-status.js';
import { addTasks, type ErasureTask, loadTasks, NOT_BEGUN, THE_LOG, updateTasks } from './erasure-tasks.js';
import type { ErasureOptions, ErasureReceipt, ErasureSelector, ErasureStatus } from './erasure-types.js';
import type { Holders } from './holders.js';
import { tablesOfOwnCode } from './reach.js';
import { awaitStandbys, combine, runPendingTasks, scrubFiles, type TaskOutcome } from './run-tasks.js';
import { toWantedTags } from './selector.js';
import { UntaggedEvents } from './untagged-events.js';

const ATTEMPTS = 5;
const POLL_MS = 1000;
/** Longer than a pool keeps an idle connection, so that the checks keep no process alive. */
const LONGEST_CHECK_MS = 15_000;
/** About a quarter of an hour. A loss that goes further back takes events too, which any use of the log notices. */
const CHECKS_PER_ERASURE = 64;

/** Thrown to roll a dry run back. */
class DryRun {
  readonly begun: Begun;

  constructor(begun: Begun) {
    this.begun = begun;
  }
}

export class Erasures {
  readonly #log: Log;
  readonly #holders: Holders;
  readonly #runner: () => Runner;
  readonly #backoff = new Backoff();
  readonly #mutex = new Mutex();
  readonly #untagged = new UntaggedEvents();
  #nextCheck: NodeJS.Timeout | undefined;

  /** The runner is made later, since it needs this one's job. */
  constructor(log: Log, holders: Holders, runner: () => Runner) {
    this.#log = log;
    this.#holders = holders;
    this.#runner = runner;
  }

  /** As intake it runs in every worker, whichever read models are named. A read model that it cannot reach fails no other. */
  get job(): Job {
    return { name: 'diascope.erasures', phase: 'intake', pollMs: POLL_MS, step: (signal) => this.#carryOn(signal) };
  }

  unfinished(): Promise<ErasureStatus[]> {
    return unfinishedErasures(this.#runner().context.db, this.#holders);
  }

  /** `move` is the id of the move that removes its copy of the tenant in this way. */
  async erase(
    tenant: string,
    selector: ErasureSelector,
    options: ErasureOptions = {},
    move?: string,
  ): Promise<ErasureReceipt> {
    const wanted = toWantedTags(selector, options);
    const { dryRun = false, wait = true } = options;
    const { db, logger, signal: closing } = this.#runner().context;
    const signal = options.signal ? AbortSignal.any([closing, options.signal]) : closing;
    const id = randomUUID();
    signal.throwIfAborted();
    // What the outbox holds is erased in the log, where its ids stay taken.
    await this.#log.outbox.takeIn(tenant);
    const tagCheck = await this.#untagged.tag(db, this.#log.tagged, tenant, wanted, signal);
    const { graph } = this.#runner();
    const ownTables = dryRun || wanted.length === 0 ? new Set<number>() : await tablesOfOwnCode(db, graph);
    const parts = { tagged: this.#log.tagged, tagCheck, graph, holders: this.#holders, ownTables };
    const { erased, doubts, untagged, emptied } = await transact(db, (tx) =>
      this.#begin(tx, parts, id, tenant, wanted, options, { move }),
    );
    if (!dryRun && emptied) {
      db.history.noteErasure({ id, ...emptied });
      this.#checkForLoss(0);
    }
    const unsure = [...untagged, ...describeDoubts(doubts)];
    const receipt = { id, tenantId: tenant, time: new Date(), dryRun, ...erased };
    if (!dryRun) logger.info({ erasure: id, tenantId: tenant, events: erased.events }, 'Erased events');
    if (dryRun || !wait) return { ...receipt, complete: false, pending: unsure };
    const pending = [...unsure, ...(await this.#runTasks((task) => task.tenant === tenant, signal)).pending];
    return { ...receipt, complete: pending.length === 0, pending };
  }

  /**
   * Erases again, in the store's repair, those of an undone erasure's events that the log still has, and leaves the tasks
   * to the background work. False if it cannot. The selector was not kept, so what only that could find stays.
   */
  async repeat(tx: Transaction, { id, events = [] }: MadeErasure): Promise<boolean> {
    const back = await unerased(tx, events);
    if (!back[0]) return false;
    const { graph } = this.#runner();
    const ownTables = new Set<number>();
    const parts = { tagged: this.#log.tagged, tagCheck: undefined, graph, holders: this.#holders, ownTables };
    const only = back.map(({ sequence }) => sequence);
    try {
      await this.#begin(tx, parts, id, back[0].tenant, [], { wait: false }, { only });
      return true;
    } catch (error) {
      // A tenant that is being moved is refused before anything is written.
      if (hasCode(error, TENANT_MOVED)) return false;
      throw error;
    }
  }

  /** Only this process can tell that its erasure was undone, so it looks even if it runs no background work. */
  #checkForLoss(checks: number): void {
    const { db, signal } = this.#runner().context;
    const check = async (): Promise<void> => {
      if (signal.aborted) return;
      if (checks < CHECKS_PER_ERASURE) this.#checkForLoss(checks + 1);
      // While the database is away, the next check will do.
      if (!this.#runner().started) await db.history.check().catch(() => {});
    };
    clearTimeout(this.#nextCheck);
    this.#nextCheck = setTimeout(check, backoffMs(checks, POLL_MS, LONGEST_CHECK_MS, 0)).unref();
  }

  async #begin(
    tx: Transaction,
    parts: ErasingParts,
    erasure: string,
    tenant: string,
    wanted: readonly Tag[],
    options: ErasureOptions,
    scope: ErasureScope,
  ): Promise<Begun> {
    const { reached, ...begun } = await eraseSources(tx, parts, tenant, wanted, scope);
    if (options.dryRun) throw new DryRun(begun);
    await keepDoubts(tx, erasure, tenant, begun.doubts);
    // The files are scrubbed even if nothing was found, since they may still hold what was deleted by hand earlier.
    const task = {
      erasure,
      tenant,
      state: NOT_BEGUN,
      row_keys: null,
      reason: null,
      active_at: options.wait === false ? 0 : databaseTime(tx),
    } as const;
    await addTasks(tx, [
      { ...task, generation: THE_LOG, state: 'lingering' },
      ...reached.map(({ id, rowKeys }) => ({
        ...task,
        generation: id,
        row_keys: rowKeys ? JSON.stringify([...rowKeys]) : null,
      })),
    ]);
    return begun;
  }

  async #carryOn(signal: AbortSignal): Promise<boolean> {
    const runner = this.#runner();
    const { db } = runner.context;
    if ((runner.started && this.#backoff.waitMs > 0) || (await loadTasks(db)).length === 0) return false;
    const foreign = (await generationsInUse(db)).filter(
      (each) => each.state === 'live' && !runner.followers.writerOf(each),
    );
    const isOurs = ({ generation, state }: ErasureTask): boolean =>
      state === 'lingering' || !foreign.some(({ id }) => id === generation);
    const { failed } = await this.#runTasks(isOurs, signal, { unattended: runner.started });
    if (failed) this.#backoff.fail(undefined);
    else this.#backoff.succeed();
    return false;
  }

  /** This process runs one set of tasks at a time. */
  #runTasks(
    isChosen: (task: ErasureTask) => boolean,
    signal: AbortSignal,
    which = { unattended: false },
  ): Promise<TaskOutcome> {
    return this.#mutex.take(async () => {
      const runner = this.#runner();
      const { db } = runner.context;
      const tasks = (await loadTasks(db, which)).filter(isChosen);
      if (tasks.length === 0) return { pending: [], failed: false };
      const stamp = (active_at: SignOfLife): Promise<void> => updateTasks(db, tasks, { active_at }).catch(() => {});
      await stamp(databaseTime(db));
      const outcome = await withHeartbeat(db, stamp, async () => {
        const parts: TaskOutcome[] = [];
        const pending = tasks.filter(({ state }) => state !== 'lingering');
        for (const own of groupBy(pending, ({ tenant }) => tenant).values())
          parts.push(await runPendingTasks(runner, this.#holders, own, signal));
        parts.push(await scrubFiles(runner, this.#holders, signal));
        parts.push(await awaitStandbys(runner, signal));
        // This process's followers were fenced, and need not find that out by losing a batch.
        await runner.followers.refresh();
        return combine(parts);
      });
      await stamp(0);
      return outcome;
    });
  }
}

/** It locks every generation, as a batch of several does in another order. So it may lose a deadlock, and tries again. */
async function transact(db: Database, work: (tx: Transaction) => Promise<Begun>): Promise<Begun> {
  try {
    return await retry(ATTEMPTS, isUnavailable, () => db.transaction(work));
  } catch (thrown) {
    if (thrown instanceof DryRun) return thrown.begun;
    throw thrown;
  }
}
