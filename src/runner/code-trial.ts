// Tells whether a read model's code has changed, by trying it again on a few stored events. Source text would not do:
// it differs between bundlers, and misses the helpers that it calls.

import type { Executor } from '../db/database.js';
import type { LogEntry } from '../log/log-entry.js';
import { readEventsAt } from '../log/read-events-at.js';
import { haveSameOutcome, isSampled, parseSamples, type Sample, toSample } from './samples.js';

/** Taken from each end of a type's events. */
const SAMPLES_PER_END = 4;

export interface CodeTrial {
  /** The stored types that the code reads. */
  readonly types: readonly string[];
  /** What the code makes of an event, as a JSON value. It may throw. */
  readonly outcome: (event: LogEntry) => unknown;
}

export interface TrialResult {
  /** The first sampled event of which the code now makes something else. */
  readonly changed: { readonly sequence: number; readonly type: string } | undefined;
  /** To keep for the next trial. After a change they are the old ones, so that the next trial finds it again. */
  readonly samples: string;
  /** False while some type has too few events. A later trial takes more samples. */
  readonly complete: boolean;
}

/**
 * Tries the code on the events of `stored`, which is null the first time. Events that were erased, or that this store
 * does not hold, are replaced by others. One on which the code fails is never sampled, so mending that is no change.
 */
export async function tryCode(db: Executor, trial: CodeTrial, stored: string | null): Promise<TrialResult> {
  const earlier = parseSamples(stored).filter(([, type]) => trial.types.includes(type));
  const sequences = earlier.map(([sequence]) => sequence);
  const events = new Map((await readEventsAt(db, sequences)).map((event) => [event.sequence, event]));
  const kept = new Map<number, Sample>();
  for (const sample of earlier) {
    const [sequence, type] = sample;
    const event = events.get(sequence);
    if (!isSampled(sample, event)) continue;
    if (!haveSameOutcome(sample, attempt(trial, event)))
      return { changed: { sequence, type }, samples: stored as string, complete: false };
    kept.set(sequence, sample);
  }

  const lacks = (type: string): boolean =>
    [...kept.values()].filter((sample) => sample[1] === type).length < 2 * SAMPLES_PER_END;
  for (const type of trial.types.filter(lacks)) {
    for (const event of await readEventsAt(db, await endsOf(db, type))) {
      const sample = lacks(type) && attempt(trial, event);
      if (sample) kept.set(event.sequence, sample);
    }
  }
  return { changed: undefined, samples: JSON.stringify([...kept.values()]), complete: !trial.types.some(lacks) };
}

function attempt({ outcome }: CodeTrial, event: LogEntry): Sample | undefined {
  try {
    return toSample(event, outcome(event));
  } catch {
    return undefined;
  }
}

async function endsOf(db: Executor, type: string): Promise<number[]> {
  const events = db.sql
    .selectFrom('diascope_events')
    .select('sequence')
    .where('type', '=', type)
    .where('payload', 'is not', null)
    .limit(SAMPLES_PER_END);
  const first = await db.all(events.orderBy('sequence', 'asc'));
  const last = first.length < SAMPLES_PER_END ? [] : await db.all(events.orderBy('sequence', 'desc'));
  return [...first, ...last].map(({ sequence }) => sequence);
}
