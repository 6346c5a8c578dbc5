// Gives stored events the tags that today's definitions derive. Tags are only ever added, so any number of processes
// may do it at once, and one that is killed has done no harm.

import { setImmediate as nextTurn } from 'node:timers/promises';
import { sql } from 'kysely';
import { groupBy } from '../../common/group-by.js';
import type { Database, Transaction } from '../../db/database.js';
import type { EventCatalog } from '../../events/event-catalog.js';
import { compareTags, type Tag } from '../../events/tags.js';
import type { LogEntry } from '../log-entry.js';
import { readEventsAt } from '../read-entries.js';
import { entryBatches } from '../scanner.js';
import { indexTags, TAG_INDEX } from '../tag-index.js';
import { queueOf, type Tagger, updateTagger } from './taggers.js';

const EVENTS_PER_UPDATE = 250;

export interface TagSource {
  readonly catalog: EventCatalog;
  /** Runs in the transaction that adds tags to events of the tenant. */
  readonly onTagged?: (tx: Transaction, tenant: string, added: readonly Tag[]) => Promise<void>;
}

interface Retagged {
  readonly entry: LogEntry;
  readonly added: readonly Tag[];
  readonly tags: string;
  readonly tagHashes: readonly number[];
}

/** Undefined when the event lacks no tag. */
export function retagged(catalog: EventCatalog, entry: LogEntry, added = catalog.missingTags(entry).missing) {
  if (added.length === 0) return undefined;
  const all = [...(JSON.parse(entry.tags ?? '[]') as Tag[]), ...added].sort(compareTags);
  const { tags, tagHashes } = indexTags(entry.tenantId, all);
  return { entry, added, tags: `[${tags.join()}]`, tagHashes } satisfies Retagged;
}

/** Stores the missing tags of the entries, and gives those entries that some definition cannot read. */
export async function retagEntries(
  db: Pick<Database, 'transaction'>,
  source: TagSource,
  entries: readonly LogEntry[],
): Promise<LogEntry[]> {
  const unreadable: LogEntry[] = [];
  const changes: Retagged[] = [];
  for (const entry of entries) {
    const found = source.catalog.missingTags(entry);
    if (found.unreadable) unreadable.push(entry);
    const change = retagged(source.catalog, entry, found.missing);
    if (change) changes.push(change);
  }
  if (changes.length > 0) await db.transaction((tx) => storeTags(tx, source, changes));
  await nextTurn();
  return unreadable;
}

/** Tags the events from before the tagger's registration. It carries on where any process left off. */
export async function backfill(db: Database, source: TagSource, tagger: Tagger): Promise<void> {
  const { backfill_types: types, backfill_position: after, backfill_through: through } = tagger;
  for await (const entries of entryBatches(db, { types, after, through })) {
    await retagEntries(db, source, entries);
    await updateTagger(db, tagger, { backfill_position: entries.at(-1)?.sequence ?? after });
  }
  await updateTagger(db, tagger, { backfill_position: through });
}

/** The oldest events in the tagger's queue, and whether more may be waiting. */
export async function queued(db: Database | Transaction, tagger: Tagger) {
  const queue = db.sql.selectFrom('diascope_tags').select('sequence').where('hash', '=', queueOf(tagger));
  const sequences = (await db.all(queue.orderBy('sequence').limit(EVENTS_PER_UPDATE))).map(({ sequence }) => sequence);
  return { sequences, hasMore: sequences.length === EVENTS_PER_UPDATE };
}

/** Tags these events, and takes them out of the tagger's queue. */
export async function retagQueued(tx: Transaction, source: TagSource, tagger: Tagger, sequences: readonly number[]) {
  await storeTags(tx, source, await changesAt(tx, source, sequences));
  await tx.deleteRows(
    TAG_INDEX,
    sequences.map((sequence) => [queueOf(tagger), sequence]),
  );
}

async function changesAt(tx: Transaction, { catalog }: TagSource, sequences: readonly number[]): Promise<Retagged[]> {
  return (await readEventsAt(tx, sequences)).flatMap((entry) => retagged(catalog, entry) ?? []);
}

/** An event that was erased or tagged since it was read is not overwritten, but read again. */
async function storeTags(tx: Transaction, source: TagSource, changes: Retagged[]): Promise<void> {
  while (changes.length > 0) {
    const page = changes.splice(0, EVENTS_PER_UPDATE);
    const values = page.map(({ entry, tags }) => sql`(${sql.lit(entry.sequence)}, ${entry.tags ?? ''}, ${tags})`);
    const sequences = page.map(({ entry }) => entry.sequence);
    // Without the list, SQLite would read the whole log for each page.
    const updated = await tx.all(sql<{ sequence: number }>`
      with changed (place, old_tags, new_tags) as (values ${sql.join(values)})
      update ${sql.raw(tx.dialect.table('diascope_events'))} set tags = new_tags from changed
      where sequence in (${sql.join(sequences.map(sql.lit))}) and sequence = place and payload is not null and coalesce(tags, '') = old_tags returning sequence`);
    const done = new Set(updated.map(({ sequence }) => sequence));
    const stored = page.filter(({ entry }) => done.has(entry.sequence));
    const index = stored.flatMap(({ entry, tagHashes }) => {
      const listed = indexTags(entry.tenantId, JSON.parse(entry.tags ?? '[]')).tagHashes;
      return tagHashes.filter((hash) => !listed.includes(hash)).map((hash) => [hash, entry.sequence]);
    });
    await tx.upsertRows(TAG_INDEX, index);
    for (const [tenant, own] of groupBy(stored, ({ entry }) => entry.tenantId))
      await source.onTagged?.(
        tx,
        tenant,
        own.flatMap(({ added }) => added),
      );
    const missed = sequences.filter((sequence) => !done.has(sequence));
    changes.push(...(await changesAt(tx, source, missed)));
  }
}
