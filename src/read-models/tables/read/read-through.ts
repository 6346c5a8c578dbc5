// `onStale: 'source'`. What the source says now, and the token's own events, are folded over the stored rows in memory,
// by the table's own write path. So versions decide as always, and the rows keep their deltas.

import { DiascopeError } from '../../../common/errors.js';
import { TimeSlice } from '../../../common/time-slice.js';
import type { Database } from '../../../db/database.js';
import { locateAppend } from '../../../intake/outbox/outbox-claim.js';
import type { Log } from '../../../log/log.js';
import type { LogEntry } from '../../../log/log-entry.js';
import { entryBatches } from '../../../log/scanner.js';
import { positionOf } from '../../../log/tokens.js';
import { ownLiveGeneration } from '../../../runner/own-generation.js';
import { discardedSequences } from '../../../runner/parking.js';
import type { RebuildSource } from '../define/rebuild-source.js';
import { Fold } from '../fold/fold.js';
import { keyValues } from '../query/caller-input.js';
import type { BackfilledEvent } from '../rebuild/backfilled-events.js';
import { SourceCalls } from '../rebuild/source-calls.js';
import { TableWriter } from '../store/table-writer.js';
import type { TableModel } from '../table-model.js';
import { RowOverlay } from './row-overlay.js';
import { type PublicRow, rowPresenter } from './row-presenter.js';
import { RowSource } from './row-source.js';

const TIMEOUT_MS = 5000;
const MAX_BACKFILLED = 10_000;

export interface ThroughRequest<Result> {
  readonly tenant: string;
  readonly token: string | undefined;
  /** For a `get`. Without it, the tenant is listed. */
  readonly key?: PublicRow | undefined;
  /** An actor must not learn from `stale` whether the source has a row. */
  readonly isByActor: boolean;
  readonly read: (source: RowSource) => Promise<Result>;
}

/** Undefined when the token proves nothing. It throws when the source fails, is slow or lists too much. */
export async function readThrough<Result>(
  { db, log }: { readonly db: Database; readonly log: Log },
  model: TableModel,
  { tenant, token, key, isByActor, read }: ThroughRequest<Result>,
): Promise<{ result: Result; stale: boolean } | undefined> {
  const claim = log.tokens.verify(token, tenant);
  if (!claim) return undefined;
  const write = 'append' in claim ? await locateAppend(db, claim) : claim;
  const current = await (typeof write === 'string' ? log.position() : db.history.continuing(positionOf(write)));
  if (!current) return undefined;
  const { head } = current;
  const listed = await ask(model, tenant, key, head);

  return db.snapshot(async (snapshot) => {
    const { plan, mappings, backfillMappings } = model;
    const fold = new Fold(plan, backfillMappings);
    const slice = new TimeSlice();
    for (const { entry } of listed) {
      fold.add(entry);
      if (slice.isOver()) await slice.next();
    }
    const lacks = (type: string): boolean => mappings.get(type)?.length !== backfillMappings.get(type)?.length;
    const types = [...mappings.keys()];
    // The source knows no deltas, and says nothing of what it has deleted.
    let stale =
      types.some(lacks) ||
      (key && plan.table.rebuildFrom?.get ? isByActor || listed.length === 0 : plan.deletedSlot !== undefined);
    if (typeof write !== 'string') {
      const discarded = await discardedSequences(snapshot, model.name);
      const takes = (entry: LogEntry): boolean =>
        discarded.has(entry.sequence) || (tryAdd(fold, entry) && !lacks(entry.type));
      stale = false;
      for await (const entries of entryBatches(snapshot, {
        types,
        tenant,
        after: write.first - 1,
        through: write.last,
      }))
        for (const entry of entries) {
          stale = !takes(entry) || stale;
          if (slice.isOver()) await slice.next();
        }
    }
    const storage = model.storage((await ownLiveGeneration(snapshot, model)).id);
    const overlay = new RowOverlay(snapshot);
    await new TableWriter(storage).write(overlay.transaction, fold);
    const { sql, parameters } = overlay.table(storage.rows);
    return { result: await read(new RowSource(snapshot, sql, plan.layout, storage.visible, parameters)), stale };
  });
}

async function ask(
  model: TableModel,
  tenant: string,
  key: PublicRow | undefined,
  head: number,
): Promise<BackfilledEvent[]> {
  const contract = model.plan.table.rebuildFrom as RebuildSource;
  const source = new SourceCalls(model, contract, AbortSignal.timeout(TIMEOUT_MS));
  if (key && contract.get) {
    // The source gets the key as a row would show it, whichever form the reader gave.
    const { key: fields } = model.plan.layout;
    const values = keyValues(model.plan.layout, key);
    return source.get(tenant, rowPresenter(fields, (field) => fields.indexOf(field))(values), head);
  }
  let listed: BackfilledEvent[] = [];
  for (let cursor: string | undefined; listed.length <= MAX_BACKFILLED; ) {
    const page = await source.list(tenant, cursor, head);
    listed = listed.concat(page.listed);
    cursor = page.next;
    if (cursor === undefined) return listed;
  }
  throw new DiascopeError('SOURCE_FAILED', `The source lists more than ${MAX_BACKFILLED} events for one read.`);
}

function tryAdd(fold: Fold, entry: LogEntry): boolean {
  try {
    fold.add(entry);
    return true;
  } catch {
    return false;
  }
}
