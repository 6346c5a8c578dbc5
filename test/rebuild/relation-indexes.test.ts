import { randomBytes } from 'node:crypto';
import { expect, it } from 'vitest';
import { z } from 'zod';
import { belongsTo, column, defineEvent, defineJoin, defineTable, fullState, group, hasMany } from '../../src/index.js';
import { write } from '../rollups/load.js';
import { eachDatabase, onPostgres } from '../support/databases.js';
import { openApp, rowsOf } from '../tables/taskboard.js';

const FolderSaved = defineEvent('folder.saved.v1', z.object({ id: z.string(), parent: z.string() }));

const definition = {
  key: { id: column.text() },
  groups: {
    folder: group({
      version: 'log',
      owns: { parent: column.text() },
      on: [fullState(FolderSaved, ({ parent }) => ({ parent }))],
    }),
  },
} as const;
const folders = defineTable('folders', { ...definition, relations: { children: hasMany('self', { by: 'parent' }) } });

eachDatabase("a relation's index", (database) => {
  it('does not stop a rebuild when a value is too long for it', async () => {
    const app = await openApp(database, { tables: [folders] });
    const rows = [
      { id: 'a', parent: randomBytes(4000).toString('hex') },
      { id: 'b', parent: 'a' },
    ];
    await write(app, ...rows.map((row) => FolderSaved(row)));
    await app.rebuild(folders.name);
    expect(await rowsOf(app, folders)).toEqual(rows);
    const page = await app
      .tenant('acme')
      .table(folders)
      .query({ where: { id: 'a' }, include: ['children'] });
    expect(page.rows[0]?.children).toEqual([rows[1]]);
  });
});

onPostgres("a join's index, and a value that is too long for it", (database) => {
  const plain = defineTable('folders', definition);
  const nested = defineJoin('nested', {
    from: plain,
    relations: { above: belongsTo('self', { by: 'parent' }) },
    columns: { hasParent: column.boolean() },
    row: (_, { above }) => ({ hasParent: above !== null }),
  });
  const events = [
    FolderSaved({ id: 'a', parent: randomBytes(4000).toString('hex') }),
    FolderSaved({ id: 'b', parent: 'b' }),
  ];

  it('parks the event in a rebuild as it did before', async () => {
    const app = await openApp(database, { tables: [plain, nested] });
    await write(app, ...events);
    await app.catchUp();
    await app.rebuild(plain.name);
    expect(await rowsOf(app, nested)).toEqual([{ id: 'b', hasParent: true }]);
    expect((await app.deadLetters.list()).deadLetters).toMatchObject([{ name: 'folders', code: 'DATA_REFUSED' }]);
  });

  it('says what to do when the join is new', async () => {
    const url = await database.create();
    const old = await openApp(url, { tables: [plain] });
    await write(old, ...events);
    await old.catchUp();
    const next = await openApp(url, { tables: [plain, nested] });
    await expect(next.catchUp()).rejects.toThrow(/nested needs an index .* List those columns/);
  });
});
