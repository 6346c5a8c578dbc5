import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import Sqlite from 'better-sqlite3';
import { expect, onTestFinished, test, vi } from 'vitest';
import { eachDatabase, onPostgres } from '../support/databases.js';
import { queryOnce, startPostgres } from '../support/postgres.js';
import { userProject } from '../support/user-project.js';
import { openApp, rowsOf, saved } from '../tables/taskboard.js';
import { comment, NAME, sql, tasks } from './fixtures.js';

/** The table of `tasks()`. With DIE set, its process is killed at the comment whose count is 7. */
const CONFIG = `
import { z } from 'zod';
import { column, defineEvent, defineTable, delta, fullState, group, tombstone } from 'diascope';

const Saved = defineEvent('tasks.task.saved.v1', z.object({ taskId: z.string(), title: z.string(), version: z.int() }));
const Deleted = defineEvent('tasks.task.deleted.v1', z.object({ taskId: z.string(), version: z.int() }));
const Commented = defineEvent('tasks.comment.added.v1', z.object({ taskId: z.string(), count: z.int() }));
function count({ count }) {
  if (process.env.DIE && count === 7) process.kill(process.pid, 'SIGKILL');
  if (process.env.FAIL && count === 7) throw new Error('unlucky');
  return { comments: count };
}
const table = defineTable('${NAME}', {
  version: Number(process.env.VERSION ?? 1),
  key: { taskId: column.text() },
  groups: {
    task: group({ version: 'version', owns: { title: column.text() }, on: [fullState(Saved, ({ title }) => ({ title })), tombstone(Deleted)] }),
    activity: group({ owns: { comments: column.integer() }, on: [delta(Commented, count)] }),
  },
});
export default { tables: [table], batchSize: 50 };
`;

const comments = (count: number) => Array.from({ length: count }, (_, index) => comment(`t${index % 10}`));
const TEN = Array.from({ length: 10 }, (_, index) => saved(`t${index}`));

eachDatabase('the commands', (database) => {
  test('refuse a version that would lose events until that is accepted, and go back to the one before', async () => {
    const [target, project] = [await database.create(), userProject(CONFIG)];
    const app = await openApp(target, { tables: [tasks()] });
    await app.tenant('acme').append([saved('t0'), comment('t0'), comment('t0', 7)]);
    await app.catchUp();
    const run = (args: string[], env = {}) => project.cli([...args, '--db', target], { env });
    const faulty = { VERSION: '2', FAIL: '1' };

    expect(await run(['migrate'], faulty)).toMatchObject({ code: 1, stderr: expect.stringContaining('unlucky') });
    expect(await run(['status'])).toMatchObject({
      stdout: expect.stringContaining('refused'),
      stderr: expect.stringContaining('--accept-loss'),
    });
    expect(await run(['run', '--once'])).toMatchObject({ code: 0, stdout: expect.stringContaining('refused') });
    expect(await run(['migrate', '--accept-loss'], faulty)).toMatchObject({
      code: 3,
      stderr: expect.stringContaining('1 event could not be applied'),
    });
    expect(await run(['migrate'], faulty)).toMatchObject({ code: 0 });
    expect(await run(['run', '--once'])).toMatchObject({ code: 1, stderr: expect.stringContaining('--downgrade') });
    expect(await run(['rebuild', NAME, '--downgrade'])).toMatchObject({ code: 0 });
    expect(await rowsOf(app, tasks())).toMatchObject([{ comments: 8 }]);
  });

  test('a rebuild that is killed under steady appends resumes, and no reader sees less than it had', async () => {
    const [target, project, table] = [await database.create(), userProject(CONFIG), tasks()];
    const app = await openApp(target, { tables: [table] });
    const acme = app.tenant('acme');
    await acme.append([...TEN, ...comments(500), comment('t0', 7), ...comments(500)]);
    await app.catchUp();
    await app.start();
    let [total, isDone] = [1007, false];
    const traffic = (async () => {
      while (!isDone) {
        const { token } = await acme.append([comment('t1')]);
        total++;
        for (const options of [{ token, waitMs: 30_000 }, {}]) {
          const { rows, stale } = await acme.table<any, any, any>(table).query(options);
          expect([stale, rows.length, rows.reduce((sum, row) => sum + row.comments, 0)]).toEqual([false, 10, total]);
        }
        expect(Number((await sql(app, 'select sum(comments) from {taskboard_tasks}'))[0][0])).toBe(total);
      }
    })();
    const rebuilds = (async () => {
      expect(await project.cli(['rebuild', NAME, '--db', target], { env: { DIE: '1' } })).toMatchObject({
        signal: 'SIGKILL',
      });
      expect((await app.status()).readModels[1]).toMatchObject({
        state: 'building',
        position: expect.toSatisfy((at) => at > 0 && at < 511),
      });
      expect(await project.json(['rebuild', NAME, '--db', target])).toMatchObject([{ generation: 2, resumed: true }]);
      const swappedAt = total;
      await vi.waitFor(() => expect(total).toBeGreaterThan(swappedAt + 2), 30_000);
    })().finally(() => (isDone = true));
    await Promise.all([traffic, rebuilds]);
    expect(await app.purge(NAME, { olderThan: '7d' })).toMatchObject({ purged: 0 });
    expect(await app.verify(NAME)).toMatchObject({ differing: 0, rows: 10 });
  }, 90_000);

  test('verify exits with 3 and lists the differences, and purge says why it refuses', async () => {
    const [target, project] = [await database.create(), userProject(CONFIG)];
    const cli = (...args: string[]) => project.cli([...args, '--db', target]);
    const app = await openApp(target, { tables: [tasks()] });
    await app.tenant('acme').append([saved('t1')]);
    await app.catchUp();
    await sql(app, "update {rows} set title = 'oops'");
    expect(await cli('verify', NAME)).toMatchObject({
      code: 3,
      stdout: expect.stringContaining('acme {"taskId":"t1"}: title is "oops", and should be "v1"'),
    });
    expect(await cli('rebuild', NAME, '--tenant', 'acme')).toMatchObject({ code: 0 });
    expect(await app.verify(NAME)).toMatchObject({ differing: 0 });
    expect(await cli('purge', NAME, '--older-than', '1d')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('replayHorizon is 7d'),
    });
  }, 60_000);

  test('migrate --print changes nothing, and gives SQL that sets the store up', async () => {
    const [target, project] = [await database.create(), userProject(CONFIG)];
    const applyPrinted = async (env: Record<string, string>): Promise<string> => {
      const { stdout, code } = await project.cli(['migrate', '--print', '--db', target], { env });
      expect(code).toBe(0);
      if (!env.VERSION && database.kind === 'sqlite') expect(existsSync(target)).toBe(false);
      if (database.kind === 'sqlite') new Sqlite(target).exec(stdout).close();
      else await queryOnce(target, stdout);
      return stdout;
    };
    const printed = await applyPrinted({});
    const app = await openApp(target, { tables: [tasks()] });
    expect(printed).not.toContain((await sql(app, 'select token_key from {diascope_store}'))[0][0]);
    await app.tenant('acme').append([saved('t1')]);
    expect(await rowsOf(app, tasks())).toHaveLength(1);

    expect(await applyPrinted({ VERSION: '2' })).toContain('diascope_g2');
    expect(await project.json(['migrate', '--db', target], { env: { VERSION: '2' } })).toEqual([{ rebuilt: [NAME] }]);
    expect((await app.status()).readModels).toMatchObject([{ version: 2, generation: 2, lag: 0 }]);
  }, 60_000);
});

onPostgres('a rebuild', (database) => {
  test('agrees with a store that was dumped, restored into a new cluster and appended to', async () => {
    const [source, table] = [await database.create(), tasks()];
    const old = await openApp(source, { tables: [table] });
    await old.tenant('acme').append([...TEN, ...comments(30)]);
    await old.rebuild(NAME);
    const cluster = await startPostgres({ fsync: 'off' });
    onTestFinished(() => cluster.stop());
    const input = execFileSync(cluster.program('pg_dump'), ['--no-owner', source]);
    execFileSync(cluster.program('psql'), ['-q', '-v', 'ON_ERROR_STOP=1', cluster.url], { input });
    const app = await openApp(cluster.url, { tables: [table] });
    await app.tenant('acme').append([comment('t0')]);
    const rows = await rowsOf(app, table);
    expect(rows.map((row) => row.comments)).toEqual([4, ...Array(9).fill(3)]);
    await app.rebuild(NAME);
    expect(await rowsOf(app, table)).toEqual(rows);
  }, 90_000);

  test('keeps grants, policies and options, also where the view must be made anew', async () => {
    const target = await database.create();
    const app = await openApp(target, { tables: [tasks()] });
    await app.tenant('acme').append([saved('t1'), saved('t2')]);
    await queryOnce(
      target,
      `set search_path = diascope;
       alter view taskboard_tasks set (security_invoker = true);
       create view public.ids as select task_id from taskboard_tasks;
       grant usage on schema diascope to pg_monitor;
       grant select on taskboard_tasks, diascope_g1, public.ids to pg_monitor;
       alter table diascope_g1 enable row level security;
       create policy anyone on diascope_g1 to pg_monitor using (true);
       create policy "first only" on diascope_g1 as restrictive for select to pg_monitor using (task_id = 't1')`,
    );
    const asReader = Object.assign(new URL(target), { search: 'options=-c%20role=pg_monitor' }).href;
    for (const options of [{}, { version: 2, owns: {}, map: () => ({}) }]) {
      await (await openApp(target, { tables: [tasks(options)] })).rebuild(NAME);
      expect(await queryOnce(asReader, 'select task_id from ids')).toEqual([{ task_id: 't1' }]);
    }
  });
});
