// These queries list distinct values by skipping through an index: one seek for each value, however many rows have it.

import type { Executor } from '../db/database.js';
import { UNOWNED } from '../db/document-rows.js';
import type { StoreTables } from '../db/store-tables.js';
import { closedTenants, isLeftBehind } from './moved-tenants.js';
import { type TenantsOptions, tenantRange } from './names.js';

/**
 * The values of a column in the order of their bytes: `limit` of them, from `start` on. The column leads an index, or
 * follows those that the SQL condition `where` fixes.
 */
export async function distinctNames<Table extends keyof StoreTables>(
  db: Executor,
  table: Table,
  column: keyof StoreTables[Table] & string,
  { start = '', limit = Number.POSITIVE_INFINITY, where = 'true', skips = (_name: string): boolean => false } = {},
): Promise<string[]> {
  const { dialect } = db;
  const names: string[] = [];
  for (let last: string | undefined; names.length < limit; ) {
    const isNext = `${column} ${last === undefined ? '>=' : '>'} ${dialect.parameter(1)}`;
    const sql = `select ${column} from ${dialect.table(table)} where ${where} and ${isNext} order by 1 limit 1`;
    const [found] = await db.rows(sql, [last ?? start]);
    if (!found) break;
    last = found[0] as string;
    if (!skips(last)) names.push(last);
  }
  return names;
}

/** The tenants that have events or documents. A projector's documents come from events, and so add none. */
export async function storedTenants(db: Executor, range: { start?: string; limit: number }): Promise<string[]> {
  const names = new Set([
    ...(await distinctNames(db, 'diascope_events', 'tenant', { ...range, skips: isLeftBehind })),
    ...(await distinctNames(db, 'diascope_documents', 'tenant', { ...range, where: `generation = ${UNOWNED}` })),
  ]);
  return [...names].sort((a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b))).slice(0, range.limit);
}

export async function listTenants(db: Executor, options: TenantsOptions = {}): Promise<string[]> {
  const { start, limit } = tenantRange(options);
  // A tenant that has moved away keeps its events until the move has removed them.
  const closed = await closedTenants(db);
  const names = await storedTenants(db, { start, limit: limit + closed.size });
  return names.filter((name) => closed.get(name) !== 'moved' && closed.get(name) !== 'removed').slice(0, limit);
}

/** The types of a tenant's events, or the first `limit` of them. */
export async function typesOf(db: Executor, tenant: string, limit?: number): Promise<string[]> {
  const sql = db.dialect.tenantTypes + (limit === undefined ? '' : ` limit ${limit}`);
  return (await db.rows(sql, [tenant])).flat() as string[];
}
