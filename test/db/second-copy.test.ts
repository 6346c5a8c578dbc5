import { cpSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { plainSql } from '../support/plain-sql.js';
import { scratchDirectory } from '../support/scratch-directory.js';
import { packageRoot, userProject } from '../support/user-project.js';
import { openApp } from '../tables/taskboard.js';

const ADDON = 'build/Release/better_sqlite3.node';
const installed = (name: string): string => join(packageRoot, 'node_modules', name);

/** Runs `script` in a project with a better-sqlite3 of its own, and gives the lines that it printed. */
async function runBesideCopy(script: string) {
  const project = userProject();
  const own = join(project.directory, 'node_modules/better-sqlite3');
  for (const part of ['package.json', 'lib', ADDON])
    cpSync(join(installed('better-sqlite3'), part), join(own, part), { recursive: true });
  symlinkSync(installed('bindings'), join(own, '../bindings'));
  project.write(
    'main.js',
    `import Sqlite from 'better-sqlite3';
     import { open } from 'diascope';
     const outcome = (work) => work.then(() => 'done', ({ code }) => code);
     ${script}`,
  );
  const { stdout, stderr } = await project.node(['main.js']).exited;
  expect(stderr).toBe('');
  return { lines: stdout.trim().split('\n'), file: join(project.directory, 'app.db') };
}

it('refuses to open beside a second copy, and names both', async () => {
  const { lines } = await runBesideCopy(`
    new Sqlite(':memory:').close();
    await open({ database: 'app.db' }).catch(({ code, message }) => console.log(code + '\\n' + message));`);
  expect(lines[0]).toBe('SECOND_SQLITE_COPY');
  expect(lines[1]?.split(ADDON)).toHaveLength(3);
});

it('stops when a second copy is loaded later, and has lost no write that it acknowledged', async () => {
  const { lines, file } = await runBesideCopy(`
    const app = await open({ database: 'app.db' });
    await app.start();
    const append = () => outcome(app.tenant('acme').append([{ type: 'a', payload: '' }]));
    console.log(await append());
    const underWay = append();
    const own = new Sqlite('app.db').exec('create table mine (n); insert into mine values (1)');
    console.log(await underWay);
    console.log(await append());
    console.log(await outcome(app.tenant('acme').read()));
    console.log(await app.ready());
    await app.close().catch(() => {});
    own.exec('insert into mine values (2)');
    process.kill(process.pid, 'SIGKILL');`);
  expect(lines).toEqual(['done', ...Array(3).fill('SECOND_SQLITE_COPY'), 'false']);
  expect(await plainSql(file, 'select count(*) as n from diascope_events union all select count(*) from mine')).toEqual(
    [{ n: 1 }, { n: 2 }],
  );
  expect(await plainSql(file, 'pragma integrity_check')).toEqual([{ integrity_check: 'ok' }]);
});

it('acknowledges no write once something has deleted the write-ahead log', async () => {
  const file = join(scratchDirectory(), 'app.db');
  const acme = (await openApp(file, {})).tenant('acme');
  await acme.append([{ type: 'a', payload: '' }]);
  rmSync(`${file}-wal`);
  await expect(acme.append([{ type: 'a', payload: '' }])).rejects.toMatchObject({ code: 'SECOND_SQLITE_COPY' });
});

it('acknowledges no write once something has put a new write-ahead log in its place', async () => {
  const file = join(scratchDirectory(), 'app.db');
  const acme = (await openApp(file, {})).tenant('acme');
  await acme.append([{ type: 'a', payload: '' }]);
  // As another copy of SQLite does when it closes the file and opens it again.
  for (const path of [`${file}-shm`, `${file}-wal`]) {
    rmSync(path);
    writeFileSync(path, '');
  }
  await expect(acme.append([{ type: 'a', payload: '' }])).rejects.toMatchObject({ code: 'SECOND_SQLITE_COPY' });
});
