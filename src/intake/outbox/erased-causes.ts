// An effect's append in the application's own transaction may commit after the effect's event, its cause, has been erased.
// That transaction cannot be refused by then, so the relay leaves the append out.

import type { Database } from '../../db/database.js';
import { type Basis, findErased } from '../../log/basis.js';
import { closedTenants } from '../../log/moved-tenants.js';

export interface CausedAppend {
  readonly tenantId: string;
  /** The sequence of the event whose effect made it. */
  readonly cause?: number | undefined;
}

/** Gives the appends whose causes are erased. The others must be written with their `bases`, in case an erasure follows. */
export async function checkCauses<Append extends CausedAppend>(
  db: Database,
  appends: readonly Append[],
): Promise<{ erased: Append[]; bases: Map<Append, Basis> }> {
  const bases = new Map<Append, Basis>();
  for (const append of appends)
    if (append.cause !== undefined) bases.set(append, { tenant: append.tenantId, sequences: [append.cause] });
  if (bases.size === 0) return { erased: [], bases };
  const isErased = await findErased(db, [...bases.values()]);
  // A move erases the source's copy too, and its tenant's appends must follow it. It closes the tenant first, so this is read last.
  const closed = await closedTenants(db);
  for (const append of bases.keys()) if (closed.has(append.tenantId)) bases.delete(append);
  return { erased: [...bases].flatMap(([append, basis]) => (isErased(basis) ? [append] : [])), bases };
}
