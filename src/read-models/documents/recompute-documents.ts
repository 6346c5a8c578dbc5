import { hasCode } from '../../common/errors.js';
import type { Transaction } from '../../db/database.js';
import type { LogEntry } from '../../log/log-entry.js';
import { changeRules, lockLog, readPosition } from '../../log/position.js';
import { AHEAD_OF_LOG, fenceGeneration, lowestPosition, tenantPosition } from '../../runner/checkpoints.js';
import type { Park } from '../../runner/consumer.js';
import { Parking } from '../../runner/parking.js';
import type { TenantScope } from '../../runner/read-model.js';
import { refuseLoss } from '../../runner/rebuild/lost-events.js';
import type { Projector } from './projector.js';
import { projectWithin } from './projector-batch.js';

/**
 * Recomputes a tenant's projected documents from what is left of the log. If an event now fails on a document that an
 * erased event wrote to, it is parked: it depended on the erased event, and even an atomic projector cannot refuse an
 * event that is already stored. Any other new failure in a live generation throws, so that its documents are kept.
 */
export async function recomputeDocuments(
  tx: Transaction,
  projector: Projector,
  { generation, tenant, erasedKeys }: TenantScope,
): Promise<void> {
  const { id } = generation;
  await tx.lockSchema();
  const checkpoints = await fenceGeneration(tx, id);
  if (checkpoints.length === 0) return;
  if (lowestPosition(checkpoints) >= AHEAD_OF_LOG) await lockLog(tx);
  for (const table of ['diascope_documents', 'diascope_document_holds'] as const)
    await tx.run(tx.sql.deleteFrom(table).where('generation', '=', id).where('tenant', '=', tenant));

  const through = Math.min(tenantPosition(checkpoints, tenant), (await readPosition(tx)).head);
  const [parking, unexplained] = [new Parking(id), new Parking(id)];
  const park: Park = (entry, error) => {
    parking.park(entry, error);
    if (
      hasCode(error, 'PARKED_BEHIND') ||
      documentsOf(projector, entry as LogEntry).some((key) => erasedKeys?.has(key))
    )
      return;
    unexplained.park(entry, error);
  };
  await projectWithin(tx, projector, generation, { tenant, after: 0, through }, park);
  if (generation.state === 'live') await refuseLoss(tx, generation, [unexplained.rows]);
  await tx.run(tx.sql.deleteFrom('diascope_dead_letters').where('generation', '=', id).where('tenant', '=', tenant));
  await parking.write(tx);
  // A commit that has checked the old documents must end before this one, or else check them again.
  tx.beforeCommit(() => changeRules(tx));
}

/** The keys of the documents that an event changes. One that the projector cannot read changes none. */
export function documentsOf(projector: Projector, entry: LogEntry): string[] {
  try {
    return projector.steps(entry).map(({ type, id }) => JSON.stringify([type, id]));
  } catch {
    return [];
  }
}
