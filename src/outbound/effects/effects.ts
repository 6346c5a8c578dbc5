import { setTimeout as sleep } from 'node:timers/promises';
import { unknownName } from '../../common/errors.js';
import type { Transaction } from '../../db/database.js';
import { type DataHolder, ERASED_MESSAGE, type Erasure, type HolderResult } from '../../log/data-holder.js';
import { refuseDefined } from '../../runner/drop-read-model.js';
import type { WorkOverview, WorkStatus } from '../../runner/work-status.js';
import { countBundled, unbundle } from './bundles.js';
import { addCursors, DROPPED, loadCursors, lockEffect } from './cursors.js';
import type { Effect } from './define-effect.js';
import { type EffectHost, EffectJob, START_WITHIN_MS } from './effect-job.js';
import { countWaiting } from './new-entries.js';
import { effectNames, ParkedEffects } from './parked-effects.js';
import { deleteTasks, type Task, tasksOf, unblockSuccessors } from './queue.js';

/** Its `lag` is the number of events that are neither performed nor parked. */
export interface EffectStatus extends WorkStatus<'live'> {
  /** How many of those have failed, and will be tried again. */
  readonly retrying: number;
}

/** The effects of an open app. */
export class Effects implements DataHolder {
  readonly needsNoSelector = true;
  readonly jobs: readonly EffectJob[];
  readonly deadLetters: ParkedEffects;
  readonly #host: EffectHost;
  readonly #effects: readonly Effect[];

  constructor(host: EffectHost, effects: readonly Effect[]) {
    this.#host = host;
    this.#effects = effects;
    this.jobs = effects.map((effect) => new EffectJob(host, effect));
    this.deadLetters = new ParkedEffects(host, effects);
  }

  /** It must run before this process writes any event, or that event would count as history. */
  register(): Promise<void> {
    return addCursors(this.#host.db, this.#effects);
  }

  /** Of every effect that the store knows, whether this process defines it or not. */
  async status(work: WorkOverview): Promise<EffectStatus[]> {
    const { db } = this.#host;
    const { table, parameter } = db.dialect;
    const cursors = await loadCursors(db);
    const statuses: EffectStatus[] = [];
    for (const name of new Set(cursors.map((cursor) => cursor.name))) {
      const types = this.#effects.find((effect) => effect.name === name)?.types;
      let unread = 0;
      for (const cursor of cursors)
        if (cursor.name === name && (types?.includes(cursor.type) ?? true)) unread += await countWaiting(db, cursor);
      const sql = `select count(*), count(code), count(parked_at) from ${table('diascope_effect_queue')} where name = ${parameter(1)}`;
      const [[queued, failed, deadLetters]] = (await db.rows(sql, [name])) as [[number, number, number]];
      const retries = tasksOf(db, name).select('message').where('code', 'is not', null).where('parked_at', 'is', null);
      const [retry] = failed > deadLetters ? await db.all(retries.orderBy('sequence').limit(1)) : [];
      statuses.push({
        name,
        state: work.stateOf(name, 'live'),
        lag: unread + queued + (queued > 0 ? await countBundled(db, name) : 0) - deadLetters,
        retrying: failed - deadLetters,
        deadLetters,
        ...(retry && { error: retry.message as string }),
        ...work.errorOf(name),
      });
    }
    return statuses;
  }

  /** Takes the erased events out of every queue. The locks keep any worker from claiming one before the commit. */
  async erase(tx: Transaction, { tenant, foundEvents }: Erasure): Promise<HolderResult> {
    const removed: Task[] = [];
    for (const name of foundEvents ? await effectNames(tx) : []) {
      const { now } = await lockEffect(tx, name);
      await unbundle(tx, name, { tenant });
      const queued = tx.sql.selectFrom('diascope_effect_queue as q').selectAll('q').where('q.name', '=', name);
      const withEvents = queued.innerJoin('diascope_events as e', 'e.sequence', 'q.sequence');
      const tasks = await tx.all(withEvents.where('q.tenant', '=', tenant).where('e.payload', 'is', null));
      const firsts = tasks.filter(({ due_at }) => due_at !== null);
      // The blocked ones go first, or a key's place could be handed to one of them.
      await deleteTasks(
        tx,
        tasks.filter(({ due_at }) => due_at === null),
      );
      await unblockSuccessors(tx, firsts, now);
      await deleteTasks(tx, firsts);
      for (const task of tasks) removed.push(task);
      const others = tx.sql.updateTable('diascope_effect_queue').where(({ and }) => and({ name, tenant }));
      await tx.run(others.set({ message: ERASED_MESSAGE }).where('message', 'is not', null));
      const erased = tx.sql.selectFrom('diascope_events').select('id').where('tenant', '=', tenant);
      const skips = tx.sql.deleteFrom('diascope_effect_skips').where(({ and }) => and({ name, tenant }));
      await tx.run(skips.where('id', 'in', erased.where('payload', 'is', null)));
    }
    // A worker may have claimed one of the events and not started it. After this wait it no longer will.
    if (removed.some(({ claim }) => claim !== null)) await sleep(START_WITHIN_MS);
    return { counts: { deadLetters: removed.filter(({ parked_at }) => parked_at !== null).length } };
  }

  /** Makes the store forget an effect that the config no longer has, with its retries and dead letters. */
  async drop(name: string): Promise<void> {
    refuseDefined(this.#effects, name);
    await this.#host.db.transaction(async (tx) => {
      if ((await lockEffect(tx, name)).cursors.length === 0)
        throw unknownName('UNKNOWN_READ_MODEL', 'stored effect', name, await effectNames(tx));
      await tx.run(tx.sql.updateTable('diascope_effect_cursors').set({ position: DROPPED }).where('name', '=', name));
      for (const table of TABLES) await tx.run(tx.sql.deleteFrom(table).where('name', '=', name));
    });
  }

  stop(): void {
    for (const job of this.jobs) job.stop();
  }

  async close(): Promise<void> {
    await Promise.all(this.jobs.map((job) => job.close()));
  }
}

const TABLES = [
  'diascope_effect_backlogs',
  'diascope_effect_queue',
  'diascope_effect_skips',
  'diascope_paused_jobs',
] as const;
