// Every row of an application's table, sent to one receiver as the same signed envelopes.
import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { createHmac, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import Database from 'better-sqlite3';
import pg from 'pg';
import { z } from 'zod';
import { column, defineDomain, defineFeed, open, sqlTable, webhook } from '../../dist/index.js';
import { seconds } from '../harness/timing.js';
import { eventAt, TENANTS } from './workload.js';

const BATCH = 100;
const PAGE = 1000;
const key = randomBytes(32);
const secret = `whsec_${key.toString('base64')}`;

async function connect(database, kind) {
  if (kind === 'sqlite') {
    const db = new Database(database);
    db.pragma('journal_mode = wal');
    return { exec: (sql) => db.exec(sql), all: (sql) => db.prepare(sql).all(), close: () => db.close() };
  }
  const client = new pg.Client(database);
  await client.connect();
  return {
    exec: (sql) => client.query(sql),
    all: async (sql) => (await client.query(sql)).rows,
    close: () => client.end(),
  };
}

export async function fill(database, kind, size) {
  const db = await connect(database, kind);
  const time = kind === 'sqlite' ? 'text' : 'timestamptz';
  await db.exec(`create table items (id integer primary key, tenant_id text, item text, title text, status text, points integer,
    content_changed_at ${time}, created_at ${time}, updated_at ${time}, deleted_at ${time}, deletion_reason text);
    create index items_changes on items ((coalesce(content_changed_at, updated_at)), id)`);
  for (let start = 0; start < size; start += PAGE) {
    const rows = Array.from({ length: PAGE }, (_, index) => {
      const n = start + index;
      const { item, title, status, points } = eventAt(n).data;
      const [created, changed] = [2024, 2025].map((year) => new Date(Date.UTC(year, 0) + n * 1001).toISOString());
      return `(${n}, '${[TENANTS[n % TENANTS.length], item, title, status, points, changed, created, changed].join("', '")}', null, null)`;
    });
    await db.exec(`insert into items values ${rows}`);
  }
  await db.close();
}

const sides = {
  async diascope(database, _kind, url) {
    const items = defineDomain('items', {
      table: sqlTable('items', {
        columns: { item: column.text(), title: column.text(), status: column.text(), points: column.integer() },
      }),
      record: z.object({ title: z.string(), status: z.string(), points: z.int() }),
      project: ({ item, title, status, points }) => ({ sourceId: item, title, status, points }),
    });
    const app = await open({
      database,
      feeds: [defineFeed('bench', { domains: [items], to: webhook({ url, secret, batch: BATCH }) })],
    });
    return seconds(() => app.catchUp()).finally(() => app.close());
  },

  /** One request at a time, by `fetch`. It validates nothing, and keeps no ledger and no cursor. */
  async handWritten(database, kind, url) {
    const db = await connect(database, kind);
    const pageAfter = (id) => db.all(`select * from items where id > ${id} order by id limit ${PAGE}`);
    const time = await seconds(async () => {
      for (let rows = await pageAfter(-1); rows.length > 0; rows = await pageAfter(rows.at(-1).id)) {
        for (let start = 0; start < rows.length; start += BATCH) await post(url, rows.slice(start, start + BATCH));
      }
    });
    await db.close();
    return time;
  },
};

async function post(url, rows) {
  const body = JSON.stringify(
    rows.map(({ tenant_id, item, title, status, points, created_at, updated_at, content_changed_at }) => ({
      domain: 'items',
      tenant_id,
      record: {
        source_id: item,
        source_system: 'diascope',
        created_at,
        updated_at,
        custom_attributes: {},
        title,
        status,
        points,
      },
      changed_at: content_changed_at,
    })),
  );
  const [id, timestamp] = [`batch_${rows[0].id}`, Math.floor(Date.now() / 1000)];
  const signature = createHmac('sha256', key).update(`${id}.${timestamp}.${body}`).digest('base64');
  const headers = { 'webhook-id': id, 'webhook-timestamp': timestamp, 'webhook-signature': `v1,${signature}` };
  const response = await fetch(url, { method: 'POST', headers, body });
  assert.equal(response.status, 200, await response.text());
}

export async function deliver(side, database, kind, size) {
  const receiver = fork(new URL('./feed-receiver.js', import.meta.url), { env: { SECRET: secret }, execArgv: [] });
  try {
    const url = `http://127.0.0.1:${(await once(receiver, 'message'))[0]}/`;
    const time = await sides[side](database, kind, url);
    const resident = (process.resourceUsage().maxRSS * 1024) / 1e6;
    assert.equal(Number(await (await fetch(url)).text()), size);
    return { 'records/s': size / time, 'MB resident': resident };
  } finally {
    receiver.kill();
  }
}
