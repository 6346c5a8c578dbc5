import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { event, openLog, range } from '../log/open-log.js';
import { eachDatabase } from '../support/databases.js';
import { userProject } from '../support/user-project.js';
import { BOARD_CONFIG, ndjson } from './board-config.js';

const project = userProject(BOARD_CONFIG);
const saved = (data: object) => event(JSON.stringify(data), { type: 'saved' });

eachDatabase('run', (database) => {
  it('catches up once, and tells of parked events by its exit code', async () => {
    const { log, target } = await openLog(await database.create());
    const options = { env: { DIASCOPE_DB: target } };
    await log.append('t', [saved({ key: 'a', title: 'A' }), saved({ key: 'b', title: 'poison' })]);
    const run = await project.cli(['run', '--once', '--json'], options);
    expect(run.code).toBe(3);
    expect(run.stderr).toContain('1 event could not be applied');
    expect(run.stderr).not.toContain('\u001b');
    expect(JSON.parse(run.stdout)).toMatchObject({ head: 2, readModels: [{ position: 2, deadLetters: 1 }] });

    await log.append('t', [saved({ key: 'c', title: 'C' })]);
    const query = await project.cli(['query', 'test.board', '--tenant', 't', '--json'], options);
    expect(JSON.parse(query.stdout)).toEqual({ key: 'a', title: 'A', done: null, events: 0, total: '0' });
    expect(query.stderr).toContain('1 event behind');
  });

  it('follows the log until it is told to stop', async () => {
    const { log, db, target } = await openLog(await database.create());
    const worker = project.start(['run', 'test.board', '--db', target]);
    await expect.poll(() => worker.stderr).toContain('Running');
    await log.append('t', [saved({ key: 'a', title: 'A' })]);
    await expect.poll(() => db.rows(`select title from ${db.dialect.table('test_board')}`, [])).toEqual([['A']]);
    worker.child.kill('SIGTERM');
    expect(await worker.exited).toMatchObject({ code: 0, stdout: '' });
  });
});

describe('on a filled store', () => {
  const keysOf = async (...args: string[]) =>
    (await project.json(['query', 'test.board', '--tenant', 'few', ...args])).map(({ key }) => key);

  beforeAll(async () => {
    const few = [
      ['saved', { key: '00123', title: 'a=b', done: true }],
      ['saved', { key: '123', title: 'Clear\u001b[2J\nit\u009b\u202e', done: false }],
      ['saved', { key: 'x', title: 'X' }],
      ['counted', { key: '123', by: '9007199254740993' }],
    ].map(([type, data]) => ({ type, data, tenantId: 'few' }));
    const many = range(1, 4500).map((n) => ({ type: 'saved', data: { key: `${n}`, title: 'x'.repeat(100) } }));
    await project.json(['import', '-'], { input: ndjson([...few, ...many]) });
    await project.json(['run', '--once']);
  });

  it('query filters and orders by the types of the columns', async () => {
    expect(await keysOf('--where', 'key=00123', '--where', 'title=a=b', '--where', 'done=true')).toEqual(['00123']);
    expect(await keysOf('--where', 'events>=1', '--where', 'total>9007199254740992')).toEqual(['123']);
    expect(await keysOf('--where', 'done is not null', '--order-by', 'key:desc')).toEqual(['123', '00123']);
  });

  it('query prints a first page and says so, or all rows, or their number', async () => {
    const first = await project.cli(['query', 'test.board', '--json']);
    expect(first.stdout.trim().split('\n')).toHaveLength(100);
    expect(first.stderr).toContain('--all');
    const all = await project.json(['query', 'test.board', '--all']);
    expect(all.map(({ key }) => key)).toEqual(range(1, 4500).map(String).sort());
    expect(await project.json(['query', 'test.board', '--count'])).toEqual([{ count: 4500 }]);
  });

  it("query prints users' text so that a terminal only shows it", async () => {
    const args = ['query', 'test.board', '--tenant', 'few', '--where', 'key=123'];
    expect((await project.cli(args)).stdout.split('\n').map((line) => line.split(/ +/))).toEqual([
      ['key', 'title', 'done', 'events', 'total'],
      ['123', 'Clear\\u001b[2J\\nit\\u009b\\u202e', 'false', '1', '9007199254740993'],
      [''],
    ]);
    const { stdout } = await project.cli([...args, '--json']);
    expect(stdout).toMatch(/^[ -~]+\n$/);
    expect(JSON.parse(stdout).title).toBe('Clear\u001b[2J\nit\u009b\u202e');
  });

  it('export selects by tenant, type and sequence', async () => {
    const events = await project.json(['export', '--tenant', 'few', '--type', 'saved', '--after', '1']);
    expect(events.map(({ data }) => data.key)).toEqual(['123', 'x']);
  });

  it('export ends quietly when its reader goes away', async () => {
    const running = project.start(['export']);
    running.child.stdout.destroy();
    expect(await running.exited).toMatchObject({ code: 0, stderr: '' });
  });

  it('status needs no config', async () => {
    const { stdout } = await userProject().cli(['status', '--db', join(project.directory, 'diascope.db')]);
    expect(stdout).toMatch(/4,504 events\n.*\ntest\.board +table +1 +live +4504 +0 +0/);
  });
});

describe('the command line', () => {
  it('lists definitions without making a store', async () => {
    expect(await project.json(['list', '--db', 'unmade.db'])).toEqual([
      { name: 'test.board', kind: 'table', version: 1 },
    ]);
    expect(existsSync(join(project.directory, 'unmade.db'))).toBe(false);
  });

  it('has help for each command', async () => {
    expect(await project.cli(['--help'])).toMatchObject({ code: 0, stdout: expect.stringContaining('import') });
    expect((await project.cli(['help', 'query'])).stdout).toMatch(/--tenant.*--db/s);
  });

  project.write('broken.ts', 'export default {;');
  project.write('unexported.ts', 'export const config = {};');
  it.each([
    [['impot'], 2, /Did you mean import/],
    [['query', 'test.board', '--where', 'done'], 2, /like status=open/],
    [['query', 'board', '--db', ':memory:'], 1, /test\.board.*UNKNOWN_TABLE/],
    [['status', '--db', 'mistyped.db'], 1, /mistyped\.db.*STORE_NOT_FOUND/],
    [['import', 'absent.ndjson'], 1, /absent\.ndjson/],
    [['list', '--config', 'absent.ts'], 1, /absent\.ts.*CONFIG_NOT_FOUND/],
    [['list', '--config', 'broken.ts'], 1, /broken\.ts cannot be loaded/],
    [['list', '--config', 'unexported.ts', '--json'], 1, /^\{"error":\{"code":"INVALID_CONFIG".*export default/],
  ])('refuses %j in a few words', async (args, code, message) => {
    const exit = await project.cli(args);
    expect(exit).toMatchObject({ code, stdout: '', stderr: expect.stringMatching(message) });
    expect(exit.stderr).not.toMatch(/^\s+at /m);
  });
});
