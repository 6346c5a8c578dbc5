import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import Sqlite from 'better-sqlite3';
import pg from 'pg';
import { Webhook } from 'standardwebhooks';
import { onTestFinished } from 'vitest';
import { z } from 'zod';
import { column, defineDomain, defineFeed, hasMany, sqlTable } from '../../src/index.js';
import type { Certificate } from '../support/certificate.js';
import type { TestDatabase } from '../support/databases.js';
import { board } from '../tables/taskboard.js';

export const SECRET = `whsec_${Buffer.from('a secret for the tests only').toString('base64')}`;
export const PATIENTLY = { timeout: 30_000, interval: 20 };

export const tasks = defineDomain('tasks', {
  table: board,
  record: z.object({ title: z.string(), projectName: z.string().nullable() }),
  project: ({ taskId, title, projectName }) => ({ sourceId: taskId, title, projectName }),
});

export const itemRows = sqlTable('items', { columns: { sku: column.text(), title: column.text().nullable() } });
export const items = defineDomain('items', {
  table: itemRows,
  record: z.object({ title: z.string().nullable() }),
  project: ({ sku, title }) => ({ sourceId: sku, title }),
});

export const ADD_ITEM = "insert into items (id, sku, title, updated_at) values (7, 'a', 'x', '2021-01-01T10:00:00Z')";
export const ADD_PARTS =
  "create table parts (id integer primary key, item_id text, name text); insert into parts values (1, '7', 'lid')";

/** An item's title is the names of its parts. */
export function itemsWithParts(parts = 'parts') {
  const partRows = sqlTable(parts, { columns: { itemId: column.text(), name: column.text() } });
  return defineDomain('items', {
    table: itemRows,
    relations: { parts: hasMany(partRows, { by: 'itemId' }) },
    record: z.object({ title: z.string() }),
    project: ({ sku }, { parts }) => ({ sourceId: sku, title: parts.map(({ name }) => name).join() }),
  });
}

/** A feed into an array. `take` empties it, and `fail` may throw for an envelope. */
export function collector(domains: any[] = [tasks], options: any = {}) {
  const got: any[] = [];
  const sink = {
    got,
    fail: (_envelope: any): unknown => undefined,
    take: () => got.splice(0),
    /** Each as `id=title`, with a dagger for a tombstone. The repeat that carries a retraction is left out. */
    brief: () =>
      sink
        .take()
        .filter(({ retraction }) => !retraction)
        .map(({ record, tombstone }) => `${record.source_id}=${record.title}${tombstone ? '†' : ''}`)
        .sort(),
    feed: defineFeed(options.name ?? 'crm', {
      domains,
      async to(envelope: any) {
        await sink.fail(envelope);
        got.push(envelope);
      },
      ...options.feed,
    }),
  };
  return sink;
}

/** The application's own connection to a new database, or to the one given. */
export async function connectApplication(database: TestDatabase, target?: string) {
  const url = target ?? (await database.create());
  if (database.kind === 'sqlite') {
    const db = new Sqlite(url);
    db.pragma('journal_mode = wal');
    onTestFinished(() => void db.close());
    return {
      url,
      time: 'text' as const,
      connection: db,
      run: async (sql: string) => void db.exec(sql),
      all: async (sql: string): Promise<any[]> => db.prepare(sql).all(),
    };
  }
  const client = new pg.Client(url);
  await client.connect();
  onTestFinished(() => client.end());
  return {
    url,
    time: 'timestamptz' as const,
    connection: client,
    run: async (sql: string) => void (await client.query(sql)),
    all: async (sql: string) => (await client.query(sql)).rows,
  };
}

export async function createItems(database: TestDatabase) {
  const own = await connectApplication(database);
  await own.run(`create table items (id bigint, tenant_id text default 'acme', sku text, title text, content_changed_at ${own.time},
    updated_at ${own.time}, deleted_at ${own.time}, deletion_reason text, primary key (tenant_id, id))`);
  return own;
}

export interface Received {
  readonly headers: Record<string, string>;
  readonly envelopes: any[];
  readonly body: any;
}

/** A real receiver, which answers 401 to a bad signature. `answer` gives a status, and perhaps headers. */
export async function startReceiver(
  answer: (request: Received) => any = () => 204,
  secret = SECRET,
  certificate?: Certificate,
) {
  const requests: Received[] = [];
  const receive: RequestListener = async (request, response) => {
    const headers = request.headers as Record<string, string>;
    let body: any;
    try {
      body = new Webhook(secret).verify(Buffer.concat(await request.toArray()), headers);
    } catch {
      return void response.writeHead(401).end();
    }
    const received = { headers, body, envelopes: [body].flat() };
    requests.push(received);
    const [status, replyHeaders] = [await answer(received)].flat();
    if (status === 'hang up') response.destroy();
    else response.writeHead(status, replyHeaders).end();
  };
  const server = certificate ? createSecureServer(certificate, receive) : createServer(receive);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close();
    server.closeAllConnections();
  });
  return {
    url: `${certificate ? 'https' : 'http'}://127.0.0.1:${(server.address() as any).port}/hooks/private-path`,
    requests,
  };
}
