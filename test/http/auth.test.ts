import { once } from 'node:events';
import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { Hono } from 'hono';
import { exportJWK, generateKeyPair, SignJWT, UnsecuredJWT } from 'jose';
import { expect, it, onTestFinished, vi } from 'vitest';
import { httpApi, serve } from '../../src/interfaces/http/index.js';
import { onSqlite } from '../support/databases.js';
import { scratchDirectory } from '../support/scratch-directory.js';
import { note, SECRET, signToken, startServer } from './start-server.js';

const bearer = (token: string) => ({ authorization: `Bearer ${token}` });

onSqlite('a static token', (database) => {
  it('is checked before routing, with a case-sensitive prefix', async () => {
    const { send } = await startServer(database, { token: 'open sesame' });
    for (const [method, path] of [
      ['GET', '/health'],
      ['GET', '/nowhere'],
      ['PUT', '/write'],
    ] as const) {
      for (const authorization of ['', 'Bearer open', 'Bearer open sesame!', 'bearer open sesame', 'open sesame']) {
        const { status, json } = await send(method, path, undefined, { authorization });
        expect([status, json]).toEqual([401, { error: 'Unauthorized', message: expect.any(String) }]);
      }
    }
    expect((await send('GET', '/health', undefined, bearer('open sesame'))).status).toBe(200);
    expect((await send('GET', '/nowhere', undefined, bearer('open sesame'))).status).toBe(404);
  });

  it('stands for the default tenant, beside JWTs', async () => {
    const { send, as, app } = await startServer(database, { token: 't', jwt: { secret: SECRET } });
    await send('POST', '/write', { events: [note('ours')] }, bearer('t'));
    await (await as('acme'))('POST', '/write', { events: [note('theirs')] });
    expect((await app.tenant('default').read()).events).toMatchObject([{ payload: 'ours' }]);
    expect((await app.tenant('acme').read()).events).toMatchObject([{ payload: 'theirs' }]);
  });
});

onSqlite('a JWT', (database) => {
  it('is refused when forged, expired, endless, unsigned, misdirected or without a tenant', async () => {
    const { send } = await startServer(database, { jwt: { secret: SECRET, issuer: 'us', audience: 'store' } });
    const good = { tenant: 'acme', iss: 'us', aud: 'store' };
    const statusOf = async (token: string) => (await send('GET', '/health', undefined, bearer(token))).status;
    expect(await statusOf(await signToken(good))).toBe(200);
    expect(await statusOf(await signToken(good, `${SECRET}!`))).toBe(401);
    expect(await statusOf(new UnsecuredJWT({ ...good, sub: 'u1' }).setExpirationTime('1h').encode())).toBe(401);
    expect(await statusOf('a.b.c')).toBe(401);
    const faults = [{ exp: 1 }, { exp: undefined }, { iss: 'them' }, { aud: 'mail' }, { sub: undefined }];
    for (const fault of [
      ...faults,
      { tenant: undefined },
      { tenant: '' },
      { tenant: 7.5 },
      { tenant: 2 ** 53 },
      { tenant: true },
    ]) {
      expect(await statusOf(await signToken({ ...good, ...fault })), JSON.stringify(fault)).toBe(401);
    }
  });

  it('is told which claim failed, but only if its signature is right', async () => {
    const { send } = await startServer(database, { jwt: { secret: SECRET, audience: 'store' } });
    const reason = async (claims: object, secret = SECRET) => {
      const token = await signToken({ tenant: 'acme', aud: 'store', ...claims }, secret);
      return (await send('GET', '/health', undefined, bearer(token))).json.message;
    };
    expect(await reason({ exp: undefined })).toContain('"exp"');
    expect(await reason({ aud: 'mail' })).toContain('"aud"');
    expect(await reason({ exp: 1 })).toBe('The token has expired.');
    expect(await reason({ aud: 'mail' }, `${SECRET}!`)).toContain('absent, wrong or expired');
  });

  it("leaves a token that it refuses to the application's own function", async () => {
    const authenticate = () => ({ tenantId: 'acme', actor: { id: 'u1', type: 'user' }, rights: [] });
    const { send } = await startServer(database, { jwt: { secret: SECRET }, authenticate });
    for (const claims of [{ tenant: undefined }, { tenant: 'acme', exp: 1 }])
      expect((await send('GET', '/health', undefined, bearer(await signToken(claims)))).status).toBe(200);
  });

  it('stops working when it expires, though it was accepted before', async () => {
    const { send } = await startServer(database, { jwt: { secret: SECRET } });
    const now = Date.now();
    const headers = bearer(await signToken({ tenant: 'acme', exp: Math.floor(now / 1000) + 20 }));
    expect((await send('GET', '/health', undefined, headers)).status).toBe(200);
    vi.useFakeTimers({ toFake: ['Date'], now: now + 30_000 });
    onTestFinished(() => void vi.useRealTimers());
    expect((await send('GET', '/health', undefined, headers)).status).toBe(401);
  });

  it('is checked against a key set, under the claims that the config names', async () => {
    const { publicKey, privateKey } = await generateKeyPair('ES256');
    const keys = JSON.stringify({ keys: [{ ...(await exportJWK(publicKey)), kid: 'k1' }] });
    let up = false;
    const provider = createServer((_, response) => response.writeHead(up ? 200 : 500).end(keys)).listen(0, '127.0.0.1');
    await once(provider, 'listening');
    onTestFinished(() => void provider.close());
    const jwksUrl = `http://127.0.0.1:${(provider.address() as any).port}/`;
    const claims = { tenant: 'org_id', rights: 'permissions' };
    const { send, app } = await startServer(database, { jwt: { jwksUrl, audience: 'store', claims } });
    const write = async (key: typeof privateKey) => {
      const jwt = new SignJWT({ org_id: 'acme', permissions: ['write'], sub: 'u1', aud: 'store' });
      const token = await jwt.setProtectedHeader({ alg: 'ES256', kid: 'k1' }).setExpirationTime('1h').sign(key);
      return (await send('POST', '/write', { events: [note()] }, bearer(token))).status;
    };
    expect(await write(privateKey)).toBe(503);
    up = true;
    vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 5000 });
    onTestFinished(() => void vi.useRealTimers());
    expect(await write(privateKey)).toBe(200);
    expect(await write((await generateKeyPair('ES256')).privateKey)).toBe(401);
    const shared = await signToken({ org_id: 'acme', aud: 'store' }, keys);
    expect((await send('GET', '/health', undefined, bearer(shared))).status).toBe(401);
    expect((await app.tenant('acme').read()).events).toHaveLength(1);
  });
});

onSqlite('safe defaults', (database) => {
  it('refuse an address beyond loopback without authentication', async () => {
    const { app } = await startServer(database);
    for (const host of ['0.0.0.0', '::']) {
      await expect(serve(app, { host, port: 0 })).rejects.toMatchObject({ code: 'AUTHENTICATION_REQUIRED' });
    }
    expect(() => httpApi(app)).toThrow(/token, jwt or authenticate/);
  });

  it('refuse settings that would not protect, and show no secret', async () => {
    const { app } = await startServer(database);
    for (const options of [
      { token: '' },
      { token: 'hunter2\n' },
      { jwt: { secret: 'hunter2' } },
      { jwt: {} },
      { jwt: { jwksUrl: 'http://127.0.0.1:1/hunter2' } },
      { tokne: 'hunter2' },
      { limits: { maxQueuedWrites: 0 } },
      { limits: { defaultEventsPerPage: 11, maxEventsPerPage: 10 } },
    ]) {
      const error = await serve(app, { port: 0, ...options }).catch((caught) => caught);
      expect(error).toMatchObject({ code: 'INVALID_CONFIG', message: expect.not.stringContaining('hunter2') });
    }
  });

  it("answer only to loopback's own names and the allowed ones", async () => {
    const { send } = await startServer(database, { allowedHosts: ['Store.example'] });
    const statusOf = async (host: string) => (await send('GET', '/health', undefined, { host })).status;
    for (const host of ['localhost', 'LOCALHOST:80', '127.0.0.1:8085', 'store.example:443']) {
      expect(await statusOf(host), host).toBe(200);
    }
    for (const host of ['evil.example', '127.0.0.1.evil.example', 'localhost.evil.example:8085']) {
      expect(await statusOf(host), host).toBe(403);
    }
  });

  it("refuse another site's page, and give CORS headers to an allowed one", async () => {
    const { send, url, app } = await startServer(database, { allowedOrigins: ['https://app.example/'] });
    const write = (origin: string) => send('POST', '/write', { events: [note(origin)] }, { origin });
    for (const origin of ['https://evil.example', 'null', 'http://127.0.0.1:1']) {
      const { status, headers } = await write(origin);
      expect([status, headers['access-control-allow-origin']]).toEqual([403, undefined]);
    }
    expect((await write(url)).status).toBe(200);
    expect((await write('https://app.example')).headers).toMatchObject({
      'access-control-allow-origin': 'https://app.example',
      'access-control-expose-headers': expect.stringContaining('x-diascope-token'),
    });
    const asking = { origin: 'https://app.example', 'access-control-request-method': 'POST' };
    expect((await send('OPTIONS', '/write', undefined, asking)).status).toBe(204);
    expect((await app.tenant('default').read()).events).toHaveLength(2);
  });

  it('keep a unix socket to its owner, and take neither a live one nor a file', async () => {
    const socket = join(scratchDirectory(), 's');
    const { send, app } = await startServer(database, { socket });
    expect(statSync(socket).mode & 0o777).toBe(0o600);
    await expect(serve(app, { socket })).rejects.toMatchObject({ code: 'CANNOT_LISTEN' });
    expect((await send('GET', '/health', undefined, { host: 'unix' })).status).toBe(200);
    writeFileSync(`${socket}.txt`, 'mine');
    await expect(serve(app, { socket: `${socket}.txt` })).rejects.toMatchObject({ code: 'CANNOT_LISTEN' });
    expect(readFileSync(`${socket}.txt`, 'utf8')).toBe('mine');
  });
});

onSqlite('a mounted API', (database) => {
  it("uses the application's own function, and leaves its other routes alone", async () => {
    const { app } = await startServer(database);
    const api = httpApi(app, {
      authenticate: ({ headers }) =>
        headers.get('cookie') === 'session=1'
          ? { tenantId: 'acme', actor: { id: 'u1', type: 'user' }, rights: ['write'] }
          : undefined,
    });
    const site = new Hono().route('/store', api).get('/store/about', (c) => c.text('about'));
    const write = async (headers: Record<string, string>) =>
      (await site.request('/store/write', { method: 'POST', headers, body: JSON.stringify({ events: [note()] }) }))
        .status;
    expect(await write({})).toBe(401);
    expect(await write({ cookie: 'session=1', origin: 'https://evil.example' })).toBe(403);
    expect(await write({ cookie: 'session=1' })).toBe(200);
    expect((await app.tenant('acme').read()).events).toHaveLength(1);
    // A framework may give the request a URL with another host than the one that the browser asked for.
    expect(await write({ cookie: 'session=1', host: 'app.example', origin: 'https://app.example' })).toBe(200);
    expect(await write({ cookie: 'session=1', host: 'app.example', origin: 'https://evil.example' })).toBe(403);
    expect(await (await site.request('/store/about')).text()).toBe('about');
    const document = await site.request('/store/v1/openapi.json', { headers: { cookie: 'session=1' } });
    expect(await document.json()).toMatchObject({ servers: [{ url: '/store' }] });
    await api.shutDown();
    expect(await write({ cookie: 'session=1' })).toBe(503);
  });
});
