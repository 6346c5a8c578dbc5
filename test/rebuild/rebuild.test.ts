import { expect, test } from 'vitest';
import { column } from '../../src/index.js';
import { eachDatabase } from '../support/databases.js';
import { board, openApp, ProjectSaved, rowsOf, saved } from '../tables/taskboard.js';
import { comment, generationTables, NAME, sql, tasks } from './fixtures.js';

eachDatabase('rebuild', (database) => {
  test('a rebuild repairs a value that was corrupted by hand, and leaves no old table behind', async () => {
    const app = await openApp(database);
    await app
      .tenant('acme')
      .append([saved('t1'), comment('t1', 2), ProjectSaved({ projectId: 'p1', name: 'A', version: 1 })]);
    const rows = await rowsOf(app);
    await sql(app, "update {rows} set title = 'wrong', comments = 9");
    expect(await app.rebuild(board.name)).toMatchObject({ generation: 2, position: 3, deadLetters: 0, resumed: false });
    expect(await rowsOf(app)).toEqual(rows);
    expect(await generationTables(app)).toEqual(['diascope_g2', 'diascope_g2_of_project']);
  });

  test("users' views and indexes survive a rebuild, and a column that is added or removed", async () => {
    const target = await database.create();
    const app = await openApp(target, { tables: [tasks()] });
    await app.tenant('acme').append([saved('t1'), comment('t1', 2)]);
    await sql(app, 'create view {busy} as select task_id, comments from {taskboard_tasks}');
    await sql(app, 'create view {busiest} as select max(comments) as most from {busy}');
    await sql(app, 'create unique index by_comments on {rows} (comments)');
    const wider = { owns: { a: column.text(), title: column.text() }, map: (e) => ({ a: 'a', title: e.title }) };
    const narrower = { owns: { a: column.integer() }, map: () => ({ a: 1 }) };
    for (const [index, options] of [{}, wider, narrower].entries()) {
      const next = await openApp(target, { tables: [tasks({ ...options, version: index + 1 })] });
      await next.rebuild(NAME);
      expect(await sql(app, 'select most from {busiest}')).toEqual([[2]]);
    }
    expect(await sql(app, 'select a from {taskboard_tasks}')).toEqual([[1]]);
    await expect(sql(app, "insert into {rows} (tenant_id, task_id, comments) values ('a', 'b', 2)")).rejects.toThrow(
      /unique/i,
    );
  });

  test("a swap that would break a user's view is refused, and resumes once the view is gone", async () => {
    const target = await database.create();
    const old = await openApp(target, { tables: [tasks()] });
    await old.tenant('acme').append([saved('t1')]);
    await old.catchUp();
    await sql(old, 'create view {titles} as select title from {taskboard_tasks}');
    const app = await openApp(target, {
      tables: [tasks({ version: 2, owns: { a: column.integer() }, map: () => ({ a: 1 }) })],
    });
    await expect(app.rebuild(NAME)).rejects.toMatchObject({
      code: 'SWAP_REFUSED',
      message: expect.stringContaining('title'),
    });
    expect(await sql(old, 'select * from {titles}')).toEqual([['v1']]);
    await sql(old, 'drop view {titles}');
    expect(await app.rebuild(NAME)).toMatchObject({ generation: 2, resumed: true });
  });
});
