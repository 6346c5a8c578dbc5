// The fingerprints that the store keeps: of code that takes the log's events, and of code that takes a table's rows.

import { setImmediate as nextTurn } from 'node:timers/promises';
import { crc32 } from 'node:zlib';
import { TimeSlice } from '../../common/time-slice.js';
import type { Executor, Snapshot } from '../../db/database.js';
import type { StoredEvent } from '../../events/envelope.js';
import type { LogEntry } from '../../log/log-entry.js';
import { readPosition } from '../../log/position.js';
import { readEventsAt } from '../../log/read-entries.js';
import { type EntryRange, entryBatches } from '../../log/scanner.js';
import { CodeFingerprint, type FingerprintedCode, type Sample } from './code-fingerprint.js';
import { INPUTS_PER_READ } from './timed-run.js';

/** Rows change, so they cannot be sampled incrementally. A start reads at most this many of each series. */
export const MAX_ROWS = 25_000;

/** A check does not stop for lack of time before it has seen this many events, so that a busy machine samples them too. */
const LEAST_EVENTS = 25_000;

export interface StoredFingerprint {
  /** The samples were chosen among the events up to this sequence. */
  readonly through: number;
  readonly samples: readonly Sample[];
  /** JSON that only `withHistories` reads. */
  readonly histories?: string | null;
}

/** How far one check may go on sampling, after it has compared. It stops at whichever comes first. */
export interface Effort {
  readonly events: number;
  readonly ms: number;
}

export const COMPARE_ONLY: Effort = { events: 0, ms: 0 };
/** Enough to tell one release's code from another's, as a rule. */
export const MINIMAL: Effort = { events: 20, ms: 1000 };
/** For a check that somebody is waiting for. */
export const BRIEF: Effort = { events: 1000, ms: 1000 };

/** Compares this process's code with a fingerprint. It names an input on which they differ, or gives the one to keep. */
export type CodeCheck = (
  db: Snapshot,
  stored: StoredFingerprint,
  effort: Effort,
) => Promise<{ readonly changed: string } | StoredFingerprint>;

/** Names an input of which the code makes something else than it did. If there is none, it stores more samples. */
export async function findCodeChange(
  db: Snapshot,
  check: CodeCheck | undefined,
  generation: number,
  effort: Effort,
): Promise<string | undefined> {
  if (!check) return undefined;
  const [stored] = await db.all(
    db.sql.selectFrom('diascope_fingerprints').selectAll().where('generation', '=', generation),
  );
  if (!stored && effort === COMPARE_ONLY) return undefined;
  const { through = 0, samples = '[]', histories = null } = stored ?? {};
  const result = await check(db, { through, samples: JSON.parse(samples), histories }, effort);
  if ('changed' in result) return result.changed;
  const next = {
    through: result.through,
    samples: JSON.stringify(result.samples),
    histories: result.histories ?? null,
  };
  const isSame = next.through === through && next.samples === samples && next.histories === histories;
  if (effort === COMPARE_ONLY || isSame) return undefined;
  await db.run(
    db.sql
      .insertInto('diascope_fingerprints')
      .values({ generation, ...next })
      .onConflict((conflict) => conflict.column('generation').doUpdateSet(next)),
  );
  return undefined;
}

export async function deleteFingerprint(db: Executor, generation: number): Promise<void> {
  await db.run(db.sql.deleteFrom('diascope_fingerprints').where('generation', '=', generation));
}

/** The events on which a generation's code is fingerprinted, in pages. */
export async function* sampledEvents(db: Executor, generation: number): AsyncGenerator<LogEntry[]> {
  const [stored] = await db.all(
    db.sql.selectFrom('diascope_fingerprints').select('samples').where('generation', '=', generation),
  );
  const sequences = (JSON.parse(stored?.samples ?? '[]') as Sample[]).map(([position]) => position);
  for (let start = 0; start < sequences.length; start += INPUTS_PER_READ)
    yield await readEventsAt(db, sequences.slice(start, start + INPUTS_PER_READ));
}

/** How events are told apart, whichever code takes them. */
export const EVENT_INPUTS: Omit<FingerprintedCode<StoredEvent>, 'outcome'> = {
  position: ({ sequence }) => sequence,
  identity: ({ tenantId, id, type, time, payload }) => `${tenantId} ${id} ${type} ${Number(time)} ${payload}`,
  kind: ({ type }) => type,
  data: ({ payload }) => JSON.parse(payload),
};

export function describeEvent({ sequence, type }: LogEntry): string {
  return `event ${sequence} (${type})`;
}

/** For code that takes the events of some stored types. Each check goes on in the log from where the last one stopped. */
export function eventCodeCheck(types: readonly string[], outcome: (event: LogEntry) => unknown): CodeCheck {
  return async (db, stored, effort) => {
    const fingerprint = new CodeFingerprint<LogEntry>({ ...EVENT_INPUTS, outcome });
    const read = (sequences: readonly number[]): Promise<LogEntry[]> => readEventsAt(db, sequences);
    const { changed, hasGaps } = await fingerprint.verify(stored.samples, read);
    if (changed) return { changed: describeEvent(changed) };
    if (effort === COMPARE_ONLY) return stored;
    const { head } = await readPosition(db);
    // Events that were erased, or lost with the end of the log, are replaced by others.
    const range = { types, after: hasGaps || stored.through > head ? 0 : stored.through, through: head };
    const search = JSON.stringify([range, effort.events, fingerprint.chosen]);
    const last = lastSearches.get(db);
    if (last?.search === search) {
      await fingerprint.verify(last.chosen, read);
      return { through: last.through, samples: fingerprint.samples };
    }
    const through = await offerEvents(db, fingerprint, range, effort);
    await fingerprint.update(read);
    lastSearches.set(db, { search, through, chosen: fingerprint.chosen.map((position) => [position, '', '']) });
    return { through, samples: fingerprint.samples };
  };
}

interface Search {
  /** All that decides which events are chosen. */
  readonly search: string;
  readonly through: number;
  readonly chosen: readonly Sample[];
}

/** Read models that take the same types choose the same events, so only the first of them searches the log. */
const lastSearches = new WeakMap<Snapshot, Search>();

/** Gives the sequence up to which it has offered the range's events. */
async function offerEvents(
  db: Snapshot,
  fingerprint: CodeFingerprint<LogEntry>,
  range: EntryRange,
  effort: Effort,
): Promise<number> {
  const deadline = performance.now() + effort.ms;
  let seen = 0;
  for await (const page of entryBatches(db, range, effort.events)) {
    const entries = page.slice(0, effort.events - seen);
    await offerPage(fingerprint, entries);
    seen += entries.length;
    const last = entries.at(-1);
    if (last && (seen === effort.events || (seen >= LEAST_EVENTS && performance.now() > deadline)))
      return last.sequence;
    await nextTurn();
  }
  return range.through;
}

async function offerPage(fingerprint: CodeFingerprint<LogEntry>, entries: readonly LogEntry[]): Promise<void> {
  const slice = new TimeSlice();
  fingerprint.release();
  for (const entry of entries) {
    fingerprint.offer(entry);
    if (slice.isOver()) await slice.next();
  }
}

/** Code that takes rows. A row's `key` is any text that stays the same for as long as the row exists. */
export interface RowCode<Row> extends Omit<FingerprintedCode<Row>, 'position' | 'kind'> {
  key(row: Row): string;
  /** Each gives pages of rows, and is sampled by itself. */
  series(db: Snapshot): Promise<AsyncIterable<readonly Row[]>[]>;
}

/** Samples the rows afresh. The choice follows their keys, so the rows that have not changed are mostly chosen again. */
export function rowCodeCheck<Row>(code: RowCode<Row>): CodeCheck {
  return async (db, stored) => {
    const counts: number[] = [];
    const kind = (): string => String(counts.length);
    const fingerprint = new CodeFingerprint<Row>({ ...code, position: (row) => crc32(code.key(row)), kind });
    for (const pages of await code.series(db)) {
      let count = 0;
      for await (const rows of pages) {
        for (const row of rows) fingerprint.offer(row);
        await fingerprint.update();
        count += rows.length;
        if (count >= MAX_ROWS) break;
      }
      counts.push(count);
    }
    if (fingerprint.differsFrom(stored.samples)) return { changed: 'a stored row' };
    // Without rows to look at, as while a table is of another version, the old samples are the better ones.
    return counts.some(Boolean) ? { through: 0, samples: fingerprint.samples } : stored;
  };
}
