import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { z } from 'zod';
import { column, defineConsumer, defineDomain, defineFeed, memoryStore, monotonicUpsert } from '../../src/index.js';
import { eachLossyDatabase, lossySqlite } from '../support/failover.js';
import { scratchDirectory } from '../support/scratch-directory.js';
import { Booked, book, guests, openSeats, seats, seatsIn } from './seats.js';

const SOON = { timeout: 15_000 };

/** A receiver that keeps the highest revision of each record, as a real one does. */
function receiver(name = (guest: string | null) => guest) {
  const held = new Map<string, { revision: number; guest: unknown }>();
  const sent: string[] = [];
  const domain = defineDomain('seats', {
    table: seats,
    record: z.object({ guest: z.string().nullable() }),
    project: ({ seat, guest }) => ({ sourceId: seat, guest: name(guest) }),
  });
  const feed = defineFeed('out', {
    domains: [domain],
    to({ record, revision, tombstone }) {
      sent.push(record.source_id);
      if (revision > (held.get(record.source_id)?.revision ?? 0))
        held.set(record.source_id, { revision, guest: tombstone ? undefined : record.guest });
    },
  });
  const state = () => Object.fromEntries([...held].flatMap(([seat, { guest }]) => (guest ? [[seat, guest]] : [])));
  return { feeds: [feed], state, sent };
}

eachLossyDatabase('read models of a log that has gone back', (create) => {
  it('commit no batch of lost events, and skip none of the new ones', async () => {
    const lossy = await create();
    let release: (() => void) | undefined;
    const slow = defineConsumer('slow', {
      key: { seat: column.text() },
      groups: { seat: { owns: { guest: column.text() } } },
      on: (handle) => [
        handle(Booked, async ({ seat, guest }, unit) => {
          if (seat === 'lost1') await new Promise<void>((resolve) => (release = resolve));
          monotonicUpsert(unit, 'seat', { key: { seat }, version: 1, values: { guest } });
        }),
      ],
    });
    const app = await openSeats(lossy, { tables: [slow] });
    const other = await openSeats(lossy, { tables: [] });
    await book(app, 'ann', 'kept');
    await app.catchUp();
    await lossy.copy();
    await book(app, 'ann', 'lost1', 'lost2');
    const catchingUp = app.catchUp();
    await expect.poll(() => release).toBeDefined();
    await lossy.goBack();
    await book(other, 'bob', 'new1', 'new2', 'new3');
    release!();
    await catchingUp;
    await app.catchUp();
    expect(await guests(app, slow as never)).toEqual({ kept: 'ann', new1: 'bob', new2: 'bob', new3: 'bob' });
  });

  it('build a version again whose rebuild was lost, under a generation id that is new', async () => {
    const lossy = await create();
    const old = await openSeats(lossy);
    await book(old, 'ann', 'kept');
    await old.catchUp();
    await old.close();
    await lossy.copy();
    const next = seatsIn('seats', { version: 2 });
    const app = await openSeats(lossy, { tables: [next] });
    await book(app, 'ann', 'lost');
    await app.start();
    await expect.poll(() => guests(app, next), SOON).toEqual({ kept: 'ann', lost: 'ann' });
    const [lost] = (await app.status()).readModels;
    await lossy.goBack();
    await book(app, 'bob', 'new1', 'new2');
    await expect.poll(() => guests(app, next), SOON).toEqual({ kept: 'ann', new1: 'bob', new2: 'bob' });
    expect((await app.status()).readModels[0]!.generation).toBeGreaterThan(lost!.generation);
  });

  it('give the id of a lost generation to no other table, though no event was lost', async () => {
    const lossy = await create();
    const old = await openSeats(lossy);
    await book(old, 'ann', 'kept');
    await old.catchUp();
    await old.close();
    await lossy.copy();
    const next = seatsIn('seats', { version: 2 });
    const app = await openSeats(lossy, { tables: [next] });
    await app.catchUp();
    await guests(app, next);
    await lossy.goBack();
    const spare = seatsIn('spare');
    const other = await openSeats(lossy, { tables: [spare] });
    await book(other, 'bob', 'new');
    await app.catchUp();
    expect(await guests(app, next)).toEqual({ kept: 'ann', new: 'bob' });
    expect(await guests(other, spare)).toEqual({});
  });

  it.each(['running', 'restarted'])('drop lost rows from another store, in a %s process', async (kind) => {
    const lossy = await create();
    const cached = seatsIn('cached', { store: 'cache' });
    const config = { tables: [cached], stores: { cache: memoryStore() } };
    let app = await openSeats(lossy, config);
    await book(app, 'kept', 'x', 'y');
    await app.catchUp();
    await lossy.copy();
    await book(app, 'lost', 'z', 'y', 'x');
    await app.catchUp();
    if (kind === 'restarted') await app.close();
    await lossy.goBack();
    rmSync(`${lossy.database}-history`, { force: true });
    if (kind === 'restarted') app = await openSeats(lossy, config);
    await book(app, 'new', 'x', 'a', 'b', 'c');
    await app.catchUp();
    expect(await guests(app, cached)).toEqual({ x: 'new', y: 'kept', a: 'new', b: 'new', c: 'new' });
  });

  it("take lost values and lost records back from a feed's receiver", async () => {
    const lossy = await create();
    const { feeds, state } = receiver();
    const app = await openSeats(lossy, { feeds });
    await book(app, 'kept', 'x', 'y');
    await app.catchUp();
    await lossy.copy();
    await book(app, 'lost', 'z', 'y', 'x');
    await app.start();
    await expect.poll(state, SOON).toEqual({ x: 'lost', y: 'lost', z: 'lost' });
    await lossy.goBack();
    await book(app, 'new', 'x');
    await expect.poll(state, SOON).toEqual({ x: 'new', y: 'kept' });
  });

  it.each(['the same', 'another'])(
    'lose erased events again, and no others, when %s process notices first',
    async (who) => {
      const lossy = await create();
      const { feeds, state } = receiver();
      const app = await openSeats(lossy, { feeds });
      const other = await openSeats(lossy);
      await book(app, 'secret', 'x');
      await book(app, 'kept', 'y');
      await app.catchUp();
      await lossy.copy();
      await book(app, 'lost', 'x');
      if (who === 'another') await other.tenant('default').read();
      const { id } = await app.tenant('default').erase({ identifiers: { seat: 'x' } });
      await lossy.goBack();
      await book(other, 'new', 'z');
      await app.catchUp();
      expect(await guests(app)).toEqual({ y: 'kept', z: 'new' });
      expect(state()).toEqual({ y: 'kept', z: 'new' });
      expect((await app.tenant('default').read()).events.map(({ sequence }) => sequence)).toEqual([2, 3]);
      await app.catchUp();
      expect(await app.status()).toMatchObject({
        erasures: [],
        lastRewind: { undoneErasures: [id], repeatedErasures: [id] },
      });
    },
  );

  it('lose erased events again before the eraser reads them, when another process has repaired the store', async () => {
    const lossy = await create();
    const [eraser, other] = [await openSeats(lossy), await openSeats(lossy)];
    await book(eraser, 'secret', 'x');
    await lossy.copy();
    await book(other, 'lost', 'y');
    await eraser.tenant('default').erase({ identifiers: { seat: 'x' } });
    await lossy.goBack();
    await book(other, 'new', 'z');
    expect((await eraser.tenant('default').read()).events.map(({ sequence }) => sequence)).toEqual([2]);
  });

  it('lose erased events again when no event was lost, and the eraser is idle and runs no worker', async () => {
    const lossy = await create();
    const [eraser, worker] = [await openSeats(lossy), await openSeats(lossy)];
    await book(eraser, 'secret', 'x');
    await book(eraser, 'kept', 'y');
    await worker.catchUp();
    await lossy.copy();
    await eraser.tenant('default').erase({ identifiers: { seat: 'x' } });
    await lossy.goBack();
    worker.start();
    await expect.poll(() => guests(worker), { timeout: 40_000 }).toEqual({ y: 'kept' });
  });

  it('take back the records that a backup lacks at its restore, and none at the reset before it', async () => {
    const lossy = await create();
    const { feeds, state } = receiver();
    const file = join(scratchDirectory(), 'backup');
    const [app, operator] = [await openSeats(lossy, { feeds }), await openSeats(lossy)];
    await book(app, 'kept', 'x');
    await app.catchUp();
    await app.backup(file);
    await book(app, 'lost', 'y');
    await app.catchUp();
    await operator.reset();
    await app.catchUp();
    expect(state()).toEqual({ x: 'kept', y: 'lost' });
    await operator.restore(file);
    await app.catchUp();
    expect(state()).toEqual({ x: 'kept' });
  });

  it("take lost values back from a feed's receiver after a restart", async () => {
    const lossy = await create();
    const { feeds, state } = receiver();
    const app = await openSeats(lossy, { feeds });
    await book(app, 'kept', 'x', 'y');
    await app.catchUp();
    await lossy.copy();
    await book(app, 'lost', 'y', 'x');
    await app.catchUp();
    await app.close();
    await lossy.goBack();
    const next = await openSeats(lossy, { feeds });
    await book(next, 'new', 'x', 'a', 'b');
    await next.catchUp();
    expect(state()).toEqual({ x: 'new', y: 'kept', a: 'new', b: 'new' });
  });

  it('take back a record that an ended process sent from lost writes, and keep no erased key', async ({ skip }) => {
    const lossy = await create();
    skip(String(lossy.database).startsWith('postgres'), 'Only a SQLite store has files beside it');
    const { feeds, state } = receiver();
    const app = await openSeats(lossy, { feeds });
    await book(app, 'kept', 'aisle', 'private');
    await app.catchUp();
    await lossy.copy();
    await book(app, 'lost', 'z');
    await app.catchUp();
    await app.close();
    await lossy.goBack();
    const next = await openSeats(lossy, { feeds });
    const journal = () => readFileSync(`${lossy.database}-sends`, 'utf8');
    expect(journal()).toContain('private');
    await next.tenant('default').erase({ identifiers: { seat: 'private' } });
    expect(journal()).not.toContain('private');
    expect(journal()).toContain('aisle');
    await next.catchUp();
    expect(state()).toEqual({ aisle: 'kept' });
  });

  it('take back what an ended process sent of a lost release, though the log lost nothing', async ({ skip }) => {
    const lossy = await create();
    skip(String(lossy.database).startsWith('postgres'), 'Only a SQLite store has files beside it');
    const [old, next] = [receiver(), receiver((guest) => `new ${guest}`)];
    const feeds = [defineFeed('out', { domains: next.feeds[0]!.domains, to: old.feeds[0]!.to })];
    const run = async (config: object) => {
      const app = await openSeats(lossy, config);
      await app.catchUp();
      await app.close();
      return old.state();
    };
    const app = await openSeats(lossy, { feeds: old.feeds });
    await book(app, 'ann', 'x');
    await app.catchUp();
    await lossy.copy();
    await app.close();
    expect(await run({ feeds })).toEqual({ x: 'new ann' });
    await lossy.goBack();
    expect(await run({ feeds: old.feeds })).toEqual({ x: 'ann' });
    await run({ feeds: old.feeds });
    // The last one carries the retraction.
    expect(old.sent).toEqual(['x', 'x', 'x', 'x']);
  });

  it('send nothing again after a failover that loses nothing, nor after a restart', async () => {
    const lossy = await create();
    const { feeds, sent } = receiver();
    const app = await openSeats(lossy, { feeds });
    await book(app, 'kept', 'x');
    await app.catchUp();
    await lossy.copy();
    await lossy.goBack();
    await book(app, 'new', 'y');
    await app.catchUp();
    await app.close();
    await (await openSeats(lossy, { feeds })).catchUp();
    expect(sent).toEqual(['x', 'y']);
  });
});

it.each(['before', 'after'])(
  'takes back what a deleted SQLite file sent, from a backup made %s the feed began',
  async (when) => {
    const lossy = lossySqlite();
    const { feeds, state } = receiver();
    const file = join(scratchDirectory(), 'backup');
    const app = await openSeats(lossy, { feeds });
    await book(app, 'kept', 'x');
    if (when === 'after') await app.catchUp();
    await app.backup(file);
    await book(app, 'lost', 'y');
    await app.catchUp();
    await app.close();
    rmSync(lossy.database);
    const restored = await openSeats(lossy, { feeds });
    await restored.restore(file);
    // An erasure clears the journal of the keys that no ledger has.
    if (when === 'after') await restored.tenant('default').erase({ identifiers: { seat: 'y' } });
    await restored.catchUp();
    expect(state()).toEqual({ x: 'kept' });
  },
);

it("erases a tenant's events each time that a SQLite file is copied back, and leaves what has no sequence", async () => {
  const lossy = lossySqlite();
  let app = await openSeats(lossy);
  await book(app, 'secret', 'x', 'y');
  await app.tenant('default').transaction(({ documents }) => documents.save('note', 'a', 'text'));
  await app.catchUp();
  await lossy.copy();
  await app.tenant('default').erase({ all: true });
  for (let round = 0; round < 2; round++) {
    await app.close();
    lossy.copyBack();
    app = await openSeats(lossy);
    expect((await app.tenant('default').read()).events).toEqual([]);
    await app.catchUp();
    expect(await guests(app)).toEqual({});
    expect(await app.tenant('default').documents.get('note', 'a')).toBeDefined();
  }
});

it('reports once an undone erasure of more events than it remembers', async () => {
  const lossy = lossySqlite();
  const app = await openSeats(lossy, { tables: [] });
  for (let at = 0; at < 6; at++) await book(app, 'ann', ...Array(1000).fill('x'));
  await lossy.copy();
  const { id } = await app.tenant('default').erase({ all: true });
  await lossy.goBack();
  await app.catchUp();
  const { storeId, lastRewind } = await app.status();
  expect(lastRewind).toMatchObject({ undoneErasures: [id], repeatedErasures: [] });
  await app.catchUp();
  expect((await app.status()).storeId).toBe(storeId);
});
