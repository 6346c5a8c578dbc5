// The part of a fingerprint for code that folds events into state. A branch that depends on the state shows only after
// the events that lead to it, so the store also keeps digests of each step of some histories:
//
// - the histories of the subjects that have the most events, and of the subjects of random events;
// - a made-up history, in which the sampled events all happen to one subject. It is long even where a subject's real
//   events lie too far apart in the log to be found.
//
// A history always starts from nothing and lists its own events. So the same code always gives the same digests, and the
// comparison ends at the first event that is gone.

import { hash } from 'node:crypto';
import { digest } from '../../common/digest.js';
import { TimeSlice } from '../../common/time-slice.js';
import type { Snapshot } from '../../db/database.js';
import type { LogEntry } from '../../log/log-entry.js';
import { payloadBytesAt, readEventsAt } from '../../log/read-entries.js';
import { type EntryRange, entryBatches } from '../../log/scanner.js';
import { attempt, FAILED, type Sample } from './code-fingerprint.js';
import { rankOf } from './sampler.js';
import {
  COMPARE_ONLY,
  type CodeCheck,
  describeEvent,
  EVENT_INPUTS,
  type StoredFingerprint,
} from './stored-fingerprint.js';
import { MAX_TURN_MS, TimedRun } from './timed-run.js';

/** Real histories are looked for among this many of the first events. */
const MAX_SEARCHED = 25_000;
/** The search is repeated whenever the events have grown by this share. */
const GROWTH = 0.1;
/** The events of the longest histories together, and as many again of the random ones. */
export const MAX_HISTORY_LENGTH = 2000;
const MAX_RANDOM_LENGTH = 200;
/** Of each choice. Every history costs a read. */
const MAX_HISTORIES = 150;
const MADE_UP_LENGTH = 1000;
/** A state that grows with each event makes a history's cost quadratic, so a history ends once its states add up to this. */
const MAX_STATE_TEXT = 8 * 2 ** 20;
/** For each of comparing, searching and recording. */
const MAX_RUN_MS = 1000;

/** What one event does to one subject, such as a document. A null state is no state. */
export interface StateStep {
  readonly type: string;
  readonly id: string;
  next(state: string | null): string | null;
}

type StepsOf = (entry: LogEntry) => readonly StateStep[];

interface Step {
  /** Describes the event, unless it is gone. */
  readonly event?: string;
  readonly sample: Sample;
}

interface Histories {
  /** The last search saw `searched` events, which lie up to the sequence `through`. */
  readonly searched: number;
  readonly through: number;
  readonly real: readonly (readonly Sample[])[];
  readonly madeUp: readonly Sample[];
}

const NO_HISTORIES: Histories = { searched: 0, through: 0, real: [], madeUp: [] };

/** Adds histories to `check`, which samples single events of the same `types`. */
export function withHistories(check: CodeCheck, types: readonly string[], stepsOf: StepsOf): CodeCheck {
  /** The histories that this code has last passed or recorded. The size of their events shows an erasure. */
  let passed: string | undefined;
  return async (db, stored, effort) => {
    const sampled = await check(db, stored, effort);
    if ('changed' in sampled) return sampled;
    let histories: Histories = stored.histories ? JSON.parse(stored.histories) : NO_HISTORIES;
    const key = await keyOf(db, histories);
    const verdict = key === passed ? 'same' : await compare(new Replayer(db, stepsOf), histories);
    if (typeof verdict === 'object') return verdict;
    if (verdict === 'same') passed = key;
    if (effort === COMPARE_ONLY) return stored;
    if (verdict === 'outdated') histories = NO_HISTORIES;

    const before = histories;
    const most = Math.min(effort.events, MAX_SEARCHED);
    const range = { types, after: 0, through: sampled.through };
    const search = (await hasGrown(db, range, histories, most)) && (await findHistories(db, range, most, stepsOf));
    const replayer = new Replayer(db, stepsOf);
    if (search) {
      const real: Sample[][] = [];
      for (const sequences of search.chosen) real.push(await replayer.record(sequences, false));
      histories = { ...histories, searched: search.searched, through: search.through, real };
    }
    const madeUp = madeUpOf(sampled);
    if (histories.madeUp.length === 0 || madeUp.join() !== madeUpOf(stored).join())
      histories = { ...histories, madeUp: await replayer.record(madeUp, true) };
    if (histories !== before) passed = await keyOf(db, histories);
    return { ...sampled, histories: JSON.stringify(histories) };
  };
}

function sequencesOf(history: readonly Sample[]): number[] {
  return history.map(([sequence]) => sequence);
}

function madeUpOf({ samples }: StoredFingerprint): number[] {
  return sequencesOf(samples.slice(0, MADE_UP_LENGTH));
}

async function keyOf(db: Snapshot, histories: Histories): Promise<string> {
  const sequences = [histories.madeUp, ...histories.real].flatMap(sequencesOf);
  const bytes = sequences.length > 0 ? await payloadBytesAt(db, sequences) : 0;
  return `${hash('sha256', JSON.stringify(histories))} ${bytes}`;
}

/** Gives the first event of which the code now makes something else. Outdated histories must be recorded again. */
async function compare(
  replayer: Replayer,
  { madeUp, real }: Histories,
): Promise<{ changed: string } | 'same' | 'outdated'> {
  let isOutdated = false;
  for (const history of [...real, madeUp]) {
    const steps = await replayer.replay(sequencesOf(history), history === madeUp);
    const index = steps.findIndex(({ sample }, at) => sample.join() !== history[at]?.join());
    const [step, earlier] = [steps[index], history[index]];
    if (!step || !earlier) continue;
    // After a failure that has been fixed, the later steps rightly start from another state.
    if (step.event && step.sample[1] === earlier[1] && earlier[2] !== FAILED) return { changed: step.event };
    isOutdated = true;
  }
  return isOutdated ? 'outdated' : 'same';
}

/** Runs histories, for a limited time in all. */
class Replayer {
  readonly #run: TimedRun<LogEntry>;
  readonly #stepsOf: StepsOf;

  constructor(db: Snapshot, stepsOf: StepsOf) {
    this.#run = new TimedRun((sequences) => readEventsAt(db, sequences), EVENT_INPUTS.position, MAX_RUN_MS);
    this.#stepsOf = stepsOf;
  }

  async record(sequences: readonly number[], isMadeUp: boolean): Promise<Sample[]> {
    return (await this.replay(sequences, isMadeUp)).flatMap(({ event, sample }) => (event ? [sample] : []));
  }

  /** Gives a step for each sequence, until a limit is reached. An event that is gone does nothing. */
  async replay(sequences: readonly number[], isMadeUp: boolean): Promise<Step[]> {
    const steps: Step[] = [];
    const states = new Map<string, string | null>();
    // All the events so far are the salt, so that no later digest gives away the state that an erased event made.
    let salt = '';
    let length = 0;
    await this.#run.each(sequences, (entry, index) => {
      if (entry) {
        // The code may read the event's tags, to which a new definition can add.
        salt = hash('sha256', `${salt} ${EVENT_INPUTS.identity(entry)} ${entry.tags}`, 'base64url');
        const made = attempt(() => this.#apply(entry, states, isMadeUp));
        length += made?.length ?? 0;
        steps.push({
          event: describeEvent(entry),
          sample: [entry.sequence, digest(salt), made === undefined ? FAILED : digest(salt + made)],
        });
      } else steps.push({ sample: [sequences[index] as number, '', FAILED] });
      return length < MAX_STATE_TEXT;
    });
    return steps;
  }

  /** Gives the new states as text. An event that fails changes none. */
  #apply(entry: LogEntry, states: Map<string, string | null>, isMadeUp: boolean): string {
    const changes = new Map<string, string | null>();
    for (const step of this.#stepsOf(entry)) {
      const subject = isMadeUp ? step.type : subjectOf(entry, step);
      changes.set(subject, step.next((changes.has(subject) ? changes : states).get(subject) ?? null));
    }
    for (const [subject, state] of changes) states.set(subject, state);
    return [...changes.values()].join('\n');
  }
}

function subjectOf({ tenantId }: LogEntry, { type, id }: StateStep): string {
  return JSON.stringify([tenantId, type, id]);
}

/** Whether a search of at most `most` events would see enough more than the last one did. */
async function hasGrown(db: Snapshot, range: EntryRange, last: Histories, most: number): Promise<boolean> {
  const needed = Math.max(1, Math.ceil(last.searched * GROWTH));
  if (last.searched + needed > most) return false;
  let count = 0;
  for await (const page of entryBatches(db, { ...range, after: last.through }, needed)) {
    count += page.length;
    if (count >= needed) return true;
  }
  return false;
}

async function findHistories(
  db: Snapshot,
  range: EntryRange,
  most: number,
  stepsOf: StepsOf,
): Promise<{ searched: number; through: number; chosen: number[][] }> {
  const bySubject = new Map<string, number[]>();
  const slice = new TimeSlice(MAX_TURN_MS);
  let searched = 0;
  for await (const page of entryBatches(db, range, most)) {
    slice.restart();
    for (const entry of page) {
      for (const subject of new Set(attempt(() => stepsOf(entry))?.map((step) => subjectOf(entry, step)))) {
        const sequences = bySubject.get(subject);
        if (sequences) sequences.push(entry.sequence);
        else bySubject.set(subject, [entry.sequence]);
      }
      if (slice.isOver()) await slice.next();
      // A search that runs out of time counts as complete, since the next would get no further.
      if (++searched === most || slice.spentMs >= MAX_RUN_MS)
        return { searched: most, through: entry.sequence, chosen: choose([...bySubject.values()]) };
    }
  }
  return { searched, through: range.through, chosen: choose([...bySubject.values()]) };
}

/** A subject is as likely to be among the random ones as it has events. A first event is no history. */
function choose(all: readonly number[][]): number[][] {
  const left = new Set(all.filter(({ length }) => length > 1));
  const take = (rank: (history: number[]) => number, maxLength: number): number[][] => {
    const taken: number[][] = [];
    let room = MAX_HISTORY_LENGTH;
    const ranked = Array.from(left, (history) => ({ history, rank: rank(history) })).sort((a, b) => a.rank - b.rank);
    for (const { history } of ranked) {
      if (room <= 0 || taken.length === MAX_HISTORIES) break;
      const beginning = history.slice(0, Math.min(room, maxLength));
      taken.push(beginning);
      left.delete(history);
      room -= beginning.length;
    }
    return taken;
  };
  const lowestRank = (history: number[]): number =>
    history.reduce((lowest, sequence) => Math.min(lowest, rankOf(sequence)), Number.POSITIVE_INFINITY);
  return [...take(({ length }) => -length, MAX_HISTORY_LENGTH), ...take(lowestRank, MAX_RANDOM_LENGTH)];
}
