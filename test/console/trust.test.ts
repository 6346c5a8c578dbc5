import type { Page } from 'playwright-core';
import { describe, expect, it, onTestFinished } from 'vitest';
import { column, defineRollup, defineTable, fullState, group, patch, tombstone } from '../../src/index.js';
import { serve } from '../../src/interfaces/http/index.js';
import { collector } from '../feeds/fixtures.js';
import { note, startServer } from '../http/start-server.js';
import { generationTables, NAME, sql, tasks } from '../rebuild/fixtures.js';
import { comments, fragileTable } from '../runner/fragile.js';
import { onSqlite } from '../support/databases.js';
import { board, openApp, saved, TaskDeleted, TaskSaved } from '../tables/taskboard.js';
import { cells, confirm, executablePath, follow, openConsole, press, sees } from './browser.js';

const any = expect.any(String);
const load = defineRollup('taskboard.load', {
  from: board,
  key: { projectId: column.text() },
  sums: { tasks: column.integer() },
  row: ({ projectId }) => ({ projectId, tasks: 1 }),
});

const keys = (page: Page) => expect.poll(() => page.locator('tbody a').allInnerTexts());
const visit = (page: Page, hash: string) => page.evaluate(`location.hash = ${JSON.stringify(hash)}`);
const badge = (page: Page) => expect.poll(() => page.locator('.heading .badge').innerText());
const upTo = (count: number) => Array.from({ length: count }, (_, index) => index + 1);

async function enter(page: Page, label: string, text: string) {
  await page.getByLabel(label, { exact: true }).fill(text);
  await page.keyboard.press('Enter');
}

/** Keeps requests from the server until the function that it gives is called. */
async function hold(page: Page, url: RegExp) {
  let release!: () => void;
  const released = new Promise<void>((resolve) => {
    release = resolve;
  });
  await page.route(url, (route) => released.then(() => route.continue()).catch(() => {}));
  return release;
}

describe.skipIf(!executablePath)('in Chromium', () => {
  onSqlite('the console does not mislead', (database) => {
    it('shows data only under the tenant, table and filter of the address', async () => {
      const tables = [board, fragileTable(new Set([1]))];
      const { app, url, server } = await startServer(database, { token: 't' }, { tables });
      await app.tenant('acme').append([saved('a1'), ...comments(1)]);
      await app.tenant('globex').append([saved('g1'), ...comments(1)]);
      await app.catchUp();
      const page = await openConsole(`${url}/#/rows`);
      await enter(page, 'Token', 't');
      await keys(page).toEqual(['a1']);
      expect(page.url()).toMatch(/tenant=acme&table=taskboard.board$/);

      const release = await hold(page, /query$/);
      await enter(page, 'Tenant', 'globex');
      await keys(page).toEqual([]);
      release();
      await keys(page).toEqual(['g1']);
      await page.goBack();
      await keys(page).toEqual(['a1']);
      expect(await page.getByLabel('Tenant').inputValue()).toBe('acme');
      expect(await page.getByRole('link', { name: 'Events' }).getAttribute('href')).toBe('#/events?tenant=acme');

      for (const [hash, text] of [
        ['/rows?tenant=acme&table=nope', 'defines no table nope'],
        ['/rows?tenant=acme&table=taskboard.board&where=[["title', 'cannot be read'],
        ['/row?tenant=acme&table=gone', 'defines no table gone'],
        ['/view?tenant=acme&name=gone', 'defines no view gone'],
        ['/rwos', 'No page has this address'],
      ] as const) {
        await visit(page, hash);
        await sees(page, text);
        expect(await page.locator('tbody').count()).toBe(0);
      }

      await visit(page, '/dead-letters?tenant=acme');
      await press(page, 'Discard all');
      await visit(page, '/dead-letters?tenant=globex');
      await sees(page.locator('tbody'), 'globex');
      expect(await page.getByRole('dialog').count()).toBe(0);

      await server.close();
      await sees(page, 'This is how things stood');
      await press(page, 'Sign out');
      await sees(page, 'The store cannot be shown');
      expect(await page.locator('main').innerText()).not.toContain('globex');
    });

    it('applies all that its boxes say', async () => {
      const { app, url } = await startServer(database, {}, { tables: [board] });
      const notes = upTo(52).map((n) => note(`note ${n}`, { identifiers: { n: `${n}` } }));
      await app.tenant('acme').append([...notes, saved('t1'), saved('t2'), saved('t3')]);
      await app.catchUp();
      const page = await openConsole(`${url}/#/events?tenant=acme`);

      await follow(page, 'Older');
      await sees(page, /^note 1$/);
      await page.getByLabel('Identifier').fill('n=52');
      await page.getByLabel('Type').selectOption('noted');
      await cells(page).toEqual([['#52', any, 'noted', 'note 52']]);
      await enter(page, 'Identifier', 'n=51 ');
      await follow(page, 'Remove the space');
      await cells(page).toEqual([['#51', any, 'noted', 'note 51']]);
      expect(await page.getByLabel('Identifier').inputValue()).toBe('n=51');

      await follow(page, 'Rows');
      await page.getByLabel('Test').selectOption('ne');
      await enter(page, 'Value', 't1');
      await keys(page).toEqual(['t2', 't3']);
      await enter(page, 'Value', 't2 ');
      await follow(page, 'Remove the space');
      await keys(page).toEqual(['t3']);
    });

    it('takes a double click for one click, and asks before it retries all', async () => {
      const broken = new Set([1, 2, 3]);
      const { app, url } = await startServer(database, {}, { tables: [fragileTable(broken)] });
      await app.tenant('acme').append(comments(1, 2, 3));
      await app.catchUp();
      broken.clear();
      const page = await openConsole(`${url}/#/dead-letters`);
      const posted: string[] = [];
      page.on('request', (request) => request.method() === 'POST' && posted.push(request.url().split('/').at(-1)!));
      /** The second click lands on whatever has taken the place of the first one's button. */
      const clickTwice = async (name: string, meanwhile: () => Promise<unknown>) => {
        const button = page.getByRole('button', { name, exact: true }).first();
        await button.click();
        await meanwhile();
        await page.mouse.down({ clickCount: 2 });
        await page.mouse.up({ clickCount: 2 });
      };

      await clickTwice('Retry', () => cells(page).toHaveLength(2));
      await press(page, 'Retry all');
      await sees(page.getByRole('dialog'), 'Retry all dead letters of ops.fragile, 2 across all tenants?');
      await visit(page, '/model?id=ops.fragile');
      await clickTwice('Pause', () => badge(page).toBe('paused'));
      await press(page, 'Resume');
      await badge(page).toBe('not running');
      expect(posted).toEqual(['retry', 'pause', 'resume']);
    });

    it('says when a rebuild has stopped, and drops what it left', async () => {
      const { app, url } = await startServer(database, {}, { tables: [board, load] });
      await app.tenant('acme').append([saved('t1')]);
      await app.start();
      const before = await generationTables(app);
      const stopper = new AbortController();
      const onProgress = ({ phase }) => phase === 'swapping' && stopper.abort();
      await expect(app.rebuild(board.name, { signal: stopper.signal, onProgress })).rejects.toMatchObject({
        name: 'AbortError',
      });
      const page = await openConsole(`${url}/#/model?id=${board.name}`);

      await badge(page).toBe('rebuild stopped');
      await confirm(page, 'Drop it');
      await badge(page).toBe('live');
      expect(await generationTables(app)).toEqual(before);
      const { token } = await app.tenant('acme').append([saved('t2')]);
      expect(await app.tenant('acme').table(load).get({ projectId: 'p1' }, { token })).toMatchObject({ tasks: 2 });
    });

    it('says what stands still, and what a verify has compared', async () => {
      const { feed } = collector();
      const config = { tables: [board, load], feeds: [feed], readiness: { required: false } };
      const { app, url } = await startServer(database, {}, config);
      await app.catchUp();
      await app.pause('crm');
      await app.tenant('acme').append([saved('t1')]);
      await app.catchUp();
      await app.resume('crm');
      const page = await openConsole(url);
      await cells(page.getByRole('region', { name: 'Read models and feeds' })).toEqual([
        ['taskboard.board', 'table', 'not running', '0', any, '0'],
        ['taskboard.load', 'rollup', 'not running', '0', any, '0'],
        ['crm', 'feed', 'not running', '1', '', '0'],
      ]);
      expect(await page.locator('.tiles .lag').innerText()).toBe('1');

      await app.pause(board.name);
      await visit(page, '/rows?tenant=acme&table=taskboard.load');
      await sees(page, 'taskboard.board is paused, so what you see here may be out of date.');
      await app.resume(board.name);

      await sql(app, "update {rows} set project_id = 'damaged'");
      await visit(page, '/model?id=taskboard.load');
      await press(page, 'Verify');
      await sees(page, 'from what the stored rows of taskboard.board give');
      await app.rebuild(board.name);
      await page.getByText('the stored rows of').waitFor({ state: 'detached' });
    });

    it('strikes out only the values that the row does not have', async () => {
      const task = group({
        version: 'version',
        owns: { title: column.text() },
        insertOnly: { first: column.text() },
        on: [fullState(TaskSaved, (e) => ({ title: e.title, first: e.title })), tombstone(TaskDeleted)],
      });
      const table = defineTable(NAME, { key: { taskId: column.text() }, groups: { task } });
      const { app, url } = await startServer(database, {}, { tables: [table] });
      const states = ['kept', 'gone'].flatMap((id) => [saved(id, 1), saved(id, 2)]);
      await app.tenant('acme').append([...states, TaskDeleted({ taskId: 'gone', version: 3 })]);
      await app.catchUp();
      const page = await openConsole(`${url}/#/row?tenant=acme&table=${NAME}`);
      for (const [id, state] of [
        ['kept', 'Reads return this row'],
        ['gone', 'It is deleted'],
      ] as const) {
        await enter(page, 'taskId', id);
        await sees(page, state);
        expect(await page.locator('.void').allTextContents()).toEqual(['title v1 ', 'first v2 ']);
      }
    });

    it('strikes out a null that a patch has replaced, and filters by times as it shows them', async () => {
      const task = group({
        version: 'version',
        owns: { doneAt: column.timestamp().nullable() },
        on: [
          fullState(TaskSaved, () => ({ doneAt: null })),
          patch(TaskDeleted, () => ({ doneAt: '2030-01-02T03:04:05Z' })),
        ],
      });
      const table = defineTable(NAME, { key: { taskId: column.text() }, groups: { task } });
      const { app, url } = await startServer(database, {}, { tables: [table] });
      await app.tenant('acme').append([saved('t1'), saved('t2'), TaskDeleted({ taskId: 't1', version: 2 })]);
      await app.catchUp();
      const page = await openConsole(`${url}/#/rows?tenant=acme`);

      await page.getByLabel('Column').selectOption('doneAt');
      await page.getByLabel('Test').selectOption('gte');
      await enter(page, 'Value', 'yesterday');
      await sees(page, /^doneAt must be/);
      await enter(page, 'Value', '2030-01-02 03:04:05');
      await keys(page).toEqual(['t1']);
      await enter(page, 'Value', '2030-01-02 03:05');
      await sees(page, 'No row matches');
      await enter(page, 'Value', '2030-01-02');
      await follow(page, 't1');
      const replaced = page.locator('.void').getByText('null');
      const decoration = (value) => value.ownerDocument.defaultView.getComputedStyle(value).textDecorationLine;
      expect(await replaced.evaluate(decoration)).toBe('line-through');
    });

    it('puts notices in view, and ends them with their cause', async () => {
      const location = await database.create();
      const other = await openApp(location, { tables: [fragileTable(new Set([1]))] });
      await other.tenant('acme').append(comments(...Array(40).fill(1)));
      await other.catchUp();
      const { app, url, server, logged } = await startServer(database, { token: 't' }, { database: location });
      const page = await openConsole(`${url}/#/dead-letters`);
      const isInView = async () => {
        const { y, height } = (await page.getByRole('alert').first().boundingBox())!;
        return y >= 0 && y + height <= page.viewportSize()!.height;
      };
      for (const length of [16_300, 20_000]) {
        await enter(page, 'Token', 'x'.repeat(length));
        await sees(page, 'too long');
        await enter(page, 'Token', 'guess');
        await sees(page, 'That token is wrong');
      }
      await enter(page, 'Token', 't');

      await page.getByRole('button', { name: 'Retry', exact: true }).last().click();
      await sees(page.getByRole('alert'), 'the config must define it');
      expect([await isInView(), logged]).toEqual([true, []]);
      await visit(page, '/dead-letters?tenant=acme');
      await page.getByRole('alert').waitFor({ state: 'detached' });

      await cells(page).toHaveLength(40);
      await server.close();
      await press(page, '40');
      await sees(page, 'This is how things stood');
      expect(await isInView()).toBe(true);
      const again = await serve(app, { token: 't', port: Number(new URL(url).port) });
      onTestFinished(() => again.close());
      await sees(page, '"count": 1');
      await expect.poll(() => page.getByRole('alert').count()).toBe(0);
    });

    it('can be used on a phone, by keyboard, and with long values', async () => {
      const others = upTo(30).map((n) => fragileTable(new Set(), `operations.a_table_with_a_long_name_${n}`));
      const { app, url } = await startServer(
        database,
        {},
        { tables: [tasks(), ...others], readiness: { required: false } },
      );
      const long = `${'long '.repeat(10_000)}end`;
      await app.tenant('acme').append([...upTo(48).map((n) => saved(`t${n}`)), saved('z', 1, long)]);
      await app.catchUp();
      const page = await openConsole(url, { viewport: { width: 390, height: 700 } });
      const focused = () => page.evaluate<string>('document.activeElement.innerText');

      const names = page.locator('.node:visible .name');
      await expect.poll(() => names.count()).toBe(31);
      const isCut = (name) => name.scrollWidth > name.clientWidth || name.getBoundingClientRect().right > 390;
      expect(await names.nth(1).evaluate(isCut)).toBe(false);
      await page.locator('.tiles a').focus();
      await page.keyboard.press('Tab');
      const first = await focused();
      await page.keyboard.press('ArrowDown');
      expect(await focused()).not.toBe(first);
      await page.keyboard.press('Tab');
      expect(await focused()).toBe(NAME);

      await follow(page, 'Rows');
      // The position is lost straight after the click, as it is when the next page is drawn early.
      const top = await page.getByRole('link', { name: 'z', exact: true }).evaluate((link: any) => {
        const view = link.ownerDocument.defaultView;
        link.scrollIntoView({ block: 'center' });
        const { scrollY } = view;
        link.click();
        view.scrollTo(0, 0);
        return scrollY;
      });
      expect(top).toBeGreaterThan(1000);
      await press(page.getByRole('region', { name: 'Row', exact: true }), 'Show all 50,003 characters');
      expect(await page.locator('pre').innerText()).toBe(long);
      expect(await page.evaluate('document.documentElement.scrollHeight')).toBeLessThan(2000);
      await page.goBack();
      await expect.poll(() => page.evaluate('scrollY')).toBe(top);
    });
  });
});
