// Made ids hash all the records of an import, so an edited file gets new ones and would be stored twice. To know such a
// file, the store keeps a mark of the first and of the last record of each import.

import { DiascopeError } from '../../common/errors.js';
import { show } from '../../common/text.js';
import type { Database } from '../../db/database.js';
import { storeShape } from '../../db/store-tables.js';
import { findStoredIds } from '../../log/stored-ids.js';
import { importId } from './import-id.js';

const IMPORTS = storeShape('diascope_imports');

/** The first event for which one import made an id. That import has stored something only if the log has this event. */
export interface ImportStart {
  readonly source: string;
  readonly tenant: string;
  readonly ordinal: number;
}

/** A file that has new events without ids. */
export interface FileOutline {
  readonly fileName: string;
  /** Of the first and the last record that gives such an event, whether new or not. */
  readonly firstMark: string;
  readonly lastMark: string;
  /** The earlier imports that the file begins with. */
  readonly earlier: readonly ImportStart[];
  readonly own: ImportStart;
}

/** Throws if the file begins or ends as an earlier import did, but does not have all of that import's records. */
export async function refuseEditedFile(db: Database, outline: FileOutline): Promise<void> {
  const { fileName, firstMark, lastMark, earlier, own } = outline;
  // A file that has grown is known by its beginning, and may end as any other did.
  const marks = earlier.length > 0 ? [firstMark] : [firstMark, lastMark];
  const known = new Set([...earlier, own].map(({ source }) => source));
  const others = (await db.all(db.sql.selectFrom('diascope_imports').selectAll().where('mark', 'in', marks)))
    .filter(({ source }) => !known.has(source))
    .map(({ mark, source, tenant, ordinal }) => ({ mark, tenant, id: importId(source, ordinal) }));
  const stored = await findStoredIds(db, others);
  const shared = others.filter(({ tenant, id }) => stored.get(tenant)?.has(id)).map(({ mark }) => mark);
  if (shared.length === 0) return;
  throw new DiascopeError(
    'ID_CONFLICT',
    `${show(fileName)} ${shared.includes(firstMark) ? 'begins' : 'ends'} like an earlier import of that name, but some ` +
      'of the records imported then are changed or missing. They have no ids, so the others would be stored twice. ' +
      'Put only the new events and corrections into a file of another name, or pass --source with a new name if all ' +
      'of these events are new. In future, give ids to the records of a file that may change.',
  );
}

/** Call it before the import stores anything, so that one which stops halfway is known too. */
export async function rememberFile(db: Database, { firstMark, lastMark, earlier, own }: FileOutline): Promise<void> {
  // The import before this one stays listed, in case this one stores nothing.
  const marked = [...earlier.slice(-1), own].map((start) => ({ ...start, mark: firstMark }));
  const rows = [...marked, { ...own, mark: lastMark }].map(({ mark, source, tenant, ordinal }) => [
    mark,
    source,
    tenant,
    ordinal,
  ]);
  const superseded = earlier.slice(-2, -1).map(({ source }) => [firstMark, source]);
  await db.transaction(async (tx) => {
    if (superseded.length > 0) await tx.deleteRows(IMPORTS, superseded);
    await tx.upsertRows(IMPORTS, rows);
  });
}
