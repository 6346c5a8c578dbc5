// Zero's side of a live-query row: PostgreSQL, zero-cache, its query endpoint and its clients. zero-cache listens on every
// interface, so this file is run in a network namespace that has only loopback.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  createBuilder,
  createSchema,
  defineQueries,
  defineQuery,
  mustGetQuery,
  number,
  string,
  table,
  Zero,
} from '@rocicorp/zero';
import { handleQueryRequest } from '@rocicorp/zero/server';
import { createJiti } from 'jiti';
import pg from 'pg';
import { LIMIT, measureDelays, rowAt } from '../sides/live-workload.js';

const CACHE_URL = 'http://127.0.0.1:4848';

assert.deepEqual(Object.keys(networkInterfaces()), [], 'Zero must run in a network namespace of its own');
execFileSync('ip', ['link', 'set', 'lo', 'up']);

const sizes = JSON.parse(process.argv[2]);
const jiti = createJiti(import.meta.url);
const { startPostgres } = await jiti.import('../../test/support/postgres.ts');
const { scratchDirectory } = await jiti.import('../../test/support/scratch-directory.ts');

const postgres = await startPostgres({ wal_level: 'logical' });
const db = new pg.Client(postgres.url);
await db.connect();
await db.query(`create table items (board int, item int, title text not null, n int not null, primary key (board, item));
  create index on items (board, n desc, item)`);
const rows = Array.from({ length: sizes.groups * sizes.size }, (_, n) => rowAt(n, sizes));
await db.query('insert into items select * from json_populate_recordset(null::items, $1)', [JSON.stringify(rows)]);
await db.query('vacuum analyze');

const columns = { board: number(), item: number(), title: string(), n: number() };
const schema = createSchema({ tables: [table('items').columns(columns).primaryKey('board', 'item')] });
const { items } = createBuilder(schema);
const queries = defineQueries({
  newest: defineQuery(({ args }) => items.where('board', args).orderBy('n', 'desc').limit(LIMIT)),
});
const endpoint = createServer(async (request, response) => {
  const answer = await handleQueryRequest({
    handler: (name, args) => mustGetQuery(queries, name).fn({ args }),
    schema,
    userID: null,
    query: new URL(request.url, CACHE_URL).searchParams,
    body: await json(request),
  });
  response.setHeader('content-type', 'application/json').end(JSON.stringify(answer));
});
await once(endpoint.listen(0, '127.0.0.1'), 'listening');

const cache = spawn(process.execPath, [join(import.meta.dirname, 'node_modules/.bin/zero-cache')], {
  stdio: ['ignore', 2, 2],
  env: {
    ...process.env,
    NODE_ENV: 'production',
    ZERO_ENABLE_TELEMETRY: 'false',
    ZERO_ADMIN_PASSWORD: crypto.randomUUID(),
    ZERO_LOG_LEVEL: 'error',
    ZERO_UPSTREAM_DB: postgres.url,
    ZERO_REPLICA_FILE: join(scratchDirectory(), 'replica.db'),
    ZERO_QUERY_URL: `http://127.0.0.1:${endpoint.address().port}/query`,
  },
});
// At this signal it ends its workers at once.
process.prependListener('exit', () => cache.kill('SIGQUIT'));
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));
cache.on('exit', () => process.exit(1));
while (!(await fetch(CACHE_URL).catch(() => {}))?.ok) await sleep(100);

// Each client has storage of its own, as the browsers of different users do.
const clients = Array.from(
  { length: sizes.clients },
  (_, n) => new Zero({ cacheURL: CACHE_URL, schema, kvStore: 'mem', storageKey: `c${n}`, logLevel: 'error' }),
);
const update = { name: 'update', text: 'update items set title = $3, n = $4 where board = $1 and item = $2' };
const figures = await measureDelays(
  {
    watch: (client, board, show) =>
      clients[client]
        .materialize(queries.newest(board))
        .addListener((shown, type) => type === 'complete' && show(shown)),
    // A write straight to PostgreSQL spares Zero the round trips of a mutator.
    write: ({ board, item, title, n }) => db.query({ ...update, values: [board, item, title, n] }),
  },
  sizes,
);
cache.removeAllListeners('exit').kill('SIGQUIT');
await once(cache, 'exit');
process.send(figures, () => process.exit());
