import { once } from 'node:events';
import { serve as listen } from '@hono/node-server';
import { Hono } from 'hono';
import { describe, expect, it, onTestFinished } from 'vitest';
import { natsSource } from '../../src/connectors/nats/index.js';
import { column, defineRollup, defineTable, memoryStore } from '../../src/index.js';
import { httpApi, serve } from '../../src/interfaces/http/index.js';
import { collector } from '../feeds/fixtures.js';
import { note, SECRET, signToken, startServer } from '../http/start-server.js';
import { hasNats, newStream, publishNotes } from '../nats/fixtures.js';
import { idsInLog } from '../outbox/application.js';
import { comment, NAME, sql, tasks } from '../rebuild/fixtures.js';
import { comments, fragileTable } from '../runner/fragile.js';
import { onSqlite } from '../support/databases.js';
import { startNats } from '../support/nats.js';
import { board, openApp, saved, TaskDeleted, TaskSaved } from '../tables/taskboard.js';
import { cells, confirm, executablePath, follow, openConsole, press, sees, tabTo } from './browser.js';
import { heldSource } from './held-source.js';

const any = expect.any(String);
const load = defineRollup('taskboard.load', {
  from: board,
  key: { projectId: column.text() },
  sums: { tasks: column.integer() },
  row: ({ projectId }) => ({ projectId, tasks: 1 }),
});

describe.skipIf(!executablePath)('in Chromium', () => {
  onSqlite('the console', (database) => {
    it('draws what feeds what, and follows state, lag and leases as they change', async () => {
      const cached = defineTable('cached', {
        store: 'cache',
        key: board.key,
        groups: { task: board.groups.task },
      } as any);
      const { feed } = collector();
      const config = { tables: [board, load, cached], stores: { cache: memoryStore() }, feeds: [feed] };
      const { app, url } = await startServer(database, {}, config);
      await app.tenant('acme').append([saved('t1'), saved('t2')]);
      const page = await openConsole(url);
      const flow = page.getByRole('region', { name: 'Flow' });
      const models = page.getByRole('region', { name: 'Read models and feeds' });

      await flow.getByRole('link', { name: /^crm/ }).focus();
      await expect.poll(() => flow.locator('.dim .name').allInnerTexts()).toEqual(['cached', 'taskboard.load']);
      expect(await flow.locator('path').count()).toBe(9);
      await sees(page, 'taskboard.board is not running');
      await cells(models).toContainEqual(['taskboard.board', 'table', 'not running', '2', any, '0']);

      await app.start();
      await cells(models).toEqual([
        ['taskboard.board', 'table', 'live', '0', any, '0'],
        ['taskboard.load', 'rollup', 'live', '0', any, '0'],
        ['cached', 'table in cache', 'live', '0', any, '0'],
        ['crm', 'feed', 'live', '0', '', '0'],
      ]);
      await cells(page.getByRole('region', { name: 'Workers' })).toEqual([
        [any, `${process.pid}`, expect.stringContaining('taskboard.board 0–15')],
      ]);
      // The plot of the lag starts at its top, and ends at zero.
      expect(await models.locator('.lag .line').first().getAttribute('d')).toMatch(/^M[\d.]+ 0\.00.*100\.00 100\.00/);
    });

    it('shows an erasure until every read model has taken it in', async () => {
      const { app, url, location } = await startServer(database, {}, { tables: [board] });
      await app.tenant('acme').append([saved('t1')]);
      await app.catchUp();
      // This app does not define the table, so it cannot refold it.
      await (await openApp(location, {})).tenant('acme').erase({ all: true });
      const erasures = (await openConsole(url)).getByRole('region', { name: 'Unfinished erasures' });
      await cells(erasures).toEqual([[any, 'acme', 'taskboard.board', expect.stringContaining('It needs a process')]]);
      await app.start();
      await erasures.waitFor({ state: 'detached' });
    });

    it("browses a tenant's events, newest first, by type and identifier", async () => {
      const { app, url } = await startServer(database);
      const notes = Array.from({ length: 52 }, (_, n) => note(`note ${n + 1}`, { identifiers: { n: `${n % 50}` } }));
      await app.tenant('acme').append([...notes, { type: 'big', payload: '{"n":12345678901234567890}' }]);
      await app.tenant('globex').append([note('theirs')]);
      const page = await openConsole(`${url}/#/events`);

      await follow(page, 'Older');
      await cells(page).toEqual([3, 2, 1].map((n) => [`#${n}`, any, 'noted', `note ${n}`]));
      await press(page, '#2');
      await follow(page, 'n=1');
      await expect.poll(() => page.getByRole('button', { name: /^#/ }).allInnerTexts()).toEqual(['#52', '#2']);
      await page.getByLabel('Type').selectOption('big');
      await follow(page, "Show all of this tenant's events");
      await press(page, '#53');
      expect(await page.locator('pre').innerText()).toContain('12345678901234567890');

      await page.getByLabel('Tenant').fill('globex');
      await page.keyboard.press('Enter');
      await cells(page).toEqual([['#54', any, 'noted', 'theirs']]);
      await page.getByLabel('Identifier').fill('n4');
      await press(page, 'Show');
      await sees(page.getByRole('alert'), 'name=value');
    });

    it('filters and sorts rows, and opens one to show which of its events lost', async () => {
      const { app, url } = await startServer(database, {}, { tables: [board, load] });
      const events = [saved('t1', 2), saved('t1', 1), comment('t1', 9), saved('t2'), comment('t2', 10), saved('t3')];
      await app.tenant('acme').append([...events, TaskDeleted({ taskId: 't4', version: 1 })]);
      await app.catchUp();
      const page = await openConsole(`${url}/#/rows`);
      const keys = () => expect.poll(() => page.locator('tbody a').allInnerTexts());

      await page.getByLabel('Column').selectOption('comments');
      await page.getByLabel('Test').selectOption('gt');
      await page.getByLabel('Value').fill('many');
      await press(page, 'Filter');
      await sees(page.getByRole('alert'), 'comments must be a safe integer');
      await page.getByLabel('Value').fill('8');
      await press(page, 'Filter');
      await keys().toEqual(['t1', 't2']);
      await follow(page, 'comments');
      await page.locator('[aria-sort=ascending] a').click();
      await keys().toEqual(['t2', 't1']);
      await page.reload();
      await keys().toEqual(['t2', 't1']);

      await follow(page, 't1');
      await cells(page).toEqual([
        ['#1', TaskSaved.type, 'task', '2', 'current', expect.stringContaining('v2')],
        ['#2', TaskSaved.type, 'task', '1', 'lost to #1', expect.stringContaining('v1')],
        ['#3', any, 'activity', '', 'added', 'comments 9'],
      ]);
      await page.getByLabel('taskId').fill('t4');
      await press(page, 'Explain');
      await sees(page, 'It is deleted');
      await follow(page, 'taskboard.board');
      await page.getByLabel('Table').selectOption('taskboard.load');
      await cells(page).toEqual([['p1', '3']]);
    });

    it("shows a tenant's document", async () => {
      const { app, url } = await startServer(database);
      await app
        .tenant('acme')
        .append([note()], { documents: { create: [{ type: 'cart', id: 'c1', payload: '{"items":2}' }] } });
      const page = await openConsole(`${url}/#/documents`);
      await page.getByLabel('Type').fill('cart');
      await page.getByLabel('ID').fill('c1');
      await press(page, 'Show');
      await sees(page, '"items": 2');
      await page.getByLabel('Tenant').fill('globex');
      await press(page, 'Show');
      await sees(page, 'No such document');
    });

    it('reads, retries and discards dead letters, by keyboard alone', async () => {
      const broken = new Set([1, 2, 3]);
      const table = fragileTable(broken);
      const { app, url } = await startServer(database, {}, { tables: [table] });
      await app.tenant('acme').append([...comments(1, 2, 3), saved('t1')]);
      await app.tenant('globex').append(comments(3));
      await app.catchUp();
      const page = await openConsole(`${url}/#/dead-letters?tenant=acme`);
      const enter = async (text: string) => {
        await tabTo(page, text);
        await page.keyboard.press('Enter');
      };

      await sees(page, 'cannot count 1');
      await enter('1');
      await sees(page, '"count": 1');
      await enter('Retry');
      await sees(page, '0 dead letters went through, and 1 failed again.');
      broken.delete(1);
      await page.keyboard.press('Enter');
      await sees(page, '1 dead letter went through.');

      // The second Enter is on Cancel.
      await enter('Discard all');
      await page.keyboard.press('Enter');
      await page.keyboard.press('Enter');
      await sees(page.getByRole('dialog'), 'of the tenant acme');
      expect((await app.deadLetters.list()).deadLetters).toHaveLength(3);
      await enter('Discard all');
      await sees(page, '2 dead letters discarded.');
      expect((await app.deadLetters.list()).deadLetters).toMatchObject([{ tenantId: 'globex' }]);
      expect(await app.tenant('acme').table(table).get({ taskId: 't1' })).toMatchObject({ comments: 1 });
    });

    it('pauses, resumes, finds a damaged row, and repairs it with a rebuild', async () => {
      const { rebuildFrom, release } = heldSource();
      const table = tasks({ rebuildFrom });
      const { app, url } = await startServer(database, {}, { tables: [table] });
      await app.tenant('acme').append([saved('t1')]);
      await app.catchUp();
      await sql(app, "update {rows} set title = 'edited'");
      const page = await openConsole(`${url}/#/model?id=${NAME}`);
      const state = () => expect.poll(async () => (await app.status()).readModels[0]!.state);

      await press(page, 'Pause');
      await state().toBe('paused');
      await press(page, 'Resume');
      await state().toBe('live');
      await press(page, 'Verify');
      await cells(page.getByRole('region', { name: 'Differences' })).toEqual([
        ['acme', 'taskId t1', 'changed', 'title edited v1'],
      ]);

      await confirm(page, 'Rebuild');
      await page.getByRole('progressbar').waitFor();
      await sees(page.locator('.heading'), 'rebuilding');
      await press(page, 'Stop');
      release();
      await sees(page, 'The rebuild was stopped.');
      await confirm(page, 'Rebuild');
      await sees(page, /Rebuilt\. Generation \d serves/);
      await press(page, 'Verify');
      await sees(page, 'none differs');
    });

    it('says why a version was refused, and lets the operator accept the loss', async () => {
      const location = await database.create();
      const old = await openApp(location, { tables: [tasks()] });
      await old.tenant('acme').append([saved('t1'), saved('t2')]);
      await old.catchUp();
      const map = (e) => ({ title: e.taskId === 't2' ? e.missing.title : e.title });
      const { app, url } = await startServer(
        database,
        {},
        { database: location, tables: [tasks({ version: 2, map })] },
      );
      await expect(app.migrate()).rejects.toMatchObject({ code: 'REBUILD_REFUSED' });
      const page = await openConsole(`${url}/#/model?id=${NAME}`);

      await sees(page.locator('.heading'), 'refused');
      await sees(page, /would park an event that version 1 has applied/);
      await follow(page, 'See what failed');
      await sees(page.locator('tbody'), 'HANDLER_FAILED');
      await press(page, 'Discard all');
      await sees(page.getByRole('dialog'), ', 1 across all tenants?');
      await page.goBack();
      await confirm(page, 'Accept the loss');
      await sees(page, /serves, with 1 dead letter/);
    });

    it('pauses and resumes a feed', async () => {
      const sink = collector();
      const { app, url } = await startServer(database, {}, { tables: [board], feeds: [sink.feed] });
      await app.tenant('acme').append([saved('t1')]);
      const page = await openConsole(`${url}/#/model?id=feed:crm`);

      await press(page, 'Pause');
      await sees(page.locator('.heading'), 'paused');
      await app.catchUp();
      expect(sink.brief()).toEqual([]);
      await press(page, 'Resume');
      await sees(page.locator('.heading'), /^Pause$/);
      await app.catchUp();
      expect(sink.brief()).toEqual(['t1=v1']);
    });

    it.skipIf(!hasNats)('pauses and resumes a NATS source', async () => {
      const nats = await startNats();
      onTestFinished(() => nats.stop());
      const stream = await newStream(nats);
      await publishNotes(nats, `${stream}.a`, ['e1']);
      const connectors = [natsSource('in', { servers: nats.servers, stream })];
      const { app, url } = await startServer(database, {}, { connectors });
      const page = await openConsole(url);

      await follow(page, 'in');
      await press(page, 'Pause');
      await sees(page.locator('.heading'), 'paused');
      await app.catchUp();
      expect(await idsInLog(app)).toEqual([]);
      await press(page, 'Resume');
      await sees(page.locator('.heading'), /^Pause$/);
      await app.catchUp();
      expect(await idsInLog(app)).toEqual(['e1']);
    });

    it("keeps users' text as text, and within a narrow window", async () => {
      const markup = `</script><img src="data:," class="made">${'w'.repeat(60)}`;
      const map = ({ title, version }: any) => {
        if (version === 2) throw new Error(title);
        return { title };
      };
      const { app, url } = await startServer(database, {}, { tables: [tasks({ map })] });
      await app
        .tenant(markup)
        .append([saved(markup, 1, markup), saved(markup, 2, markup), { type: markup, payload: markup }]);
      await app.catchUp();
      const page = await openConsole(url, { viewport: { width: 360, height: 700 } });
      for (const [name, heading] of [['Events'], [/^Dead letters/], ['Rows'], [markup, 'Row history']] as const) {
        await follow(page, name);
        await page.getByRole('heading', { level: 1, name: heading ?? name }).waitFor();
        await sees(page.locator('tbody'), markup);
        expect(await page.locator('.made').count()).toBe(0);
        expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(360);
      }
    });

    it('is served under a policy that lets no other script run', async () => {
      const { send } = await startServer(database, { token: 't' });
      const { status, headers } = await send('GET', '/');
      expect([status, headers['content-security-policy']]).toEqual([
        200,
        expect.stringMatching(/^default-src 'none'; script-src 'sha256-[^' ]+';.* frame-ancestors 'none'/),
      ]);
    });

    it('shows nothing until an operator signs in', async () => {
      const { url } = await startServer(
        database,
        { jwt: { secret: SECRET, operatorTenant: 'staff' } },
        { tables: [board] },
      );
      const page = await openConsole(url);
      const signIn = async (token: string) => {
        await page.getByLabel('Token').fill(token);
        await press(page, 'Sign in');
      };
      await signIn('guess');
      await sees(page, 'That token is wrong');
      await signIn(await signToken({ tenant: 'default', scope: 'admin operator' }));
      await sees(page, 'needs the operator right');
      await signIn(await signToken({ tenant: 'staff', scope: 'operator' }));
      await sees(page, 'taskboard.board');
      await press(page, 'Sign out');
      await page.getByLabel('Token').waitFor();
      expect(await page.content()).not.toContain('taskboard.board');
      expect(await page.evaluate('sessionStorage.length')).toBe(0);
    });

    it('works where the API is mounted under a path', async () => {
      const api = httpApi(await openApp(database), { token: 't', console: true });
      const site = listen({ fetch: new Hono().route('/store', api).fetch, port: 0, hostname: '127.0.0.1' });
      onTestFinished(() => void site.close());
      await once(site, 'listening');
      const page = await openConsole(`http://127.0.0.1:${(site.address() as any).port}/store`);
      await page.getByLabel('Token').fill('t');
      await page.keyboard.press('Enter');
      await sees(page, 'taskboard.board');
    });

    it('says what is empty, says when the server is gone, and carries on when it is back', async () => {
      const { app, server, url } = await startServer(database);
      const page = await openConsole(url);
      await sees(page, 'No read models are defined');
      for (const [tab, text] of [
        ['Events', 'This tenant has no events'],
        ['Rows', 'No tables are defined'],
        ['Dead letters', 'Nothing is parked'],
      ] as const) {
        await follow(page, tab);
        await sees(page, text);
      }
      await server.close();
      await sees(page.getByRole('alert'), 'The server does not answer.');
      const again = await serve(app, { port: Number(new URL(url).port) });
      onTestFinished(() => again.close());
      await page.getByRole('alert').waitFor({ state: 'detached' });
    });

    it("takes the system's theme, until another is chosen", async () => {
      const page = await openConsole((await startServer(database)).url, { colorScheme: 'dark' });
      const isDark = () =>
        expect.poll(async () =>
          /^rgb\(\d\d?,/.test(await page.evaluate('getComputedStyle(document.body).backgroundColor')),
        );
      await isDark().toBe(true);
      await press(page, 'Switch between light and dark');
      await isDark().toBe(false);
      await page.reload();
      await sees(page, 'No read models');
      await isDark().toBe(false);
    });
  });
});
