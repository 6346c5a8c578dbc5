import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, it } from 'vitest';
import { z } from 'zod';
import { defineDocument, defineEvent } from '../../src/index.js';
import { createClient } from '../../src/interfaces/client/index.js';
import { note, SECRET, signToken, startServer } from '../http/start-server.js';
import { eachDatabase } from '../support/databases.js';
import { packageRoot } from '../support/user-project.js';

const Docked = defineEvent('docked.v1', z.object({ port: z.string(), vessel: z.string() }), {
  tenantFrom: 'port',
  identifiers: ({ vessel }) => ({ vessel }),
});
const Counter = defineDocument('counter', z.object({ count: z.int() }));

eachDatabase('the client', (database) => {
  async function connect() {
    const started = await startServer(database, { jwt: { secret: SECRET }, limits: { defaultEventsPerPage: 2 } });
    const credential = () => signToken({ tenant: 'oslo', scope: 'read write' });
    return { ...started, oslo: started.app.tenant('oslo'), client: createClient({ url: started.url, credential }) };
  }

  it('writes and reads what the library does', async () => {
    const { client, oslo } = await connect();
    const docked = Docked(
      { port: 'oslo', vessel: 'kestrel 🐦' },
      { id: 'e1', occurredAt: new Date(5), metadata: { by: ['b', 'a'] } },
    );
    const written = await client.append([docked, note('2'), note('3')], {
      documents: { create: [{ type: '..', id: '.', payload: 'p' }] },
    });
    expect(written.events[0]).toEqual({ id: 'e1', sequence: 1, time: expect.any(Date), duplicate: false });
    expect((await client.append([docked])).events).toEqual([{ ...written.events[0], duplicate: true }]);
    for (const options of [{ limit: 2 }, { limit: 9 }, { query: [{ types: [Docked.type] }] }]) {
      expect(await client.read(options)).toEqual(await oslo.read(options));
    }
    const events = [];
    for await (const event of client.events()) events.push(event);
    expect(events).toEqual((await oslo.read()).events);
    expect(await client.documents.get('..', '.')).toEqual({
      type: '..',
      id: '.',
      payload: 'p',
      data: 'p',
      ...written.documents.create[0],
    });
    expect([await client.documents.deleteType('other'), await client.documents.deleteAll()]).toEqual([0, 1]);
    expect(await client.documents.get('..', '.')).toBeUndefined();
  });

  it("throws the library's codes", async () => {
    const { client, url } = await connect();
    const { condition } = await client.read();
    await client.append([note()], { conditions: [condition] });
    for (const [code, failing] of [
      ['CONDITION_FAILED', () => client.append([note()], { conditions: [condition] })],
      ['DOCUMENT_CONFLICT', () => client.append([], { documents: { delete: [{ type: 't', id: 'i', version: 'v' }] } })],
      ['TENANT_MISMATCH', () => client.append([Docked({ port: 'bergen', vessel: 'kestrel' })])],
      ['INVALID_ARGUMENT', () => client.append(note() as any)],
      ['INVALID_EVENT', () => client.append([note('', { occurredAt: new Date(Number.NaN) })])],
      ['INVALID_REQUEST', () => client.read({ afterSequence: Number.NaN })],
      ['INVALID_REQUEST', () => client.documents.deleteType(undefined as any)],
      ['INVALID_QUERY', () => client.subscribe({ query: [] }).next()],
      ['STORE_CHANGED', () => client.subscribe({ store: 'older' }).next()],
      ['STORE_CHANGED', () => client.events({ store: 'older' }).next()],
      ['UNAUTHORIZED', () => createClient({ url }).read()],
    ] as const) {
      await expect(failing(), code).rejects.toMatchObject({ code });
    }
    const check = [
      { type: 't', id: 'h', version: undefined },
      { type: 't', id: 'i', version: 'v' },
    ];
    await expect(client.append([], { documents: { check } })).rejects.toMatchObject({ operation: 'check', index: 1 });
  });

  it('runs racing transactions one after another', async () => {
    const { client, oslo } = await connect();
    const count = () =>
      client.transaction(async (tx) => {
        const { count = 0 } = (await tx.documents.get(Counter, 'c')) ?? {};
        tx.documents.save(Counter, 'c', { count: count + 1 });
        tx.append([note(String((await tx.read('*')).length))]);
        return count;
      });
    expect((await Promise.all(Array.from({ length: 5 }, count))).map(({ value }) => value).sort()).toEqual([
      0, 1, 2, 3, 4,
    ]);
    expect((await oslo.read()).events.map(({ payload }) => payload)).toEqual(['0', '1', '2', '3', '4']);
  });
});

it('shows no secret when its settings are wrong', async () => {
  const hidden = { code: 'INVALID_ARGUMENT', message: expect.not.stringContaining('hunter2') };
  expect(() => createClient({ url: 'http://me:hunter2@localhost' })).toThrow(expect.objectContaining(hidden));
  await expect(createClient({ url: '/store', credential: 'hunter2\nx' }).read()).rejects.toMatchObject(hidden);
});

it('imports nothing of Node.js, and no package', () => {
  const files = new Set([join(packageRoot, 'dist/interfaces/client/index.js')]);
  for (const file of files) {
    for (const [, imported] of readFileSync(file, 'utf8').matchAll(/^(?:import|export\b.* from)\b.*"(.+)";$/gm)) {
      expect(imported, file).toMatch(/^\./);
      files.add(join(dirname(file), imported!));
    }
  }
  expect(files.size).toBeGreaterThan(2);
});
