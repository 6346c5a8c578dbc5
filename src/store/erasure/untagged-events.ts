// An erasure finds events by their tags, so it first gives the tenant's events the tags of today's definitions. It does
// not rely on the taggers' fingerprints for that: a change that those miss must not leave an event behind.

import type { Database } from '../../db/database.js';
import { behaveAlike } from '../../events/tag-fingerprint.js';
import type { Tag } from '../../events/tags.js';
import { mentions } from '../../intake/parked-message.js';
import type { LogEntry } from '../../log/log-entry.js';
import { readPosition } from '../../log/position.js';
import { Scanner } from '../../log/scanner.js';
import { retagEntries } from '../../log/tagging/retag.js';
import type { TaggedLog } from '../../log/tagging/tagged-log.js';
import { queueOf, type Tagger } from '../../log/tagging/taggers.js';
import type { PendingErasure } from './erasure-types.js';

export class UntaggedEvents {
  /** By store and tenant, the sequence up to which this process has tagged every event. Later erasures start there. */
  readonly #checked = new Map<string, number>();

  /** Gives the types of which an event with the wanted identifiers may still lack them. */
  async tag(
    db: Database,
    log: TaggedLog,
    tenant: string,
    wanted: readonly Tag[],
    signal: AbortSignal,
  ): Promise<PendingErasure[]> {
    if (wanted.length === 0) return [];
    const { taggers, own } = await log.load();
    const pending: PendingErasure[] = [];
    for (const tagger of taggers) {
      for (const type of await typesAwaiting(db, tagger, tenant, foreignTypes(tagger, own))) {
        const reason =
          'Another process derives identifiers for this type that this one does not, and has yet to tag some events.';
        pending.push({ name: type, reason: `${reason} Erase again with the newest definitions in the config.` });
      }
    }
    return own ? [...pending, ...(await this.#tagOwn(db, log, tenant, wanted, signal))] : pending;
  }

  async #tagOwn(
    db: Database,
    { source }: TaggedLog,
    tenant: string,
    wanted: readonly Tag[],
    signal: AbortSignal,
  ): Promise<PendingErasure[]> {
    const { storeId, head } = await readPosition(db);
    const key = `${storeId} ${tenant}`;
    const scanner = new Scanner(db.log, source.catalog.taggedTypes, tenant);
    const doubtful = new Map<string, number>();
    let checked = head;
    for await (const { entries } of scanner.pages(this.#checked.get(key) ?? 0, head)) {
      signal.throwIfAborted();
      for (const entry of await retagEntries(db, source, entries)) {
        checked = Math.min(checked, entry.sequence - 1);
        if (mayHave(entry, wanted) && !doubtful.has(entry.type)) doubtful.set(entry.type, entry.sequence);
      }
    }
    this.#checked.set(key, checked);
    return Array.from(doubtful, ([name, sequence]) => ({
      name,
      reason: `Event ${sequence} has the value, but its definition cannot read it to derive identifiers. Fix the definition, and erase again.`,
    }));
  }
}

/** The types for which `tagger` knows what this process does not. An older tagger's code for a type has been replaced. */
function foreignTypes(tagger: Tagger, own: Tagger | undefined): string[] {
  return [...tagger.fingerprints].flatMap(([type, theirs]) => {
    const ours = own?.fingerprints.get(type);
    return own && ours !== undefined && (own.id > tagger.id || behaveAlike(ours, theirs)) ? [] : type;
  });
}

/** Those of `types` of which the tenant has events that the tagger has yet to look at. */
async function typesAwaiting(db: Database, tagger: Tagger, tenant: string, types: string[]): Promise<string[]> {
  if (types.length === 0) return [];
  const queue = db.sql.selectFrom('diascope_tags').select('sequence').where('hash', '=', queueOf(tagger));
  const events = db.sql
    .selectFrom('diascope_events')
    .select('type')
    .where('tenant', '=', tenant)
    .where('type', 'in', types)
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
