import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { expect, it } from 'vitest';
import { open } from '../../src/index.js';
import { defaultThreadCount } from '../../src/runner/threads/threads.js';
import { linkPackages } from '../support/compile.js';
import { eachDatabase, onSqlite, type TestDatabase } from '../support/databases.js';
import { eachLossyDatabase, lossySqlite } from '../support/failover.js';
import { threadsProject } from './threads-project.js';

const SLOW = '1';
const SQLITE = { create: async () => lossySqlite().database } as TestDatabase;

async function run(database: TestDatabase, action: string, env = {}, project = threadsProject()) {
  const DATABASE = 'DATABASE' in env ? '' : await database.create();
  const { code, stdout, stderr } = await project.node(['main.js', action], { env: { DATABASE, ...env } }).exited;
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  const marker = join(project.directory, 'mapped');
  const threads = existsSync(marker) ? readFileSync(marker, 'utf8').split('\n').filter(Boolean).length : 0;
  return { ...JSON.parse(stdout || '{}'), threads };
}

let alone: Promise<unknown> | undefined;

/** What the log gives on one thread. */
function expected(database: TestDatabase) {
  alone ??= run(database, 'catch-up').then(({ result, threads }) => {
    expect(threads).toBe(0);
    expect(result.tasks).toHaveLength(202);
    const ties = result.parked.filter((each) => each.startsWith('tasks') && each.includes('VERSION_TIE'));
    expect(ties.map((each) => each.split(' ')[1])).toEqual(['16001', '23002']);
    expect(result.parked.filter((each) => each.includes('No bad titles'))).toHaveLength(23);
    return result;
  });
  return alone;
}

eachDatabase('worker threads', (database) => {
  it.each(['catch-up', 'rebuild'])('give the rows and dead letters of one thread in a %s', async (action) => {
    const { result, warnings, threads } = await run(database, action, { SLOW });
    expect(warnings).toEqual([]);
    expect(threads).toBeGreaterThanOrEqual(2);
    expect(result).toEqual(await expected(database));
  });

  it('bring back nothing that is erased while they fold it', async () => {
    const IN_THREAD = 'if (e.n % 10 === 0) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2)';
    const { result, threads } = await run(database, 'erase', { SLOW, IN_THREAD });
    expect(threads).toBeGreaterThan(0);
    const { tasks } = (await expected(database)) as { tasks: { id: number }[] };
    expect(result.tasks).toEqual(tasks.filter(({ id }) => id !== 5));
  });
});

eachLossyDatabase('worker threads', (create) => {
  it('commit nothing that they have folded from writes which a failover then loses', async () => {
    const [lossy, project] = [await create(), threadsProject()];
    const appears = (file: string) => expect.poll(() => existsSync(join(project.directory, file))).toBe(true);
    const IN_THREAD = `while (e.title === 'lost' && !existsSync('refilled'))
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5)`;
    const running = run(SQLITE, 'failover', { DATABASE: lossy.database, SLOW, IN_THREAD }, project);
    await appears('filled');
    await lossy.copy();
    project.write('copied', '');
    await appears('mapped');
    // Restoring a dump can lose a deadlock to the main thread's last batch.
    await lossy.goBack().catch(() => lossy.goBack());
    project.write('gone-back', '');
    expect((await running).result).toEqual(await expected(SQLITE));
  });
});

onSqlite('worker threads', (database) => {
  it.each([
    ['dies', 'if (e.n % 100 === 45) process.exit(7)', 'exited with code 7'],
    ['maps an event to something else', "row.title += '!'", 'another result in a thread'],
    ['alone fails at an event', "if (e.n % 100 === 45) throw new Error('Only here')", 'another result in a thread'],
  ])('leave the work to the main thread when one %s', async (_, IN_THREAD, warning) => {
    const { result, warnings } = await run(database, 'catch-up', { SLOW, IN_THREAD });
    expect(warnings).toEqual([expect.stringContaining(warning)]);
    expect(result).toEqual(await expected(database));
  });

  it.each([
    ['has been edited', 'edit', { EDITED: 'diascope.config.js' }, 'diascope.config.js has changed since'],
    ['imports a file that has been edited', 'edit', { EDITED: 'titles.js' }, 'titles.js has changed since'],
    ['is missing', 'catch-up', { MODULE: 'missing.js' }, 'There is no'],
    ['opens the app', 'catch-up', { MODULE: 'main.js' }, 'must not open the app'],
  ])('fold nothing when the module %s', async (_, action, env, warning) => {
    const { result, warnings, threads } = await run(database, action, { SLOW, ...env });
    expect({ warnings, threads }).toEqual({ warnings: [expect.stringContaining(warning)], threads: 0 });
    expect(result).toEqual(await expected(database));
  });

  it('hand back to the main thread where they cannot read a page', async () => {
    const { result, warnings, threads } = await run(database, 'catch-up', { SLOW, ODD_IDS: '1' });
    expect(warnings).toEqual([]);
    expect(threads).toBeGreaterThan(0);
    expect(result).toEqual(await expected(database));
  });

  it('serve a bundled program from the package that its config imports', async () => {
    const project = threadsProject();
    const main = join(project.directory, 'main.js');
    const js =
      "import { createRequire as makeRequire } from 'node:module'; const require = makeRequire(import.meta.url);";
    const options = { bundle: true, allowOverwrite: true, external: ['better-sqlite3'], banner: { js } };
    linkPackages(project, ['better-sqlite3']);
    await build({ entryPoints: [main], outfile: main, platform: 'node', format: 'esm', ...options });
    const { result, warnings, threads } = await run(database, 'catch-up', { SLOW }, project);
    expect(warnings).toEqual([]);
    expect(threads).toBeGreaterThan(0);
    expect(result).toEqual(await expected(database));
  });

  it('are used by the CLI with no setting for the module', async () => {
    const [project, DATABASE] = [threadsProject(), await database.create()];
    await run(database, 'fill', { DATABASE }, project);
    expect(await project.cli(['run', '--once', '--db', DATABASE], { env: { SLOW } })).not.toMatchObject({ code: 1 });
    const { result, threads } = await run(database, 'catch-up', { DATABASE, IS_FILLED: '1' }, project);
    expect(threads).toBeGreaterThanOrEqual(2);
    expect(result).toEqual(await expected(database));
  });

  it.each([{ threads: -1 }, { threads: 1.5 }, { configModule: 7 }, { configModule: new URL('node:fs') }])(
    'refuse the setting %o',
    async (setting) => {
      await expect(open({ database: ':memory:', ...(setting as object) })).rejects.toThrow(/`(threads|configModule)`/);
    },
  );
});

it.each([
  [1, 16_000, 0],
  [2, 16_000, 1],
  [64, 16_000, 3],
  [64, 768, 1],
  [64, 512, 0],
  [64, 256, 0],
])('with %i cores and %i MB there are %i worker threads by default', (cores, megabytes, count) => {
  expect(defaultThreadCount(cores, megabytes * 2 ** 20)).toBe(count);
});
