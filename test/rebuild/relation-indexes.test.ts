import { randomBytes } from 'node:crypto';
import { expect, it } from 'vitest';
import { z } from 'zod';
import { column, defineEvent, defineTable, fullState, group, hasMany } from '../../src/index.js';
import { write } from '../rollups/load.js';
import { eachDatabase } from '../support/databases.js';
import { openApp, rowsOf } from '../tables/taskboard.js';

const FolderSaved = defineEvent('folder.saved.v1', z.object({ id: z.string(), parent: z.string() }));

const folders = defineTable('folders', {
  key: { id: column.text() },
  groups: {
    folder: group({
      version: 'log',
      owns: { parent: column.text() },
      on: [fullState(FolderSaved, ({ parent }) => ({ parent }))],
    }),
  },
  relations: { children: hasMany('self', { by: 'parent' }) },
});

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
