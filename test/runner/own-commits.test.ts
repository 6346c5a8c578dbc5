import pg from 'pg';
import { expect, it, onTestFinished, vi } from 'vitest';
import { RecentRows } from '../../src/db/recent-rows.js';
import { open } from '../../src/index.js';
import { onPostgres } from '../support/databases.js';
import { queryOnce } from '../support/postgres.js';
import { board, CommentAdded, openApp, ProjectSaved, saved, TaskSaved } from '../tables/taskboard.js';

/** A started app on a pool of its own, whose `sent` lists every round trip and whose `hook` may delay their answers. */
async function start(url: string, options: pg.PoolConfig = {}) {
  const pool = new pg.Pool({ connectionString: url, ...options }).on('error', () => {});
  const spy = {
    sent: [] as string[],
    losesAnswer: false,
    hook: undefined as ((text: string) => Promise<unknown> | undefined) | undefined,
  };
  pool.on('connect', (client: any) => {
    const query = client.query.bind(client);
    client.query = (config: any, ...rest: any[]) => {
      const isPipeline = config.submit && config.text.startsWith('begin');
      const text = isPipeline ? 'pipeline' : (config.text ?? config);
      spy.sent.push(text);
      if (isPipeline && spy.losesAnswer) {
        spy.losesAnswer = false;
        config.handleReadyForQuery = () => {
          config.results.length = 0;
          config.handleError(new Error('Connection terminated unexpectedly'));
        };
      }
      const callback = config.submit ? config.callback : rest.pop();
      const delayed = (...answer: unknown[]) => Promise.resolve(spy.hook?.(text)).then(() => callback(...answer));
      if (!config.submit) return query(config, ...rest, callback && delayed);
      return query(isPipeline ? config : Object.assign(config, { callback: delayed }));
    };
  });
  const app = await open({ database: pool, tables: [board] });
  onTestFinished(async () => {
    await app.close();
    await pool.end();
  });
  await app.start();
  const comment = async (tenant: string, count = 1) => {
    const { token } = await app.tenant(tenant).append([saved('t1'), CommentAdded({ taskId: 't1', count })]);
    return app.tenant(tenant).table(board).find({ taskId: 't1' }, { token });
  };
  /** Background work may fall into any one write. */
  const untilShort = () =>
    vi.waitFor(
      async () => {
        spy.sent.length = 0;
        await comment('warm');
        expect(spy.sent).toEqual([expect.stringContaining('diascope_commit'), 'pipeline', expect.any(String)]);
      },
      { timeout: 15_000 },
    );
  return { app, spy, comment, untilShort };
}

onPostgres("a worker's own appends", (database) => {
  it('take three round trips until a recent row is read, and leave no lag', async () => {
    const url = await database.create();
    const { app, comment, untilShort } = await start(url);
    await untilShort();
    for (let n = 0; n < 30; n++)
      expect(await comment(`t${n % 5}`)).toMatchObject({ stale: false, row: { comments: Math.floor(n / 5) + 1 } });
    expect((await app.status()).readModels).toMatchObject([{ lag: 0 }]);
    const positions = () => queryOnce(url, 'select distinct position from diascope.diascope_checkpoints');
    await comment('t0');
    await vi.waitFor(async () => expect(await positions()).toHaveLength(1));
    await comment('t0');
    await app.close();
    expect(await positions()).toHaveLength(1);
  });

  it("pass over nothing of another process's", async () => {
    const url = await database.create();
    const { app, comment, untilShort } = await start(url);
    const other = await openApp(url, {});
    for (let n = 1; n <= 5; n++) {
      await untilShort();
      await other.tenant('acme').append([CommentAdded({ taskId: 't1' })]);
      await comment('globex');
      expect(await comment('acme')).toMatchObject({ row: { comments: 2 * n } });
    }
    expect(await app.verify(board.name)).toMatchObject({ differing: 0 });
  });

  it('are parked when the database refuses a write that travels with the commit', async () => {
    const url = await database.create();
    const { app, comment, untilShort } = await start(url);
    const [{ generation }] = (await app.status()).readModels as [any];
    await queryOnce(url, `alter table diascope.diascope_g${generation} add check (comments <> -7)`);
    await untilShort();
    expect(await comment('acme', -7)).toMatchObject({ stale: true, row: { comments: 0 } });
    expect(await comment('acme')).toMatchObject({ stale: false, row: { comments: 1 } });
    expect((await app.status()).readModels).toMatchObject([{ deadLetters: 1 }]);
  });

  it('are not applied from memory once they have been erased', async () => {
    const url = await database.create();
    const { app, spy, untilShort } = await start(url);
    const other = await openApp(url);
    await untilShort();
    spy.hook = (text) => {
      if (!text.includes('diascope_commit')) return undefined;
      spy.hook = undefined;
      return other.tenant('acme').erase({ identifiers: { person: 'ann' } });
    };
    const data = { taskId: 't1', projectId: 'p1', title: 'secret', version: 1 };
    await app.tenant('acme').append([TaskSaved(data, { identifiers: { person: 'ann' } })]);
    await app.catchUp();
    expect(await app.tenant('acme').table(board).count()).toBe(0);
  });

  it('store nothing of a remembered row that another process has just changed', async () => {
    const url = await database.create();
    const { app, comment, untilShort } = await start(url);
    const other = await openApp(url);
    for (let n = 1; n <= 3; n++) {
      const identifiers = { person: 'ann' };
      await untilShort();
      const { token } = await app.tenant('acme').append([CommentAdded({ taskId: 't1', count: 100 }, { identifiers })]);
      await app.tenant('acme').waitFor(token, [board]);
      await other.tenant('acme').erase({ identifiers });
      expect(await comment('acme')).toMatchObject({ stale: false, row: { comments: n } });
    }
    expect((await app.status()).readModels).toMatchObject([{ deadLetters: 0 }]);
  });

  it('find a remembered row as a large batch or its parent has left it', async () => {
    const { app, comment, untilShort } = await start(await database.create());
    const acme = app.tenant('acme');
    await untilShort();
    await comment('acme');
    await acme.waitFor((await acme.append(Array(300).fill(CommentAdded({ taskId: 't1' })))).token, [board]);
    expect(await comment('acme')).toMatchObject({ row: { comments: 302 } });
    await acme.waitFor((await acme.append([ProjectSaved({ projectId: 'p1', name: 'Moon', version: 1 })])).token, [
      board,
    ]);
    expect(await comment('acme')).toMatchObject({ row: { comments: 303, projectName: 'Moon' } });
  });

  it('do not hold on to all the children that one parent rewrites', async () => {
    const { app, comment, untilShort } = await start(await database.create());
    const acme = app.tenant('acme');
    await acme.waitFor((await acme.append(Array.from({ length: 400 }, (_, n) => saved(`t${n}`)))).token, [board]);
    await untilShort();
    await comment('acme');
    const add = vi.spyOn(RecentRows.prototype, 'add');
    onTestFinished(() => add.mockRestore());
    const name = 'Moon'.repeat(250);
    await acme.waitFor((await acme.append([ProjectSaved({ projectId: 'p1', name, version: 1 })])).token, [board]);
    expect(await comment('acme')).toMatchObject({ row: { comments: 2, projectName: name } });
    expect(add.mock.calls.filter(([row]) => !row.includes('t1')).length).toBe(0);
  });

  it('apply once when the answer to their commit is lost', async () => {
    const { app, spy, comment, untilShort } = await start(await database.create());
    await untilShort();
    await comment('acme');
    await vi.waitFor(async () => expect((await app.status()).readModels).toMatchObject([{ lag: 0 }]));
    spy.losesAnswer = true;
    expect(await comment('acme')).toMatchObject({ stale: false, row: { comments: 2 } });
    expect(spy.losesAnswer).toBe(false);
    expect(await comment('acme')).toMatchObject({ stale: false, row: { comments: 3 } });
  });

  it.each([{ pipeline: true }, { query_timeout: 10_000 }])('work on a pool with %o', async (options) => {
    const { comment } = await start(await database.create(), options as pg.PoolConfig);
    for (let n = 1; n <= 5; n++) expect(await comment('acme')).toMatchObject({ stale: false, row: { comments: n } });
  });
});
