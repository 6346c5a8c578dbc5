import { expect, it } from 'vitest';
import { createClient } from '../../src/interfaces/client/index.js';
import { note, SECRET, signToken, startServer } from '../http/start-server.js';
import { eachDatabase, onSqlite } from '../support/databases.js';
import { loseReply, pass, startProxy } from './faulty-proxy.js';

onSqlite('erasing through the client', (database) => {
  async function connect(scope = 'admin') {
    const { app, url } = await startServer(database, { jwt: { secret: SECRET } });
    const proxy = await startProxy(url);
    const notes = ['c1', 'c2'].map((who) => note(who, { identifiers: { who, shop: 's' } }));
    for (const tenant of ['oslo', 'bergen']) await app.tenant(tenant).append(notes);
    const left = async (tenant = 'oslo') => (await app.tenant(tenant).read()).events.map(({ payload }) => payload);
    const client = createClient({ url: proxy.url, credential: () => signToken({ tenant: 'oslo', scope }) });
    return { client, proxy, left };
  }

  it("previews and erases within the credential's tenant", async () => {
    const { client, left } = await connect();
    const selector = { identifiers: { who: 'c1' } };
    expect(await client.erase(selector, { dryRun: true })).toMatchObject({ dryRun: true, events: 1 });
    expect(await left()).toEqual(['c1', 'c2']);
    expect(await client.erase(selector)).toMatchObject({ tenantId: 'oslo', events: 1, time: expect.any(Date) });
    expect(await left()).toEqual(['c2']);
    await client.erase({ all: true });
    expect([await left(), await left('bergen')]).toEqual([[], ['c1', 'c2']]);
  });

  it('erases nothing after a slip, or without the admin right', async () => {
    const { client, left } = await connect('read write');
    const invalid = { code: 'INVALID_ARGUMENT' };
    await expect(client.erase({ identifiers: { shop: 's', who: undefined as never } })).rejects.toMatchObject(invalid);
    await expect(client.erase({ all: true }, { dryrun: true } as never)).rejects.toMatchObject(invalid);
    await expect(client.erase({ all: true })).rejects.toMatchObject({ code: 'FORBIDDEN' });
    expect(await left()).toEqual(['c1', 'c2']);
  });

  it('repeats a preview whose reply is lost, and never an erasure', async () => {
    const { client, proxy } = await connect();
    proxy.faults.push(loseReply());
    expect(await client.erase({ all: true }, { dryRun: true })).toMatchObject({ events: 2 });
    proxy.faults.push(loseReply());
    await expect(client.erase({ all: true })).rejects.toMatchObject({ code: 'OUTCOME_UNKNOWN' });
    expect(proxy.requests).toHaveLength(3);
  });
});

eachDatabase("an erasure during a client's transaction", (database) => {
  const of = (who: string) => [{ identifiers: [{ name: 'who', value: who }] }];

  async function connect() {
    const { app, url, send } = await startServer(database);
    const proxy = await startProxy(url);
    const tenant = app.tenant('default');
    await tenant.append(['ann', 'bob'].map((who) => note(who, { identifiers: { who } })));
    return {
      app,
      send,
      tenant,
      faults: proxy.faults,
      client: createClient({ url: proxy.url }),
      eraseAnn: () => tenant.erase({ identifiers: { who: 'ann' } }),
      payloads: async () => (await tenant.read()).events.map(({ payload }) => payload),
    };
  }

  it.each([
    ['ann', 2, ['bob', 'copy of ']],
    ['bob', 1, ['bob', 'copy of bob']],
  ])('makes one that read %s run %i times', async (who, times, stored) => {
    const { client, eraseAnn, payloads } = await connect();
    let attempts = 0;
    await client.transaction(async (tx) => {
      const events = await tx.read(of(who));
      if (++attempts === 1) await eraseAnn();
      tx.append([note(`copy of ${events.map(({ payload }) => payload)}`)]);
    });
    expect([attempts, await payloads()]).toEqual([times, stored]);
  });

  it('keeps the erased data out of a document', async () => {
    const { client, tenant, eraseAnn } = await connect();
    let attempts = 0;
    await client.transaction(async (tx) => {
      const events = await tx.read('*');
      if (++attempts === 1) await eraseAnn();
      tx.documents.save('list', 'all', events.map(({ payload }) => payload).join());
    });
    expect(await tenant.documents.get('list', 'all')).toMatchObject({ payload: 'bob' });
  });

  it.each(['event', 'document'])('does not repeat one whose %s was stored before the erasure', async (kind) => {
    const { client, tenant, faults, eraseAnn, payloads } = await connect();
    await tenant.append([], { documents: { create: [{ type: 'n', id: 'n', payload: '' }] } });
    let attempts = 0;
    await client.transaction(async (tx) => {
      await tx.read(of('ann'));
      if (kind === 'event') tx.append([note('once')]);
      else tx.documents.save('n', 'n', `${await tx.documents.get('n', 'n')}once`);
      if (++attempts === 1) faults.push(loseReply(eraseAnn), pass);
    });
    const stored = [...(await payloads()), (await tenant.documents.get('n', 'n'))?.payload];
    expect([attempts, stored.join('')]).toEqual([1, 'bobonce']);
  });

  it("tells nothing of another tenant's erasures", async () => {
    const { app, send, eraseAnn } = await connect();
    const { events } = await app.tenant('other').append([note()]);
    await app.tenant('other').erase({ all: true });
    await eraseAnn();
    const statusOf = async (madeFrom: unknown) =>
      (await send('POST', '/v1/write', { events: [note()], madeFrom })).status;
    expect([await statusOf([events[0]!.sequence]), await statusOf([1]), await statusOf(['1'])]).toEqual([
      200, 409, 400,
    ]);
  });
});
