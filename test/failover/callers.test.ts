import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import type { App } from '../../src/index.js';
import { createClient } from '../../src/interfaces/client/index.js';
import { serve } from '../../src/interfaces/http/index.js';
import {
  createProjectionHost,
  MemoryProjectionSnapshotStore,
  openProjectionAdapters,
} from '../../src/read-models/views/index.js';
import { eachLossyDatabase, type LossyDatabase, lossySqlite } from '../support/failover.js';
import { scratchDirectory } from '../support/scratch-directory.js';
import { allow, Booked, book, booked, openSeats, seats, viewQuery } from './seats.js';

const failsWith = (work: Promise<unknown>, code: string) => expect(work).rejects.toMatchObject({ code });
const seat14C = [{ identifiers: [{ name: 'seat', value: '14C' }] }];
const bob = [Booked({ seat: '14C', guest: 'bob' })];

async function clientOf(app: App) {
  const server = await serve(app, { port: 0 });
  onTestFinished(() => server.close());
  return { url: server.url, client: createClient({ url: server.url }) };
}

/** The next process has seen nothing of what is lost. */
async function goBackUnseen(lossy: LossyDatabase, app: App): Promise<App> {
  await app.close();
  await lossy.goBack();
  rmSync(`${lossy.database}-history`, { force: true });
  return openSeats(lossy);
}

eachLossyDatabase('callers of a log that has gone back', (create) => {
  it.each(['running', 'restarted'])('are told by a %s process, also once the head has passed them', async (kind) => {
    const lossy = await create();
    let app = await openSeats(lossy);
    const kept = await book(app, 'ann', 'kept');
    const keptPage = await app.tenant('default').read({ query: [{ types: ['other'] }] });
    await lossy.copy();
    const lost = await book(app, 'ann', 'lost1', 'lost2');
    const { condition } = await app.tenant('default').read({ query: seat14C });
    if (kind === 'running') await lossy.goBack();
    else app = await goBackUnseen(lossy, app);

    await book(app, 'alice', '14C', 'new1', 'new2', 'new3');
    await app.start();
    const tenant = app.tenant('default');
    const { url, client } = await clientOf(app);
    const cursor = { afterSequence: condition.afterSequence, store: condition.store };
    for (const caller of [tenant, client]) {
      await failsWith(caller.append(bob, { conditions: [condition] }), 'CONDITION_FAILED');
      await failsWith(caller.read(cursor), 'STORE_CHANGED');
      await failsWith(caller.events(cursor).next(), 'STORE_CHANGED');
      await failsWith(caller.subscribe(cursor).next(), 'STORE_CHANGED');
      expect((await caller.table(seats).find({ seat: 'lost1' }, { token: lost.token })).stale).toBe(true);
      expect((await caller.table(seats).find({ seat: 'kept' }, { token: kept.token })).stale).toBe(false);
      await caller.append([{ type: 'noted', payload: '' }], { conditions: [keptPage.condition] });
    }
    const stream = await fetch(`${url}/v1/events/stream`, { headers: { 'last-event-id': `${condition.store}:3` } });
    const reader = stream.body!.pipeThrough(new TextDecoderStream()).getReader();
    expect((await reader.read()).value).toMatch(/^event: reset\n/);
    await reader.cancel();
    await failsWith(
      app.project({ ...viewQuery, minimumCheckpoint: { token: lost.token } }),
      'PROJECTION_QUERY_INVALID',
    );
    expect((await tenant.documents.read('note', 'n1', { token: lost.token })).stale).toBe(true);
  });

  it('are told when they hold only a store ID and a sequence, by a process that had seen the lost events', async () => {
    const lossy = await create();
    const [app, other] = [await openSeats(lossy), await openSeats(lossy)];
    await book(app, 'ann', 'kept');
    await lossy.copy();
    const { storeId } = await book(app, 'ann', 'lost');
    const subscription = app.tenant('default').subscribe();
    await subscription.next();
    await subscription.next();
    await lossy.goBack();
    await book(other, 'alice', '14C', 'new');

    const condition = { failIfEventsMatch: seat14C, afterSequence: 2, store: storeId };
    await failsWith(app.tenant('default').append(bob, { conditions: [condition] }), 'CONDITION_FAILED');
    await failsWith(subscription.next(), 'STORE_CHANGED');
    const status = await other.status();
    expect(status.storeId).not.toBe(storeId);
    expect(status.lastRewind).toMatchObject({ formerStoreId: storeId, seenHead: 2, foundHead: 3 });
  });

  it('are told of a lost write of documents alone, whatever is written after it', async () => {
    const lossy = await create();
    const app = await openSeats(lossy);
    let tenant = app.tenant('default');
    const write = (id: string, text?: string) =>
      tenant.transaction(async ({ documents }) => {
        await documents.get('note', id);
        if (text === undefined) documents.delete('note', id);
        else documents.save('note', id, text);
      });
    const isStale = async ({ token }: { token: string }) => (await tenant.documents.read('note', 'a', { token })).stale;
    const kept = [await write('a', '0'), await write('a', '1'), await write('b', '1')];
    await lossy.copy();
    const lost = [await write('a', '2'), await write('a', '3'), await write('b'), await write('c', '1')];
    tenant = (await goBackUnseen(lossy, app)).tenant('default');
    await failsWith(tenant.documents.get('note', 'a', { token: lost[0]!.token }), 'STALE_READ');
    for (const text of ['4', '5', '6']) kept.push(await write('a', text));
    for (const each of lost) expect(await isStale(each)).toBe(true);
    for (const each of kept) expect(await isStale(each)).toBe(false);
  });

  it('run a transaction again whose reads were lost', async () => {
    const lossy = await create();
    const app = await openSeats(lossy);
    await lossy.copy();
    await book(app, 'ann', '14C');
    const seen: number[] = [];
    await app.tenant('default').transaction(async (tx) => {
      seen.push((await tx.read(seat14C)).length);
      if (seen.length === 1) await lossy.goBack();
      tx.append([{ type: 'noted', payload: '' }]);
    });
    expect(seen).toEqual([1, 0]);
  });

  it('notice nothing of a failover that loses nothing', async () => {
    const lossy = await create();
    const app = await openSeats(lossy);
    const { token, storeId } = await book(app, 'ann', 'kept');
    const { condition } = await app.tenant('default').read({ query: seat14C });
    const subscription = app.tenant('default').subscribe();
    await subscription.next();
    await lossy.copy();
    await lossy.goBack();
    expect((await app.tenant('default').append(bob, { conditions: [condition] })).storeId).toBe(storeId);
    expect((await subscription.next()).value).toMatchObject({ sequence: 2 });
    await app.close();
    const next = await openSeats(lossy);
    await next.catchUp();
    expect((await next.tenant('default').table(seats).query({ token })).stale).toBe(false);
    expect(await next.status()).toMatchObject({ storeId });
    expect((await next.status()).lastRewind).toBeUndefined();
  });

  it('miss no new event behind the cursor of a snapshot that is kept elsewhere', async () => {
    const lossy = await create();
    const snapshotStore = new MemoryProjectionSnapshotStore();
    async function project() {
      const { eventSource, close } = await openProjectionAdapters(lossy.database);
      const host = createProjectionHost({ views: [booked], eventSource, snapshotStore, authorize: allow });
      return host.project(viewQuery).finally(close);
    }
    const app = await openSeats(lossy);
    await book(app, 'ann', 'kept');
    await lossy.copy();
    await app.tenant('default').append([{ type: 'lost', payload: '' }]);
    await project();
    expect(await project()).toMatchObject({ state: ['kept'], source: 'incremental' });
    await book(await goBackUnseen(lossy, app), 'ann', 'new1', 'new2');
    expect(await project()).toMatchObject({ state: ['kept', 'new1', 'new2'], source: 'cold' });
  });

  it('go on with a backup only if it holds nothing that was lost', async () => {
    const lossy = await create();
    const [early, erased, late] = ['early', 'erased', 'late'].map((name) => join(scratchDirectory(), name)) as string[];
    const app = await openSeats(lossy);
    const erase = () => app.tenant('default').erase({ identifiers: { seat: 'kept' } });
    await book(app, 'ann', 'kept');
    await app.backup(early!);
    await lossy.copy();
    await erase();
    await app.backup(erased!);
    await book(app, 'ann', 'lost');
    await app.backup(late!);
    await lossy.goBack();
    await book(app, 'ann', 'new1', 'new2');
    expect(await app.backup(early!)).toMatchObject({ head: 3, events: 2 });
    await failsWith(app.backup(late!), 'BACKUP_MISMATCH');
    expect(await app.backup(erased!)).toMatchObject({ head: 3 });
  });

  it('cannot go on with a backup that holds an erasure which was undone unseen', async () => {
    const lossy = await create();
    const file = join(scratchDirectory(), 'backup');
    let app = await openSeats(lossy);
    const erase = () => app.tenant('default').erase({ identifiers: { seat: 'kept' } });
    await book(app, 'ann', 'kept');
    await lossy.copy();
    await erase();
    await app.backup(file);
    app = await goBackUnseen(lossy, app);
    await expect(app.backup(file)).rejects.toThrow(/undone an erasure/);
    await erase();
    expect(await app.backup(file)).toMatchObject({ head: 1 });
  });

  it('learn which erasure was undone, though no event was lost', async () => {
    const lossy = await create();
    const app = await openSeats(lossy);
    await book(app, 'ann', '14C', '15C');
    await app.tenant('default').erase({ identifiers: { seat: '15C' } });
    await lossy.copy();
    const { id } = await app.tenant('default').erase({ identifiers: { seat: '14C' } });
    await lossy.goBack();
    await app.catchUp();
    expect((await app.status()).lastRewind?.undoneErasures).toEqual([id]);
  });
});

it('gives a SQLite file a new ID each time that it is copied back, while no process has it open', async () => {
  const lossy = lossySqlite();
  const ids = new Set<string>();
  for (let round = 0; round < 3; round++) {
    const app = await openSeats(lossy);
    if (round === 0) await lossy.copy();
    ids.add((await book(app, 'ann', 'lost')).storeId);
    await app.close();
    lossy.copyBack();
  }
  expect(ids.size).toBe(3);
});
