import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { describe, expect, it, onTestFinished } from 'vitest';
import { onPostgres } from '../support/databases.js';
import { LISTENERS, queryOnce, startPostgres } from '../support/postgres.js';
import { requireProgram } from '../support/require-program.js';
import { openApp } from '../tables/taskboard.js';
import { countAll, counterProject, counts, countsOf, FOR_EVER, sharesOf } from './fixtures.js';

describe.skipIf(!requireProgram('initdb', 'postgresql'))('workers whose PostgreSQL restarts', () => {
  it('live through a shutdown and a crash, and apply every event once', async () => {
    const server = await startPostgres();
    onTestFinished(() => server.stop('immediate'));
    const app = await openApp(server.url, { tables: [counts] });
    const project = counterProject(server.url, 1000);
    const workers = [project.worker(), project.worker()];
    for (const mode of ['fast', 'immediate'] as const) {
      await expect.poll(() => sharesOf(app)).toEqual([8, 8]);
      await countAll(app);
      await server.restart(mode);
    }
    await expect.poll(() => sharesOf(app)).toEqual([8, 8]);
    await countAll(app);
    await expect.poll(async () => (await app.status()).readModels).toMatchObject([{ lag: 0, deadLetters: 0 }]);
    expect(await countsOf(app)).toEqual([3]);
    expect(workers.map(({ child }) => child.exitCode)).toEqual([null, null]);
  });
});

onPostgres('a worker whose listening connection is cut', (database) => {
  it('applies what was appended meanwhile, though nothing follows, and listens again', async () => {
    const url = await database.create();
    const app = await openApp(url, { tables: [counts] });
    const worker = counterProject(url, FOR_EVER).worker();
    await expect.poll(() => queryOnce(url, `select ${LISTENERS}`)).toHaveLength(1);
    await queryOnce(url, `select pg_terminate_backend(pid, 60000) ${LISTENERS}`);
    await countAll(app);
    await expect.poll(() => countsOf(app)).toEqual([1]);
    await expect.poll(() => queryOnce(url, `select ${LISTENERS}`)).toHaveLength(1);
    expect(worker.child.exitCode).toBeNull();
  });
});

onPostgres('a connection that the server ends as soon as it is made', (database) => {
  it('fails its caller, and not the process', async () => {
    const url = await database.create();
    const { hostname, port } = new URL(url);
    // The greeting and the farewell arrive in one read, as they do in a process that was busy.
    const relay = createServer(async (client) => {
      const upstream = connect(Number(port), hostname).on('error', () => {});
      client.on('error', () => {}).pipe(upstream);
      client.end(Buffer.concat(await upstream.toArray()));
    }).listen(0, '127.0.0.1');
    await once(relay, 'listening');
    onTestFinished(() => void relay.close());
    const relayed = Object.assign(new URL(url), { hostname: '127.0.0.1', port: (relay.address() as any).port });
    const status = counterProject(relayed.href, FOR_EVER).cli('status');
    const end = `select pg_terminate_backend(pid) from pg_stat_activity
      where datname = current_database() and backend_type = 'client backend' and state = 'idle'`;
    await expect.poll(() => queryOnce(url, end)).toHaveLength(1);
    expect((await status).stderr).toContain('[DATABASE_UNAVAILABLE]');
  });
});
