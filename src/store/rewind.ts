import type { Logger } from '../common/logger.js';
import type { Database, Executor, Transaction } from '../db/database.js';
import type { Rewind } from '../db/history.js';
import { restoreJournal } from '../outbound/feeds/delivery/lost-sends.js';
import { resendAll } from '../outbound/feeds/delivery/requeue.js';
import { refillAll } from '../read-models/tables/targets/spaces.js';
import { fenceAllGenerations } from '../runner/checkpoints.js';
import type { Job } from '../runner/job.js';
import type { Erasures } from './erasure/erasures.js';

const CHECK_MS = 1000;
/** More generations, and more revisions of the write rules, than any stretch of lost writes can have added. */
const LEAP = 1000;

/** A time when the store was found to have lost writes. */
export interface RewindStatus {
  /** When it was noticed, in ISO 8601. */
  readonly time: string;
  readonly formerStoreId: string;
  /** The highest sequence that had been seen before. */
  readonly seenHead: number;
  /** The log's head when the loss was noticed, which may include events that came after the loss. */
  readonly foundHead: number;
  /** The ids of the erasures that are known to have been undone. Others may have been too. */
  readonly undoneErasures: readonly string[];
  /** Those of `undoneErasures` whose events in the log have been erased again. */
  readonly repeatedErasures: readonly string[];
}

/**
 * Makes this process repair the store when it finds that writes were lost. The job looks even while nothing else runs, and
 * gives the store's ID to `afterRewind` at each look.
 */
export function repairRewinds(
  db: Database,
  logger: Logger,
  erasures: Erasures,
  afterRewind: (storeId: string) => Promise<void>,
): Job {
  db.history.repair = async (tx, rewind) => {
    await repair(tx, rewind);
    await restoreJournal(tx, db.sends);
    const repeated: string[] = [];
    for (const erasure of rewind.erasures) if (await erasures.repeat(tx, erasure)) repeated.push(erasure.id);
    const status = await record(tx, rewind, repeated);
    const message =
      'The database has lost writes, as after a failover or a restore, and the store has a new ID. ' +
      'Read models and feeds repair themselves. Repeat the erasures that were made just before the loss';
    return () => logger.error({ ...status }, message);
  };
  async function step(): Promise<boolean> {
    await afterRewind(await db.history.check());
    return false;
  }
  return { name: 'diascope.history', phase: 'intake', pollMs: CHECK_MS, step };
}

export async function lastRewind(db: Executor): Promise<RewindStatus | undefined> {
  const rewinds = db.sql.selectFrom('diascope_former_ids').select('details').where('details', 'is not', null);
  const [last] = await db.all(rewinds.orderBy('time', 'desc').limit(1));
  return last && JSON.parse(last.details as string);
}

/** What is in the database went back together with the log. This repairs what is outside it, and what is in flight. */
async function repair(tx: Transaction, { found }: Rewind): Promise<void> {
  await fenceAllGenerations(tx);
  await skipGenerationIds(tx);
  // A writer must not take the rules that it remembers for those that get their number next.
  await tx.run(tx.sql.updateTable('diascope_store').set((column) => ({ rules: column('rules', '+', LEAP) })));
  await refillAll(tx, found.storeId);
  await resendAll(tx);
  tx.notify('log');
}

async function record(
  tx: Transaction,
  { seen, found, erasures }: Rewind,
  repeatedErasures: readonly string[],
): Promise<RewindStatus> {
  const status = {
    time: new Date().toISOString(),
    formerStoreId: found.storeId,
    seenHead: seen.head,
    foundHead: found.head,
    undoneErasures: erasures.map(({ id }) => id),
    repeatedErasures,
  };
  const former = tx.sql.updateTable('diascope_former_ids').where('store_id', '=', found.storeId);
  await tx.run(former.set({ details: JSON.stringify(status) }));
  return status;
}

/** Processes remember generations by their ids, so the id of a lost one must not be given to another. */
async function skipGenerationIds(tx: Transaction): Promise<void> {
  const [last] = await tx.all(tx.sql.selectFrom('diascope_generations').selectAll().orderBy('id', 'desc').limit(1));
  if (!last) return;
  const skipped = { ...last, id: last.id + LEAP, state: 'retired', samples: null } as const;
  await tx.run(tx.sql.insertInto('diascope_generations').values(skipped));
}
