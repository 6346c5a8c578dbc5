import type { Transaction } from '../db/database.js';
import { UNOWNED } from '../db/document-rows.js';
import type { StoreTables } from '../db/store-tables.js';
import { placeAheadOfNewAppends } from '../intake/outbox/relay.js';
import type { HolderName } from '../log/data-holder.js';
import { announceClosed } from '../log/moved-tenants.js';
import { releaseClaims } from '../outbound/effects/queue.js';
import { resendAll } from '../outbound/feeds/delivery/requeue.js';
import { outdateIfReplayNeeded } from '../runner/rebuild/retire.js';
import { PENDING_FOR_FEEDS, restartTasks } from './erasure/erasure-tasks.js';

/**
 * What becomes of a table's rows.
 *
 * | Role    | In a backup                  | After a reset |
 * | ------- | ---------------------------- | ------------- |
 * | log     | new and erased rows          | gone          |
 * | kept    | as of the backup's last event | gone          |
 * | derived | no, they can be rebuilt      | gone          |
 * | setup   | no, the application has them | still there   |
 */
export type TableRole = 'log' | 'kept' | 'derived' | 'setup';

export interface StoreTable {
  readonly name: keyof StoreTables;
  readonly role: TableRole;
  /** What takes erased data out of it: a holder, the erasure itself, or a read model's recompute. Null if nothing does. */
  readonly erasedBy: HolderName | 'erasure' | 'readModel' | null;
  /** SQL that picks the rows to keep, when the others can be rebuilt. */
  readonly where?: string;
  /** For a kept table whose rows outlast a reset. A restore adds the backup's rows to them. */
  readonly isLasting?: true;
  /** Runs at the end of a restore, for instance to move a counter past the restored keys. */
  readonly afterRestore?: (tx: Transaction) => Promise<void>;
}

/**
 * Every table of the stored format. Backup, restore and reset know no others, and find the columns by themselves. A
 * kept table needs a primary key and columns of text or integers, and must not refer to a generation.
 */
export const STORE_TABLES: readonly StoreTable[] = [
  { name: 'diascope_store', role: 'setup', erasedBy: null },
  { name: 'diascope_former_ids', role: 'setup', erasedBy: null },
  { name: 'diascope_events', role: 'log', erasedBy: 'erasure' },
  { name: 'diascope_tags', role: 'derived', erasedBy: 'erasure' },
  { name: 'diascope_taggers', role: 'derived', erasedBy: null },
  { name: 'diascope_outbox', role: 'kept', erasedBy: 'erasure', afterRestore: placeAheadOfNewAppends },
  { name: 'diascope_outbox_receipts', role: 'derived', erasedBy: null },
  { name: 'diascope_source_cursors', role: 'kept', erasedBy: null },
  { name: 'diascope_imports', role: 'kept', erasedBy: null },
  { name: 'diascope_parked', role: 'kept', erasedBy: 'parkedInput' },
  { name: 'diascope_documents', role: 'kept', erasedBy: 'documents', where: `generation = ${UNOWNED}` },
  { name: 'diascope_stamps', role: 'derived', erasedBy: null },
  { name: 'diascope_document_owners', role: 'setup', erasedBy: null },
  { name: 'diascope_document_holds', role: 'derived', erasedBy: 'readModel' },
  { name: 'diascope_generations', role: 'setup', erasedBy: null },
  { name: 'diascope_fingerprints', role: 'derived', erasedBy: null },
  { name: 'diascope_checkpoints', role: 'setup', erasedBy: null },
  { name: 'diascope_workers', role: 'setup', erasedBy: 'erasure' },
  { name: 'diascope_access_rules', role: 'kept', erasedBy: null, isLasting: true },
  { name: 'diascope_paused_jobs', role: 'setup', erasedBy: null },
  { name: 'diascope_dead_letters', role: 'derived', erasedBy: 'erasure' },
  { name: 'diascope_parked_rows', role: 'derived', erasedBy: 'readModel' },
  { name: 'diascope_backlog', role: 'derived', erasedBy: 'readModel' },
  { name: 'diascope_watched', role: 'derived', erasedBy: null },
  { name: 'diascope_changes', role: 'derived', erasedBy: 'liveQueries' },
  { name: 'diascope_rebuilds', role: 'derived', erasedBy: null },
  { name: 'diascope_listings', role: 'kept', erasedBy: 'tables' },
  { name: 'diascope_purges', role: 'kept', erasedBy: null, afterRestore: outdateIfReplayNeeded },
  { name: 'diascope_discards', role: 'kept', erasedBy: null },
  // It outlasts a reset, so that what it names in other stores can be removed.
  { name: 'diascope_spaces', role: 'setup', erasedBy: 'otherStores' },
  { name: 'diascope_snapshots', role: 'derived', erasedBy: 'views' },
  { name: 'diascope_snapshot_epochs', role: 'derived', erasedBy: 'views' },
  // Read models are folded afresh after a restore, so only the feeds' tasks are kept.
  {
    name: 'diascope_erasure_debts',
    role: 'kept',
    erasedBy: 'erasure',
    where: PENDING_FOR_FEEDS,
    afterRestore: restartTasks,
  },
  { name: 'diascope_erasure_doubts', role: 'kept', erasedBy: 'erasure' },
  { name: 'diascope_erased_positions', role: 'kept', erasedBy: 'views' },
  { name: 'diascope_feed_streams', role: 'kept', erasedBy: 'feeds' },
  { name: 'diascope_feed_ledger', role: 'kept', erasedBy: 'feeds' },
  { name: 'diascope_feed_queue', role: 'kept', erasedBy: 'feeds', afterRestore: resendAll },
  { name: 'diascope_feed_parked', role: 'kept', erasedBy: 'feeds' },
  { name: 'diascope_effect_cursors', role: 'kept', isLasting: true, erasedBy: null },
  { name: 'diascope_effect_backlogs', role: 'kept', erasedBy: null },
  { name: 'diascope_effect_queue', role: 'kept', erasedBy: 'effects', afterRestore: releaseClaims },
  { name: 'diascope_effect_skips', role: 'kept', erasedBy: 'effects' },
  { name: 'diascope_timers', role: 'kept', isLasting: true, erasedBy: null },
  { name: 'diascope_moves', role: 'kept', erasedBy: null, afterRestore: announceClosed },
];

/** The tables that a generation of a read model has for itself. All are derived. */
export const GENERATION_TABLE = /^diascope_g\d+(_|$)/;
