import { sha256 } from '../../../common/digest.js';
import type { Executor, Transaction } from '../../../db/database.js';
import { storeShape } from '../../../db/store-tables.js';
import type { StoredEnvelope } from '../../../events/envelope.js';
import { subjectPositionOf } from '../subject-order.js';

const POSITIONS = storeShape('diascope_erased_positions');

/** Call it for events that `tx` erases, while they have their tags. Their subject sequences then count as no gaps. */
export async function keepErasedPositions(
  tx: Transaction,
  events: readonly Pick<StoredEnvelope, 'tenantId' | 'identifiers' | 'metadata'>[],
): Promise<void> {
  const rows = new Map<string, [string, number]>();
  for (const event of events) {
    const declared = subjectPositionOf(event);
    if (typeof declared !== 'object') continue;
    const subject = digestOf(event.tenantId, declared.subject);
    rows.set(subject + declared.position, [subject, declared.position]);
  }
  if (rows.size > 0) await tx.upsertRows(POSITIONS, [...rows.values()]);
}

export async function erasedPositions(db: Executor, tenant: string, subject: string): Promise<number[]> {
  const positions = db.sql.selectFrom('diascope_erased_positions').select('position');
  return (await db.all(positions.where('subject', '=', digestOf(tenant, subject)))).map(({ position }) => position);
}

function digestOf(tenant: string, subject: string): string {
  return sha256(subject + tenant);
}
