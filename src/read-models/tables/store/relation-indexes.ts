// The indexes by which queries find the rows of a `hasMany`. A new or rebuilt table gets them with its other indexes.
// A relation may also be added to a table that is in use, with no new version, and a job then adds its index.

import { hasCode } from '../../../common/errors.js';
import type { Logger } from '../../../common/logger.js';
import type { Database } from '../../../db/database.js';
import { isUnavailable } from '../../../db/database-error.js';
import { generationsInUse } from '../../../runner/generations.js';
import type { Job } from '../../../runner/job.js';
import type { Link, QueryTable } from '../query/query-table.js';
import type { StoredTable } from './stored-table.js';

/** A release that lacks the relation may swap in a table that lacks the index. */
const POLL_MS = 60_000;

/** Tells each table by which of its columns relations find its rows. It must come before any table's storage is used. */
export function declareRelationIndexes(tables: Iterable<QueryTable>, models: readonly StoredTable[]): void {
  const declare = ({ kind, target, theirs, nested }: Link): void => {
    if (kind === 'hasMany') models.find(({ name }) => name === target.name)?.relatedBy.push({ fields: theirs });
    nested.forEach(declare);
  };
  for (const { name, links, search } of tables) {
    links.forEach(declare);
    // A search starts at the parents that match, and goes on to the rows that belong to them.
    for (const link of new Set(search.map((each) => each.link))) {
      const holder = link?.via?.target.name ?? name;
      if (link?.kind === 'belongsTo')
        models.find((model) => model.name === holder)?.relatedBy.push({ fields: link.own });
    }
  }
}

export function relationIndexJobs(db: Database, logger: Logger, models: readonly StoredTable[]): Job[] {
  const related = models.filter(({ relatedBy }) => relatedBy.length > 0);
  const refused = new Set<string>();
  const step = async (signal: AbortSignal): Promise<boolean> => {
    for (const { id, name, version, state } of await generationsInUse(db)) {
      const model = related.find((each) => each.name === name && each.version === version);
      if (!model || state !== 'live') continue;
      for (const index of model.storage(id).relationIndexes(db.dialect)) {
        if (signal.aborted || refused.has(index.name)) continue;
        await db.addIndex(index, signal).catch((error: unknown) => {
          if (isUnavailable(error) || hasCode(error, 'CLOSED')) throw error;
          // The table has been swapped meanwhile.
          if (hasCode(error, 'MISSING_TABLE')) return;
          refused.add(index.name);
          logger.error(
            { readModel: name, err: error },
            "A relation's index cannot be made, so its queries scan the table",
          );
        });
      }
    }
    return false;
  };
  return related.length === 0 ? [] : [{ name: 'diascope.relation-indexes', phase: 'upkeep', pollMs: POLL_MS, step }];
}
