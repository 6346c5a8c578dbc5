// What the read models' folders hold besides generations, and how an erasure reaches it.

import type { Database } from '../db/database.js';
import { UNOWNED } from '../db/document-rows.js';
import { groupTags } from '../events/tags.js';
import { type DataHolder, ERASED_MESSAGE } from '../log/data-holder.js';
import { distinctNames } from '../log/distinct-names.js';
import { lockLog } from '../log/position.js';
import { sweepDocuments } from './documents/drop-documents.js';
import { scrubChanges } from './tables/live/change-log.js';
import { eraseBackfilled } from './tables/rebuild/backfilled-events.js';
import { STORE_FAULTS } from './tables/rebuild/refold.js';
import { unusedSpaces } from './tables/targets/spaces.js';
import type { Targets } from './tables/targets/targets.js';
import { keepErasedPositions } from './views/adapters/erased-positions.js';
import { dropSnapshots } from './views/adapters/sql-snapshot-store.js';

/** Tables hold backfilled events, and the messages with which the database refused rows. */
export const tablesHolder: DataHolder = {
  async erase(tx, { tenant, matches, isRepeat }) {
    if (isRepeat) return {};
    const readModels: string[] = [];
    let listings = 0;
    // Backfilled events outlive a table's place in the config, and a restore brings them to a store without the table.
    for (const name of await distinctNames(tx, 'diascope_listings', 'name')) {
      const count = await eraseBackfilled(tx, name, tenant, matches);
      if (count > 0) readModels.push(name);
      listings += count;
    }
    return { counts: { listings }, readModels };
  },
  async forgetMessages(db, tenant) {
    const refused = db.sql.updateTable('diascope_dead_letters').where('code', 'in', STORE_FAULTS);
    await db.run(refused.set({ message: ERASED_MESSAGE }).where('tenant', '=', tenant));
  },
};

export const viewsHolder: DataHolder = {
  needsNoSelector: true,
  beforeErasing: (tx, tenantId, tagsOfEvents) =>
    keepErasedPositions(
      tx,
      tagsOfEvents.map((tags) => ({ tenantId, identifiers: groupTags(tags, 'i'), metadata: groupTags(tags, 'm') })),
    ),
  erase: async (tx, { tenant, foundEvents }) =>
    foundEvents ? { counts: { snapshots: await dropSnapshots(tx, tenant) } } : {},
};

/** A recompute reports the erased rows as changes, so the recent changes are emptied only afterwards. */
export function liveQueriesHolder(db: Database): DataHolder {
  return { erase: 'later', scrub: () => scrubChanges(db).then(() => undefined) };
}

/** Documents that no projector owns are opaque, so they go only with the whole tenant. */
export function documentsHolder(db: Database): DataHolder {
  return {
    async erase(tx, { tenant, wanted }) {
      if (wanted.length > 0) return {};
      await lockLog(tx);
      const unowned = tx.sql.deleteFrom('diascope_documents').where('generation', '=', UNOWNED);
      return { counts: { documents: await tx.run(unowned.where('tenant', '=', tenant)) } };
    },
    scrub: () => sweepDocuments(db).then(() => undefined),
  };
}

/** A table in another store is rebuilt into a new space, and the old space must then be dropped. */
export function otherStoresHolder(db: Database, targets: Targets): DataHolder {
  return {
    erase: 'later',
    async scrub() {
      await targets.dropUnused();
      const [space] = await unusedSpaces(db);
      return space && `Old rows are still in the store "${space.target}". It needs a process whose config has that.`;
    },
  };
}
