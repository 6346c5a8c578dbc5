// Each step is one transaction of the backup, against one short snapshot of the store.
//
//   a page of new events ─▶ … ─▶ the last events, erasures and the kept tables ─▶ complete up to that snapshot's head
//
// Until the last step commits, the file still restores to what the backup before it held.

import { setImmediate as nextTurn } from 'node:timers/promises';
import { DiascopeError } from '../common/errors.js';
import type { Database, Executor, Snapshot, Transaction } from '../db/database.js';
import { wasRewound } from '../db/former-ids.js';
import { keyedPages } from '../db/keyed-pages.js';
import type { LogPosition } from '../db/log-store.js';
import type { RowShape } from '../db/row-shape.js';
import { readPosition } from '../log/position.js';
import {
  addMissingColumns,
  createBackup,
  keptTables,
  markComplete,
  markForScrub,
  readManifest,
  scrubIfMarked,
  shapeOf,
  withBackupFile,
} from './backup-file.js';

export interface CopyOptions {
  /** Stops the work, and leaves what it was writing to as good as it was. */
  readonly signal?: AbortSignal | undefined;
  /** Called after each page of events. */
  readonly onProgress?: ((progress: { position: number; head: number }) => void) | undefined;
}

export interface BackupResult extends LogPosition {
  /** How many events this run added. */
  readonly events: number;
  /** How many other rows it added, changed or removed: documents, erased events and the like. */
  readonly changes: number;
}

export function backup(db: Database, file: string, { signal, onProgress }: CopyOptions = {}): Promise<BackupResult> {
  return withBackupFile(file, 'write', async (target) => {
    const goal = (await db.history.position()).head;
    let events = 0;

    async function step(source: Snapshot, tx: Transaction): Promise<BackupResult | undefined> {
      // What an erasure overwrites must not remain in the file's free pages.
      await tx.script(['pragma secure_delete = on']);
      const { storeId, head } = await readPosition(source);
      const held = await checkSameLog(source, tx, storeId);
      const log = await shapeOf(tx, 'diascope_events');
      for await (const page of keyedPages(source, log, { after: [held], measured: true })) {
        await tx.insertRows(log, page);
        events += page.length;
        const position = page.at(-1)?.[0] as number;
        onProgress?.({ position, head });
        if (position < goal) return undefined;
      }
      let changes = await applyErasures(source, tx, log);
      if ((await countErased(tx)) > (await countErased(source))) throw undoneErasures();
      if (changes > 0) await markForScrub(tx);
      for (const { shape, where } of await keptTables(tx))
        changes += await mirrorRows(source, tx, shape, { where, signal });
      await markComplete(tx, head);
      return { storeId, head, events, changes };
    }

    for (;;) {
      signal?.throwIfAborted();
      // The file's lock comes before the snapshot, so that of two racing backups the later never writes older rows.
      const result = await target.transaction((tx) => db.snapshot((source) => step(source, tx)));
      if (!result) continue;
      await scrubIfMarked(target);
      return result;
    }
  });
}

/** Erasure is the only change to a stored event, and always leaves it without a payload. */
async function applyErasures(source: Snapshot, backup: Transaction, log: RowShape): Promise<number> {
  return (await copyChangedRows(source, backup, log, { where: 'payload is null' })).changed;
}

/** Gives the last sequence that the backup holds, once it is sure that the store's log continues from there. */
async function checkSameLog(source: Snapshot, backup: Transaction, storeId: string): Promise<number> {
  const manifest = (await readManifest(backup)) ?? (await createBackup(backup, storeId));
  if (manifest.storeId !== storeId) {
    if (!(await wasRewound(source, manifest.storeId)))
      throw mismatch('is of another store, or of this one before a reset');
    await backup.rows('update diascope_backup set store_id = ? returning 1', [storeId]);
  }
  await addMissingColumns(backup);
  const [[held]] = (await backup.rows('select coalesce(max(sequence), 0) from diascope_events', [])) as [[number]];
  const identify = async (db: Executor): Promise<string> =>
    JSON.stringify(
      await db.all(db.sql.selectFrom('diascope_events').select(['id', 'time']).where('sequence', '=', held)),
    );
  if ((await identify(source)) !== (await identify(backup))) throw mismatch('holds events that this store does not');
  return held;
}

function mismatch(problem: string): DiascopeError {
  return new DiascopeError('BACKUP_MISMATCH', `The backup ${problem}. It was left as it is: back up to a new file.`);
}

async function countErased(db: Executor): Promise<number> {
  const sql = `select count(*) from ${db.dialect.table('diascope_events')} where payload is null`;
  return ((await db.rows(sql, [])) as [[number]])[0][0];
}

function undoneErasures(): DiascopeError {
  return new DiascopeError(
    'BACKUP_MISMATCH',
    'The store holds events that are erased in the backup, so a failover or a restore has undone an erasure. ' +
      'Repeat the erasure, or back up to a new file.',
  );
}

interface RowCopyOptions {
  /** Picks the source's rows. */
  readonly where?: string | undefined;
  readonly signal?: AbortSignal | undefined;
}

/** Writes the rows that the target lacks, or has with other values. */
async function copyChangedRows(
  source: Snapshot,
  target: Transaction,
  shape: RowShape,
  { where, signal }: RowCopyOptions,
): Promise<{ total: number; changed: number; added: number }> {
  const counts = { total: 0, changed: 0, added: 0 };
  for await (const page of keyedPages(source, shape, { where, measured: true })) {
    const held = await target.loadRows(shape, page);
    const changed = page.filter((row, at) => row.some((value, slot) => value !== held[at]?.[slot]));
    await target.upsertRows(shape, changed);
    counts.total += page.length;
    counts.changed += changed.length;
    counts.added += held.filter((row) => !row).length;
    await nextTurn();
    signal?.throwIfAborted();
  }
  return counts;
}

/** Makes the target's table equal to the source's, and says how many rows differed. */
async function mirrorRows(
  source: Snapshot,
  target: Transaction,
  shape: RowShape,
  options: RowCopyOptions,
): Promise<number> {
  const table = target.dialect.table(shape.table);
  const { total, changed, added } = await copyChangedRows(source, target, shape, options);
  const [[held]] = (await target.rows(`select count(*) from ${table}`, [])) as [[number]];
  if (held === total && changed === added) return changed;
  // What has gone may have been erased. Rows that moved between pages have left copies, which go only with the pages.
  await target.script([`delete from ${table}`]);
  await copyChangedRows(source, target, shape, options);
  return changed + held - total;
}
