// Made ids hash all the records of an import, so an edited file gets new ones and would be stored twice. To know such a
// file, the store lists the ids of a sample of each import's events, and a file of the same name is compared with those
// events in the log. The list holds nothing of their content, so an erasure leaves nothing of it here.

import { DiascopeError } from '../../common/errors.js';
import { show } from '../../common/text.js';
import type { Database } from '../../db/database.js';
import type { Row } from '../../db/row-shape.js';
import { storeShape } from '../../db/store-tables.js';
import { findStoredIds } from '../../log/stored-ids.js';
import { toRecord } from '../../log/to-record.js';
import { importId, nameDigest } from './import-id.js';
import { contentOf, Overlap, type SampledEvent } from './overlap.js';
import type { SpooledEvent } from './spool.js';

const IMPORTS = storeShape('diascope_imports');
/** Of one name. Each costs a read of its sample. */
const MAX_COMPARED = 100;

/** `tenant` is that of the first event for which it made an id. */
export interface EarlierImport {
  readonly source: string;
  readonly tenant: string;
}

/** A file that has new events without ids. */
export interface FileOutline {
  readonly fileName: string;
  /** The imports that the file begins with. */
  readonly earlier: readonly EarlierImport[];
  /** The first event for which this import makes an id. It has stored something only if the log has that event. */
  readonly own: EarlierImport & { readonly ordinal: number };
  /** Of all its events without ids, whether new or not. */
  readonly sample: readonly SampledEvent[];
}

/** Throws if the file has a good share of the events of an earlier import, but does not begin with all of them. */
export async function refuseEditedFile(
  db: Database,
  { fileName, earlier, own }: FileOutline,
  pages: Iterable<readonly SpooledEvent[]>,
): Promise<void> {
  const known = new Set([...earlier, own].map(({ source }) => source));
  const ofName = db.sql.selectFrom('diascope_imports').selectAll().where('name', '=', nameDigest(fileName));
  const overlap = new Overlap();
  // Many tenants may import files of one name, and must not crowd out each other's.
  const ownFirst = ofName.orderBy((row) => row('tenant', '=', own.tenant), 'desc').orderBy('time', 'desc');
  for (const { source, tenant, ordinal, sample } of await db.all(ownFirst.limit(MAX_COMPARED))) {
    if (known.has(source)) continue;
    const sampled: SampledEvent[] = JSON.parse(sample);
    const start = { tenant, id: importId(source, ordinal) };
    const stored = await findStoredIds(db, [start, ...sampled]);
    if (!stored.get(tenant)?.has(start.id)) continue;
    overlap.addEarlier(
      sampled.flatMap(({ tenant, id, index }) => {
        const event = stored.get(tenant)?.get(id);
        if (!event || event.payload === null) return [];
        // An event that did not say when it occurred has the time of its append.
        const occurredAt = event.occurredAt === event.time ? null : event.occurredAt;
        return { index, content: contentOf({ ...event, tenant, occurredAt, payload: event.payload }) };
      }),
    );
  }
  if (overlap.isEmpty) return;
  for (const page of pages) {
    for (const event of page) if (event.id === undefined) overlap.addNew(contentOf(toRecord(event.tenantId, event, 0)));
  }
  // A file that has grown is known by its beginning, and may go on with a record that another file had.
  if (!overlap.isEdit(earlier.length > 0 ? 2 : 1)) return;
  throw new DiascopeError(
    'ID_CONFLICT',
    `${show(fileName)} repeats events of an earlier import of that name, but some of the records imported then are ` +
      'changed, moved or missing. They have no ids, so the others would be stored twice. ' +
      'Put only the new events and corrections into a file of another name, or pass --source with a new name if all ' +
      'of these events are new. In future, give ids to the records of a file that may change.',
  );
}

/** The rows of the imports that began with an event of the tenant, without what they say of other tenants. */
export async function importsOf(db: Database, tenant: string): Promise<Row[]> {
  const imports = await db.all(db.sql.selectFrom('diascope_imports').selectAll().where('tenant', '=', tenant));
  return imports.map(({ name, source, ordinal, time, sample }) => {
    const own = (JSON.parse(sample) as SampledEvent[]).filter((event) => event.tenant === tenant);
    return [name, tenant, source, ordinal, time, JSON.stringify(own)];
  });
}

/** Call it before the import stores anything, so that one which stops halfway is known too. */
export async function rememberFile(db: Database, { fileName, earlier, own, sample }: FileOutline): Promise<void> {
  const name = nameDigest(fileName);
  // The import before this one stays listed, in case this one stores nothing.
  const superseded = earlier.slice(-2, -1).map(({ tenant, source }) => [name, tenant, source]);
  await db.transaction(async (tx) => {
    if (superseded.length > 0) await tx.deleteRows(IMPORTS, superseded);
    await tx.upsertRows(IMPORTS, [[name, own.tenant, own.source, own.ordinal, Date.now(), JSON.stringify(sample)]]);
  });
}
