import { randomUUID } from 'node:crypto';
import { DiascopeError } from '../../common/errors.js';
import type { Executor } from '../../db/database.js';
import { pagesOf } from '../../db/keyed-pages.js';
import { describeFault } from '../../log/fault.js';
import { readEventsAt } from '../../log/read-entries.js';
import { toDeadLetter, toSequence } from '../../runner/dead-letters/dead-letter-rows.js';
import type { DeadLetter, DeadLetterSource, RetryResult, Selection } from '../../runner/dead-letters/source.js';
import { loadCursors, lockEffect } from './cursors.js';
import type { Effect } from './define-effect.js';
import type { EffectHost } from './effect-job.js';
import { callHandler } from './perform.js';
import { applyChanges, deleteTasks, parked, storeTasks, type Task, tasksOf } from './queue.js';

const PAGE_SIZE = 1000;

/** The events that effects have given up on, as `app.deadLetters` serves them. */
export class ParkedEffects implements DeadLetterSource {
  readonly #host: EffectHost;
  readonly #effects: readonly Effect[];

  constructor(host: EffectHost, effects: readonly Effect[]) {
    this.#host = host;
    this.#effects = effects;
  }

  names(): Promise<string[]> {
    return effectNames(this.#host.db, this.#effects);
  }

  async list(
    name: string,
    selection: Selection,
    { after = '0', limit }: { after: string | undefined; limit: number },
  ): Promise<DeadLetter[]> {
    const tasks = await selectParked(this.#host.db, name, selection, toSequence(after), limit);
    return tasks.map((task) => toDeadLetter(name, 'effect', task as never));
  }

  async item({ id }: DeadLetter): Promise<unknown> {
    return (await readEventsAt(this.#host.db, [Number(id)]))[0]?.toJSON() ?? null;
  }

  /** Each event gets one more call, in log order. It is claimed meanwhile, so that racing retries do not both make it. */
  async retry(name: string, selection: Selection, signal: AbortSignal): Promise<RetryResult> {
    const { db, timeLimit, leaseMs } = this.#host;
    const effect = this.#effects.find((each) => each.name === name);
    const result = { applied: 0, failed: 0 };
    for (let after = 0; ; ) {
      signal.throwIfAborted();
      const { task, entry } = await db.transaction(async (tx) => {
        const { now } = await lockEffect(tx, name);
        const [found] = await selectParked(tx, name, selection, after, 1);
        if (!found) return {};
        if (!effect?.types.includes(found.type)) throw undefinedHandler(name, found.type);
        const due_at = now + (effect.timeoutMs ?? timeLimit.ms) + leaseMs;
        const task = { ...found, claim: randomUUID(), due_at, parked_at: null };
        await storeTasks(tx, [task]);
        return { task, entry: (await readEventsAt(tx, [task.sequence]))[0] };
      });
      if (!task || !effect) return result;
      let next: Task | undefined;
      try {
        if (entry) await callHandler(effect, this.#host, task, entry);
      } catch (error) {
        next = parked({ ...task, attempts: task.attempts + 1 }, describeFault(error, 'HANDLER_FAILED'));
      }
      await db.transaction(async (tx) => applyChanges(tx, [{ task, next }], (await lockEffect(tx, name)).now));
      result[next ? 'failed' : 'applied']++;
      after = task.sequence;
    }
  }

  discard(name: string, selection: Selection): Promise<number> {
    return this.#host.db.transaction(async (tx) => {
      await lockEffect(tx, name);
      const pages = pagesOf<Task>(PAGE_SIZE, (last) =>
        selectParked(tx, name, selection, last?.sequence ?? 0, PAGE_SIZE),
      );
      let count = 0;
      for await (const tasks of pages) {
        await deleteTasks(tx, tasks);
        count += tasks.length;
      }
      return count;
    });
  }
}

/** The effects of this config, and those that only the store knows. */
export async function effectNames(db: Executor, effects: readonly Effect[] = []): Promise<string[]> {
  return [...new Set([...effects, ...(await loadCursors(db))].map(({ name }) => name))];
}

async function selectParked(
  db: Executor,
  name: string,
  { ids, tenantId }: Selection,
  after: number,
  limit: number,
): Promise<Task[]> {
  if (ids?.length === 0) return [];
  let tasks = tasksOf(db, name).selectAll().where('parked_at', 'is not', null);
  if (ids) tasks = tasks.where('sequence', 'in', ids.map(toSequence));
  if (tenantId !== undefined) tasks = tasks.where('tenant', '=', tenantId);
  return db.all(tasks.where('sequence', '>', after).orderBy('sequence').limit(limit));
}

function undefinedHandler(name: string, type: string): DiascopeError {
  return new DiascopeError(
    'DEFINITION_MISSING',
    `A retry runs the code of ${name}, so the config must define it with a handler for ${type}.`,
  );
}
