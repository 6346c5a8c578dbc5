// An erasure finds events by their tags, so it first gives the tenant's events the tags of today's definitions. It does
// not rely on the taggers' fingerprints for that: a change that those miss must not leave an event behind.

import type { Database, Executor, Transaction } from '../../db/database.js';
import { behaveAlike } from '../../events/tag-fingerprint.js';
import type { Tag } from '../../events/tags.js';
import { mentions } from '../../intake/parked-message.js';
import type { LogEntry } from '../../log/log-entry.js';
import { readPosition } from '../../log/position.js';
import { entryBatches, Scanner } from '../../log/scanner.js';
import { retagEntries } from '../../log/tagging/retag.js';
import type { TaggedLog } from '../../log/tagging/tagged-log.js';
import { loadTaggers, queueOf, type Tagger } from '../../log/tagging/taggers.js';
import type { PendingErasure } from './erasure-types.js';

const AWAITS_ANOTHER =
  'Another process derives identifiers for this type that this one does not, and has yet to tag some events. Erase again with the newest definitions in the config.';

/** The events up to `head` have been tagged. A writer of another release may append more that lack their tags. */
export interface TagCheck {
  readonly head: number;
  /**
   * Tags the later events, and so needs the log's lock. Gives the types of which an event with the wanted identifiers may
   * still lack them.
   */
  finish(tx: Transaction): Promise<PendingErasure[]>;
}

export class UntaggedEvents {
  /** By store and tenant, the sequence up to which this process has tagged every event. Later erasures start there. */
  readonly #checked = new Map<string, number>();

  /** Undefined for a whole tenant, whose events are not found by their tags. */
  async tag(
    db: Database,
    log: TaggedLog,
    tenant: string,
    wanted: readonly Tag[],
    signal: AbortSignal,
  ): Promise<TagCheck | undefined> {
    if (wanted.length === 0) return undefined;
    const { taggers, own } = await log.load();
    const { storeId, head } = await readPosition(db);
    const awaited = await typesOfOthers(db, taggers, own, tenant, 0);
    const types = log.source.catalog.taggedTypes;
    const key = `${storeId} ${tenant}`;
    const doubtful = new Map<string, number>();
    let checked = head;
    const note = (unreadable: readonly LogEntry[]): void => {
      for (const entry of unreadable) {
        checked = Math.min(checked, entry.sequence - 1);
        if (mayHave(entry, wanted) && !doubtful.has(entry.type)) doubtful.set(entry.type, entry.sequence);
      }
    };
    if (own) {
      for await (const { entries } of new Scanner(db.log, types, tenant).pages(this.#checked.get(key) ?? 0, head)) {
        signal.throwIfAborted();
        note(await retagEntries(db, log.source, entries));
      }
      this.#checked.set(key, checked);
    }
    const finish = async (tx: Transaction): Promise<PendingErasure[]> => {
      const through = (await readPosition(tx)).head;
      const within: Pick<Database, 'transaction'> = { transaction: (work) => work(tx) };
      if (own)
        for await (const entries of entryBatches(tx, { types, tenant, after: head, through }))
          note(await retagEntries(within, log.source, entries));
      const late = await typesOfOthers(tx, (await loadTaggers(tx)).taggers, own, tenant, head);
      return [
        ...Array.from(new Set([...awaited, ...late]), (name) => ({ name, reason: AWAITS_ANOTHER })),
        ...Array.from(doubtful, ([name, sequence]) => ({
          name,
          reason: `Event ${sequence} has the value, but its definition cannot read it to derive identifiers. Fix the definition, and erase again.`,
        })),
      ];
    };
    return { head, finish };
  }
}

/** The types of the tenant's events after `after` that only another process can tag, and has yet to. */
async function typesOfOthers(
  db: Executor,
  taggers: readonly Tagger[],
  own: Tagger | undefined,
  tenant: string,
  after: number,
): Promise<string[]> {
  const types: string[] = [];
  for (const tagger of taggers)
    types.push(...(await typesAwaiting(db, tagger, tenant, foreignTypes(tagger, own), after)));
  return types;
}

/** The types for which `tagger` knows what this process does not. An older tagger's code for a type has been replaced. */
function foreignTypes(tagger: Tagger, own: Tagger | undefined): string[] {
  return [...tagger.fingerprints].flatMap(([type, theirs]) => {
    const ours = own?.fingerprints.get(type);
    return own && ours !== undefined && (own.id > tagger.id || behaveAlike(ours, theirs)) ? [] : type;
  });
}

/** Those of `types` of which the tenant has events that the tagger has yet to look at. */
async function typesAwaiting(
  db: Executor,
  tagger: Tagger,
  tenant: string,
  types: string[],
  after: number,
): Promise<string[]> {
  if (types.length === 0) return [];
  const queue = db.sql.selectFrom('diascope_tags').select('sequence').where('hash', '=', queueOf(tagger));
  const events = db.sql
    .selectFrom('diascope_events')
    .select('type')
    .where('tenant', '=', tenant)
    .where('type', 'in', types)
    .where('sequence', '>', after)
    .where('payload', 'is not', null);
  const unfilled = events
    .where('sequence', '>', tagger.backfill_position)
    .where('sequence', '<=', tagger.backfill_through);
  return (await db.all(events.where('sequence', 'in', queue).union(unfilled))).map(({ type }) => type);
}

/** Whether an unreadable event lacks some of the wanted identifiers, and has each one's value in its payload instead. */
function mayHave({ identifiers, payload }: LogEntry, wanted: readonly Tag[]): boolean {
  const lacking = wanted.filter(([, name, value]) => ![identifiers[name]].flat().includes(value));
  return lacking.length > 0 && lacking.every(([, name, value]) => !(name in identifiers) && mentions(payload, value));
}
