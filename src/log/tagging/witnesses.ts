// Two releases may have the same fingerprint for a type, and yet derive different tags from real data. A witness is a
// stored event that shows it: the tagger has looked at the event, and it lacks a tag that this process derives.
//
// The process then adds the witness to its fingerprint, with a digest of the tags that it derives. That makes it a new
// tagger, with a backfill and a queue of its own. Later processes derive the witness's tags to learn which of the two
// taggers is theirs, so releases that run side by side cost one backfill.

import { setImmediate as nextTurn } from 'node:timers/promises';
import { digest } from '../../common/digest.js';
import type { Executor } from '../../db/database.js';
import type { EventCatalog } from '../../events/event-catalog.js';
import type { LogEntry } from '../log-entry.js';
import { readEventsAt } from '../read-entries.js';
import { queueOf, type Tagger } from './taggers.js';

/** A type's sample is this many runs of events, spread evenly from its first event, and a run of its newest. */
const SPREAD_RUNS = 7;
const EVENTS_PER_RUN = 25;
const MAX_SAMPLE_BYTES = 2 ** 20;
/** Stands between a fingerprint and each of its witnesses, which are `sequence:event:tags` with the last two as digests. */
const SEPARATOR = ' ';

/** The catalog's `fingerprints`, each with the witnesses that tell this process's code from others in the store. */
export async function withWitnesses(
  db: Executor,
  catalog: EventCatalog,
  fingerprints: ReadonlyMap<string, string>,
  taggers: readonly Tagger[],
): Promise<Map<string, string>> {
  const own = new Map(fingerprints);
  const newestFirst = taggers.toSorted((a, b) => b.id - a.id);
  for (const [type, plain] of fingerprints) {
    const stored = new Set(newestFirst.flatMap((tagger) => tagger.fingerprints.get(type) ?? []));
    const fingerprint = await closestMatch(db, catalog, plain, [...stored]);
    // Without such a tagger, the backfill is going to look at every event.
    const tagger = newestFirst.find((each) => each.fingerprints.get(type) === fingerprint);
    const witness = tagger && (await findWitness(db, catalog, tagger, type));
    own.set(type, witness ? fingerprint + SEPARATOR + witnessOf(catalog, witness) : fingerprint);
  }
  return own;
}

/** Of the stored fingerprints that this process's code agrees with, the first that has the most witnesses. */
async function closestMatch(db: Executor, catalog: EventCatalog, plain: string, stored: string[]): Promise<string> {
  const witnessed = stored.filter((each) => each.startsWith(plain + SEPARATOR)).map((each) => each.split(SEPARATOR));
  for (const parts of witnessed.sort((a, b) => b.length - a.length)) {
    const witnesses = parts.slice(1);
    const sequences = witnesses.map((witness) => Number.parseInt(witness, 10));
    // A witness that was erased, or whose sequence now holds another event, contradicts nobody.
    const contradicts = (entry: LogEntry): boolean =>
      witnesses.some((witness) => witness.startsWith(identityOf(entry)) && witness !== witnessOf(catalog, entry));
    if (!(await readEventsAt(db, sequences)).some(contradicts)) return parts.join(SEPARATOR);
  }
  return plain;
}

async function findWitness(
  db: Executor,
  catalog: EventCatalog,
  tagger: Tagger,
  type: string,
): Promise<LogEntry | undefined> {
  // The events are read after the queue, so one that has left the queue has its tags.
  const entries = await readEventsAt(db, await sampleOf(db, tagger, type));
  await nextTurn();
  return entries.find((entry) => {
    if (catalog.missingTags(entry).missing.length === 0) return false;
    // A random tag is missing however often the events are tagged.
    const outcome = catalog.tagOutcome(entry);
    return outcome === catalog.tagOutcome(entry);
  });
}

/** The sequences of some events of the type that the tagger has looked at. Each run is one seek in an index. */
async function sampleOf(db: Executor, tagger: Tagger, type: string): Promise<number[]> {
  const { table, parameter, eventsOfType } = db.dialect;
  const run = (start: string, order: string, limit: number): string =>
    `select * from (
      select sequence, octet_length(payload) as bytes ${eventsOfType('(select type from wanted)')}
      and sequence >= ${start} order by type ${order}, sequence ${order} limit ${limit}) as run`;
  const newest = (limit: number): string => run('0', 'desc', limit);
  const from = (start: string, limit: number): string => run(start, 'asc', limit);
  const spread = Array.from({ length: SPREAD_RUNS }, (_, index) =>
    from(`(select low + (high - low) * ${index} / ${SPREAD_RUNS} from ends)`, EVENTS_PER_RUN),
  );
  const rows = await db.rows(
    `with wanted as (select cast(${parameter(1)} as text) as type),
      ends as materialized (
        select oldest.sequence as low, newest.sequence as high from (${from('0', 1)}) as oldest, (${newest(1)}) as newest)
    select sequence, bytes from (${[newest(EVENTS_PER_RUN), ...spread].join(' union ')}) as sampled
    where not exists (
      select 1 from ${table('diascope_tags')} as queue
      where queue.hash = ${queueOf(tagger)} and queue.sequence = sampled.sequence)
    order by sequence desc`,
    [type],
  );
  const awaitsBackfill = (sequence: number): boolean =>
    tagger.backfill_types.includes(type) && sequence > tagger.backfill_position && sequence <= tagger.backfill_through;
  const sequences: number[] = [];
  let total = 0;
  for (const [sequence, bytes] of rows as [number, number][]) {
    if (awaitsBackfill(sequence)) continue;
    if (total >= MAX_SAMPLE_BYTES) break;
    sequences.push(sequence);
    total += bytes;
  }
  return sequences;
}

function identityOf({ sequence, tenantId, id, payload }: LogEntry): string {
  return `${sequence}:${digest(JSON.stringify([tenantId, id, payload]))}:`;
}

/** Salted with the payload, so that the tags alone cannot be guessed from it once the event is erased. */
function witnessOf(catalog: EventCatalog, entry: LogEntry): string {
  return identityOf(entry) + digest(JSON.stringify([entry.id, entry.payload, catalog.tagOutcome(entry)]));
}
