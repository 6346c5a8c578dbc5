import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { connect, openDriver } from '../../src/db/connect.js';
import { FORMAT_VERSION } from '../../src/db/format/upgrades.js';
import * as diascope from '../../src/index.js';
import { migrationSql } from '../../src/store/migration-sql.js';
import { eachDatabase, onPostgres, onSqlite } from '../support/databases.js';
import { plainSql } from '../support/plain-sql.js';
import { queryOnce } from '../support/postgres.js';
import { scratchDirectory } from '../support/scratch-directory.js';
import { openApp } from '../tables/taskboard.js';
import { defineShop } from './format-1/shop.js';
import { oldBackup, oldStore, schemaOf, seen } from './old-store.js';

// The stores' tokens expire, so it is always a minute after they were made.
beforeEach(() => void vi.useFakeTimers({ toFake: ['Date'], now: seen.madeAt + 60_000, shouldAdvanceTime: true }));
afterEach(() => void vi.useRealTimers());

async function openShop(target: string) {
  const shop = defineShop(diascope);
  const app = await openApp(target, shop.config);
  const sent = () => shop.received.splice(0).map(({ record }: any) => record.source_id);
  return { ...shop, app, sent, acme: app.tenant('acme') };
}

async function expectWhole({ app, read }: Awaited<ReturnType<typeof openShop>>, before: any) {
  expect(await read(app, 'acme')).toEqual(before.acme);
  expect(await read(app, 'globex')).toEqual(before.globex);
  expect((await app.deadLetters.list()).deadLetters.map(({ name, code }) => `${name} ${code}`)).toEqual(before.letters);
}

const formatOf = async (target: string, table = 'diascope_store') =>
  Number((await plainSql(target, `select format from ${table}`))[0].format);

eachDatabase('a store of format 1', (database) => {
  const before = seen[database.kind];

  it('opens whole under the same config, builds nothing again and resends nothing', async () => {
    const target = await oldStore(database);
    const generations = () => plainSql(target, 'select id, state from diascope_generations order by id');
    const built = await generations();
    const shop = await openShop(target);
    // A snapshot of format 1 has no fingerprint of its reducers, and so is replayed once.
    expect(await shop.project(shop.app, 'acme')).toMatchObject({ source: 'cold' });
    expect(await shop.project(shop.app, 'acme')).toMatchObject({ source: 'incremental', eventsApplied: 0 });
    await expectWhole(shop, before);

    await shop.app.catchUp();
    await shop.app.feeds.backfill('crm');
    await shop.app.catchUp();
    await expectWhole(shop, before);
    expect(shop.sent()).toEqual(['waiting']);
    expect(await generations()).toEqual(built);
    expect(await formatOf(target)).toBe(FORMAT_VERSION);
  });

  it('keeps a read model paused until it is resumed', async () => {
    const target = await oldStore(database);
    await plainSql(target, "update diascope_generations set paused = 1 where name = 'shop.customers' returning id");
    const { app } = await openShop(target);
    const paused = async () => (await app.status()).readModels.filter(({ state }) => state === 'paused');
    expect(await paused()).toMatchObject([{ name: 'shop.customers' }]);
    expect((await app.status()).intakes.filter((intake) => intake.paused)).toEqual([]);
    await app.resume('shop.customers');
    expect(await paused()).toEqual([]);
  });

  it('honours the cursors, conditions and ids that were given out before, and takes the tokens for expired', async () => {
    const { app, acme, tables, events } = await openShop(await oldStore(database));
    await app.catchUp();
    const page = await acme
      .table(tables.orders)
      .query({ orderBy: 'total', cursor: before.cursor, token: before.token });
    expect(page).toMatchObject({ stale: true, rows: [{ orderId: 'o0' }, { orderId: 'o1' }] });
    const waited = app.tenant('initech').table(tables.orders);
    expect(await waited.get({ orderId: 'waiting' })).toMatchObject({ total: '1.00' });
    await expect(waited.get({ orderId: 'waiting' }, { token: before.outboxToken })).rejects.toMatchObject({
      code: 'STALE_READ',
    });

    const rename = () => events.CustomerSaved({ customerId: 'c2', name: 'Bo', changedAt: '2026-02-01T00:00:00Z' });
    await acme.append([rename()], { conditions: [before.condition] });
    await expect(acme.append([rename()], { conditions: [before.condition] })).rejects.toThrow(
      diascope.ConditionFailedError,
    );
    const [sequence, id, type, payload] = before.acme.events.find(([, id]: string[]) => id === 'saved-o1');
    expect((await acme.append([{ id, type, payload }])).events).toMatchObject([{ sequence }]);
  });

  it('folds new events into its old rows as a rebuild does', async () => {
    const { app, acme, tables, events, sent, read } = await openShop(await oldStore(database));
    await app.catchUp();
    sent();
    const payloadOf = (wanted: string) => JSON.parse(before.acme.events.find(([, id]: string[]) => id === wanted)[3]);
    const stored = payloadOf('saved-o2');
    await acme.append([
      events.OrderSaved(stored),
      events.CustomerSaved({ customerId: 'c1', name: 'Too early', changedAt: '2026-01-02T03:04:05.677Z' }),
      events.CustomerSaved({ customerId: 'c2', name: 'Bo', changedAt: '2026-01-01T00:00:00.001Z' }),
      events.OrderViewed({ orderId: 'o1', seconds: 1 }),
      events.OrderSaved(payloadOf('saved-o4')),
      events.OrderSaved({ ...stored, status: 'paid', version: 2 }),
    ]);
    await app.catchUp();
    expect(sent()).toEqual(['o2']);
    const after = await read(app, 'acme');
    expect(after['shop.orders']).toMatchObject([
      { orderId: 'o0', customerName: 'Ada' },
      { orderId: 'o1', seconds: 8 },
      { orderId: 'o2', customerName: 'Bo', status: 'paid' },
    ]);
    expect(after['shop.revenue']).toMatchObject([{ total: '27.27' }, { total: '109.99' }]);
    expect((await app.deadLetters.list({ name: 'shop.orders' })).deadLetters).toHaveLength(1);

    for (const { name } of [tables.customers, tables.orders, tables.lines]) {
      expect(await app.verify(name)).toMatchObject({ differing: 0 });
    }
    for (const name of [...Object.values<any>(tables).map(({ name }) => name), 'shop.accounts'])
      await app.rebuild(name);
    await app.catchUp();
    expect(await read(app, 'acme')).toEqual(after);
    expect(sent()).toEqual([]);
  });

  it('erases what it stored before', async () => {
    const { app, acme, read, sent } = await openShop(await oldStore(database));
    await app.catchUp();
    sent();
    await acme.erase({ identifiers: { customerId: 'c1' } });
    await app.catchUp();
    expect(JSON.stringify(await read(app, 'acme'))).not.toMatch(/Ada|100\.00/);
    expect(sent()).toContain('o1');
    expect(await read(app, 'globex')).toEqual(before.globex);
  });

  it('gets the schema of a new store, once, from racing processes', async () => {
    const target = await oldStore(database);
    await Promise.all([1, 2, 3].map(() => openShop(target)));
    const made = await database.create();
    await (await openShop(made)).app.rebuild('shop.customers');
    expect(await schemaOf(target)).toEqual(await schemaOf(made));
  });

  it('is upgraded just as well by the SQL that is printed for it', async () => {
    const [printed, opened] = [await oldStore(database), await oldStore(database)];
    const db = await openDriver(printed);
    const script = (await migrationSql(db, []).finally(() => db.close())).statements.join(';\n');
    expect(await formatOf(printed)).toBe(1);
    if (database.kind === 'sqlite') new Sqlite(printed).exec(script).close();
    else await queryOnce(printed, script);
    expect(await formatOf(printed)).toBe(FORMAT_VERSION);
    await (await connect(opened)).close();
    expect(await schemaOf(printed)).toEqual(await schemaOf(opened));
    await expectWhole(await openShop(printed), before);
  });

  it('is left as it was by an upgrade that fails', async () => {
    const target = await oldStore(database);
    if (database.kind === 'sqlite') {
      await plainSql(
        target,
        "create trigger refuse before update on diascope_store begin select raise(abort, 'no'); end",
      );
    } else await plainSql(target, 'alter table diascope_store add check (format = 1)');
    const schema = await schemaOf(target);
    await expect(connect(target)).rejects.toMatchObject({ code: 'DATA_REFUSED' });
    expect(await schemaOf(target)).toEqual(schema);
  });

  it('is restored whole from a backup of format 1', async () => {
    const shop = await openShop(await database.create());
    await shop.app.restore(oldBackup());
    await shop.app.catchUp();
    await expectWhole(shop, seen.sqlite);
    // A restore sends every record again, and the tombstone of o4, which only the ledger knows of.
    expect(shop.sent().sort()).toEqual(['o0', 'o1', 'o1', 'o4', 'waiting']);
  });
});

onSqlite('a store of format 1', (database) => {
  it('brings its backup up to date, which restores at every step', async () => {
    const file = oldBackup();
    const { app, acme, events, read } = await openShop(await oldStore(database));
    await acme.append(Array.from({ length: 3000 }, () => events.OrderViewed({ orderId: 'o1', seconds: 1 })));
    await app.catchUp();
    const restored = async () => {
      const shop = await openShop(await database.create());
      await shop.app.restore(file);
      await shop.app.catchUp();
      return shop;
    };

    const stop = new AbortController();
    await expect(app.backup(file, { signal: stop.signal, onProgress: () => stop.abort() })).rejects.toThrow(/abort/);
    await expectWhole(await restored(), seen.sqlite);

    await app.backup(file);
    expect(await read((await restored()).app, 'acme')).toEqual(await read(app, 'acme'));
    expect(await formatOf(file, 'diascope_backup')).toBe(FORMAT_VERSION);
    const fresh = join(scratchDirectory(), 'new.backup');
    await app.backup(fresh);
    expect(await schemaOf(file)).toEqual(await schemaOf(fresh));
  });

  it('gets views that show decimals as numbers, and keeps the triggers and views built on them', async () => {
    const target = await oldStore(database);
    await plainSql(
      target,
      "create view dearest as select max(total) as total from shop_orders where tenant_id = 'acme'",
    );
    await plainSql(
      target,
      "create trigger kept instead of delete on shop_orders begin select raise(abort, 'kept'); end",
    );
    await (await connect(target)).close();
    expect(await plainSql(target, 'select * from dearest')).toEqual([{ total: 100 }]);
    expect(await plainSql(target, 'select total, total_exact from shop_revenue where total > 50')).toEqual([
      { total: 100, total_exact: '100.00' },
    ]);
    await expect(plainSql(target, 'delete from shop_orders')).rejects.toThrow('kept');
  });
});

onPostgres('a store of format 1', (database) => {
  it('is upgraded under a publication of all tables, and its events are not rewritten', async () => {
    const target = await oldStore(database);
    await queryOnce(target, 'create publication everything for all tables');
    const rows = () =>
      plainSql(target, "select pg_relation_filenode('diascope_events'), ctid, xmin from diascope_events");
    const stored = await rows();
    await (await connect(target)).close();
    expect(await rows()).toEqual(stored);
    await expectWhole(await openShop(target), seen.postgres);
  });
});
