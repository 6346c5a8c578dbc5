import { Hono } from 'hono';
import { expect, it } from 'vitest';
import { engineOf } from '../../src/app.js';
import { natsPublisher } from '../../src/connectors/nats/publisher.js';
import { column, defineConsumer } from '../../src/index.js';
import { httpApi } from '../../src/interfaces/http/index.js';
import { whileActive } from '../../src/runner/rebuild/rebuild-record.js';
import { accounts } from '../documents/accounts.js';
import { note, startServer } from '../http/start-server.js';
import { generationTables, NAME, sql, tasks } from '../rebuild/fixtures.js';
import { eachDatabase, onSqlite } from '../support/databases.js';
import { freePort } from '../support/free-port.js';
import { openApp, saved, TaskSaved } from '../tables/taskboard.js';
import { heldSource } from './held-source.js';

eachDatabase('the admin routes', (database) => {
  it("page a tenant's events backwards, across gaps and crowds, with none lost or repeated", async () => {
    const { app, send } = await startServer(database);
    const expected: number[] = [];
    for (const [wanted, others] of [
      [1, 900],
      [60, 3],
      [2, 400],
      [7, 1500],
    ]) {
      const events = Array.from({ length: wanted! }, () => note('', { identifiers: { berth: 'n4' } }));
      const { events: stored } = await app.tenant('acme').append([...events, note(), { type: 'other', payload: '' }]);
      expected.unshift(
        ...stored
          .slice(0, wanted)
          .map(({ sequence }) => sequence)
          .reverse(),
      );
      await app
        .tenant('globex')
        .append(Array.from({ length: others! }, () => note('', { identifiers: { berth: 'n4' } })));
    }
    const query = [{ types: ['noted'], identifiers: [{ name: 'berth', value: 'n4' }] }];
    for (const limit of [3, 35, 70]) {
      const found: number[] = [];
      for (let more = true; more; ) {
        const { json } = await send('POST', '/v1/admin/events', {
          tenantId: 'acme',
          query,
          limit,
          before: found.at(-1),
        });
        expect(json.events).toHaveLength(Math.min(limit, expected.length - found.length));
        expect(json.types).toEqual(['noted', 'other']);
        found.push(...json.events.map(({ sequence }: any) => sequence));
        more = json.hasMore;
      }
      expect(found).toEqual(expected);
    }
    expect((await send('GET', '/v1/admin/tenants')).json).toEqual({ tenants: ['acme', 'globex'] });
    expect((await send('GET', '/v1/admin/tenants?start=b')).json).toEqual({ tenants: ['globex'] });
  });

  it('drop an unfinished generation, but not while it is being built', async () => {
    const { app, send } = await startServer(database, {}, { tables: [tasks()] });
    await app.tenant('acme').append([saved('t1')]);
    await app.catchUp();
    const before = await generationTables(app);
    const abandon = () => send('POST', `/v1/admin/read-models/${NAME}/abandon`);
    const stopper = new AbortController();
    const onProgress = ({ phase }) => phase === 'swapping' && stopper.abort();
    await expect(app.rebuild(NAME, { signal: stopper.signal, onProgress })).rejects.toMatchObject({
      name: 'AbortError',
    });
    expect((await send('GET', '/v1/admin/overview')).json.stoppedRebuilds).toHaveLength(1);
    await whileActive(engineOf(app).db, NAME, async () => {
      expect((await send('GET', '/v1/admin/overview')).json.stoppedRebuilds).toEqual([]);
      expect((await abandon()).json).toMatchObject({ error: 'Conflict', code: 'REBUILD_RUNNING' });
      throw new Error('killed');
    }).catch((error) => expect(error.message).toBe('killed'));
    expect((await abandon()).status).toBe(200);
    expect(await generationTables(app)).toEqual(before);
  });

  it('bring a dropped SQL view back with a rebuild', async () => {
    const { app, send } = await startServer(database, {}, { tables: [tasks({ sqlName: 'tasks' })] });
    await app.tenant('acme').append([saved('t1')]);
    await app.catchUp();
    await sql(app, 'drop view {tasks}');
    await send('POST', `/v1/admin/read-models/${NAME}/rebuild`);
    await expect.poll(async () => (await send('GET', '/v1/admin/overview')).json.tasks[0]?.endedAt).toBeDefined();
    expect(await sql(app, 'select title from {tasks}')).toEqual([['v1']]);
  });

  it('stop showing what a verify found once data has been erased', async () => {
    const { app, send } = await startServer(database, {}, { tables: [tasks()] });
    await app.tenant('acme').append([saved('t1', 1, 'secret')]);
    await app.catchUp();
    await sql(app, "update {rows} set title = 'edited'");
    await send('POST', `/v1/admin/read-models/${NAME}/verify`);
    const shown = async (path: string) => (await send('GET', `/v1/admin${path}`)).text;
    await expect.poll(() => shown(`/read-models/${NAME}/differences`)).toContain('secret');
    await app.tenant('acme').erase({ all: true });
    expect(await shown(`/read-models/${NAME}/differences`)).toContain('Verify again');
    expect(await shown('/overview')).not.toContain('secret');
  });
});

onSqlite('the admin routes', (database) => {
  it("are all the operator's", async () => {
    const { paths } = (await (await startServer(database)).send('GET', '/v1/openapi.json')).json;
    const admin = Object.keys(paths).filter((path) => path.startsWith('/v1/admin/'));
    const rights = admin.flatMap((path) => Object.values<any>(paths[path]).map((each) => each['x-access']));
    expect(new Set(rights)).toEqual(new Set(['operator']));
  });

  it('offer for each kind of read model only what is safe to do with it', async () => {
    const consumer = defineConsumer('test.consumer', {
      key: { taskId: column.text() },
      groups: { task: { owns: { title: column.text() } } },
      anchor: 'task',
      on: (handle) => [handle(TaskSaved, () => {})],
    });
    const connectors = [natsPublisher('out', { servers: `127.0.0.1:${await freePort()}`, subject: 'events' })];
    const { send } = await startServer(
      database,
      {},
      { tables: [consumer], projectors: [accounts('atomic')], connectors },
    );
    const { catalog } = (await send('GET', '/v1/admin/overview')).json;
    expect(catalog.map(({ kind, inputs, can }: any) => [kind, inputs.map(({ name }: any) => name), can])).toEqual([
      ['consumer', [TaskSaved.type], ['pause', 'rebuild', 'verify', 'query']],
      ['atomic projector', ['paid', 'moved', 'closed'], ['rebuild']],
      ['publisher', ['*'], ['pause']],
    ]);
    expect((await send('POST', '/v1/admin/read-models/out/rebuild')).status).toBe(404);
    const row = { tenantId: 'acme', key: { taskId: 't1' } };
    expect((await send('POST', '/v1/admin/tables/test.consumer/explain', row)).json.code).toBe('UNSUPPORTED');
  });

  it('name the cause of a bad request', async () => {
    const { send, logged } = await startServer(database, {}, { tables: [tasks()] });
    for (const [method, path, body, status, cause] of [
      ['POST', '/events', { tenantId: '' }, 400, 'tenant'],
      ['GET', '/tenants?start=%00', undefined, 400, 'start'],
      ['POST', '/tables/nope/query', { tenantId: 'acme' }, 404, NAME],
      ['POST', `/tables/${NAME}/query`, { tenantId: 'acme', where: { comments: 'x' } }, 400, 'comments'],
      ['POST', `/tables/${NAME}/explain`, { tenantId: 'acme', key: {} }, 400, 'taskId'],
      ['POST', '/read-models/nope/pause', {}, 404, 'nope'],
      ['POST', '/read-models/nope/rebuild', {}, 404, 'nope'],
      ['GET', `/dead-letters/${NAME}?id=4`, undefined, 404, 'no such dead letter'],
      ['POST', `/dead-letters/${NAME}/discard`, {}, 400, 'all: true'],
      ['POST', `/dead-letters/${NAME}/discard`, { all: true, tenant: 'acme' }, 400, 'tenant'],
    ] as const) {
      const reply = await send(method, `/v1/admin${path}`, body);
      expect([reply.status, reply.json.message], path).toEqual([status, expect.stringContaining(cause)]);
    }
    expect(logged).toEqual([]);
  });

  it('run one task at a time for a read model, and report one that fails', async () => {
    const source = heldSource();
    const { send } = await startServer(database, {}, { tables: [tasks({ rebuildFrom: source.rebuildFrom })] });
    const ask = (verb: string) => send('POST', `/v1/admin/read-models/${NAME}/${verb}`);
    expect((await ask('rebuild')).json).toMatchObject({ action: 'rebuild', state: 'running' });
    expect((await ask('verify')).json).toMatchObject({ error: 'Conflict', code: 'TASK_RUNNING' });
    source.release([{ type: TaskSaved.type, payload: '{"taskId":4}' }]);
    await expect
      .poll(async () => (await send('GET', '/v1/admin/overview')).json.tasks)
      .toMatchObject([{ state: 'failed', error: expect.stringContaining('taskId') }]);
    expect((await ask('verify')).status).toBe(200);
  });

  it('leave the page out when told to, and where the API is mounted', async () => {
    expect((await (await startServer(database, { console: false })).send('GET', '/')).status).toBe(404);
    const site = new Hono().route('/', httpApi(await openApp(database), { token: 't' }));
    site.get('/', (context) => context.text('ours'));
    expect(await (await site.request('/')).text()).toBe('ours');
  });
});
