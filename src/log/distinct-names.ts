// Each name is one step in an index, however many events have it.
import type { Executor } from '../db/database.js';

/** The first `limit` tenants that have events, in the order of their bytes, from `start` on. */
export function tenantsOf(db: Executor, start: string, limit: number): Promise<string[]> {
  const tenants = db.sql.selectFrom('diascope_events').select('tenant as name').orderBy('tenant').limit(1);
  return walk(limit, (last) => db.all(tenants.where('tenant', last === undefined ? '>=' : '>', last ?? start)));
}

/** The first `limit` types of a tenant's events. */
export function typesOf(db: Executor, tenant: string, limit: number): Promise<string[]> {
  const events = db.sql.selectFrom('diascope_events').where('tenant', '=', tenant).where('payload', 'is not', null);
  const types = events.select('type as name').orderBy('type').limit(1);
  return walk(limit, (last) => db.all(types.where('type', '>', last ?? '')));
}

async function walk(limit: number, next: (last?: string) => Promise<{ name: string }[]>): Promise<string[]> {
  const names: string[] = [];
  while (names.length < limit) {
    const [found] = await next(names.at(-1));
    if (!found) break;
    names.push(found.name);
  }
  return names;
}
