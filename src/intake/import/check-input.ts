import { DiascopeError, invalidEvent, locate, messageOf } from '../../common/errors.js';
import type { Database } from '../../db/database.js';
import type { EventRecord } from '../../db/log-store.js';
import { DEFAULT_TENANT, type NewEvent } from '../../events/envelope.js';
import type { EventCatalog } from '../../events/event-catalog.js';
import type { Log } from '../../log/log.js';
import { checkTenant } from '../../log/names.js';
import { checkRepeat, findStoredIds } from '../../log/stored-ids.js';
import { toRecord } from '../../log/to-record.js';
import type { FileOutline } from './earlier-imports.js';
import { FileSources } from './file-sources.js';
import { importId } from './import-id.js';
import type { Records } from './record.js';
import type { Spool, SpooledEvent } from './spool.js';
import type { StoreOptions } from './store-events.js';
import { eventReader, type RecordMap } from './to-events.js';

const EVENTS_PER_PAGE = 2000;
const TEXT_PER_PAGE = 2 ** 20;
const FIRST_EVENTS = 5;
const TYPES_COUNTED = 1000;

const SOURCE_CHANGED = 'This --source had another event at this place. If these are new events, give them a new name.';
const READING_CHANGED =
  'This file was imported before, and gave another event at this place. The map or a definition has changed, or the ' +
  'map reads the clock. To store these events beside the earlier ones, name them with --source NAME.';

export interface ImportTarget {
  readonly db: Database;
  readonly log: Log;
  readonly events: EventCatalog;
}

interface CheckOptions {
  /** The tenant of every event. A record may repeat it, but not name another. */
  readonly tenant: string | undefined;
  /** Given by the user. The ids that it makes are known from the start, and so are checked like any others. */
  readonly source?: string | undefined;
  /** A pipe has none. */
  readonly fileName?: string | undefined;
  readonly map?: RecordMap | undefined;
  readonly onProgress: (checked: number) => void;
}

interface Repeats {
  /** Events whose ids are stored. */
  duplicates: number;
  /** Those of `duplicates` whose ids name erased events. */
  erased: number;
}

/** Its duplicates were left out of the spool. */
export interface CheckedInput extends Readonly<Repeats> {
  readonly events: number;
  /** Records of which the map made no event. */
  readonly dropped: number;
  /** The number of events of each type, for the first thousand types. */
  readonly types: ReadonlyMap<string, number>;
  readonly first: readonly SpooledEvent[];
  /** Whether the store may hold ids that `sourceOf` makes. */
  readonly mayRepeat: boolean;
  /** Begins the id of an event that has none. It is the same for the same records, however the file ends them. */
  readonly sourceOf: (ordinal: number) => string;
  readonly outline: FileOutline | undefined;
}

interface Checked {
  readonly event: SpooledEvent;
  readonly record: EventRecord;
  /** Set if the import made its id: what to say if the store has another event under it. */
  readonly conflict: string | undefined;
}

/** Puts every event through each check that an append would make, and spools it. It writes nothing to the store. */
export async function checkInput(
  target: ImportTarget,
  { unit, pages }: Records,
  spool: Spool,
  options: CheckOptions,
): Promise<CheckedInput> {
  const storeIsEmpty = (await target.log.position()).head === 0;
  const { source, fileName } = options;
  const mayRepeat = !storeIsEmpty && source === undefined;
  const sources = new FileSources(target.db, fileName, mayRepeat);
  const eventsOf = eventReader(target.events, options.map);
  const repeats = { duplicates: 0, erased: 0 };
  const types = new Map<string, number>();
  const first: SpooledEvent[] = [];
  let [events, dropped, size] = [0, 0, 0];
  let page: Checked[] = [];

  async function flush(): Promise<void> {
    const fresh = storeIsEmpty ? page : await withoutStored(target, unit, page, repeats);
    await sources.findEarlier();
    for (const { event, record, conflict } of fresh)
      if (event.id !== undefined && !conflict) spool.noteId(record, event.line);
    spool.add(fresh.map(({ event }) => event));
    [page, size] = [[], 0];
    options.onProgress(events);
  }

  for await (const records of pages) {
    for (const record of records) {
      let checked: Checked[];
      try {
        const given = eventsOf(record);
        checked = (Array.isArray(given) ? given : await given).map((event) =>
          check(target.events, event, record.number, ++events, options),
        );
      } catch (error) {
        // Any other error comes from a definition's own code.
        const fault = error instanceof DiascopeError ? error : invalidEvent(messageOf(error), { cause: error });
        throw locate(fault, `${unit} ${record.number}`);
      }
      const unnamed = checked.filter(({ event }) => event.id === undefined);
      sources.add(
        record.text,
        events,
        unnamed.map(({ event }) => ({ ordinal: event.ordinal, tenant: event.tenantId })),
      );
      if (checked.length === 0) dropped++;
      size += record.text.length;
      for (const each of checked) {
        const count = types.get(each.event.type) ?? 0;
        if (count > 0 || types.size < TYPES_COUNTED) types.set(each.event.type, count + 1);
        if (first.length < FIRST_EVENTS) first.push(each.event);
        page.push(each);
        // A map may make far more of a record than it held.
        if (options.map) size += each.event.payload.length;
      }
      if (page.length >= EVENTS_PER_PAGE || size >= TEXT_PER_PAGE) await flush();
    }
  }
  await flush();
  spool.checkIds(unit);
  const sourceOf = source === undefined ? sources.finish() : () => source;
  return { ...repeats, events, dropped, types, first, mayRepeat, sourceOf, outline: sources.outline() };
}

/** Counts the spooled events that the store has under the ids made for them, and throws if it has others under those. */
export async function findMadeIds(
  target: ImportTarget,
  pages: Iterable<readonly SpooledEvent[]>,
  { unit, sourceOf, signal }: Omit<StoreOptions, 'onProgress'>,
): Promise<Repeats> {
  const repeats = { duplicates: 0, erased: 0 };
  for (const page of pages) {
    signal.throwIfAborted();
    const named = page
      .filter(({ id }) => id === undefined)
      .map((given) => {
        const event = { ...given, id: importId(sourceOf(given.ordinal), given.ordinal) };
        return { event, record: toRecord(event.tenantId, event, 0), conflict: READING_CHANGED };
      });
    await withoutStored(target, unit, named, repeats);
  }
  return repeats;
}

function check(
  catalog: EventCatalog,
  given: NewEvent,
  line: number,
  ordinal: number,
  { tenant, source }: CheckOptions,
): Checked {
  const isIdMade = given.id === undefined && source !== undefined;
  const admitted = catalog.admit(isIdMade ? { ...given, id: importId(source, ordinal) } : given);
  const tenantId = tenant ?? admitted.tenantId ?? DEFAULT_TENANT;
  checkTenant(tenantId, 'tenantId');
  const record = toRecord(tenantId, admitted, 0);
  const { id, type, occurredAt, identifiers, metadata, payload } = admitted;
  return {
    record,
    conflict: isIdMade ? SOURCE_CHANGED : undefined,
    event: { line, ordinal, tenantId, id, type, occurredAt, identifiers, metadata, payload },
  };
}

async function withoutStored(
  { db, log }: ImportTarget,
  unit: string,
  page: readonly Checked[],
  repeats: Repeats,
): Promise<Checked[]> {
  const named = page.flatMap(({ event, record }) => (event.id === undefined ? [] : [record]));
  const stored = await findStoredIds(db, named);
  return page.filter(({ event, record, conflict }) => {
    const first = stored.get(record.tenant)?.get(record.id);
    if (!first) return true;
    try {
      checkRepeat(first, record, log.tagged.eventualTags);
    } catch (error) {
      throw locate(conflict ? new DiascopeError('ID_CONFLICT', conflict) : error, `${unit} ${event.line}`);
    }
    repeats.duplicates++;
    if (first.payload === null) repeats.erased++;
    return false;
  });
}
