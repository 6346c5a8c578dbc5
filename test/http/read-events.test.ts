import { METHODS } from 'node:http';
import { describe, expect, it } from 'vitest';
import { eachDatabase } from '../support/databases.js';
import { note, startServer } from './start-server.js';

const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;
const tag = (name: string, value: string) => ({ name, value });

eachDatabase('reading events over HTTP', (database) => {
  for (const [method, path] of [
    ['QUERY', '/events'],
    ['POST', '/events/query'],
  ] as const) {
    // CI runs this suite under a Node.js that knows QUERY, too.
    describe.skipIf(!METHODS.includes(method))(`${method} ${path}`, () => {
      it('gives exactly the lines of the protocol, and the store on an empty page too', async () => {
        const { send } = await startServer(database);
        const empty = await send(method, path, { query: '*' });
        expect([empty.status, empty.text]).toEqual([200, '{"hasMore":false}\n']);
        expect(empty.headers).toMatchObject({
          'content-type': 'application/x-ndjson',
          'x-tamarackdb-store': expect.stringMatching(UUID),
        });
        const tags = '{"vessel":["kestrel"],"berth":["n5","n4"],"9":"b","10":"a","__proto__":"p"}';
        const { json } = await send(
          'POST',
          '/write',
          `{"events":[{"type":"vessel docked ⚓","identifiers":${tags},"payload":"a\\n\\"b"}]}`,
        );
        expect(json.events[0].time).toMatch(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z$/);
        expect((await send(method, path, { query: 'all' })).text).toBe(
          `{"sequence":1,"time":"${json.events[0].time}","type":"vessel docked ⚓","identifiers":{"10":"a","9":"b","__proto__":"p","berth":["n5","n4"],"vessel":"kestrel"},"metadata":{},"payload":"a\\n\\"b"}\n{"hasMore":false}\n`,
        );
      });

      it('ANDs within an item, ORs between items, and compares bytes', async () => {
        const { send } = await startServer(database);
        const events = [
          { type: 'a', payload: '', identifiers: { x: ['1', '2'] } },
          { type: 'b', payload: '', identifiers: { x: '1' }, metadata: { y: 'é' } },
          { type: 'c', payload: '', metadata: { x: '1' } },
        ];
        await send('POST', '/write', { events });
        const found = async (...query: object[]) =>
          (await send(method, path, { query })).lines
            .slice(0, -1)
            .map(({ type }) => type)
            .join('');
        expect(await found({ types: ['c', 'a'], identifiers: null })).toBe('ac');
        expect(await found({ identifiers: [tag('x', '1')] })).toBe('ab');
        expect(await found({ identifiers: [tag('x', '1'), tag('x', '2')] })).toBe('a');
        expect(await found({ types: ['a'], metadata: [tag('y', 'é')] }, { metadata: [tag('x', '1')] })).toBe('c');
        expect(
          await found({ types: ['A'] }, { identifiers: [tag('x', '01')] }, { metadata: [tag('y', 'e\u0301')] }),
        ).toBe('');
        expect(await found(...Array(150).fill({ types: ['b'] }))).toBe('b');
      });

      it('pages, and says false on an exactly full last page', async () => {
        const { send, app } = await startServer(database);
        await app.tenant('default').append(Array.from({ length: 2500 }, () => note('x'.repeat(300))));
        const page = async (options: object) => {
          const { lines } = await send(method, path, { query: '*', ...options });
          const { hasMore } = lines.pop();
          expect(lines.map(({ sequence }) => sequence)).toEqual(lines.map((_, index) => lines[0].sequence + index));
          return [lines[0]?.sequence, lines.length, hasMore];
        };
        expect(await page({ afterSequence: null, limit: null })).toEqual([1, 1000, true]);
        expect(await page({ afterSequence: 2498, limit: 1 })).toEqual([2499, 1, true]);
        expect(await page({ afterSequence: 2498, limit: 2 })).toEqual([2499, 2, false]);
        expect(await page({ limit: 2499 })).toEqual([1, 2499, true]);
        expect(await page({ afterSequence: 500, limit: 2000 })).toEqual([501, 2000, false]);
        expect(await page({ limit: 10_000 })).toEqual([1, 2500, false]);
        expect(await page({ afterSequence: 9999 })).toEqual([undefined, 0, false]);
      });

      it('refuses what the grammar has not, with no store header', async () => {
        const { send } = await startServer(database);
        const many = (count: number, make: (name: string) => unknown) =>
          Array.from({ length: count }, (_, n) => make(`n${n}`));
        const queries = [
          undefined,
          null,
          'any',
          [],
          [{}],
          [{ types: [] }],
          [{ types: ['a'], metadata: [] }],
          [{ types: [1] }],
          [null],
          [{ types: ['a'], time: {} }],
          [{ identifiers: [{ name: 'x' }] }],
          [{ identifiers: [{ ...tag('x', '1'), not: true }] }],
          many(101, (name) => ({ types: [name] })),
          [{ types: many(51, String), identifiers: many(50, (name) => tag(name, 'v')) }],
        ];
        const options = [
          { limit: 0 },
          { limit: 10_001 },
          { limit: 1.5 },
          { limit: '1' },
          { afterSequence: -1 },
          { order: 'desc' },
        ];
        const bodies = [
          ...queries.map((query) => ({ query })),
          ...options.map((option) => ({ query: '*', ...option })),
          ...['', '{', '[]', 'null', '{"query":"*"} {}', Buffer.from('{"query":[{"types":["\xff"]}]}', 'latin1')],
        ];
        for (const body of bodies) {
          const { status, json, headers } = await send(method, path, body);
          expect([status, json.error, headers['x-tamarackdb-store']], JSON.stringify(body)).toEqual([
            400,
            'InvalidRequest',
            undefined,
          ]);
        }
        expect((await send(method, path, '{"query":"*"} \r\n')).status).toBe(200);
        expect((await send(method, path, { query: many(100, (name) => ({ types: [name] })) })).status).toBe(200);
      });
    });
  }

  it('answers an unknown path and a wrong method in plain text', async () => {
    const { send } = await startServer(database);
    const plain = { 'content-type': 'text/plain; charset=utf-8' };
    expect(await send('POST', '/reset')).toMatchObject({ status: 404, headers: plain });
    expect(await send('GET', '/events')).toMatchObject({ status: 405, headers: { ...plain, allow: 'QUERY' } });
    expect(await send('PUT', '/projections/a/b')).toMatchObject({ status: 405, headers: { allow: 'GET, HEAD' } });
    expect(await send('HEAD', '/health')).toMatchObject({ status: 200, text: '' });
  });

  it('reports health only while the database answers', async () => {
    const { send, app } = await startServer(database);
    expect((await send('GET', '/health')).json).toEqual({ status: 'ok', version: expect.stringMatching(/^\d+\.\d+/) });
    await app.close();
    expect(await send('GET', '/health')).toMatchObject({
      status: 503,
      json: { error: 'Unavailable', message: expect.any(String) },
    });
  });
});
