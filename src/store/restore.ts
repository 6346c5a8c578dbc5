import { setImmediate as nextTurn } from 'node:timers/promises';
import { DiascopeError } from '../common/errors.js';
import type { Database, Snapshot, Transaction } from '../db/database.js';
import { upgradeRestoredSql } from '../db/format/upgrades.js';
import { supersede } from '../db/former-ids.js';
import { keyedPages } from '../db/keyed-pages.js';
import type { LogPosition } from '../db/log-store.js';
import type { Row } from '../db/row-shape.js';
import { lockLog } from '../log/position.js';
import { indexTags, TAG_INDEX } from '../log/tag-index.js';
import { restartCursors } from '../outbound/effects/cursors.js';
import { restoreJournal } from '../outbound/feeds/delivery/lost-sends.js';
import { takeFromWriters } from '../read-models/documents/atomic-build.js';
import type { CopyOptions } from './backup.js';
import { damaged, keptTables, readManifest, shapeOf, withBackupFile } from './backup-file.js';
import { reset } from './reset.js';
import { STORE_TABLES } from './table-list.js';

/** Only says where a feed or a source stands. Merely running fills these, and the backup's positions take their place. */
const POSITIONS = ['diascope_source_cursors', 'diascope_feed_streams'];

export interface RestoreResult extends LogPosition {
  /** The ID of the store that the backup was made of. */
  readonly restoredFrom: string;
}

/** One transaction: a restore that stops halfway leaves the store empty. */
export function restore(db: Database, file: string, options: CopyOptions = {}): Promise<RestoreResult> {
  return withBackupFile(file, 'read', (backup) =>
    backup.snapshot(async (source) => {
      const manifest = await readManifest(source);
      if (!manifest) throw new DiascopeError('NOT_A_BACKUP', 'This file is empty.');
      const { format, head, storeId: restoredFrom } = manifest;
      if (head === null) throw damaged('its first run never finished');
      return db.transaction(async (tx) => {
        await tx.lockSchema();
        await lockLog(tx);
        // Before the check, which then sees what a feed was just reserving. A refusal rolls this back.
        await tx.script(POSITIONS.map((name) => `delete from ${tx.dialect.table(name)}`));
        await checkEmpty(tx);
        const { storeId } = await reset(tx);
        await takeFromWriters(tx);
        await restoreLog(source, tx, head, options);
        await restartCursors(tx, head);
        for (const { shape, isLasting, afterRestore } of await keptTables(source, format)) {
          for await (const page of keyedPages(source, shape, { measured: true }))
            await (isLasting ? tx.upsertRows(shape, page) : tx.insertRows(shape, page));
          await afterRestore?.(tx);
        }
        await tx.script(upgradeRestoredSql(tx.dialect, format));
        // The journal outlasts a deleted file, so it may name IDs that this store has never had.
        await supersede(tx, new Set(db.sends?.read().map((page) => page.storeId)));
        await restoreJournal(tx, db.sends);
        return { storeId, head, restoredFrom };
      });
    }),
  );
}

async function checkEmpty(tx: Transaction): Promise<void> {
  for (const { name, role, isLasting, where = 'true' } of STORE_TABLES) {
    if ((role !== 'log' && role !== 'kept') || isLasting) continue;
    if ((await tx.rows(`select 1 from ${tx.dialect.table(name)} where ${where} limit 1`, [])).length > 0) {
      throw new DiascopeError(
        'STORE_NOT_EMPTY',
        `The store has rows in ${name}. Restore into a new database, or call reset() first, which deletes all that this store holds.`,
      );
    }
  }
}

async function restoreLog(source: Snapshot, tx: Transaction, head: number, options: CopyOptions): Promise<void> {
  const log = await shapeOf(source, 'diascope_events');
  const slotOf = (column: string): number => log.columns.findIndex(({ name }) => name === column);
  const [tenant, tags] = [slotOf('tenant'), slotOf('tags')];
  let position = 0;
  for await (const page of keyedPages(source, log, { where: `sequence <= ${Number(head)}`, measured: true })) {
    const index: Row[] = [];
    for (const row of page) {
      if (row[0] !== ++position) throw damaged(`event ${position} is missing`);
      if (row[tags] === null) continue;
      const { tagHashes } = indexTags(row[tenant] as string, JSON.parse(row[tags] as string));
      for (const hash of tagHashes) index.push([hash, position]);
    }
    await tx.insertRows(log, page);
    await tx.insertRows(TAG_INDEX, index);
    options.onProgress?.({ position, head });
    await nextTurn();
    options.signal?.throwIfAborted();
  }
  if (position < head) throw damaged(`event ${position + 1} is missing`);
}
