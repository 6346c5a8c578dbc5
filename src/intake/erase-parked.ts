// What the outbox or a broker brought, and the log could not take. The store may hold the only copy, so nothing is
// deleted on a guess: what may or may not be about the selector stays, and is reported.

import type { Transaction } from '../db/database.js';
import { pagesOf } from '../db/keyed-pages.js';
import type { StoreTables } from '../db/store-tables.js';
import { DEFAULT_TENANT, type NewEvent } from '../events/envelope.js';
import type { EventCatalog } from '../events/event-catalog.js';
import type { Tag } from '../events/tags.js';
import type { DataHolder, Doubt, Erasure, HolderResult } from '../log/data-holder.js';
import { OUTBOX } from './outbox/outbox-claim.js';
import { ParkedMessage } from './parked-message.js';

const PAGE_SIZE = 64;

type Parked = Pick<StoreTables['diascope_parked'], 'name' | 'id' | 'tenant' | 'item'>;
type Verdict = 'erase' | 'keep' | 'unsure' | { readonly events: readonly NewEvent[] };

export function parkedInputHolder(catalog: EventCatalog): DataHolder {
  // What is parked for a tenant that moves has yet to follow it.
  return {
    erase: async (tx, erasure) => (erasure.isMove || erasure.isRepeat ? {} : eraseParked(tx, catalog, erasure)),
  };
}

/** Counts the dead letters that it deletes or cuts down. */
async function eraseParked(tx: Transaction, catalog: EventCatalog, { tenant, wanted }: Erasure): Promise<HolderResult> {
  let erased = 0;
  const doubts: Doubt[] = [];
  for await (const parked of parkedOf(tx, tenant)) {
    const { name, id } = parked;
    const verdict = judgeAppend(parked, catalog, wanted) ?? judgeMessage(parked, tenant, wanted);
    if (verdict === 'unsure') doubts.push({ name, id });
    else if (verdict === 'erase')
      erased += await tx.run(tx.sql.deleteFrom('diascope_parked').where(({ and }) => and({ name, id })));
    else if (verdict !== 'keep') {
      const item = JSON.stringify(verdict);
      const message = 'An erasure has taken some of its events. Retry the others.';
      const rest = tx.sql.updateTable('diascope_parked').set({ item, message, type: verdict.events[0]?.type });
      erased += await tx.run(rest.where(({ and }) => and({ name, id })));
    }
  }
  return { counts: { deadLetters: erased }, doubts };
}

/** The tenant's, and those whose tenant could not be read. */
async function* parkedOf(tx: Transaction, tenant: string): AsyncGenerator<Parked> {
  const parked = tx.sql.selectFrom('diascope_parked').select(['name', 'id', 'tenant', 'item']);
  const ordered = parked.where('tenant', 'in', [tenant, '']).orderBy('name').orderBy('id').limit(PAGE_SIZE);
  const pages = pagesOf<Parked>(PAGE_SIZE, (last) =>
    tx.all(ordered.where((row) => row(row.refTuple('name', 'id'), '>', row.tuple(last?.name ?? '', last?.id ?? '')))),
  );
  for await (const page of pages) yield* page;
}

/** An append's events have their identifiers, and are found by them as in the log. Undefined for anything else. */
function judgeAppend(
  { name, tenant, item }: Parked,
  catalog: EventCatalog,
  wanted: readonly Tag[],
): Verdict | undefined {
  if (name !== OUTBOX || tenant === '') return undefined;
  const append: { readonly events?: unknown } = JSON.parse(item);
  const { events } = append;
  if (!Array.isArray(events)) return undefined;
  const isWanted = ({ identifiers }: NewEvent): boolean =>
    wanted.every(([, tag, value]) => [identifiers?.[tag]].flat().includes(value));
  const rest = (events as NewEvent[]).filter((event) => !isWanted(catalog.withDerivedTags(event)));
  return rest.length === 0 ? 'erase' : rest.length === events.length ? 'keep' : { ...append, events: rest };
}

function judgeMessage(parked: Parked, tenant: string, wanted: readonly Tag[]): Verdict {
  const message = new ParkedMessage(parked.item);
  const tenants = parked.tenant === '' ? message.valuesOf('tenantId') : new Set([parked.tenant]);
  // The default tenant's messages name none, so a `tenantId` in one may be mere data.
  if (tenants.size > 0 && !tenants.has(tenant) && tenant !== DEFAULT_TENANT) return 'keep';
  const isOwn = tenants.size === 1 && tenants.has(tenant);
  if (isOwn && wanted.every(([, name, value]) => message.hasOnly(name, value))) return 'erase';
  const values = wanted.length > 0 || tenant === DEFAULT_TENANT ? wanted.map(([, , value]) => value) : [tenant];
  return values.every((value) => message.mayMention(value)) ? 'unsure' : 'keep';
}
