import { DiascopeError } from '../../common/errors.js';
import type { Database, Transaction } from '../../db/database.js';
import { readEventsAt } from '../../log/read-entries.js';
import { type Checkpoint, fenceGeneration, partitionOf } from '../checkpoints.js';
import { type Generation, generationsInUse, generationsNamed } from '../generations.js';
import { recordDiscards } from '../parking.js';
import { isGenerationOf, type ReadModel, refuseSilentChange } from '../read-model.js';
import { deadLettersOf, findLoss } from '../rebuild/lost-events.js';
import {
  deadLetterPages,
  deleteDeadLetters,
  type ParkedEvent,
  selectDeadLetters,
  toDeadLetter,
  toSequence,
} from './dead-letter-rows.js';
import { EventRetry } from './retry-events.js';
import type { DeadLetter, DeadLetterSource, RetryResult, Selection } from './source.js';

const PAGE_SIZE = 1000;

/** The events that read models have parked. During a rebuild, one that both generations parked counts as one. */
export class ParkedEvents implements DeadLetterSource {
  readonly #db: Database;
  readonly #models: readonly ReadModel[];

  constructor(db: Database, models: readonly ReadModel[]) {
    this.#db = db;
    this.#models = models;
  }

  async names(): Promise<string[]> {
    return (await generationsInUse(this.#db)).map(({ name }) => name);
  }

  async list(
    name: string,
    selection: Selection,
    { after = '0', limit }: { after: string | undefined; limit: number },
  ): Promise<DeadLetter[]> {
    const deadLetters = new Map<number, DeadLetter>();
    for (const { id, kind } of await generationsNamed(this.#db, name)) {
      for (const parked of await selectDeadLetters(this.#db, id, selection, toSequence(after), limit))
        deadLetters.set(parked.sequence, toDeadLetter(name, kind, parked));
    }
    return [...deadLetters.values()].sort((a, b) => Number(a.id) - Number(b.id)).slice(0, limit);
  }

  async item({ id }: DeadLetter): Promise<unknown> {
    const [entry] = await readEventsAt(this.#db, [Number(id)]);
    return entry?.toJSON() ?? null;
  }

  async retry(name: string, selection: Selection, signal: AbortSignal): Promise<RetryResult> {
    const model = this.#models.filter((each) => each.inputs === undefined).find((each) => each.name === name);
    const generations = await generationsNamed(this.#db, name);
    if (model) for (const generation of generations) refuseSilentChange(model, generation);
    const own = generations.filter((generation) => model && isGenerationOf(model, generation));
    if (!model || own.length === 0) {
      const stored = generations.map(({ version }) => version).join(' or ');
      throw new DiascopeError(
        'DEFINITION_MISSING',
        `A retry runs the code of ${name}, so the config must define it at version ${stored}.`,
      );
    }
    const retries: EventRetry[] = [];
    for (const generation of own) {
      const retry = new EventRetry(this.#db, model, generation, signal);
      retries.push(retry);
      await retry.run(selection);
    }
    const count = (which: 'tried' | 'failed'): number => new Set(retries.flatMap((retry) => [...retry[which]])).size;
    return { applied: count('tried') - count('failed'), failed: count('failed') };
  }

  discard(name: string, selection: Selection): Promise<number> {
    return this.#db.transaction((tx) => discardEvents(tx, name, selection));
  }
}

/** Turns dead letters into discards, in all of the read model's generations. Gives the number of events. */
async function discardEvents(tx: Transaction, name: string, selection: Selection): Promise<number> {
  // No generation begins meanwhile, and the workers of those that exist load the discards before their next batch.
  await tx.lockSchema();
  const checkpoints = new Map<Generation, Checkpoint[]>();
  for (const each of await generationsNamed(tx, name)) checkpoints.set(each, await fenceGeneration(tx, each.id));
  const [live, building] = checkpoints.keys();
  if (live && building && !selection.ids && (await findLoss(tx, live, deadLettersOf(tx, building.id))))
    throw appliedByLive(name);
  let count = 0;
  for (const { id } of checkpoints.keys()) {
    for await (const deadLetters of deadLetterPages(tx, id, selection, PAGE_SIZE)) {
      const sequences = deadLetters.map(({ sequence }) => sequence);
      for (const [generation, own] of checkpoints) {
        const deleted = await deleteDeadLetters(tx, generation.id, sequences);
        if (generation.state === 'building' && deleted < countPassed(deadLetters, own)) throw appliedByRebuild(name);
      }
      await recordDiscards(tx, name, sequences);
      count += deadLetters.length;
    }
  }
  return count;
}

function countPassed(deadLetters: readonly ParkedEvent[], checkpoints: readonly Checkpoint[]): number {
  const positionOf = (tenant: string): number => checkpoints[partitionOf(tenant, checkpoints.length)]?.position ?? 0;
  return deadLetters.filter(({ sequence, tenant }) => sequence <= positionOf(tenant)).length;
}

/**
 * Discarding these dead letters would let a faulty release go live, and a later fix would not bring the events back.
 */
function appliedByLive(name: string): DiascopeError {
  return new DiascopeError(
    'ALREADY_APPLIED',
    `A rebuild of ${name} has parked events that the served rows include, so nothing was discarded. ` +
      `Name the ones to discard by id, or keep them as dead letters with \`diascope rebuild ${name} --accept-loss\`.`,
  );
}

function appliedByRebuild(name: string): DiascopeError {
  return new DiascopeError(
    'ALREADY_APPLIED',
    `The rebuild of ${name} has already applied one of these events, so nothing was discarded. ` +
      'Finish the rebuild, and that dead letter is gone.',
  );
}
