import { expect, it, vi } from 'vitest';
import { z } from 'zod';
import { column, defineDomain, sqlTable } from '../../src/index.js';
import { eachDatabase } from '../support/databases.js';
import { openApp } from '../tables/taskboard.js';
import { collector, connectApplication, createItems, itemRows, items, PATIENTLY } from './fixtures.js';

const add = (id: number | string, sku: string, stamp: string | null, updated: string | null = null) =>
  `insert into items (id, sku, title, content_changed_at, updated_at) values (${id}, '${sku}', 'x', ${stamp && `'${stamp}'`}, ${updated && `'${updated}'`});`;

eachDatabase("a feed of the application's table", (database) => {
  async function setUp(feed: any = {}) {
    const own = await createItems(database);
    const sink = collector([items], { feed });
    const app = await openApp(own.url, { feeds: [sink.feed] });
    async function write(sql: string) {
      await own.run(sql);
      await app.catchUp();
    }
    const arrives = (...skus: string[]) =>
      vi.waitFor(
        () => expect(sink.got.map(({ record }) => record.source_id)).toEqual(expect.arrayContaining(skus)),
        PATIENTLY,
      );
    return { own, sink, app, write, arrives };
  }

  it('finds, without a walk, stamps that differ in microseconds, a missing signal, a late row and one behind a future stamp', async () => {
    const { own, sink, app, arrives } = await setUp({ pollMs: 20 });
    await app.catchUp();
    await app.start();
    await own.run(add(2, 'a', '2021-01-01T10:00:00.000001Z') + add(1, 'b', '2021-01-01T10:00:00.000002Z'));
    await own.run(add(3, 'c', null, '2021-01-01T10:00:30Z'));
    await arrives('a', 'b', 'c');
    await own.run(add(4, 'late', '2021-01-01T09:59:45Z') + add(5, 'future', '2999-01-01T00:00:00Z'));
    await arrives('late', 'future');
    await own.run(add(6, 'honest', new Date().toISOString()));
    await arrives('honest');
    await app.close();
    expect(sink.got).toHaveLength(6);
    expect(sink.got.find(({ record }) => record.source_id === 'c').changed_at).toBe('2021-01-01T10:00:30.000Z');
  });

  it('follows a table that has only an id and the time of its last write', async () => {
    const own = await connectApplication(database);
    await own.run('create table plain (id integer primary key, sku text, updated_at text)');
    const names = { tenant: null, changedAt: 'updated_at', deletedAt: null };
    const plain = defineDomain('plain', {
      table: sqlTable('plain', { columns: { sku: column.text() }, names }),
      record: z.object({ title: z.string() }),
      project: ({ sku }) => ({ sourceId: sku, title: 'x' }),
    });
    const sink = collector([plain], { feed: { pollMs: 20 } });
    const app = await openApp(own.url, { feeds: [sink.feed] });
    await app.catchUp();
    await app.start();
    await own.run("insert into plain values (1, 'a', '2021-01-01T10:00:00Z')");
    await expect.poll(() => sink.got).toHaveLength(1);
    await own.run('delete from plain');
    await app.catchUp();
    expect(sink.brief()).toEqual(['a=undefined†', 'a=x']);
  });

  it('scans past more rows of one stamp than a page holds', async () => {
    const { own, sink, app } = await setUp({ pollMs: 20 });
    await app.catchUp();
    await own.run(`with recursive n(i) as (select 1 union all select i + 1 from n where i < 1100)
      insert into items (id, tenant_id, sku, content_changed_at) select i, t, 's' || i, '2021-01-01T10:00:00.123456Z'
      from n, (select 'a' as t union all select 'b') tenants`);
    expect((await app.status()).feeds).toMatchObject([{ lag: 2200 }]);
    await app.start();
    await vi.waitFor(async () => expect((await app.status()).feeds).toMatchObject([{ lag: 0 }]), PATIENTLY);
    expect(sink.got).toHaveLength(2200);
  });

  it('finds by its periodic walk a very late row, one without stamps, and a hard delete', async () => {
    const { own, sink, app, write, arrives } = await setUp({ pollMs: 20, walkEveryMs: 50 });
    await write(add(1, 'a', '2021-01-01T10:00:00Z'));
    sink.take();
    await app.start();
    await own.run(`${add(2, 'late', '2001-01-01T00:00:00Z')}${add(3, 'bare', null)} delete from items where id = 1`);
    await arrives('late', 'bare', 'a');
    await app.catchUp();
    expect(sink.brief()).toEqual(['a=undefined†', 'bare=x', 'late=x']);
  });

  it('catches up with whatever is committed, and keeps ids of 64 bits apart', async () => {
    const { sink, write } = await setUp();
    await write(
      add('9007199254740993', 'a', '2021-01-01 10:00:00') + add('9007199254740992', 'b', '2021-01-01 10:00:00'),
    );
    await write(`${add(3, 'late', '2001-01-01T00:00:00Z')} update items set title = null where sku = 'a'`);
    await write("update items set updated_at = '2022-01-01T00:00:00Z'");
    expect(sink.brief()).toEqual(['a=null', 'a=x', 'b=x', 'late=x']);
  });

  it('knows a record by its source identity, whichever rows hold it', async () => {
    const { sink, write } = await setUp();
    await write(add(1, 'a', '2021-01-01T10:00:00Z'));
    sink.take();
    await write(`delete from items; ${add(2, 'a', '2021-01-02T10:00:00Z')}`);
    await write(`${add(3, 'a', '2021-01-03T10:00:00Z')} update items set deleted_at = content_changed_at where id = 3`);
    await write('select 1');
    expect(sink.take()).toEqual([]);
  });

  it('sends the reason of a deletion, and parks a reason without a time until it is mended', async () => {
    const { sink, app, write } = await setUp();
    await write(`${add(1, 'a', '2021-01-01T10:00:00Z')} update items set deletion_reason = 'recalled'`);
    expect(sink.take()).toEqual([]);
    expect((await app.deadLetters.list()).deadLetters).toMatchObject([{ code: 'REASON_WITHOUT_TIME', type: 'items' }]);
    await expect(app.feeds.project({ table: itemRows, tenantId: 'acme', key: 1 })).rejects.toThrow(
      '"recalled", but no deleted_at',
    );
    await write("update items set deleted_at = '2021-01-02T12:00:00+02:00'");
    expect(sink.take()).toMatchObject([
      { record: { title: 'x' }, tombstone: { deleted_at: '2021-01-02T10:00:00.000Z', reason: 'recalled' } },
    ]);
    expect((await app.deadLetters.list()).deadLetters).toEqual([]);
  });

  it('refuses at start-up a table that lacks columns, and takes other names for them', async () => {
    const own = await connectApplication(database);
    await own.run(`create table "My ""things""" (no integer primary key, title text, moved bigint, updated_at bigint, gone bigint, why text);
      insert into "My ""things""" values (1, 'x', 1600000000, 1600000000, null, null)`);
    async function start(name: string, names: any) {
      const table = sqlTable(name, { columns: { title: column.text() }, names });
      const sink = collector([
        defineDomain('things', { table, record: z.object({}), project: ({ title }) => ({ sourceId: title }) }),
      ]);
      const app = await openApp(own.url, { feeds: [sink.feed] });
      await app.start();
      await app.catchUp();
      return sink.take();
    }
    await expect(start('nothing', {})).rejects.toThrow(/MISSING_TABLE/);
    await expect(start('My "things"', { id: 'no' })).rejects.toThrow(
      /tenant_id.*content_changed_at.*deleted_at.*deletion_reason/s,
    );
    const names = { id: 'no', tenant: null, changedAt: 'moved', deletedAt: 'gone', deletionReason: 'why' };
    expect(await start('My "things"', names)).toMatchObject([
      { tenant_id: 'default', changed_at: '2020-09-13T12:26:40.000Z' },
    ]);
  });
});
