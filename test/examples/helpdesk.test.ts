import type { Page } from 'playwright-core';
import { expect, it } from 'vitest';
import { cells, executablePath, openConsole, press, sees } from '../console/browser.js';
import { eachDatabase } from '../support/databases.js';
import { startHelpdesk } from './start-helpdesk.js';

const subjects = (page: Page) => expect.poll(() => page.locator('.list strong').allInnerTexts());
const ACME = ['Invoice shows the wrong tax rate', 'Export orders as CSV', 'Webhooks arrive twice'];

eachDatabase('the helpdesk example', (database) => {
  it.skipIf(!executablePath)(
    "shows one tab's change in another, and shows a customer only their own tickets",
    async () => {
      const { url, running } = await startHelpdesk(await database.create());
      const agent = await openConsole(`${url}/?as=agent-1`);
      const acme = await openConsole(`${url}/?as=acme`, { viewport: { width: 390, height: 600 } });
      await sees(agent, '7 tickets');
      await subjects(acme).toEqual(ACME);

      await press(acme, 'New ticket');
      expect((await acme.getByLabel('Subject').boundingBox())!.y).toBeLessThan(600);
      await acme.keyboard.type('Out of toner');
      await acme.getByLabel('Message').fill('The <b>light</b> blinks.');
      await press(acme, 'Open ticket');
      await sees(agent, 'The <b>light</b> blinks.');
      await press(agent, 'Acme 4');
      await subjects(agent).toEqual(['Out of toner', ...ACME]);

      await agent.getByText('Out of toner').click();
      await agent.getByLabel('Assigned to').selectOption('Agent 2');
      await agent.getByLabel('Message').fill('A cartridge is on its way.');
      await press(agent, 'Send');
      await sees(acme.getByRole('article'), 'A cartridge is on its way.');

      // "Refund" is only in an internal note on Acme's ticket, and "checkout" only in a ticket of Globex.
      await press(agent, 'Acme 4');
      await acme.getByText(ACME[0]!).click();
      await sees(acme.getByRole('article'), 'We are correcting the invoice');
      expect(await acme.getByText('refund').count()).toBe(0);
      for (const [word, subject] of [
        ['refund', ACME[0]],
        ['checkout', 'Checkout fails for every card'],
      ]) {
        await acme.getByLabel('Search').fill('cartridge');
        await subjects(acme).toEqual(['Out of toner']);
        for (const page of [agent, acme]) await page.getByLabel('Search').fill(word!);
        await subjects(agent).toEqual([subject]);
        await sees(acme, 'No ticket matches.');
      }

      const asAcme = (path: string, body: object) =>
        fetch(url + path, { method: 'POST', headers: { authorization: 'Bearer acme' }, body: JSON.stringify(body) });
      const others = await asAcme('/store/v1/tables/helpdesk.messages/query', { where: { ticketId: 't1' } });
      expect(await others.json()).toMatchObject({ rows: [] });
      expect((await asAcme('/store/v1/events/query', { query: '*' })).status).toBe(403);
      expect((await asAcme('/tickets/t1/messages', { body: 'Hello' })).status).toBe(404);
      expect((await asAcme('/tickets/t2/agent', { agentId: 'agent-1' })).status).toBe(403);
      expect((await asAcme('/tickets', { subject: ' ' })).status).toBe(400);

      await press(agent, 'Outbox');
      await cells(agent).toContainEqual(['agent-2@example.com', 'Assigned: Out of toner', expect.any(String)]);
      await press(agent, 'Dashboard');
      await cells(agent).toContainEqual(['Agent 1', '1', '0', '1']);
      await press(acme, 'Solve');
      await cells(agent).toContainEqual(['Agent 1', '0', '0', '2']);
      await sees(acme, 'Reopen');
      await acme.mouse.down({ clickCount: 2 });
      await acme.mouse.up({ clickCount: 2 });
      await acme.getByLabel('Message').fill('Thank you.');
      await press(acme, 'Send');
      await sees(acme.getByRole('article').locator('ol'), 'Thank you.');
      expect(await acme.getByText('Reopen').count()).toBe(1);

      running.child.kill('SIGINT');
      expect(await running.exited).toMatchObject({ code: 0, stderr: '' });
    },
    120_000,
  );
});
