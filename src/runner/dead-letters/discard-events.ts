import { DiascopeError } from '../../common/errors.js';
import type { Transaction } from '../../db/database.js';
import { type Checkpoint, fenceGeneration, partitionOf } from '../checkpoints.js';
import { type Generation, generationsNamed } from '../generations.js';
import { recordDiscards } from '../parking.js';
import { deadLettersOf, findLoss } from '../rebuild/lost-events.js';
import { deadLetterPages, deleteDeadLetters, type ParkedEvent } from './dead-letter-rows.js';
import type { Selection } from './source.js';

const PAGE_SIZE = 1000;

/** Turns dead letters into discards, in all of the read model's generations. Gives the number of events. */
export async function discardEvents(tx: Transaction, name: string, selection: Selection): Promise<number> {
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
