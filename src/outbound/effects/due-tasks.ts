// The queued events that are due: retries, and those that have waited for their order key. While they are few, they are
// taken in the order of their times. When there are more than a claim has room for, the tenants take turns.

import { sql } from 'kysely';
import { groupBy } from '../../common/group-by.js';
import type { Transaction } from '../../db/database.js';
import { unbundle } from './bundles.js';
import type { Effect } from './define-effect.js';
import { inRounds, type WaitingRequest } from './new-entries.js';
import { type Task, tasksOf } from './queue.js';

/** The most tenants that one claim looks at. */
const TENANTS_PER_CLAIM = 64;
/** These expressions match the index by tenant. The sum keeps a database from choosing the index by time instead. */
const [DUE_AT, UNCLAIMED] = ['due_at + 0', 'claim is null and due_at + 0 > 0'];

export interface DueRequest extends WaitingRequest {
  /** The most events to claim. */
  readonly room: number;
  /** Each process goes through the tenants by name, and this is where it goes on. */
  readonly turn: { tenant: string };
}

export interface Due {
  /** In the order in which to take them. */
  readonly tasks: readonly Task[];
  /** Records that the first `count` have been taken. */
  take(count: number): void;
}

export async function listDue(tx: Transaction, effect: Effect, request: DueRequest): Promise<Due> {
  const { now, through, room, turn } = request;
  const own = tasksOf(tx, effect.name).selectAll().where('type', 'in', effect.types).where('sequence', '<=', through);
  const byTime = own
    .where('due_at', '<=', now)
    .orderBy('due_at')
    .orderBy('sequence')
    .limit(room + 1);
  const oldest = await tx.all(byTime);
  // A bundle is due when its worker has died.
  const bundles = oldest.filter(({ bundled }) => bundled !== null);
  if (bundles.length > 0) return unbundle(tx, effect.name, bundles).then(() => listDue(tx, effect, request));
  // Events that were given back, or whose claims have expired, have had their turn.
  const first = oldest.filter(({ due_at, claim }) => due_at === 0 || claim !== null);
  if (oldest.length <= room || first.length >= room)
    return { tasks: oldest.length <= room ? oldest : first, take() {} };

  const walked = await tenantsFrom(tx, effect.name, turn.tenant);
  const due = walked.filter(([, dueAt]) => dueAt <= now).map(([tenant]) => tenant);
  const tenants = due.slice(0, Math.min(room, TENANTS_PER_CLAIM));
  const share = Math.ceil(room / Math.max(1, tenants.length));
  const ready = own.where(sql.raw<boolean>(UNCLAIMED)).where(sql.raw(DUE_AT), '<=', now);
  const shares = tenants.map((tenant) => {
    const next = ready.where('tenant', '=', tenant).orderBy(sql.raw(DUE_AT)).orderBy('sequence').limit(share);
    return tx.sql.selectFrom(next.as('t')).selectAll();
  });
  const listed = shares.length > 0 ? await tx.all(shares.reduce((all, each) => all.unionAll(each))) : [];
  const byTenant = groupBy(listed, ({ tenant }) => tenant);
  const inTurn = inRounds([...byTenant.values()], share);
  const chosen = new Set([...first, ...inTurn].map(({ sequence }) => sequence));
  return {
    // The oldest fill what the shares leave.
    tasks: [...first, ...inTurn, ...oldest.filter(({ sequence }) => !chosen.has(sequence))],
    take(count: number): void {
      const served = new Set(inTurn.slice(0, Math.max(0, count - first.length)).map(({ tenant }) => tenant));
      const unserved = tenants.find((tenant) => byTenant.has(tenant) && !served.has(tenant));
      turn.tenant = unserved ?? due[tenants.length] ?? walked[TENANTS_PER_CLAIM]?.[0] ?? '';
    },
  };
}

/** The next tenants that have unclaimed events, and when each one's first is due. It reads two index entries for each. */
async function tenantsFrom(tx: Transaction, name: string, start: string): Promise<[tenant: string, dueAt: number][]> {
  const { table, parameter } = tx.dialect;
  const firstOf = (column: string, nameAt: number, condition: string): string =>
    `(select ${column} from ${table('diascope_effect_queue')} q where name = ${parameter(nameAt)} and ${UNCLAIMED}
      and q.tenant ${condition} order by q.tenant, ${DUE_AT} limit 1)`;
  const text = `with recursive w (tenant, step) as (
      select ${firstOf('tenant', 1, `>= ${parameter(2)}`)}, 0 union all
      select ${firstOf('tenant', 3, '> w.tenant')}, step + 1 from w where tenant is not null and step < ${TENANTS_PER_CLAIM})
    select tenant, ${firstOf('due_at', 4, '= w.tenant')} from w where tenant is not null order by step`;
  return (await tx.rows(text, [name, start, name, name])) as [string, number][];
}
