import { expect, expectTypeOf, it } from 'vitest';
import { z } from 'zod';
import { column, defineEvent, defineTable, fullState, group } from '../../src/index.js';
import { createClient } from '../../src/interfaces/client/index.js';
import { eachDatabase, onSqlite, type TestDatabase } from '../support/databases.js';
import { holdWrites, queued, SECRET, startServer } from './start-server.js';

const Saved = defineEvent('saved.v1', z.object({ id: z.string(), version: z.int(), due: z.string().nullable() }));
const tasks = defineTable('board.tasks', {
  key: { id: column.text() },
  groups: {
    task: group({
      version: 'version',
      owns: {
        due: column.timestamp().nullable(),
        dueText: column.text().nullable(),
        big: column.bigint(),
        price: column.decimal({ scale: 2 }),
        extra: column.json(),
      },
      on: [
        fullState(Saved, ({ due, version }) => ({
          due,
          dueText: due,
          big: 2n ** 53n + BigInt(version),
          price: '1.5',
          extra: { due },
        })),
      ],
    }),
  },
});

const DUE = '2027-03-14T08:09:10.042Z';
const saved = (id: string, version = 1, due: string | null = DUE) => Saved({ id, version, due });

async function start(database: TestDatabase) {
  const started = await startServer(database, {}, { tables: [tasks] });
  return { ...started, tenant: started.app.tenant('default'), client: createClient({ url: started.url }) };
}

eachDatabase('tables over HTTP', (database) => {
  it('give the client the very values that the library gives', async () => {
    const { app, tenant, client } = await start(database);
    await client.append([saved('a'), saved('b', 2, null), saved('c', 3)]);
    await app.catchUp();
    const [local, remote] = [tenant.table(tasks), client.table(tasks)];
    const { nextCursor: cursor } = await remote.query({ limit: 1 });
    for (const options of [
      {},
      { limit: 1, cursor },
      { where: { due: null } },
      {
        where: { due: { gte: new Date(DUE) }, big: { in: [2n ** 53n + 1n, 2n ** 53n + 3n] } },
        orderBy: { big: 'desc' },
      },
    ] as const) {
      const page = await remote.query(options);
      expect(page).toEqual(await local.query(options));
      expect(page.rows).not.toEqual([]);
    }
    const row = await remote.get({ id: 'a' });
    expectTypeOf(row?.big).toEqualTypeOf<bigint | undefined>();
    expect(row).toEqual({
      id: 'a',
      due: new Date(DUE),
      dueText: DUE,
      big: 2n ** 53n + 1n,
      price: '1.50',
      extra: { due: DUE },
    });
    expect(await client.table<typeof tasks>('board.tasks').get({ id: 'z' })).toBeUndefined();
    expect(await remote.count({ where: { due: { isNull: false } } })).toBe(2);
  });

  it("wait for a write's token, and say when they serve without it", async () => {
    const { app, send } = await start(database);
    await app.catchUp();
    const written = await send('POST', '/write', { events: [{ type: Saved.type, payload: saved('a').payload }] });
    const token = { 'x-diascope-token': written.headers['x-diascope-token'] };
    const read = async (waitMs: number, headers: Record<string, string>) => {
      const replies = await Promise.all([
        send('GET', `/v1/tables/board.tasks?waitMs=${waitMs}`, undefined, headers),
        send('POST', '/v1/tables/board.tasks/query', { waitMs }, headers),
        send('POST', '/v1/tables/board.tasks/get', { key: { id: 'a' }, waitMs, onStale: 'serve' }, headers),
        send('POST', '/v1/tables/board.tasks/count', { waitMs, onStale: 'serve' }, headers),
      ]);
      const found = ({ rows, row, count }: any) => rows?.length ?? count ?? (row ? 1 : 0);
      return [
        ...new Set(
          replies.map(({ status, headers, json }) => `${status} ${headers['x-diascope-stale']} ${found(json)}`),
        ),
      ];
    };
    expect(await read(0, {})).toEqual(['200 undefined 0']);
    expect(await read(10, token)).toEqual(['200 true 0']);
    expect(await read(60_000, { 'x-diascope-token': 'forged' })).toEqual(['200 true 0']);
    const waiting = read(60_000, token);
    await app.start();
    expect(await waiting).toEqual(['200 undefined 1']);
  });
});

onSqlite('the table routes', (database) => {
  it('page through every row', async () => {
    const { app, tenant, client, send } = await start(database);
    await app.start();
    const { token } = await tenant.append(Array.from({ length: 2100 }, (_, n) => saved(`t${n}`)));
    const ids = new Set();
    for await (const { id } of client.table(tasks).rows({ token, waitMs: 60_000 })) ids.add(id);
    expect(ids.size).toBe(2100);
    const search = new URLSearchParams({ where: '{"id":{"lt":"t2"}}', orderBy: '{"id":"desc"}', limit: '1' });
    expect((await send('GET', `/v1/tables/board.tasks?${search}`)).json.rows).toMatchObject([{ id: 't1999' }]);
  });

  it('refuse a query that would not mean what was meant', async () => {
    const { app, client } = await start(database);
    await app.catchUp();
    for (const [code, options] of [
      ['INVALID_QUERY', { where: { id: undefined } }],
      ['INVALID_QUERY', { where: { id: { gt: undefined } } }],
      ['INVALID_QUERY', { where: { id: new Set(['a']) } }],
      ['INVALID_QUERY', { where: { OR: [Promise.resolve({ id: 'a' })] } }],
      ['INVALID_QUERY', { where: new URLSearchParams('id=a') }],
      ['INVALID_QUERY', { where: Object.assign(new (class Filter {})(), { id: undefined }) }],
      ['INVALID_QUERY', { where: { due: new Date(Number.NaN) } }],
      ['INVALID_QUERY', { where: { tenant_id: 'acme' } }],
      ['INVALID_QUERY', { cursor: 'x' }],
      ['INVALID_REQUEST', { were: {} }],
    ] as [string, any][]) {
      await expect(client.table(tasks).query(options)).rejects.toMatchObject({ code });
    }
    await expect(client.table('nothing').count()).rejects.toMatchObject({ status: 404, code: 'UNKNOWN_TABLE' });
    expect((await client.table(tasks).query({ token: 'not\na token' })).stale).toBe(true);
  });

  it("are described with each table's own row", async () => {
    const { app, tenant, send } = await start(database);
    await tenant.append([saved('a'), saved('b', 1, null)]);
    await app.catchUp();
    const { paths } = (await send('GET', '/v1/openapi.json')).json;
    const Page = z.fromJSONSchema(
      paths['/v1/tables/board.tasks/query'].post.responses[200].content['application/json'].schema,
    );
    const page = (await send('POST', '/v1/tables/board.tasks/query', {})).json;
    expect(Page.parse(page)).toEqual(page);
    expect(Page.safeParse({ ...page, rows: [{ ...page.rows[0], big: 1 }] }).success).toBe(false);
  });

  it('are ready once they run and until shutdown, and tell only the operator why not', async () => {
    const { app, as, server } = await startServer(
      database,
      { jwt: { secret: SECRET, operatorTenant: 'staff' } },
      { tables: [tasks] },
    );
    const [acme, operator] = [await as('acme', 'admin'), await as('staff', 'operator')];
    expect(await acme('GET', '/ready')).toMatchObject({ status: 503, text: '{"ready":false,"error":"Unavailable"}' });
    expect((await operator('GET', '/ready')).json.problems).toMatchObject([{ name: 'board.tasks' }]);
    await app.start();
    await expect.poll(() => acme('GET', '/ready')).toMatchObject({ status: 200, text: '{"ready":true}' });
    const release = await holdWrites(app);
    const waiting = acme('DELETE', '/projections');
    await queued(app).toBe(1);
    server.close();
    expect(await acme('GET', '/ready')).toMatchObject({ status: 503, json: { error: 'ShuttingDown' } });
    release();
    await waiting;
  });

  it('report their status, in JSON and as metrics', async () => {
    const { app, tenant, client, send } = await start(database);
    await app.catchUp();
    await tenant.append([saved('a')]);
    expect(await client.status()).toEqual(await app.status());
    expect((await send('GET', '/metrics')).text).toContain(
      'diascope_read_model_lag{name="board.tasks",state="live"} 1\n',
    );
  });
});
