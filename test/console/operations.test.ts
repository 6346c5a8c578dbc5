import type { Page } from 'playwright-core';
import { describe, expect, it, onTestFinished } from 'vitest';
import { z } from 'zod';
import { natsSource } from '../../src/connectors/nats/index.js';
import { redisStore } from '../../src/connectors/redis/index.js';
import { column, defineEvent, defineTable } from '../../src/index.js';
import { accountOf, accounts, paid, UNLUCKY } from '../documents/accounts.js';
import { startServer } from '../http/start-server.js';
import { hasNats, newStream } from '../nats/fixtures.js';
import { connectApplication, idsInLog } from '../outbox/application.js';
import { NAME, sql, tasks } from '../rebuild/fixtures.js';
import { onPostgres, onSqlite } from '../support/databases.js';
import { startNats } from '../support/nats.js';
import { startRedis } from '../support/redis.js';
import { requireProgram } from '../support/require-program.js';
import { board, openApp, saved, TaskSaved } from '../tables/taskboard.js';
import { countAll, counterProject, counts } from '../workers/fixtures.js';
import { cells, confirm, executablePath, follow, openConsole, press, sees } from './browser.js';

const any = expect.any(String);
const redisServer = requireProgram('redis-server');
const stateOn = (page: Page) => expect.poll(() => page.locator('.heading .badge').innerText());
const factOn = (page: Page, name: string) => expect.poll(() => page.locator(`dt:text-is("${name}") + dd`).innerText());

describe.skipIf(!executablePath)('in Chromium', () => {
  onSqlite('the console', (database) => {
    it.skipIf(!hasNats)('shows, retries and discards the messages that a NATS source has parked', async () => {
      const nats = await startNats();
      onTestFinished(() => nats.stop());
      const stream = await newStream(nats);
      const untitled = { id: 'untitled', type: TaskSaved.type, tenantId: 'acme', data: { taskId: 't1' } };
      for (const body of [JSON.stringify(untitled), '{"id":', Uint8Array.of(0xff, 0)])
        await nats.publish(`${stream}.a`, body);
      const connectors = [natsSource('in', { servers: nats.servers, stream })];
      const strict = await startServer(database, {}, { tables: [board], connectors });
      await strict.app.catchUp();

      const before = await openConsole(strict.url);
      await cells(before).toContainEqual(['in', 'source', any, '', '', '3']);
      await follow(before.locator('tbody'), '3');
      await cells(before).toHaveLength(3);
      for (const expander of await before.locator('.expander').all()) await expander.click();
      for (const text of ['taskId', `${stream}.a`, '/wA=']) await sees(before.locator('pre'), text);
      await press(before.locator('tbody tr').first(), 'Retry');
      await sees(before.getByRole('alert'), '1 failed again');

      const events = [defineEvent(TaskSaved.type, z.object({ taskId: z.string() }))];
      const lenient = await startServer(database, {}, { database: strict.location, events, connectors });
      const page = await openConsole(`${lenient.url}/#/dead-letters`);
      await confirm(page, 'Retry all');
      await sees(page, '1 dead letter went through, and 2 failed again.');
      expect(await idsInLog(lenient.app)).toEqual(['untitled']);
      await press(page, 'Discard all');
      await sees(page.getByRole('dialog'), 'never reached the log');
      await press(page.getByRole('dialog'), 'Discard all');
      await sees(page, 'Nothing is parked');
    });

    it('shows what waits in the outbox, and retries or discards what it has parked', async () => {
      const old = await startServer(database, {}, { projectors: [accounts('atomic')] });
      await old.app.catchUp();
      await sql(
        old.app,
        "insert into diascope_outbox (id, tenant, time, size, events) values ('0', 'a', 0, 1, '{cut')",
      );
      await (await connectApplication(old.location, old.app)).commit([paid('x', UNLUCKY, 'c')]);
      const before = await openConsole(old.url);
      await cells(before).toContainEqual(['outbox', 'outbox', any, '2', '', '0']);
      await old.app.catchUp();
      await cells(before).toContainEqual(['outbox', 'outbox', any, '0', '', '2']);

      const projectors = [accounts('atomic', { fixed: true })];
      const { app, url } = await startServer(database, {}, { database: old.location, projectors });
      const page = await openConsole(`${url}/#/dead-letters?name=outbox`);
      await press(page.getByRole('row', { name: /PROJECTOR_FAILED/ }), 'Retry');
      await sees(page, '1 dead letter went through.');
      expect(await accountOf(app.tenant('acme'), 'x')).toMatchObject({ balance: UNLUCKY });
      await cells(page).toHaveLength(1);
      await page.locator('.expander').click();
      await sees(page.locator('pre'), '{cut');
      await press(page, 'Discard');
      await sees(page.getByRole('dialog'), 'never reached the log');
      await press(page.getByRole('dialog'), 'Discard');
      await sees(page, 'No dead letter matches');
    });

    it.skipIf(!redisServer)('browses and rebuilds a table in Redis, and says when Redis is down', async () => {
      const redis = await startRedis(redisServer!);
      onTestFinished(() => redis.kill());
      const cached = defineTable('cached', {
        store: 'redis',
        key: board.key,
        groups: { task: board.groups.task },
      } as any);
      const config = { tables: [cached], stores: { redis: redisStore({ url: redis.url }) } };
      const { app, url } = await startServer(database, {}, config);
      await app.tenant('acme').append([saved('t1'), saved('t2', 1, 'Second')]);
      await app.start();
      const model = await openConsole(`${url}/#/model?id=cached`);
      await factOn(model, 'Position').toBe('2 of 2');
      await factOn(model, 'Kind').toBe('table in redis');
      expect(await model.getByRole('button', { name: 'Verify' }).count()).toBe(0);
      await confirm(model, 'Rebuild');
      await sees(model, 'Rebuilt. Generation 2 serves');

      const rows = await openConsole(`${url}/#/rows?table=cached&tenant=acme`);
      await cells(rows).toEqual([
        ['t1', 'v1', 'p1'],
        ['t2', 'Second', 'p1'],
      ]);
      await rows.getByLabel('Value').fill('t2');
      await press(rows, 'Filter');
      await cells(rows).toEqual([['t2', 'Second', 'p1']]);

      await redis.kill();
      await app.tenant('acme').append([saved('t2', 2)]);
      await stateOn(model).toBe('failing');
      await sees(model.getByRole('alert'), /redis/i);
      await sees(rows, 'cached is failing');

      // It comes back empty.
      await redis.start();
      await stateOn(model).toBe('live');
      await follow(rows, 'Keep current');
      await cells(rows).toEqual([['t2', 'v2', 'p1']]);
    });
  });

  onPostgres('the console', (database) => {
    it('follows the partitions of worker processes as they join, leave and are killed', async () => {
      const { app, url, location } = await startServer(database, {}, { tables: [counts] });
      const { worker } = counterProject(location, 3000);
      const page = await openConsole(`${url}/#/model?id=counts`);
      const workers = page.getByRole('region', { name: 'Workers' });
      await stateOn(page).toBe('not running');

      const [first, second] = [worker(), worker()];
      await cells(workers).toSatisfy((rows) => rows.length === 2);
      const rows = await workers.locator('tbody tr').allInnerTexts();
      for (const { child } of [first, second]) expect(rows.join()).toContain(`${child.pid}`);
      await countAll(app);
      await factOn(page, 'Position').toBe('24 of 24');
      await stateOn(page).toBe('live');

      first.child.kill('SIGKILL');
      await cells(workers).toEqual([[any, `${second.child.pid}`, 'counts 0–15']]);
      second.child.kill('SIGTERM');
      await stateOn(page).toBe('not running');
      await cells(workers).toEqual([]);
    });

    it('follows a release of a new version, in the old server and in the new one', async () => {
      const old = await startServer(database, {}, { tables: [tasks()] });
      await old.app.tenant('acme').append([saved('t1')]);
      await old.app.start();
      const owns = { title: column.text(), size: column.integer().nullable() };
      const table = tasks({ version: 2, owns, map: ({ title }) => ({ title, size: title.length }) });
      const next = await startServer(database, {}, { database: old.location, tables: [table] });
      const before = await openConsole(`${old.url}/#/model?id=${NAME}`);
      const page = await openConsole(`${next.url}/#/model?id=${NAME}`);
      const rows = await openConsole(`${next.url}/#/rows?table=${NAME}&tenant=acme&current=yes`);
      await stateOn(before).toBe('live');
      await stateOn(page).toBe('outdated');
      await cells(rows).toEqual([['t1', 'v1', 'null', '0']]);

      // The swap replaces the table's SQL view, and so waits for this reader.
      const reader = await connectApplication(old.location, old.app);
      await reader.sql('begin; lock table diascope.taskboard_tasks in access share mode');
      await next.app.start();
      for (const each of [before, page]) await stateOn(each).toBe('rebuilding');
      await sees(before, 'Version 2 is being built');
      await factOn(page, 'Version').toBe('1');

      await reader.sql('commit');
      await stateOn(page).toBe('live');
      await factOn(page, 'Version').toBe('2');
      await cells(rows).toEqual([['t1', 'v1', '2', '0']]);
      await stateOn(before).toBe('superseded');
      await sees(before, 'is at version 2, and this process has 1');
      for (const name of ['Rebuild', 'Verify']) expect(await before.getByRole('button', { name }).count()).toBe(0);
    });

    it('warns of rows that stand still, once their next version is refused and the old worker has gone', async () => {
      const location = await database.create();
      const old = await openApp(location, { tables: [tasks()] });
      await old.tenant('acme').append([saved('t1')]);
      await old.catchUp();
      await old.start();
      const broken = tasks({ version: 2, map: (e) => ({ title: e.missing.title }) });
      const { app, url } = await startServer(database, {}, { database: location, tables: [broken] });
      await app.start();
      await stateOn(await openConsole(`${url}/#/model?id=${NAME}`)).toBe('refused');
      const page = await openConsole(`${url}/#/rows?table=${NAME}&tenant=acme`);
      await cells(page).toEqual([['t1', 'v1', '0']]);
      expect(await page.getByText('out of date').count()).toBe(0);
      await old.close();
      await sees(page, `${NAME} is not running, so what you see here may be out of date.`);
    });
  });
});
