import { existsSync } from 'node:fs';
import { METHODS } from 'node:http';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { open } from '../../src/index.js';
import { BOARD_CONFIG } from '../cli/board-config.js';
import { eachDatabase } from '../support/databases.js';
import { type RunOptions, type UserProject, userProject } from '../support/user-project.js';
import { note, type Send, sender } from './start-server.js';

async function startServing(project: UserProject, args: string[], options?: RunOptions) {
  const running = project.start(['serve', '--json', ...args], options);
  await expect.poll(() => running.stdout || running.child.exitCode).toBeTruthy();
  expect(running.child.exitCode, running.stderr).toBeNull();
  return { running, send: sender(JSON.parse(running.stdout).url) };
}

/** Writes an event with its projection from many connections, until the server stops. Gives each write's status. */
function load(send: Send) {
  const statuses = new Map<string, number | 'lost'>();
  const writer = async (_: unknown, name: number) => {
    for (let n = 0, status: number | 'lost' = 200; status === 200; n++) {
      const id = `${name}-${n}`;
      const write = { events: [note(id)], projections: { create: [{ type: 't', id, payload: id }] } };
      status = await send('POST', '/write', write).then(
        (reply) => reply.status,
        () => 'lost' as const,
      );
      statuses.set(id, status);
    }
  };
  return { statuses, ended: Promise.all(Array.from({ length: 16 }, writer)) };
}

eachDatabase('diascope serve', (database) => {
  async function stopUnderLoad(signal: NodeJS.Signals) {
    const location = await database.create();
    const { running, send } = await startServing(userProject(), ['--port', '0', '--db', location]);
    const { statuses, ended } = load(send);
    await expect.poll(() => statuses.size).toBeGreaterThan(300);
    running.child.kill(signal);
    const [exit] = await Promise.all([running.exited, ended]);
    await using app = await open({ database: location });
    const tenant = app.tenant('default');
    const { events } = await tenant.read({ limit: 100_000 });
    expect(events.map(({ sequence }) => sequence)).toEqual(events.map((_, index) => index + 1));
    const stored = events.map(({ payload }) => payload).sort();
    for (const id of statuses.keys())
      expect((await tenant.documents.get('t', id)) !== undefined, id).toBe(stored.includes(id));
    return { exit, stored, acknowledged: [...statuses.keys()].filter((id) => statuses.get(id) === 200).sort() };
  }

  it('loses no acknowledged write to SIGKILL, and keeps no half of one', async () => {
    const { stored, acknowledged } = await stopUnderLoad('SIGKILL');
    expect(stored).toEqual(expect.arrayContaining(acknowledged));
  });

  it('answers every write that it stores when it gets SIGTERM', async () => {
    const { exit, stored, acknowledged } = await stopUnderLoad('SIGTERM');
    expect([exit.code, stored]).toEqual([0, acknowledged]);
  });
});

it("takes the config's settings, with the command line's on top", async () => {
  const project = userProject(
    "export default { http: { token: 'old', limits: { maxEventsPerWrite: 1, maxEventSize: 9 } } };",
  );
  const args = ['--port', '0', '--limit', 'maxEventsPerWrite=2'];
  const { running, send } = await startServing(project, args, { env: { DIASCOPE_TOKEN: 'new' } });
  const write = async (token: string, ...events: object[]) =>
    (await send('POST', '/write', { events }, { authorization: `Bearer ${token}` })).status;
  expect([await write('old'), await write('new', note(), note()), await write('new', note('12345'))]).toEqual([
    401, 200, 413,
  ]);
  running.child.kill('SIGINT');
  const { code, stderr } = await running.exited;
  expect([code, stderr.includes('POST /events/query')]).toEqual([0, !METHODS.includes('QUERY')]);
});

it('runs the background work of its config', async () => {
  const { send } = await startServing(userProject(BOARD_CONFIG), ['--port', '0', '--db', 'board.db']);
  const payload = JSON.stringify({ key: 't1', title: 'Ship' });
  const { headers } = await send('POST', '/write', { events: [{ type: 'saved', payload }] });
  const token = { 'x-diascope-token': headers['x-diascope-token'] };
  const { json } = await send('GET', '/v1/tables/test.board?waitMs=60000', undefined, token);
  expect(json.rows).toMatchObject([{ title: 'Ship' }]);
});

it('takes over the socket of a killed server, and removes it on the way out', async () => {
  const project = userProject();
  const killed = await startServing(project, ['--socket', 's']);
  killed.running.child.kill('SIGKILL');
  await killed.running.exited;
  const { running, send } = await startServing(project, ['--socket', 's']);
  expect((await send('GET', '/health')).status).toBe(200);
  running.child.kill('SIGTERM');
  await running.exited;
  expect(existsSync(join(project.directory, 's'))).toBe(false);
});

it('says why it will not listen', async () => {
  const project = userProject();
  const exposed = await project.cli(['serve', '--host', '0.0.0.0', '--port', '0']);
  expect(exposed).toMatchObject({ code: 1, stderr: expect.stringContaining('--token') });
  const { running } = await startServing(project, ['--port', '0']);
  const taken = await project.cli(['serve', '--port', new URL(JSON.parse(running.stdout).url).port]);
  expect(taken).toMatchObject({ code: 1, stderr: expect.stringContaining('address already in use') });
});
