import { describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { defineDomain, defineEvent, defineFeed } from '../../src/index.js';
import { eachDatabase } from '../support/databases.js';
import { openApp } from '../tables/taskboard.js';
import { KINDS, Paid, paid, type Release, rollupOverReleasedTable, Tipped } from './kinds.js';

const REFUSED = { code: 'REBUILD_REFUSED' };
const failsOnSecret = (input: any): number => {
  if (input.cents === 2) throw new Error('the secret of b');
  return input.cents * 10;
};

eachDatabase('a release', (database) => {
  async function deployed(define: (release: Release) => any) {
    const target = await database.create();
    const logged: string[] = [];
    const logger = { info() {}, warn() {}, error: (fields: any) => void logged.push(fields.err?.code) };
    const release = async (changes: Release) => {
      const { config, find } = define(changes);
      const app = await openApp(target, { ...config, logger });
      const cents = async () => [(await find(app, 'a')).cents, (await find(app, 'b')).cents];
      return { app, cents, find: (id: string, options: object) => find(app, id, options) };
    };
    const old = await release({});
    await old.app.tenant('acme').append([paid('a', 1), paid('b', 2)]);
    await old.app.catchUp();
    return { old, release, logged };
  }

  describe.each(Object.entries(KINDS))('of the kind %s', (name, kind) => {
    test('is refused if it would park applied events, until the loss is accepted', async () => {
      const { old, release, logged } = await deployed(kind());
      const next = await release({ version: 2, cents: failsOnSecret });
      await expect(next.app.catchUp()).rejects.toMatchObject({
        ...REFUSED,
        message: expect.stringContaining('secret'),
      });
      expect(await old.cents()).toEqual([1, 2]);
      expect(logged).toEqual(['REBUILD_REFUSED']);
      const status = (await old.app.status()).readModels.filter(({ name }) => name === 'till');
      expect(status).toMatchObject([
        { version: 1, state: 'live' },
        { version: 2, state: 'refused', refusal: expect.stringContaining('--accept-loss') },
      ]);
      expect(JSON.stringify(status)).not.toContain('secret');
      expect((await next.app.readiness()).problems).toContainEqual(
        expect.objectContaining({ name: 'till', reason: 'refused' }),
      );
      await old.app.catchUp();

      await next.app.migrate({ acceptLoss: true });
      expect(await next.cents()).toEqual([10, undefined]);
      expect((await next.app.status()).readModels.at(-1)).toMatchObject({ version: 2, state: 'live', deadLetters: 1 });
    });

    test('goes through once its code is mended, and can be taken back', async () => {
      const { old, release } = await deployed(kind());
      await expect((await release({ version: 2, cents: failsOnSecret })).app.migrate()).rejects.toMatchObject(REFUSED);
      const mended = await release({ version: 2, cents: ({ cents }) => cents * 10 });
      await mended.app.catchUp();
      expect(await mended.cents()).toEqual([10, 20]);

      await expect(old.app.catchUp()).rejects.toMatchObject({
        code: 'DEFINITION_OUTDATED',
        message: expect.stringContaining('--downgrade'),
      });
      await old.app.rebuild('till', { downgrade: true });
      await old.app.tenant('acme').append([Paid({ id: 'a', kind: 'sale', cents: 3, version: 2 })]);
      await old.app.catchUp();
      expect(await old.cents()).toEqual([3, 2]);
    });

    test('calls its own token stale in an old process, though the type was in use before', async () => {
      const { old, release } = await deployed(kind());
      const tip = (version: number) => [Tipped({ id: 'a', kind: 'tip', cents: version, version })];
      await old.app.tenant('acme').append(tip(2));
      const next = await release({ version: 2, events: [Paid, Tipped] });
      const ofOld = await old.app.tenant('acme').append(tip(3));
      const { token } = await next.app.tenant('acme').append(tip(4));
      const unread = await next.app.tenant('acme').append([{ type: 'unread', payload: '' }]);
      await old.app.catchUp();
      expect(await old.find('a', { token, waitMs: 0 })).toEqual({ cents: 1, stale: true });
      for (const { token } of [ofOld, unread])
        expect(await old.find('a', { token })).toEqual({ cents: 1, stale: false });
      await next.app.catchUp();
      const reader = name === 'table in a store' ? next : old;
      expect(await reader.find('a', { token })).toEqual({ cents: 4, stale: false });
    });

    test('calls no token fresh, in either process, before its new event type is read', async () => {
      const { old, release } = await deployed(kind());
      await old.app.start();
      const next = await release({ version: 2, events: [Paid, Tipped] });
      const tip = Tipped({ id: 'a', kind: 'tip', cents: 5, version: 2 });
      const { token } = await next.app.tenant('acme').append([tip]);
      expect(await old.find('a', { token, waitMs: 100 })).toEqual({ cents: 1, stale: true });
      const known = await old.app.tenant('acme').append([paid('c', 7)]);
      // A table in a store is read only by its own version.
      const isShared = name !== 'table in a store';
      for (const process of isShared ? [old, next] : [old]) {
        expect(await process.find('c', { token: known.token, waitMs: 20_000 })).toEqual({ cents: 7, stale: false });
        expect(await process.find('a', { token, waitMs: 0 })).toEqual({ cents: 1, stale: true });
      }
      await next.app.catchUp();
      for (const process of isShared ? [old, next] : [next])
        expect(await process.find('a', { token })).toEqual({ cents: 5, stale: false });
    });
  });

  test('is refused if its schema fails on applied events, and a feed deletes nothing meanwhile', async () => {
    const sent: boolean[] = [];
    const { old, release } = await deployed((changes) => {
      const { config, find }: any = KINDS.table()(changes);
      const project = (row: any) => ({ sourceId: row.id, cents: row.cents });
      const domain = defineDomain('till', { table: config.tables[0], record: z.object({ cents: z.int() }), project });
      const feed = defineFeed('crm', { domains: [domain], to: ({ tombstone }) => void sent.push(Boolean(tombstone)) });
      return { config: { ...config, feeds: [feed] }, find };
    });
    const Stricter = defineEvent(Paid.type, (Paid.schema as any).extend({ currency: z.string() }));
    const next = await release({ version: 2, events: [Stricter] });
    await expect(next.app.catchUp()).rejects.toMatchObject(REFUSED);
    await old.app.catchUp();
    expect(await next.cents()).toEqual([1, 2]);
    expect(sent).toEqual([false, false]);

    await next.app.migrate({ acceptLoss: true });
    await next.app.catchUp();
    expect(sent).toEqual([false, false, true, true]);
  });

  test('is built once, and not again and again, while it stays refused', async () => {
    const { release, logged } = await deployed(KINDS.consumer());
    const cents = vi.fn(failsOnSecret);
    const { app } = await release({ version: 2, cents });
    await app.start();
    await vi.waitFor(() => expect(logged).toEqual(['REBUILD_REFUSED']), 20_000);
    cents.mockClear();
    await expect(app.catchUp()).rejects.toMatchObject(REFUSED);
    expect(cents).not.toHaveBeenCalled();
    await expect(app.deadLetters.discard('till', { all: true })).rejects.toMatchObject({ code: 'ALREADY_APPLIED' });
  });

  test('may park what the old one parked, has not reached, or does not read', async () => {
    const { old, release } = await deployed(KINDS.table());
    const acme = old.app.tenant('acme');
    await acme.append([{ type: Paid.type, payload: '{}' }, Tipped({ id: 'd', kind: 'tip', cents: 9, version: 1 })]);
    await old.app.catchUp();
    await acme.append([paid('e', 9)]);
    const cents = (e: any) => (e.cents === 9 ? failsOnSecret({ cents: 2 }) : e.cents);
    const { app } = await release({ version: 2, cents, events: [Paid, Tipped] });
    await app.catchUp();
    expect((await app.status()).readModels).toMatchObject([{ version: 2, deadLetters: 3 }]);
  });

  test('leaves the tokens of a type that was in use before fresh for the old release', async () => {
    const { old, release } = await deployed(KINDS.table());
    const { token } = await old.app.tenant('acme').append([Tipped({ id: 'a', kind: 'tip', cents: 5, version: 2 })]);
    await old.app.catchUp();
    const next = await release({ version: 2, events: [Paid, Tipped] });
    expect(await old.find('a', { token, waitMs: 0 })).toMatchObject({ stale: false });
    expect(await next.find('a', { token, waitMs: 0 })).toMatchObject({ stale: true });
  });

  test.each(['table', 'consumer'] as const)(
    'at the same version cannot lose events in a rebuild of a %s, or of a tenant',
    async (kind) => {
      const { release } = await deployed(KINDS[kind]());
      const { app, cents } = await release({ cents: failsOnSecret });
      await expect(app.rebuild('till', { tenantId: 'acme' })).rejects.toMatchObject(REFUSED);
      await expect(app.rebuild('till')).rejects.toMatchObject(REFUSED);
      if (kind === 'table') await expect(app.catchUp({ dev: true })).rejects.toMatchObject(REFUSED);
      expect(await cents()).toEqual([1, 2]);
      expect((await app.readiness()).problems.map(({ reason }) => reason)).not.toContain('refused');
      await app.rebuild('till', { tenantId: 'acme', acceptLoss: true });
      expect(await cents()).toEqual([10, undefined]);
    },
  );

  test('of a table is refused if its rollup would leave out rows that it counts', async () => {
    const { old, release } = await deployed(rollupOverReleasedTable);
    const next = await release({ version: 2, cents: ({ cents }) => (cents === 2 ? -1 : cents) });
    await expect(next.app.catchUp()).rejects.toMatchObject(REFUSED);
    expect(await old.cents()).toEqual([1, 2]);
    await next.app.rebuild('payments', { acceptLoss: true });
    expect(await next.cents()).toEqual([1, undefined]);
  });
});
