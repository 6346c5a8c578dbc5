import { expect, it, onTestFinished, vi } from 'vitest';
import { engineOf } from '../../src/app.js';
import { DatabaseError } from '../../src/db/database-error.js';
import { sweep } from '../../src/read-models/tables/live/change-log.js';
import { eachDatabase, onPostgres } from '../support/databases.js';
import { eachLossyDatabase } from '../support/failover.js';
import { startPgBouncer } from '../support/pgbouncer.js';
import { queryOnce } from '../support/postgres.js';
import { requireProgram } from '../support/require-program.js';
import {
  CardDeleted,
  card,
  cards,
  cardsOf,
  follow,
  ListSaved,
  lists,
  liveOf,
  load,
  openCards,
  owned,
  settle,
} from './cards.js';

const entriesOf = (app: any) => engineOf(app).db.all(engineOf(app).db.sql.selectFrom('diascope_changes').selectAll());

eachDatabase('a watch', (database) => {
  const start = async (config = {}) => openCards(await database.create(), config);

  it('works changes out without a query, and shares that with equal watches', async () => {
    const { app, acme, write } = await start();
    await write(card('a'), card('b'));
    const [first, second] = [1, 2].map(() => follow(acme.table(cards), { where: { listId: 'l1' }, total: true }));
    const other = follow(acme.table(cards), { where: { listId: 'l2' }, facets: ['points'] });
    await first!.shows('a', 'b');
    await settle(app);
    const { queryCount } = liveOf(app);
    await write(card('c'), CardDeleted({ cardId: 'a' }));
    await second!.shows('b', 'c');
    expect(second!.results.map(({ total }) => total)).toEqual([2, 2]);
    expect(second!.results[1].rows[0]).toBe(first!.results[0].rows[1]);
    expect(liveOf(app)).toMatchObject({ queryCount, size: 2 });
    expect(other.results).toHaveLength(1);
    await Promise.all([first!.stop(), second!.stop(), other.stop()]);
    expect([liveOf(app).size, liveOf(app).watches.size]).toEqual([0, 0]);
  });

  it('with an include or facets queries again only for a change that can reach its page', async () => {
    const { app, acme, write } = await start();
    await write(card('a'), card('b'), card('c'));
    const [including, faceted] = [{ include: ['list'] }, { facets: ['points'] }].map((options) =>
      follow(acme.table(cards), { ...options, limit: 1 }),
    );
    await settle(app, 'lists');
    async function cost(...events: unknown[]) {
      await settle(app);
      const { queryCount } = liveOf(app);
      await write(...events);
      await settle(app);
      return liveOf(app).queryCount - queryCount;
    }
    expect(await cost(card('c', { title: 'renamed' }))).toBe(0);
    expect(await cost(card('c', { points: 2 }))).toBe(1);
    expect(await cost(card('d'))).toBe(1);
    await faceted!.last().toEqual(await acme.table(cards).query({ facets: ['points'], limit: 1 }));
    await write(...['b', 'c', 'd'].map((cardId) => CardDeleted({ cardId })));
    await including!.last().toMatchObject({ rows: [{ title: 'a' }], nextCursor: undefined });
  });

  it('gives a slow reader the current result, and ends when the app closes', async () => {
    const { app, acme, write } = await start();
    const slow = acme.table(cards).watch();
    expect((await slow.next()).value).toEqual({ rows: [], nextCursor: undefined, stale: false });
    const quick = follow(acme.table(cards));
    for (const title of ['x', 'y', 'z']) await write(card('a', { title }));
    await quick.shows('z');
    expect((await slow.next()).value?.rows).toMatchObject([{ title: 'z' }]);
    const next = slow.next();
    await app.close();
    expect(await next).toEqual({ done: true, value: undefined });
    expect(await quick.ended).toBeUndefined();
  });

  it("is stale until it has its token's write", async () => {
    const { app, acme } = await start();
    const { token } = await acme.append([card('a', { listId: 'l2' })]);
    const watch = follow(acme.table(cards), { where: { listId: 'l1' }, token, waitMs: 0 });
    await watch.last().toMatchObject({ stale: true });
    await app.catchUp();
    await watch.last().toMatchObject({ stale: false });
  });

  it('refuses what a query refuses, and a cursor', async () => {
    const { acme } = await start();
    for (const options of [{ cursor: 'x' }, { where: { nope: 1 } }, { limit: 0 }])
      await expect(
        acme
          .table(cards)
          .watch(options as any)
          .next(),
      ).rejects.toMatchObject({ code: 'INVALID_QUERY' });
    const hidden = acme.as({ id: 'u', type: 'user', rules: { cards: { hide: ['title'] } } } as any).table(cards);
    await expect(hidden.watch({ orderBy: 'title' }).next()).rejects.toMatchObject({ code: 'INVALID_QUERY' });
  });

  it('asks its access rule again within a minute', async () => {
    let rule: any = true;
    const ruled = cardsOf(1, undefined, () => rule);
    const { app, acme, write } = await start({ tables: [lists, ruled] });
    await write(card('a'), card('b', { listId: 'l2' }));
    const watch = follow(acme.as({ id: 'u', type: 'user' }).table(ruled));
    await watch.shows('a', 'b');
    await settle(app);
    rule = { where: { listId: 'l1' } };
    const now = performance.now.bind(performance);
    const clock = vi.spyOn(performance, 'now').mockImplementation(() => now() + 60_000);
    onTestFinished(() => clock.mockRestore());
    await write(card('c', { listId: 'l2' }));
    await watch.shows('a');
    expect(watch.results).toHaveLength(2);
    expect(watch.results[1].rows[0]).toBe(watch.results[0].rows[0]);
  });

  it('does not lag after one query that was held up for long', async () => {
    const { app, acme, write } = await start();
    await write(card('a'));
    const { db } = engineOf(app);
    const [now, timedRows] = [performance.now.bind(performance), db.timedRows.bind(db)];
    const clock = vi.spyOn(performance, 'now');
    onTestFinished(() => clock.mockRestore());
    vi.spyOn(db, 'timedRows').mockImplementationOnce((...query) => {
      clock.mockImplementation(() => now() + 3_600_000);
      return timedRows(...query);
    });
    const watch = follow(acme.table(cards));
    await watch.shows('a');
    await write(card('b'));
    await watch.shows('a', 'b');
  });

  it('gives only its last rows, as stale, while an outage fails its access rule', async () => {
    let isDown = false;
    const ruled = cardsOf(1, undefined, () => {
      if (isDown) throw new DatabaseError('DATABASE_UNAVAILABLE', 'down');
      return true;
    });
    const { app, acme, write } = await start({ tables: [lists, ruled] });
    await write(card('a'));
    const watch = follow(acme.as({ id: 'u', type: 'user' }).table(ruled));
    await watch.shows('a');
    await settle(app);
    isDown = true;
    const now = performance.now.bind(performance);
    const clock = vi.spyOn(performance, 'now').mockImplementation(() => now() + 60_000);
    onTestFinished(() => clock.mockRestore());
    await write(card('b'));
    await watch.last().toMatchObject({ stale: true, rows: [{ title: 'a' }] });
    isDown = false;
    await watch.last().toMatchObject({ stale: false, rows: [{ title: 'a' }, { title: 'b' }] });
  });

  it('follows a batch too large to pass on, a swap to another version and a reset', async () => {
    const location = await database.create();
    const old = await openCards(location, { tables: [lists, cards] });
    const watch = follow(old.acme.table(cards), { limit: 1, total: true });
    await settle(old.app);
    await old.write(...Array.from({ length: 600 }, (_, n) => card(`c${n}`)));
    await watch.last().toMatchObject({ total: 600 });
    const next = await openCards(location, { tables: [lists, cardsOf(2, (title) => title.toUpperCase())] });
    await next.app.migrate();
    await watch.shows('C0');
    await next.write(card('b'));
    await watch.shows('B');
    await next.app.reset();
    await watch.shows();
    await next.write(card('d'));
    await watch.shows('D');
  });

  it('loses erased rows, of which the change log keeps nothing', async () => {
    const { app, acme, write } = await start();
    const watches = [cards, owned].map((table) => follow(acme.table(table as any)));
    const totals = follow(acme.table(load));
    await settle(app);
    await write(
      card('a'),
      { ...card('secret'), identifiers: { person: 'p1' } },
      ListSaved({ listId: 'l1', owner: 'ann' }),
    );
    for (const watch of watches) await watch.shows('a', 'secret');
    expect(JSON.stringify(await entriesOf(app))).toContain('secret');
    expect(await acme.erase({ identifiers: { person: 'p1' } })).toMatchObject({ complete: true });
    expect(JSON.stringify(await entriesOf(app))).not.toContain('secret');
    for (const watch of watches) await watch.shows('a');
    await totals.last().toMatchObject({ rows: [{ cards: 1 }] });
    await acme.erase({ all: true });
    for (const watch of watches) await watch.shows();
  });

  it('ends when its tenant moves away', async () => {
    const [east, west] = [await start(), await start()];
    await east.write(card('a'));
    const watch = follow(east.acme.table(cards));
    await watch.shows('a');
    await east.app.moveTenant('acme', { to: west.app });
    expect(await watch.ended).toMatchObject({ code: 'TENANT_MOVED' });
  });

  it('ends when its tenant moves away, though it had no rows', async () => {
    const [east, west] = [await start(), await start()];
    await east.write(card('a'));
    const watch = follow(east.acme.table(cards), { where: { listId: 'none' } });
    await settle(east.app);
    await east.app.moveTenant('acme', { to: west.app });
    expect(await watch.ended).toMatchObject({ code: 'TENANT_MOVED' });
  });

  it('has changes recorded only while it lasts, and only for a short time', async () => {
    const { app, acme, write } = await start();
    const { db } = engineOf(app);
    await write(card('a'));
    expect(await entriesOf(app)).toEqual([]);
    const watch = follow(acme.table(cards));
    await settle(app);
    await write(card('b'));
    await watch.shows('a', 'b');

    await db.run(db.sql.updateTable('diascope_changes').set({ time: 0 }));
    await sweep(db);
    expect((await entriesOf(app)).map(({ changes }) => changes)).toEqual(Array(16).fill(null));
    const expire = () => db.run(db.sql.updateTable('diascope_watched').set({ expires_at: 0 })).then(() => sweep(db));
    // A process that was frozen for longer than its registration finds that out.
    await expire();
    await write(card('c'));
    await watch.shows('a', 'b', 'c');

    await settle(app);
    await watch.stop();
    await expire();
    await write(card('d'));
    expect(await entriesOf(app)).toEqual([]);
  });
});

onPostgres('a watch', (database) => {
  it.skipIf(!requireProgram('pgbouncer'))(
    'follows another process behind PgBouncer, across lost connections',
    async () => {
      const location = await database.create();
      const writer = await openCards(location);
      const pooler = await startPgBouncer(location);
      onTestFinished(() => pooler.stop());
      const watch = follow((await openCards(pooler.url)).acme.table(cards));
      await watch.shows();
      await writer.write(card('a'));
      await watch.shows('a');
      await queryOnce(
        location,
        'select pg_terminate_backend(pid, 5000) from pg_stat_activity where datname = current_database() and pid <> pg_backend_pid()',
      );
      await vi.waitFor(() => writer.write(card('b')));
      await watch.shows('a', 'b');
    },
  );
});

eachLossyDatabase('a watch', (create) => {
  it('drops what the database has lost, even its own registration, and goes on', async () => {
    const { database, copy, goBack } = await create();
    const { app, acme, write } = await openCards(database);
    await write(card('a'));
    await copy();
    const watch = follow(acme.table(cards));
    await settle(app);
    await write(card('lost'));
    await watch.shows('a', 'lost');
    await goBack();
    await watch.shows('a');
    await vi.waitFor(() => write(card('b')), 10_000);
    await watch.shows('a', 'b');
  }, 60_000);
});
