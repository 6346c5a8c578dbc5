// A backlog in a stream, with tenants taking turns, on its way into a table.
import assert from 'node:assert/strict';
import { AckPolicy } from '@nats-io/jetstream';
import { headers } from '@nats-io/transport-node';
import Sqlite from 'better-sqlite3';
import { createJiti } from 'jiti';
import pg from 'pg';
import { natsSource } from '../../dist/connectors/nats/index.js';
import { open } from '../../dist/index.js';
import { seconds } from '../harness/timing.js';
import { ItemSaved } from './diascope.js';
import { eventAt, TYPE } from './workload.js';

const { startNats } = await createJiti(import.meta.url).import('../../test/support/nats.ts');

const STREAM = 'bench';
const BATCH = 2000;

async function fill(nats, count) {
  await nats.addStream(STREAM);
  for (let n = 0; n < count; n++) {
    const { tenant, data } = eventAt(n);
    const id = `event-${String(n).padStart(10, '0')}`;
    const body = JSON.stringify({ id, type: TYPE, tenantId: tenant, data });
    const options = { headers: headers(), timeout: 60_000 };
    options.headers.set('Nats-Msg-Id', id);
    if ((count - 1 - n) % BATCH === 0) await nats.manager.jetstream().publish(`${STREAM}.items`, body, options);
    else nats.connection.publish(`${STREAM}.items`, body, options);
  }
}

async function diascope(nats, database) {
  const connectors = [natsSource('bench', { servers: nats.servers, stream: STREAM })];
  const app = await open({ database, events: [ItemSaved], connectors });
  return { ingest: () => app.catchUp(), count: async () => (await app.status()).head };
}

const COLUMNS = 'tenant text, id text, type text, payload text, primary key (tenant, id)';

const inserters = {
  async postgres(database) {
    const client = new pg.Client(database);
    await client.connect();
    await client.query(`create table inbox (${COLUMNS})`);
    const text = `insert into inbox select unnest($1::text[]), unnest($2::text[]), unnest($3::text[]), unnest($4::text[])
      on conflict do nothing`;
    return {
      insert: (rows) =>
        client.query({ name: 'insert', text, values: [0, 1, 2, 3].map((at) => rows.map((row) => row[at])) }),
      count: async () => Number((await client.query('select count(*) from inbox')).rows[0].count),
    };
  },
  sqlite(database) {
    const db = new Sqlite(database);
    db.exec(`pragma journal_mode = wal; pragma synchronous = full; create table inbox (${COLUMNS})`);
    const insert = db.prepare('insert into inbox values (?, ?, ?, ?) on conflict do nothing');
    return {
      insert: db.transaction((rows) => {
        for (const row of rows) insert.run(row);
      }),
      count: () => db.prepare('select count(*) from inbox').pluck().get(),
    };
  },
};

/** It validates nothing, keeps no order and has one index. The client fetches ahead while it inserts. */
async function bare(nats, database, kind) {
  const { insert, count } = await inserters[kind](database);
  async function ingest() {
    const config = { durable_name: 'bench', ack_policy: AckPolicy.All, max_ack_pending: -1 };
    await nats.manager.consumers.add(STREAM, config);
    const consumer = await nats.manager.jetstream().consumers.get(STREAM, 'bench');
    const rows = [];
    for await (const message of await consumer.consume({ max_messages: BATCH * 2 })) {
      const { tenantId, id, type, data } = message.json();
      const isLast = message.info.pending === 0;
      if (rows.push([tenantId, id, type, JSON.stringify(data)]) < BATCH && !isLast) continue;
      await insert(rows.splice(0));
      message.ack();
      if (isLast) return;
    }
  }
  return { ingest, count };
}

export async function measureIngest(name, { database, kind, quick }) {
  const events = quick ? 50_000 : 200_000;
  const nats = await startNats();
  try {
    await fill(nats, events);
    const { ingest, count } = await { diascope, bare }[name](nats, database, kind);
    const time = await seconds(ingest);
    assert.equal(await count(), events);
    return { 'events/s': events / time };
  } finally {
    await nats.stop();
  }
}
