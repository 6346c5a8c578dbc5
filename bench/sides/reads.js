// Reads of one table: through Diascope, and as prepared SQL on the same physical table.
import Sqlite from 'better-sqlite3';
import pg from 'pg';
import { open } from '../../dist/index.js';
import { fill, items } from './diascope.js';

export async function project(database, workload) {
  await fill(database, workload);
  const app = await open({ database, tables: [items] });
  await app.catchUp();
  await app.close();
}

export async function diascope(database) {
  const app = await open({ database, tables: [items] });
  const table = (tenant) => app.tenant(tenant).table(items);
  return {
    get: (tenant, item) => table(tenant).get({ item }),
    byItem: async (tenant, item) => (await table(tenant).query({ where: { item } })).rows,
    byStatus: async (tenant, status, limit) => (await table(tenant).query({ where: { status }, limit })).rows,
  };
}

export function driver(database, kind) {
  const prepare = kind === 'sqlite' ? onSqlite(database) : onPostgres(database);
  const from = `select item, title, status, points from ${kind === 'sqlite' ? '' : 'diascope.'}diascope_g1`;
  const byKey = prepare(`${from} where tenant_id = ? and item = ?`);
  const byStatus = prepare(`${from} where tenant_id = ? and status = ? order by item limit 0 + ?`);
  const byItem = prepare(`${from} where tenant_id = ? and item = ? order by item limit 0 + ?`);
  return { get: byKey.one, byItem: (tenant, item) => byItem.all(tenant, item, 100), byStatus: byStatus.all };
}

function onSqlite(path) {
  const db = new Sqlite(path);
  return (sql) => {
    const statement = db.prepare(sql);
    return { one: (...values) => statement.get(...values), all: (...values) => statement.all(...values) };
  };
}

function onPostgres(connectionString) {
  const pool = new pg.Pool({ connectionString });
  let statements = 0;
  return (sql) => {
    let position = 0;
    const [name, text] = [`read${statements++}`, sql.replaceAll('?', () => `$${++position}`)];
    const all = async (...values) => (await pool.query({ name, text, values })).rows;
    return { all, one: async (...values) => (await all(...values))[0] };
  };
}
