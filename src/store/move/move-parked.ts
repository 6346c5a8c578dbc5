// The outbox and a broker cannot be told that a tenant is closed, so what they bring for it is parked. It moves with
// the tenant's other parked input, and enters the target's log once that is open.

import { pagesById } from '../../db/keyed-pages.js';
import { storeShape } from '../../db/store-tables.js';
import { TENANT_MOVED } from '../../log/moved-tenants.js';
import { MAX_DEAD_LETTERS } from '../../runner/dead-letters/read-input.js';
import type { MoveRun, MoveStore } from './move-state.js';

const PARKED = storeShape('diascope_parked');
const TENANT = PARKED.columns.findIndex(({ name }) => name === 'tenant');
/** An item may be as large as an append. */
const PAGE_SIZE = 16;

/** A row leaves the source only after the target has committed it. Admitting one twice stores nothing twice. */
export async function carryParked({ id, tenant, source, target, signal }: MoveRun): Promise<void> {
  await source.log.outbox.takeIn(tenant);
  const parked = source.db.sql.selectFrom('diascope_parked').select(['name', 'id']).where('tenant', '=', tenant);
  for (;;) {
    signal.throwIfAborted();
    const keys = (await source.db.all(parked.limit(PAGE_SIZE))).map((key) => [key.name, key.id]);
    if (keys.length === 0) return;
    const rows = (await source.db.loadRows(PARKED, keys)).filter((row) => row !== undefined);
    await target.db.transaction(async (tx) => {
      // Two streams can give the same id to two messages.
      const held = await tx.loadRows(PARKED, rows);
      const isTaken = (index: number): boolean => (held[index]?.[TENANT] ?? tenant) !== tenant;
      await tx.upsertRows(
        PARKED,
        rows.map((row, index) => (isTaken(index) ? row.with(1, `${row[1]}-${id}`) : row)),
      );
    });
    await source.db.transaction((tx) => tx.deleteRows(PARKED, keys));
  }
}

/** Retries what was parked only because the tenant was closed. Gives the number of its parked items that are left. */
export async function admitParked({ db, log, intakes, deadLetters }: MoveStore, tenant: string): Promise<number> {
  await log.outbox.takeIn(tenant);
  const parked = db.sql.selectFrom('diascope_parked').where('tenant', '=', tenant);
  for (const { name } of intakes) {
    const waiting = parked.select('id').where('name', '=', name).where('code', '=', TENANT_MOVED);
    for await (const page of pagesById(db, waiting, MAX_DEAD_LETTERS))
      await deadLetters.retry(name, { ids: page.map(({ id }) => id) });
  }
  const [left] = await db.all(parked.select(({ fn }) => fn.countAll<number>().as('count')));
  return left?.count ?? 0;
}
