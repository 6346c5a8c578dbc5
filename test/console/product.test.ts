import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { belongsTo, column, defineEvent, defineJoin, defineView, reduce } from '../../src/index.js';
import { accounts, paid } from '../documents/accounts.js';
import { assigned, fail, notify, sla, tickets } from '../effects/helpdesk.js';
import { startServer } from '../http/start-server.js';
import { NAME, sql, tasks } from '../rebuild/fixtures.js';
import { onSqlite } from '../support/databases.js';
import { board, openApp, saved } from '../tables/taskboard.js';
import { cells, confirm, executablePath, follow, openConsole, press, sees } from './browser.js';

describe.skipIf(!executablePath)('in Chromium', () => {
  onSqlite('the console shows', (database) => {
    it('joins, search indexes, timers and effects, and several workers', async () => {
      const searched = tasks({ search: ['title'] });
      const both = defineJoin('both', {
        from: board,
        relations: { task: belongsTo(searched, { by: 'taskId' }) } as any,
        columns: { title: column.text() },
        row: ({ title }) => ({ title }),
      });
      const { effect } = notify({ attempts: 1 }, () => fail());
      const config = { tables: [board, searched, both, tickets], timers: [sla()], effects: [effect] };
      const { app, url, location } = await startServer(database, {}, config);
      await app.tenant('acme').append([saved('t1'), assigned(1)]);
      const page = await openConsole(url);
      const states = () => expect.poll(async () => [...new Set(await page.locator('td .badge').allInnerTexts())]);
      await states().toEqual(['not running']);

      await app.start();
      await (await openApp(location, config)).start();
      await states().toEqual(['live']);
      await cells(page.getByRole('region', { name: 'Workers' })).toHaveLength(2);
      const titles = await page.locator('.node').evaluateAll((nodes) => nodes.map((node: any) => node.title));
      expect(titles).toEqual(
        expect.arrayContaining([
          `both\n← taskboard.board\n← ${NAME}`,
          expect.stringMatching(/^taskboard.tasks.search-\w+\n← taskboard.tasks$/),
          'sla\n← tickets',
          'notify\n← assigned',
        ]),
      );
      const isCut = (names: any[]) => names.some((name) => name.scrollWidth > name.clientWidth);
      expect(await page.locator('.node .name').evaluateAll(isCut)).toBe(false);
      await cells(page).toContainEqual(['notify', 'effect', 'live', '0', '', '1']);
      await follow(page.locator('tbody'), 'notify');
      await press(page, 'Pause');
      await expect.poll(async () => (await app.status()).effects[0]!.state).toBe('paused');
      await follow(page.locator('.facts'), '1');
      await sees(page, 'No such mailbox');
    });

    it('rows that match a search, and keeps them current', async () => {
      const { app, url } = await startServer(database, {}, { tables: [tasks({ search: ['title'] })] });
      await app.tenant('acme').append([saved('t1', 1, 'Fix the printer'), saved('t2', 1, 'Order paper')]);
      await app.catchUp();
      const page = await openConsole(`${url}/#/rows`);
      const keys = () => expect.poll(() => page.locator('tbody a').allInnerTexts());
      await page.getByLabel('Search').fill('print');
      await page.keyboard.press('Enter');
      await keys().toEqual(['t1']);
      await follow(page, 'Keep current');
      await app.tenant('acme').append([saved('t1', 2, 'Done'), saved('t3', 1, 'Print labels')]);
      await app.catchUp();
      await keys().toEqual(['t3']);
    });

    it("a view's state, to an actor that may read it", async () => {
      const Counted = defineEvent('counted', z.object({}));
      const view = defineView('tally', {
        version: '1',
        initial: () => ({ count: 0 }),
        on: [reduce(Counted, ({ count }) => ({ count: count + 1 }))],
      });
      const authorize = ({ actor }) => ({ allowed: actor.id === 'ada' });
      const { app, url } = await startServer(database, {}, { views: [view], authorize });
      await app.tenant('acme').append([Counted({}), Counted({})]);
      const page = await openConsole(`${url}/#/model?id=view:tally`);
      await follow(page, 'Read its state');
      await page.getByRole('alert').waitFor();
      await page.getByLabel('Actor ID').fill('ada');
      await press(page, 'Read');
      await sees(page, '"count": 2');
    });

    it("a projector's documents", async () => {
      const projector = accounts('eventual');
      const { app, url } = await startServer(database, {}, { projectors: [projector] });
      await app.tenant('acme').append([paid('x', 12)]);
      await app.catchUp();
      const page = await openConsole(`${url}/#/model?id=${projector.name}`);
      await follow(page, 'account');
      await page.getByLabel('ID').fill('x');
      await press(page, 'Show');
      await sees(page, '"balance": 12');
    });

    it('the rows that a join has parked, which can only be retried', async () => {
      let isBroken = true;
      const titles = defineJoin('titles', {
        from: board,
        relations: {},
        columns: { title: column.text() },
        row: ({ title }) => (isBroken ? fail(new Error('No title')) : { title }),
      });
      const { app, url } = await startServer(database, {}, { tables: [board, titles] });
      await app.tenant('acme').append([saved('t1')]);
      await app.catchUp();
      const page = await openConsole(`${url}/#/dead-letters`);
      await sees(page, 'No title');
      expect(await page.getByRole('button', { name: /Discard/ }).count()).toBe(0);
      isBroken = false;
      await press(page, 'Retry');
      await sees(page, 'Nothing is parked');
    });

    it('a refused swap with its cause, until the generation is dropped', async () => {
      const { app, url } = await startServer(database, {}, { tables: [tasks()] });
      await app.start();
      await sql(app, 'alter table {rows} add column mine text');
      await expect(app.rebuild(NAME)).rejects.toMatchObject({ code: 'SWAP_REFUSED' });
      const page = await openConsole(`${url}/#/model?id=${NAME}`);
      await sees(page.getByRole('alert'), 'column mine');
      await confirm(page, 'Drop it');
      await sees(page.locator('.heading'), 'live');
    });
  });
});
