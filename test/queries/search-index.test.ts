import { execFileSync } from 'node:child_process';
import { dirname, join } from 'node:path';
import { expect, it, vi } from 'vitest';
import { z } from 'zod';
import { engineOf } from '../../src/app.js';
import {
  type App,
  column,
  defineEvent,
  defineJoin,
  defineTable,
  fullState,
  group,
  tombstone,
} from '../../src/index.js';
import { eachDatabase, onSqlite } from '../support/databases.js';
import { scratchDirectory } from '../support/scratch-directory.js';
import { openApp } from '../tables/taskboard.js';
import { spyOnStatements } from './statements.js';

const Saved = defineEvent('note.saved.v1', z.object({ id: z.int(), title: z.string(), body: z.string() }));
const Deleted = defineEvent('note.deleted.v1', z.object({ id: z.int() }));
const note = (id: number, title: string, body = '') => Saved({ id, title, body });

const notes = (search?: ('title' | 'body')[], version = 1) =>
  defineTable('notes', {
    version,
    key: { id: column.integer() },
    groups: {
      note: group({
        version: 'log',
        owns: { title: column.text(), body: column.text() },
        on: [
          fullState(Saved, ({ title, body }) => ({ title: version > 1 ? `new ${title}` : title, body })),
          tombstone(Deleted),
        ],
      }),
    },
    ...(search && { search }),
  });

const query = (app: App, search: string, options = {}) =>
  app
    .tenant('acme')
    .table(notes())
    .query({ search, ...options });
const find = async (app: App, search: string) => (await query(app, search)).rows.map(({ id }) => id);
const indexesOf = async (app: App) => (await app.status()).readModels.filter(({ kind }) => kind === 'search');

async function write(app: App, ...events: any[]) {
  const result = await app.tenant('acme').append(events);
  await app.catchUp();
  return result;
}

/** In another process, since closing a database's file would release this one's locks. */
function filesWith(path: string, text: string): string[] {
  const script = `const [dir, text] = process.argv.slice(1);
    console.log(JSON.stringify(fs.readdirSync(dir).filter((name) => fs.readFileSync(dir + '/' + name).includes(text))))`;
  return JSON.parse(execFileSync(process.execPath, ['-e', script, dirname(path), text], { encoding: 'utf8' }));
}

eachDatabase('a search index', (database) => {
  it('follows changes, a rebuild, a new version, a reset and a restore', async () => {
    const url = await database.create();
    const app = await openApp(url, { tables: [notes(['title'])] });
    await write(app, note(1, 'red'), note(2, 'red'), note(3, 'red'), note(4, 'red'));
    await write(app, note(1, 'blue'), Deleted({ id: 2 }), note(3, '!'));
    expect([await find(app, 'red'), await find(app, 'blue')]).toEqual([[4], [1]]);
    await app.rebuild('notes');
    expect(await find(app, 'red')).toEqual([4]);

    const next = await openApp(url, { tables: [notes(['title'], 2)] });
    expect(await find(next, 'red')).toEqual([4]);
    await next.migrate();
    expect([await find(next, 'new'), await find(app, 'new red')]).toEqual([[1, 3, 4], [4]]);
    expect(await indexesOf(next)).toHaveLength(1);

    const file = join(scratchDirectory(), 'backup.db');
    await next.backup(file);
    await next.reset();
    expect(await find(next, 'new')).toEqual([]);
    await next.restore(file);
    await next.catchUp();
    expect(await find(next, 'blue')).toEqual([1]);
  });

  it('is added to a full table and changed with no new version, and says when it cannot answer', async () => {
    const url = await database.create();
    const plain = await openApp(url, { tables: [notes()] });
    await write(plain, ...Array.from({ length: 2500 }, (_, n) => note(n, `title${n}`, `body${n}`)));
    const titles = await openApp(url, { tables: [notes(['title'])] });
    await expect(find(titles, 'title2499')).rejects.toMatchObject({ code: 'TABLE_NOT_READY' });
    expect((await query(titles, '')).rows).toHaveLength(100);
    expect((await titles.migrate()).rebuilt).toEqual([expect.stringContaining('notes.search-')]);
    expect((await titles.migrate()).rebuilt).toEqual([]);
    expect(await find(titles, 'title2499')).toEqual([2499]);

    // The earlier release still writes, and leaves the index alone.
    const { token } = await write(plain, note(7, 'late'));
    expect(await query(titles, 'late', { token, waitMs: 0 })).toMatchObject({ rows: [], stale: true });
    expect(await query(titles, 'late')).toMatchObject({ stale: true });
    await titles.catchUp();
    expect(await query(titles, 'late', { token })).toMatchObject({ rows: [{ id: 7 }], stale: false });

    const bodies = await openApp(url, { tables: [notes(['body'])] });
    await bodies.catchUp();
    expect([await find(bodies, 'body2499'), await find(bodies, 'late')]).toEqual([[2499], []]);
    expect(await indexesOf(bodies)).toHaveLength(1);
    await titles.catchUp();
    expect(await find(titles, 'late')).toEqual([7]);

    const none = await openApp(url, { tables: [] });
    await none.dropTable('notes');
    expect((await none.status()).readModels).toEqual([]);
  });

  it('serves an older release after a swap if the columns are the same, and otherwise says why not', async () => {
    const url = await database.create();
    const old = await openApp(url, { tables: [notes(['title'])] });
    const { token } = await write(old, note(1, 'red'));
    await (await openApp(url, { tables: [notes(['title'], 2)] })).migrate();
    expect(await query(old, 'new red', { token })).toMatchObject({ rows: [{ id: 1 }] });
    await (await openApp(url, { tables: [notes(['body'], 3)] })).migrate();
    await expect(query(old, 'red', { token })).rejects.toMatchObject({
      code: 'TABLE_NOT_READY',
      message: expect.stringContaining('has version 1 where the store has 3'),
    });
  });

  it('is filled between the writes to its table, however long the texts are', async () => {
    const url = await database.create();
    const plain = await openApp(url, { tables: [notes()] });
    const text = Array.from({ length: 20_000 }, (_, n) => `w${n}`).join(' ');
    await write(plain, ...Array.from({ length: 40 }, (_, n) => note(n, 'old', text)));
    const bodies = await openApp(url, { tables: [notes(['body'])] });
    const { db } = engineOf(bodies);
    const transact = db.transaction.bind(db);
    const filledTo = new Set<unknown>();
    // After each step of the backfill, another release changes a row that it has passed, or has yet to reach.
    vi.spyOn(db, 'transaction').mockImplementation(async (work) => {
      const result = await transact(work);
      const [place] = (
        await db.rows(`select max(filled_to) from ${db.dialect.table('diascope_checkpoints')}`, [])
      ).flat();
      if (place && !filledTo.has(place))
        await write(plain, note(filledTo.add(place).size % 2 ? 39 : 0, '', `late${filledTo.size}x`));
      return result;
    });
    await bodies.migrate();
    expect(filledTo.size).toBeGreaterThan(4);
    expect([await find(bodies, 'late'), await find(bodies, 'late1x')]).toEqual([[0, 39], []]);
    expect(await find(bodies, 'w19999')).toHaveLength(38);
  });

  it('pages over all rows while it still has entries of rows that are gone', async () => {
    const url = await database.create();
    const plain = await openApp(url, { tables: [notes()] });
    await new Promise((resolve) => setTimeout(resolve, 2));
    const titles = await openApp(url, { tables: [notes(['title'])] });
    await write(titles, ...[1, 2, 3, 4, 5, 6].map((id) => note(id, id === 1 ? 'redder' : 'red')));
    await write(plain, ...[2, 3, 4].map((id) => Deleted({ id })));
    const first = await query(titles, 'red', { limit: 1 });
    expect(first).toMatchObject({ rows: [{ id: 5 }], stale: true });
    expect(await query(titles, 'red', { cursor: first.nextCursor })).toMatchObject({ rows: [{ id: 6 }, { id: 1 }] });
  });

  it('stays while a running worker has it, which takes in what others have written', async () => {
    const url = await database.create();
    const titles = await openApp(url, { tables: [notes(['title'])] });
    await titles.start();
    await expect.poll(async () => JSON.stringify((await titles.status()).workers)).toContain('notes.search-');
    const plain = await openApp(url, { tables: [notes()] });
    const { token } = await write(plain, note(1, 'red'));
    expect(await query(titles, 'red', { token, waitMs: 10_000 })).toMatchObject({ rows: [{ id: 1 }], stale: false });
    await titles.close();
    await plain.catchUp();
    expect(await indexesOf(plain)).toEqual([]);
  });

  it.each(['has', 'lacks'])('loses the words that a process which %s it erases', async (has) => {
    const url = await database.create();
    const app = await openApp(url, { tables: [notes(['title'])] });
    const secret = Saved({ id: 1, title: 'ZANZIBARQUUX', body: '' }, { identifiers: { person: 'ann' } });
    await write(app, secret, note(2, 'other'));
    await write(app, note(3, 'more'));
    // Only the index has the word in small letters.
    if (database.kind === 'sqlite') expect(filesWith(url, 'anzibarquux')).not.toEqual([]);
    const eraser = has === 'has' ? app : await openApp(url, { tables: [notes()] });
    expect(await eraser.tenant('acme').erase({ identifiers: { person: 'ann' } })).toMatchObject({ complete: true });
    if (database.kind === 'sqlite') expect(filesWith(url, 'anzibarquux')).toEqual([]);
    await app.catchUp();
    expect([await find(app, 'zanzibar'), await find(app, 'other')]).toEqual([[], [2]]);
  });
});

eachDatabase('a search beside changes', (database) => {
  it('finds a row that was deleted by hand, once its tenant has been rebuilt', async () => {
    const app = await openApp(database, { tables: [notes(['title'])] });
    await write(app, note(1, 'toner'), note(2, 'toner'));
    const { db } = engineOf(app);
    await db.transaction((tx) => tx.script([`delete from ${tx.dialect.table('diascope_g1')}`]));
    await write(app, note(2, 'paper'));
    await app.rebuild('notes', { tenantId: 'acme' });
    expect([await find(app, 'toner'), await find(app, 'paper')]).toEqual([[1], [2]]);
    expect((await app.deadLetters.list()).deadLetters).toEqual([]);
  });

  it('gives a row once if its rank changes while the page is read', async () => {
    const url = await database.create();
    const config = { tables: [notes(['title'])] };
    const [app, other] = [await openApp(url, config), await openApp(url, config)];
    await write(other, note(1, 'toner'));
    spyOnStatements(app, (rows) => rows[0]?.includes('toner') && write(other, note(1, 'toners')));
    expect((await query(app, 'toner')).rows).toMatchObject([{ title: 'toner' }]);
    expect((await query(app, 'toner')).rows).toMatchObject([{ title: 'toners' }]);
  });
});

onSqlite('what a search assumes', (database) => {
  const ids = (count: number) => Array.from({ length: count }, (_, n) => n + 1);

  it('does not hide a row whose key has just come out of order', async () => {
    const url = await database.create();
    const config = { tables: [notes(['title'])] };
    const [app, other] = [await openApp(url, config), await openApp(url, config)];
    await write(other, note(5, 'paper'), note(6, 'toner'));
    const statements = spyOnStatements(app);
    // The reader goes on trusting that it saw the index in order.
    const now = vi.spyOn(performance, 'now');
    const seenAt = performance.now();
    expect(await find(app, 'toner')).toEqual([6]);
    await write(other, note(1, 'toner'), note(2, 'jam'));
    statements.length = 0;
    now.mockReturnValue(seenAt);
    const found = [await find(app, 'toner'), await find(app, 'jam')];
    now.mockRestore();
    expect([found, statements.length]).toEqual([[[1, 6], [2]], 4]);
  });

  it('does not confuse rows that a tool has renumbered', async () => {
    const app = await openApp(database, { tables: [notes(['title'])] });
    await write(app, ...ids(4).map((id) => note(id, id % 2 ? 'toner' : 'paper')));
    const renumber = ['update diascope_g1 set _rowid_ = -_rowid_', 'update diascope_g1 set _rowid_ = 5 + _rowid_'];
    await engineOf(app).db.transaction((tx) => tx.script(renumber));
    expect((await query(app, 'toner')).rows).toMatchObject([1, 3].map((id) => ({ id, title: 'toner' })));
  });

  it('stays true through updates, a rebuild, an erasure and maintenance, so that a page takes one statement', async () => {
    const app = await openApp(database, { tables: [notes(['title'])] });
    const secret = Saved({ id: 0, title: 'toner', body: '' }, { identifiers: { person: 'ann' } });
    await write(app, secret, ...ids(4).map((id) => note(id, 'toner')));
    const statements = spyOnStatements(app);
    for (const change of [
      () => write(app, note(2, 'toner', 'another body'), note(3, 'more toner')),
      () => app.rebuild('notes', { tenantId: 'acme' }),
      () => app.tenant('acme').erase({ identifiers: { person: 'ann' } }),
      () => app.maintain(),
    ]) {
      await change();
      statements.length = 0;
      expect([(await find(app, 'toner')).slice(-4), statements.length]).toEqual([ids(4), 1]);
    }
  });

  it('stays true when a process without the index deletes a row of a join and stores it again', async () => {
    const config = (search?: 'title'[]) => {
      const [from, columns] = [notes(), { title: column.text() }];
      const row = ({ title }: any) => ({ title });
      return { tables: [from, defineJoin('titles', { from, relations: {}, columns, row, ...(search && { search }) })] };
    };
    const url = await database.create();
    const searched = config(['title']);
    const [plain, app] = [await openApp(url, config()), await openApp(url, searched)];
    await write(app, note(1, 'toner'), note(2, 'toner'));
    await write(plain, Deleted({ id: 1 }));
    await write(plain, note(1, 'toner'));
    await app.catchUp();
    const statements = spyOnStatements(app);
    const { rows } = await app.tenant('acme').table(searched.tables[1]).query({ search: 'toner' });
    expect([rows.map(({ id }) => id), statements.length]).toEqual([[1, 2], 1]);
  });
});
