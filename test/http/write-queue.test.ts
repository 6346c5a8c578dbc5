import { expect, it } from 'vitest';
import { eachDatabase } from '../support/databases.js';
import { holdWrites, note, queued, startServer } from './start-server.js';

const create = (id: string) => ({ projections: { create: [{ type: 't', id, payload: '' }] } });

eachDatabase('the write queue', (database) => {
  it('keeps writes and bulk deletes in order, and refuses a newcomer when it is full', async () => {
    const { send, app } = await startServer(database, { limits: { maxQueuedWrites: 3 } });
    const release = await holdWrites(app);
    const waiting = [];
    for (const request of [
      ['POST', '/write', create('a')],
      ['DELETE', '/projections'],
      ['POST', '/write', create('b')],
    ]) {
      waiting.push(send(...(request as [string, string])));
      await queued(app).toBe(waiting.length);
    }
    for (const refused of [
      await send('POST', '/write', { conditions: [{}] }),
      await send('DELETE', '/projections/t'),
    ]) {
      expect([refused.status, refused.text, refused.headers['retry-after']]).toEqual([
        503,
        '{"error":"WriteQueueFull"}',
        undefined,
      ]);
    }
    expect((await send('POST', '/write', { events: [{ type: '', payload: '' }] })).status).toBe(400);
    expect((await send('POST', '/write', {})).status).toBe(200);
    expect((await send('POST', '/events/query', { query: '*' })).status).toBe(200);
    release();
    expect((await Promise.all(waiting)).map(({ status }) => status)).toEqual([200, 204, 200]);
    expect((await send('GET', '/projections/t/a')).status).toBe(404);
    expect((await send('GET', '/projections/t/b')).status).toBe(200);
  });

  it('runs the writes behind a reset against the new store', async () => {
    const { send, app } = await startServer(database, { dev: true });
    const before = await send('POST', '/write', { events: [note(), note()], ...create('a') });
    const store = before.headers['x-tamarackdb-store'];
    const release = await holdWrites(app);
    const reset = send('POST', '/reset');
    await queued(app).toBe(1);
    const outdated = send('POST', '/write', { events: [note()], conditions: [{ afterSequence: 2, store }] });
    const fresh = send('POST', '/write', { events: [note()], ...create('a') });
    await queued(app).toBe(3);
    release();
    expect([(await reset).status, (await outdated).status]).toEqual([204, 409]);
    expect((await fresh).json.events).toMatchObject([{ sequence: 1 }]);
    expect((await fresh).headers['x-tamarackdb-store']).not.toBe(store);
  });

  it('drops a write whose sender leaves while it waits', async () => {
    const { send, app, url, logged } = await startServer(database);
    const release = await holdWrites(app);
    const leaving = new AbortController();
    const body = JSON.stringify({ events: [note('withdrawn')] });
    const abandoned = fetch(`${url}/write`, { method: 'POST', body, signal: leaving.signal });
    await queued(app).toBe(1);
    leaving.abort();
    await expect(abandoned).rejects.toThrow();
    // The server has seen the first connection close by the time it has read a later one.
    const kept = send('POST', '/write', { events: [note('kept')] });
    await queued(app).toBe(2);
    await send('GET', '/health');
    release();
    await kept;
    expect((await app.tenant('default').read()).events).toMatchObject([{ sequence: 1, payload: 'kept' }]);
    expect(logged).toEqual([]);
  });

  it('refuses waiting and arriving writes at shutdown', async () => {
    const { send, app, server } = await startServer(database);
    const release = await holdWrites(app);
    const waiting = send('POST', '/write', { events: [note()] });
    await queued(app).toBe(1);
    const closed = server.close();
    const refusal = { status: 503, text: '{"error":"ShuttingDown"}' };
    expect(await send('POST', '/write', { events: [note()] })).toMatchObject(refusal);
    release();
    expect(await waiting).toMatchObject(refusal);
    await closed;
    expect((await app.tenant('default').read()).events).toEqual([]);
  });
});
