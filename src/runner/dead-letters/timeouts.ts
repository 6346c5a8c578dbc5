// An event whose handler times out is parked, so that the other tenants of its partition can go on. The event is
// probably not at fault, so it is retried by itself, and its tenant's later events are parked behind it to keep their order.

import { allEnded } from '../../common/all-ended.js';
import { hasCode } from '../../common/errors.js';
import { HANDLER_TIMEOUT } from '../../common/time-limit.js';
import type { Database, Executor } from '../../db/database.js';
import type { Followers } from '../followers.js';
import type { Generation } from '../generations.js';
import type { Job } from '../job.js';
import type { LogModel } from '../read-model.js';
import { EventRetry } from './retry-events.js';

const POLL_MS = 1000;
const TENANTS_AT_ONCE = 16;
const EVENTS_PER_RETRY = 250;

interface Worker {
  readonly followers: Followers;
  readonly started: boolean;
  ownPartition(name: string, tenant: string): object | undefined;
}

function timedOut(db: Executor, generation: number) {
  return db.sql
    .selectFrom('diascope_dead_letters')
    .where('generation', '=', generation)
    .where('code', '=', HANDLER_TIMEOUT);
}

/** By tenant, the sequence of the first event that waits for such a retry. */
export async function firstTimeouts(db: Executor, generation: number): Promise<Map<string, number>> {
  const firsts = timedOut(db, generation).select(({ fn }) => ['tenant', fn.min<number>('sequence').as('first')]);
  return new Map((await db.all(firsts.groupBy('tenant'))).map(({ tenant, first }) => [tenant, first]));
}

/** Among started processes, a tenant's events are retried by the one that holds its partition. */
export function retryTimeouts(db: Database, model: LogModel, worker: Worker): Job {
  const { name } = model;

  /** False when the first event has timed out again. */
  async function retry(generation: Generation, tenant: string, signal: AbortSignal): Promise<boolean> {
    const own = timedOut(db, generation.id).select('sequence').where('tenant', '=', tenant);
    const deadLetters = await db.all(own.orderBy('sequence').limit(EVENTS_PER_RETRY));
    try {
      await new EventRetry(db, model, generation, signal).run({
        ids: deadLetters.map(({ sequence }) => String(sequence)),
      });
      return true;
    } catch (error) {
      if (hasCode(error, HANDLER_TIMEOUT)) return false;
      throw error;
    }
  }

  async function step(signal: AbortSignal): Promise<boolean> {
    const generation = worker.followers.active([name])[0]?.generation;
    if (!generation) return false;
    const waiting = [...(await firstTimeouts(db, generation.id)).keys()];
    const tenants = waiting.filter((tenant) => !worker.started || worker.ownPartition(name, tenant)).values();
    const retryEach = async (): Promise<void> => {
      for (const tenant of tenants) {
        while ((await retry(generation, tenant, signal)) && (await firstTimeouts(db, generation.id)).has(tenant));
      }
    };
    await allEnded(Array.from({ length: TENANTS_AT_ONCE }, retryEach));
    return false;
  }

  return { name, phase: 'upkeep', pollMs: POLL_MS, step };
}
