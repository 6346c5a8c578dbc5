// When the store first learned of each timer. Earlier times do not fire. A tenant that has moved here keeps the time of
// the store that it came from, so that a move neither loses an overdue time nor fires one that was history there.

import type { Executor } from '../../db/database.js';

/** In place of a tenant, for the time that holds for every tenant without one of its own. */
const WHOLE_STORE = '';

export async function learnTimers(db: Executor, names: readonly string[], time: number): Promise<void> {
  if (names.length === 0) return;
  const known = await db.all(db.sql.selectFrom('diascope_timers').select('name').where('tenant', '=', WHOLE_STORE));
  const fresh = names.filter((name) => !known.some((each) => each.name === name));
  if (fresh.length === 0) return;
  const rows = fresh.map((name) => ({ name, tenant: WHOLE_STORE, learned_at: time }));
  const insert = db.sql.insertInto('diascope_timers').values(rows);
  await db.run(insert.onConflict((conflict) => conflict.doNothing()));
}

/** For each of these tenants, the earliest time that the timer fires. */
export async function learnedTimes(
  db: Executor,
  name: string,
  tenants: readonly string[],
): Promise<(tenant: string) => number> {
  const own = db.sql.selectFrom('diascope_timers').selectAll().where('name', '=', name);
  const rows = await db.all(own.where('tenant', 'in', [WHOLE_STORE, ...new Set(tenants)]));
  const times = new Map(rows.map(({ tenant, learned_at }) => [tenant, learned_at]));
  return (tenant) => times.get(tenant) ?? times.get(WHOLE_STORE) ?? Date.now();
}

export async function carryLearnedTimes(source: Executor, target: Executor, tenant: string): Promise<void> {
  await target.run(target.sql.deleteFrom('diascope_timers').where('tenant', '=', tenant));
  const timers = source.sql.selectFrom('diascope_timers').select('name').distinct();
  for (const { name } of await source.all(timers.where('tenant', 'in', [WHOLE_STORE, tenant]))) {
    const learned_at = (await learnedTimes(source, name, [tenant]))(tenant);
    await target.run(target.sql.insertInto('diascope_timers').values({ name, tenant, learned_at }));
  }
}
