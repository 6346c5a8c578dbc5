import { Hono } from 'hono';
import { expect, it } from 'vitest';
import { serve } from '../../src/interfaces/http/index.js';
import { onSqlite } from '../support/databases.js';
import { openApp } from '../tables/taskboard.js';
import { note, startServer } from './start-server.js';

onSqlite("a server with the application's own routes", (database) => {
  it('gives them every path but those of the API, which keeps its authentication', async () => {
    const routes = new Hono()
      .get('/health', (context) => context.text('mine'))
      .post('/echo', async ({ req }) => new Response(await new Request(req.raw).text(), { status: 201 }));
    const { send } = await startServer(database, { routes, token: 'secret' });
    const write = (headers = {}) => send('POST', '/store/write', { events: [note()] }, headers);

    expect(await send('GET', '/health')).toMatchObject({ status: 200, text: 'mine' });
    expect(await send('POST', '/echo', 'é')).toMatchObject({ status: 201, text: 'é' });
    expect((await send('POST', '/write', { events: [note()] })).status).toBe(404);
    expect((await write()).status).toBe(401);
    expect((await write({ authorization: 'Bearer secret' })).status).toBe(200);
    expect((await send('GET', '/store')).text).toContain('<title>Diascope');
    expect((await send('GET', '/health', undefined, { host: 'other.example' })).status).toBe(403);
  });

  it('logs what they throw, and lets their running requests finish when it closes', async () => {
    let finish: ((response: Response) => void) | undefined;
    const fetch = ({ url }: Request) =>
      new Promise<Response>((resolve) => {
        if (!url.endsWith('/slow')) throw new Error('a secret cause');
        finish = resolve;
      });
    const { send, server, logged } = await startServer(database, { routes: { fetch }, apiPath: '/api/events' });
    expect((await send('GET', '/api/events/health')).status).toBe(200);
    expect(await send('GET', '/')).toMatchObject({ status: 500, text: expect.not.stringContaining('secret') });
    expect(logged).toEqual(['GET / failed: a secret cause']);

    const slow = send('GET', '/slow');
    await expect.poll(() => finish).toBeDefined();
    const closed = server.close();
    setTimeout(() => finish!(new Response('done')), 100);
    expect((await slow).text).toBe('done');
    await closed;
  });

  it('refuses routes or a path that it cannot use', async () => {
    const app = await openApp(database);
    const routes = new Hono();
    for (const options of [
      { routes: () => {} },
      { apiPath: '/api' },
      { routes, apiPath: '/' },
      { routes, apiPath: 'a' },
    ])
      await expect(serve(app, { port: 0, ...options } as never)).rejects.toMatchObject({ code: 'INVALID_CONFIG' });
  });
});
