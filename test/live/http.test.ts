import { once } from 'node:events';
import { request } from 'node:http';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it, onTestFinished } from 'vitest';
import { engineOf } from '../../src/app.js';
import { createClient } from '../../src/interfaces/client/index.js';
import { serve } from '../../src/interfaces/http/index.js';
import { registerMetrics } from '../../src/interfaces/telemetry/metrics.js';
import { startWire } from '../chaos/wire.js';
import { SECRET, signToken } from '../http/start-server.js';
import { eachDatabase, onPostgres, onSqlite, type TestDatabase } from '../support/databases.js';
import { nginx, startNginx } from '../support/nginx.js';
import { CardDeleted, card, cards, follow, ListSaved, openCards, settle } from './cards.js';

const poll = (read: () => unknown) => expect.poll(read, { timeout: 10_000 });
const tokenOf = (claims = {}) => signToken({ tenant: 'acme', scope: 'read:all', ...claims });

async function start(database: TestDatabase | string, options = {}) {
  const opened = await openCards(typeof database === 'string' ? database : await database.create());
  const listen = async (port = 0) => {
    const server = await serve(opened.app, { port, jwt: { secret: SECRET }, ...options });
    onTestFinished(() => server.close());
    return server;
  };
  const { watches } = engineOf(opened.app).tables.readers.liveQueries;
  return { ...opened, listen, server: await listen(), watchCount: () => poll(() => watches.size) };
}

/** A client that notes the streams which it opens, and all that they carry. */
function spyingClient(url: string, credential: any = () => tokenOf()) {
  const wire = { streams: 0, text: '' };
  const client = createClient({
    url,
    credential,
    async fetch(target, init) {
      const response = await fetch(target, init);
      if (!target.endsWith('/v1/watches') || !response.ok) return response;
      wire.streams++;
      const transform = (chunk: Uint8Array, next: TransformStreamDefaultController) => {
        wire.text += Buffer.from(chunk).toString();
        next.enqueue(chunk);
      };
      return new Response(response.body!.pipeThrough(new TransformStream({ transform })), response);
    },
  });
  return { table: client.table(cards), client, wire };
}

eachDatabase("a client's watches", (database) => {
  it('give what the library does, over one connection that carries only differences', async () => {
    const { acme, write, server, watchCount } = await start(database);
    await write(
      card('first'),
      card('second', { day: 2 }),
      card('third', { day: 3 }),
      ListSaved({ listId: 'l1', owner: 'ann' }),
    );
    const { table, wire } = spyingClient(server.url);
    const queries: any[] = [
      { orderBy: { dueAt: 'desc' }, limit: 3, total: true },
      { where: { big: { gt: 2n ** 62n }, dueAt: { gt: new Date(0) } }, include: ['list'], facets: ['dueAt'] },
    ];
    const watches = [];
    for (const query of queries) {
      watches.push(follow(table, query));
      await watches
        .at(-1)!
        .last()
        .toStrictEqual(await acme.table(cards).query(query));
    }
    wire.text = '';
    await write(card('fourth', { day: 4 }), CardDeleted({ cardId: 'second' }));
    for (const [index, query] of queries.entries())
      await watches[index]!.last().toStrictEqual(await acme.table(cards).query(query));
    expect(wire.streams).toBe(1);
    expect(wire.text).toContain('fourth');
    expect(wire.text).not.toMatch(/first|third/);
    expect(watches[0]!.results[1].rows[1]).toBe(watches[0]!.results[0].rows[0]);
    await watches[0]!.stop();
    await watchCount().toBe(1);
    await watches[1]!.stop();
    await watchCount().toBe(0);
  });

  it('resume after a restart, and get again only the results that have changed', async () => {
    const { write, server, listen } = await start(database);
    await write(card('same'), card('old', { listId: 'l2' }));
    const { table, wire } = spyingClient(server.url);
    const [same, other] = ['l1', 'l2'].map((listId) => follow(table, { where: { listId } }));
    await Promise.all([same!.shows('same'), other!.shows('old')]);
    await server.close();
    await write(card('new', { listId: 'l2' }));
    wire.text = '';
    await listen(Number(new URL(server.url).port));
    await other!.shows('new', 'old');
    await poll(() => wire.text).toContain('unchanged');
    expect(wire.text).not.toContain('same');
    expect(same!.results).toHaveLength(1);
    expect(other!.results[1].rows[1]).toBe(other!.results[0].rows[0]);
  });
});

onSqlite("a client's watches", (database) => {
  it('are bound by tenant and access rules, and fail one by one', async () => {
    const { app, write, server } = await start(database);
    await app.tenant('other').append([card('foreign')]);
    await write(card('mine'), card('secret', { listId: 'l2' }));
    const { table, client, wire } = spyingClient(server.url, await tokenOf({ scope: 'read', sub: 'l1' }));
    const good = follow(table, { total: true });
    const bad = [
      follow(table, { where: { nope: 1 } }),
      follow(table, { where: { title: undefined } }),
      follow(client.table('nope')),
    ];
    expect((await Promise.all(bad.map(({ ended }) => ended))).map(({ code }) => code)).toEqual([
      'INVALID_QUERY',
      'INVALID_QUERY',
      'UNKNOWN_TABLE',
    ]);
    await good.shows('mine');
    await write(card('mine', { listId: 'l2' }));
    await good.last().toMatchObject({ rows: [], total: 0 });
    expect(wire.text).not.toMatch(/secret|foreign/);

    const [, connection] = /"connection":"(.*?)"/.exec(wire.text)!;
    const headers = { authorization: `Bearer ${await tokenOf({ scope: 'read', sub: 'l2' })}` };
    const update = await fetch(`${server.url}/v1/watches/${connection}`, {
      method: 'POST',
      headers,
      body: '{"remove":[1]}',
    });
    expect(update.status).toBe(403);
  });

  it('end when a credential expires, unless a function renews it', async () => {
    const { write, server } = await start(database);
    const shortLived = () => tokenOf({ exp: Math.floor(Date.now() / 1000) - 2 });
    const [fixed, renewed] = [await shortLived(), shortLived].map((credential) => spyingClient(server.url, credential));
    const [ending, going] = [follow(fixed!.table), follow(renewed!.table)];
    expect(await ending.ended).toMatchObject({ code: 'UNAUTHORIZED' });
    await poll(() => renewed!.wire.streams).toBeGreaterThan(1);
    await write(card('a'));
    await going.shows('a');
  });

  it('are refused past their limits, which an ended watch makes room in', async () => {
    const limits = { maxWatchesPerActor: 2, maxWatchesPerTenant: 3, maxWatchedBytes: 32_000 };
    const { write, server, watchCount } = await start(database, { limits });
    const tableOf = async (sub: string, tenant = 'acme') =>
      spyingClient(server.url, await tokenOf({ scope: 'read', sub, tenant })).table;
    const refusal = (limit: string) => ({
      code: 'TOO_MANY_WATCHES',
      status: 429,
      message: expect.stringContaining(limit),
    });
    const [first, second] = [await tableOf('l1'), await tableOf('l2')];
    const open = [follow(first), follow(first), follow(second)];
    await watchCount().toBe(3);
    expect(await follow(first).ended).toMatchObject(refusal('maxWatchesPerActor'));
    expect(await follow(await tableOf('l3')).ended).toMatchObject(refusal('maxWatchesPerTenant'));
    await follow(await tableOf('l1', 'other')).shows();
    await write(card('a', { listId: 'l2', title: 'x'.repeat(2000) }));
    expect(await open[2]!.ended).toMatchObject(refusal('maxWatchedBytes'));
    await watchCount().toBe(3);
    await follow(await tableOf('l3')).shows();
  });

  it('are given up on both sides when the connection goes dead, and then resume', async () => {
    const { write, server, watchCount } = await start(database, { limits: { stallTimeoutMs: 600 } });
    const sockets: Socket[] = [];
    let isDown = false;
    const relay = createServer((client) => {
      if (isDown) return client.destroy();
      const upstream = connect(Number(new URL(server.url).port), '127.0.0.1');
      sockets.push(
        client.on('error', () => {}),
        upstream.on('error', () => {}),
      );
      client.pipe(upstream).pipe(client);
    });
    await once(relay.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => {
      relay.close();
      for (const socket of sockets) socket.destroy();
    });
    const { table, wire } = spyingClient(`http://127.0.0.1:${(relay.address() as AddressInfo).port}`);
    const store = table.store();
    onTestFinished(store.subscribe(() => {}));
    await write(card('a'));
    await poll(store.getSnapshot).toMatchObject({ status: 'live', rows: [{ title: 'a' }] });
    // Renewals keep it open for longer than it would last without them.
    await poll(() => wire.text.split('event: renew').length).toBeGreaterThan(5);

    // Both ends stay open, and all that they send is lost.
    isDown = true;
    for (const socket of sockets) socket.unpipe().resume();
    await poll(store.getSnapshot).toMatchObject({ status: 'reconnecting', rows: [{ title: 'a' }] });
    await watchCount().toBe(0);
    await write(card('b'));
    isDown = false;
    await poll(store.getSnapshot).toMatchObject({ status: 'live', rows: [{ title: 'a' }, { title: 'b' }] });
  });

  it('cost a reader that has stopped one result and no queue, and hold up nobody else', async () => {
    const { write, server } = await start(database);
    const stream = request(`${server.url}/v1/watches`, {
      method: 'POST',
      headers: { authorization: `Bearer ${await tokenOf()}` },
    }).end(JSON.stringify({ watches: [{ id: 1, table: 'cards' }] }));
    onTestFinished(() => void stream.destroy());
    const [answer] = await once(stream, 'response');
    // Ending the request aborts its answer.
    onTestFinished(() => void answer.removeAllListeners('error'));
    const other = follow(spyingClient(server.url).table, { limit: 1 });
    // These are 40 MB, which is far more than the sockets hold.
    const rounds = 40;
    for (let day = 1; day <= rounds; day++) {
      await write(...Array.from({ length: 20 }, (_, n) => card(`c${n}`, { day, title: '.'.repeat(50_000) })));
      await other.last().toMatchObject({ rows: [{ dueAt: new Date(day * 86_400_000) }] });
    }
    const days = [];
    for await (const line of createInterface(answer)) {
      const [row] = line.startsWith('data:') ? (JSON.parse(line.slice(5)).rows ?? []) : [];
      if (row && days.push(Date.parse(row.dueAt) / 86_400_000) && days.at(-1) === rounds) break;
    }
    expect(days.at(-1)).toBe(rounds);
    expect(days.length).toBeLessThan(rounds / 2);
  });

  it.skipIf(!nginx)('work through nginx, also when it spreads requests over two servers', async () => {
    const { write, server, listen, watchCount } = await start(database);
    for (const servers of [[server], [server, await listen()]]) {
      const { table, wire } = spyingClient(await startNginx(...servers.map(({ url }) => url)));
      const listId = `l${servers.length}`;
      const watches = [];
      for (const limit of [1, 2, 3]) {
        watches.push(follow(table, { where: { listId }, limit }));
        await watches.at(-1)!.shows();
      }
      await write(card(listId, { listId }));
      for (const watch of watches) await watch.shows(listId);
      expect(wire.streams === 1).toBe(servers.length === 1);
      await Promise.all(watches.map(({ stop }) => stop()));
      await watchCount().toBe(0);
    }
  });

  it('are told to come back while too many are starting, and all get their results', async () => {
    const { app, write, server } = await start(database);
    await write(card('a'));
    const { liveQueries } = engineOf(app).tables.readers;
    let release = () => {};
    const held = new Promise<void>((resolve) => {
      release = resolve;
    });
    for (let turn = 0; turn < 4; turn++) void liveQueries.inTurn('acme', () => held);
    const { table } = spyingClient(server.url);
    const stores = Array.from({ length: 2000 }, () => table.store());
    for (const store of stores) onTestFinished(store.subscribe(() => {}));
    await poll(() => liveQueries.watches.size).toBe(2000);
    const late = spyingClient(server.url).table.store();
    onTestFinished(late.subscribe(() => {}));
    await poll(late.getSnapshot).toMatchObject({ status: 'loading', error: { code: 'TOO_MANY_READS' } });
    release();
    await poll(() => [late, ...stores].every((store) => store.getSnapshot().rows.length === 1)).toBe(true);
    expect(await registerMetrics(app).metrics()).toMatch(/^diascope_watches 2001$.*^diascope_live_queries 1$/ms);
  });
});

onPostgres('a watch in an outage', (database) => {
  async function watching() {
    const location = await database.create();
    const direct = await openCards(location);
    await direct.write(card('a'));
    const wire = await startWire(location);
    const { app, acme, server } = await start(wire.url);
    const watches = [follow(acme.table(cards)), follow(spyingClient(server.url).table)];
    async function expectAll(stale: boolean, ...titles: string[]) {
      for (const { results } of watches)
        await expect.poll(() => results.at(-1)).toMatchObject({ stale, rows: titles.map((title) => ({ title })) });
    }
    await expectAll(false, 'a');
    await settle(app);
    return { direct, wire, watches, expectAll };
  }

  it('is stale until it is current again, in the library and the client', async () => {
    const { direct, wire, watches, expectAll } = await watching();
    onTestFinished(wire.stop);
    wire.stop();
    await expectAll(true, 'a');
    await wire.start();
    await expectAll(false, 'a');

    wire.stop();
    await expectAll(true, 'a');
    const counts = watches.map(({ results }) => results.length);
    await direct.write(card('b'));
    await wire.start();
    await expectAll(false, 'a', 'b');
    for (const [at, { results }] of watches.entries())
      expect(results.slice(counts[at]).filter(({ stale, rows }) => !stale && rows.length < 2)).toEqual([]);
  });

  it('is stale while the database gives no answer', async () => {
    const { direct, wire, expectAll } = await watching();
    onTestFinished(wire.stop);
    await engineOf(direct.app).db.transaction(async (tx) => {
      await tx.rows(`lock table ${tx.dialect.table('diascope_changes')}`, []);
      await expectAll(true, 'a');
    });
    await expectAll(false, 'a');
  });
});

onPostgres('streams that begin during an outage', (database) => {
  it('recover once the database is back', async () => {
    const location = await database.create();
    const direct = await openCards(location);
    await direct.write(card('a'));
    const wire = await startWire(location);
    const { server } = await start(wire.url);
    wire.stop();
    const headers = { authorization: `Bearer ${await tokenOf()}` };
    const stream = (more = {}) => fetch(`${server.url}/v1/events/stream`, { headers: { ...headers, ...more } });
    expect((await stream()).status).toBe(503);
    // An EventSource connects again only after a 200 of this type.
    const answer = await stream({ accept: 'text/event-stream' });
    expect([answer.status, answer.headers.get('content-type')]).toEqual([200, 'text/event-stream']);
    expect(await answer.text()).toMatch(/^retry: \d+\n\n$/);

    const watch = follow(spyingClient(server.url).table);
    await sleep(300);
    expect(watch.results).toEqual([]);
    await wire.start();
    onTestFinished(wire.stop);
    await watch.shows('a');
    await direct.write(card('b'));
    await watch.shows('a', 'b');
  });
});
