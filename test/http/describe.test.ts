import { expect, it } from 'vitest';
import { z } from 'zod';
import { onSqlite } from '../support/databases.js';
import { note, startServer } from './start-server.js';

onSqlite('the OpenAPI document', (database) => {
  it('accepts the bodies that the server accepts, and describes its answers', async () => {
    const { send } = await startServer(database, { limits: { maxEventsPerWrite: 2 } });
    const { paths } = (await send('GET', '/v1/openapi.json')).json;
    const fits = ({ content }: any, value: unknown) =>
      z.fromJSONSchema(Object.values<any>(content)[0].schema).safeParse(value).success;
    const event = note('', { identifiers: { a: ['1', '2'] }, metadata: null });
    const create = [{ type: 't', id: 'i', payload: '' }];
    for (const [path, body] of [
      ['/write', { events: [event], conditions: [{ failIfEventsMatch: [{ types: ['a'] }] }], projections: { create } }],
      ['/write', { events: [event, event, event] }],
      ['/write', { events: [{ type: 'a' }] }],
      ['/write', { events: [note('', { identifiers: { a: 1 } })] }],
      ['/write', { documents: {} }],
      ['/v1/write', { events: [event], documents: {} }],
      ['/events/query', { query: '*' }],
      ['/events/query', { query: '*', limit: 10_001 }],
      ['/v1/events/query', { query: 'all' }],
      ['/v1/documents/get', { type: 't', id: 'i' }],
      ['/v1/documents/delete', {}],
    ] as const) {
      const { requestBody, responses } = paths[path].post;
      const { status, text } = await send('POST', path, body);
      expect(fits(requestBody, body), JSON.stringify(body)).toBe(status === 200);
      if (status === 200)
        for (const line of text.trim().split('\n')) expect(fits(responses[200], JSON.parse(line)), line).toBe(true);
    }
    expect(paths['/projections/{type}/{id}'].get.parameters).toMatchObject([
      { name: 'type', in: 'path' },
      { name: 'id' },
    ]);
    expect(paths['/v1/events/stream'].get.parameters.map(({ name }: any) => name)).toContain('afterSequence');
    expect(paths['/reset']).toBeUndefined();
  });
});

onSqlite('the server', (database) => {
  it('counts requests by route, never by the path that was asked for', async () => {
    const { send } = await startServer(database);
    await send('POST', '/write', { events: [note(), note()] });
    for (const path of ['/projections/a/1', '/projections/a/2', '/nowhere']) await send('GET', path);
    const { text, headers } = await send('GET', '/metrics');
    expect(headers['content-type']).toMatch(/^text\/plain; version=0\.0\.4/);
    expect(text).toContain('\ndiascope_log_head 2\n');
    expect(text).toContain(
      '\ndiascope_http_requests_total{method="GET",route="/projections/:type/:id",status="404"} 2\n',
    );
    expect(text).not.toContain('nowhere');
  });

  it('keeps the cause of an unexpected failure for its log', async () => {
    const authenticate = () => Promise.reject(new Error('the sessions table is gone'));
    const { send, logged } = await startServer(database, { authenticate });
    const { status, json } = await send('GET', '/health');
    expect([status, json]).toEqual([500, { error: 'InternalError', message: expect.not.stringContaining('sessions') }]);
    expect(logged).toEqual(['GET /health failed: the sessions table is gone']);
  });
});
