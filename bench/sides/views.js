// Each side sums one tenant's points by status. `reader` gives a function that reads a tenant's sums and checks them.
import assert from 'node:assert/strict';
import { eventAt, TENANTS, TYPE } from './workload.js';

const [TENANT] = TENANTS;
const PAGE = 20_000;

const initial = () => ({ open: 0, doing: 0, done: 0 });

function addPoints(sums, { status, points }) {
  sums[status] += points;
  return sums;
}

function* batchesOf(size) {
  for (let start = 0; start < size; start += 2000)
    yield Array.from({ length: Math.min(2000, size - start) }, (_, n) => eventAt(start + n).data);
}

function checking(size, read) {
  const expected = initial();
  for (const batch of batchesOf(size)) batch.reduce(addPoints, expected);
  return async (tenant = TENANT) => assert.deepEqual(await read(tenant), expected);
}

export async function diascope() {
  const { defineView, open, reduce } = await import('../../dist/index.js');
  const { ItemSaved } = await import('./diascope.js');
  const view = defineView('bench/points', { version: '1', initial, on: [reduce(ItemSaved, addPoints)] });
  const actor = { id: 'bench', type: 'user' };
  return {
    async fill(database, size, tenants = [TENANT]) {
      const app = await open({ database });
      for (const tenant of tenants)
        for (const batch of batchesOf(size)) await app.tenant(tenant).append(batch.map((data) => ItemSaved(data)));
      await app.close();
    },
    async reader(database, size) {
      const app = await open({ database, views: [view], authorize: () => ({ allowed: true }) });
      return checking(size, async (tenantId) => (await app.project({ view, scope: { tenantId }, actor })).state);
    },
  };
}

/** It has no snapshots, so every read replays the stream. */
export async function emmett(kind) {
  const { getPostgreSQLEventStore } = await import('@event-driven-io/emmett-postgresql');
  const { openSqlite } = await import('./emmett.js');
  const openStore = async (database) =>
    kind === 'sqlite' ? (await openSqlite(database)).store : getPostgreSQLEventStore(database);
  return {
    async fill(database, size, tenants = [TENANT]) {
      const store = await openStore(database);
      for (const tenant of tenants)
        for (const batch of batchesOf(size))
          await store.appendToStream(
            tenant,
            batch.map((data) => ({ type: TYPE, data })),
          );
    },
    async reader(database, size) {
      const store = await openStore(database);
      const options = { initialState: initial, evolve: (sums, { data }) => addPoints(sums, data) };
      return checking(size, async (tenant) => (await store.aggregateStream(tenant, options)).state);
    },
  };
}

/** It validates nothing and saves no snapshot, and reads the next page while it reduces the last. */
export async function handWritten(kind) {
  async function connect(database) {
    if (kind === 'sqlite') {
      const db = (await import('./hand-written.js')).openSqlite(database);
      return async (sql, values = []) => {
        const statement = db.prepare(sql.replace(/\$\d/g, '?'));
        return statement.reader ? statement.raw().all(values) : statement.run(values);
      };
    }
    const client = new (await import('pg')).default.Client(database);
    await client.connect();
    return async (text, values) => (await client.query({ text, values, rowMode: 'array' })).rows;
  }
  const elements =
    kind === 'sqlite' ? 'json_each($3)' : 'json_array_elements_text($3::json) with ordinality e(value, key)';
  return {
    async fill(database, size) {
      const query = await connect(database);
      await query('create table log (sequence integer primary key, tenant text, payload text)');
      await query('create index log_by_tenant on log (tenant, sequence)');
      let head = 1;
      for (const batch of batchesOf(size)) {
        const payloads = JSON.stringify(batch.map((data) => JSON.stringify(data)));
        await query(`insert into log select $1 + key, $2, value from ${elements}`, [head, TENANT, payloads]);
        head += batch.length;
      }
      await query('analyze');
    },
    async reader(database, size) {
      const query = await connect(database);
      const sql = `select sequence, payload from log where tenant = $1 and sequence > $2 order by sequence limit ${PAGE}`;
      return checking(size, async () => {
        const sums = initial();
        for (let page = await query(sql, [TENANT, 0]); page.length > 0; ) {
          const next = query(sql, [TENANT, page.at(-1)[0]]);
          for (const [, payload] of page) addPoints(sums, JSON.parse(payload));
          page = await next;
        }
        return sums;
      });
    },
  };
}
