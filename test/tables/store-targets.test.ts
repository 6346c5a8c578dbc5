import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';
import { z } from 'zod';
import { engineOf } from '../../src/app.js';
import { redisStore } from '../../src/connectors/redis/index.js';
import {
  clear,
  column,
  defineEvent,
  defineTable,
  fullState,
  group,
  memoryStore,
  open,
  type RowStore,
  tombstone,
} from '../../src/index.js';
import { rowStoreConformance } from '../../src/interfaces/conformance/index.js';
import { eachDatabase, onSqlite } from '../support/databases.js';
import { type RedisServer, startRedis } from '../support/redis.js';
import { requireProgram } from '../support/require-program.js';
import { gate } from '../views/fixtures.js';
import { board, openApp, rowsOf, saved, TaskDeleted, TaskSaved } from './taskboard.js';

const program = requireProgram('redis-server');
let redis: RedisServer;
beforeAll(async () => {
  if (program) redis = await startRedis(program);
});
afterAll(() => redis?.kill());

const tasksAt = (version: number) =>
  defineTable('cache.tasks', {
    version,
    store: 'cache',
    key: { taskId: column.text() },
    groups: {
      task: group({
        version: 'version',
        owns: { title: column.text() },
        on: [
          fullState(TaskSaved, (e) => ({ title: version === 1 ? e.title : e.title.toUpperCase() })),
          tombstone(TaskDeleted),
        ],
      }),
    },
  });
const tasks = tasksAt(1);

const [Put, Gone, Noted, Cleared, Banned] = ['set', 'gone', 'noted', 'cleared', 'banned'].map((name) =>
  defineEvent(`item.${name}.v1`, z.object({ shelf: z.string(), slot: z.int(), version: z.int(), n: z.int() })),
) as any[];
const items = (name: string, store?: string) =>
  defineTable(name, {
    ...(store && { store }),
    key: { shelf: column.text(), slot: column.integer() },
    times: { created: 'createdAt', changed: 'changedAt' },
    groups: {
      item: group({
        version: 'version',
        owns: { big: column.bigint(), at: column.timestamp(), extra: column.json() },
        insertOnly: { first: column.integer() },
        on: [
          fullState(Put, ({ n }: any) => ({ big: 2n ** 60n + BigInt(n), at: new Date(n), extra: { n }, first: n })),
          tombstone(Gone),
        ],
      } as any),
      note: group({
        version: 'version',
        owns: { note: column.text() },
        on: [fullState(Noted, ({ n }: any) => ({ note: `00${n}` })), clear(Cleared), tombstone(Banned)],
      } as any),
    },
  } as any);

function suite(newStore: () => RowStore) {
  describe('its driver', () => {
    let store: RowStore;
    afterAll(() => store?.close?.());
    for (const { name, run } of rowStoreConformance(() => (store ??= newStore()))) it(name, run);
  });

  eachDatabase('a table', (database) => {
    it('has the rows of the same table in the database, at any batch size and after a rebuild', async () => {
      const [inSql, inStore] = [items('items.sql'), items('items.store', 'cache')];
      const small = fc.integer({ min: 0, max: 4 });
      const data = fc.record({
        shelf: fc.constantFrom('a', 'a ', 'é'),
        slot: fc.constantFrom(-1, 2, 10),
        version: small,
        n: fc.nat(99),
      });
      const event = fc.tuple(fc.constantFrom(Put, Put, Put, Put, Gone, Noted, Noted, Cleared, Banned), data, small);
      for (const batchSize of [2, 1000]) {
        const app = await openApp(database, { tables: [inSql, inStore], stores: { cache: newStore() }, batchSize });
        for (const [seed, tenant] of ['a_b', 'aXb'].entries()) {
          const drawn = fc.sample(event, { seed: seed + batchSize, numRuns: 50 });
          await app
            .tenant(tenant)
            .append(drawn.map(([make, each, time]) => make(each, { occurredAt: new Date(time * 1000) })));
        }
        for (const tenant of ['a_b', 'aXb']) {
          const expected = await rowsOf(app, inSql, tenant);
          expect(expected.length).toBeGreaterThan(1);
          expect(await rowsOf(app, inStore, tenant)).toEqual(expected);
          await app.rebuild(inStore.name);
          expect(await rowsOf(app, inStore, tenant)).toEqual(expected);
        }
      }
    });

    it('ends a page of wide rows early, and counts them all', async () => {
      const store = newStore();
      const app = await openApp(database, { tables: [tasks], stores: { cache: store } });
      const acme = app.tenant('acme');
      const title = 'x'.repeat(900_000);
      await acme.append(Array.from({ length: 22 }, (_, n) => saved(`t${n}`, 1, title)));
      await app.catchUp();
      const first = await acme.table(tasks).query();
      const second = await acme.table(tasks).query({ cursor: first.nextCursor });
      expect([first.rows.length, second.rows.length, second.nextCursor]).toEqual([18, 4, undefined]);
      expect(await acme.table(tasks).count()).toBe(22);
    });

    it('reads its writes, in pages and by a filter, and hides what is deleted', async () => {
      const app = await openApp(database, { tables: [tasks], stores: { cache: newStore() } });
      await app.start();
      const acme = app.tenant('acme');
      const table = acme.table(tasks);
      const events = [saved('t1'), saved('t2'), saved('t3', 2), saved('t4'), TaskDeleted({ taskId: 't2', version: 1 })];
      const { token } = await acme.append(events);
      const first = await table.query({ token, waitMs: 20_000, limit: 2 });
      expect(first).toMatchObject({ stale: false, rows: [{ taskId: 't1' }, { taskId: 't3' }] });
      expect(await table.query({ limit: 1, cursor: first.nextCursor })).toMatchObject({
        rows: [{ taskId: 't4' }],
        nextCursor: undefined,
      });
      expect(await table.get({ taskId: 't3' })).toEqual({ taskId: 't3', title: 'v2' });
      expect(await table.get({ taskId: 't2' })).toBeUndefined();
      expect(await table.count({ where: { title: 'v1' } })).toBe(2);
      // The command line and the console spell their filters out.
      const spelt = [{ eq: 'v1' }, { isNull: true }, { isNull: false }, { eq: 'v2', isNull: false }, null];
      expect(await Promise.all(spelt.map((title) => table.count({ where: { title } })))).toEqual([2, 0, 3, 1, 0]);
      expect(await app.tenant('globex').table(tasks).count()).toBe(0);
      await expect(app.verify(tasks.name)).rejects.toMatchObject({ code: 'UNSUPPORTED' });
      for (const options of [{ orderBy: 'title' }, { total: true }, { cursor: 'x' }])
        await expect(table.query(options as any)).rejects.toMatchObject({ code: 'INVALID_QUERY' });
    });
  });
}

describe('in memory', () => suite(memoryStore));
describe.skipIf(!program)('in Redis', () => suite(() => redisStore({ url: redis.url })));

eachDatabase('a table in memory', (database) => {
  it('is filled again after a restart, and is not served as empty meanwhile', async () => {
    const path = await database.create();
    const before = await openApp(path, { tables: [tasks], stores: { cache: memoryStore() } });
    await before.tenant('acme').append([saved('t1')]);
    await before.catchUp();
    await before.close();
    const app = await openApp(path, { tables: [tasks], stores: { cache: memoryStore() } });
    await expect(app.tenant('acme').table(tasks).count()).rejects.toMatchObject({ code: 'TABLE_NOT_READY' });
    expect(await rowsOf(app, tasks)).toEqual([{ taskId: 't1', title: 'v1' }]);
  });

  it('has the write of a token, though a read from before a swap finds the earlier rows meanwhile', async () => {
    // The earlier rows stay, as they do until the process that swapped has removed them.
    const cache = Object.assign(memoryStore(), { drop: async () => {} });
    const config = { tables: [tasks], stores: { cache } };
    const path = await database.create();
    const [worker, reader] = [await openApp(path, config), await openApp(path, config)];
    await worker.tenant('acme').append([saved('t1')]);
    await worker.catchUp();

    const [model] = engineOf(reader).tables.targets.models;
    const [found, resumed] = [gate(), gate()];
    const space = model.space.bind(model);
    vi.spyOn(model, 'space').mockImplementationOnce(async (generation) => {
      const earlier = await space(generation);
      found.open();
      return resumed.opened.then(() => earlier);
    });
    const acme = reader.tenant('acme');
    const slow = acme.table(tasks).count();
    await found.opened;
    await worker.rebuild(tasks.name);
    const { token } = await worker.tenant('acme').append([saved('t2')]);
    await worker.catchUp();
    await acme.waitFor(token, [tasks]);
    resumed.open();
    await slow;
    expect(await acme.table(tasks).get({ taskId: 't2' })).toMatchObject({ taskId: 't2' });
  });
});

describe.skipIf(!program)('a real Redis', () => {
  onSqlite('behind a table', (database) => {
    const opened = (path: any, prefix: string, table = tasks) =>
      openApp(path, { tables: [table, board], stores: { cache: redisStore({ url: redis.url, prefix }) } });

    it('parks nothing while it is down, and gets back the writes that a crash lost', async () => {
      const app = await opened(database, 'crash:');
      const acme = app.tenant('acme');
      await acme.append([saved('t1')]);
      await app.catchUp();
      await redis.call('save');
      await acme.append([saved('t2'), TaskDeleted({ taskId: 't1', version: 2 })]);
      await app.catchUp();
      await redis.kill();

      await acme.append([saved('t3')]);
      await expect(app.catchUp()).rejects.toMatchObject({ code: 'STORE_UNAVAILABLE' });
      await app.catchUp({ names: [board.name] });
      await redis.start();
      await expect(acme.table(tasks).get({ taskId: 't1' })).rejects.toMatchObject({ code: 'TABLE_NOT_READY' });
      await app.start();
      const keys = async () => (await acme.table(tasks).query()).rows.map(({ taskId }) => taskId);
      await expect.poll(keys, { timeout: 20_000 }).toEqual(['t2', 't3']);
      expect((await app.deadLetters.list()).deadLetters).toEqual([]);
    });

    it('keeps nothing of an erased event', async () => {
      const app = await opened(database, 'erase:');
      const acme = app.tenant('acme');
      const secret = { taskId: 't1', projectId: 'p1', title: 'secret', version: 2 };
      await acme.append([saved('t1'), TaskSaved(secret, { identifiers: { customer: 'c7' } })]);
      await app.catchUp();
      const held = async () =>
        JSON.stringify(
          await Promise.all(
            (await redis.call('keys', 'erase:*:row:*')).map((name: string) => redis.call('hvals', name)),
          ),
        );
      expect(await held()).toContain('secret');
      expect(await acme.erase({ identifiers: { customer: 'c7' } })).toMatchObject({ complete: true });
      expect(await held()).not.toContain('secret');
      expect(await acme.table(tasks).get({ taskId: 't1' })).toEqual({ taskId: 't1', title: 'v1' });
    });

    it('keeps nothing of an older version, nor of what was reset', async () => {
      const path = await database.create();
      const held = async (): Promise<string[]> => redis.call('keys', 'tidy\\[1\\]:*');
      const old = await opened(path, 'tidy[1]:');
      await old.tenant('acme').append([saved('t1')]);
      await old.catchUp();
      const before = await held();
      const app = await opened(path, 'tidy[1]:', tasksAt(2));
      expect(await rowsOf(app, tasks)).toEqual([{ taskId: 't1', title: 'V1' }]);
      const after = await held();
      // The counter, and a hash and an index each for the row and for the log's position.
      expect([after.length, after.filter((name) => before.includes(name))]).toEqual([5, []]);
      await expect(old.tenant('acme').table(tasks).count()).rejects.toMatchObject({ code: 'TABLE_NOT_READY' });

      await app.reset();
      expect(await held()).toEqual([]);
      await app.tenant('acme').append([saved('t2')]);
      expect(await rowsOf(app, tasks)).toEqual([{ taskId: 't2', title: 'V1' }]);
    });
  });

  it('is refused when it would evict rows, and no error shows its password', async () => {
    await redis.call('config', 'set', 'maxmemory', '1gb', 'maxmemory-policy', 'allkeys-lru');
    await expect(redisStore({ url: redis.url }).mark('s')).rejects.toThrow('noeviction');
    await redis.call('config', 'set', 'maxmemory', '0');
    const error = await redisStore({ url: redis.url.replace('//', '//nobody:hunter2@') })
      .mark('s')
      .catch((thrown) => thrown);
    expect(error.code).toBe('STORE_UNAVAILABLE');
    expect((await import('node:util')).inspect(error, { depth: 9 })).not.toContain('hunter2');
  });
});

it('refuses deltas, lookups and indexes in a store, and a store that the config lacks', async () => {
  const { key, groups, indexes } = board;
  expect(() => defineTable('cache.board', { key, groups, indexes, store: 'cache' } as any)).toThrow(
    expect.objectContaining({
      faults: ['UNSAFE_DELTA', 'NEEDS_DATABASE', 'NEEDS_DATABASE'].map((code) => expect.objectContaining({ code })),
    }),
  );
  await expect(open({ database: ':memory:', tables: [tasks] })).rejects.toMatchObject({
    faults: [{ code: 'UNKNOWN_STORE' }],
  });
});
