import { expect, it, vi } from 'vitest';
import { Escalated, saved, sla, tickets } from '../effects/helpdesk.js';
import { eachLossyDatabase } from '../support/failover.js';
import { openSeats } from './seats.js';

eachLossyDatabase('a timer whose first generation is lost', (create) => {
  it.each([
    ['a running worker', [tickets], true],
    ['a catch-up, with its table', [], false],
  ])('is added again by %s', async (_, tables, isRunning) => {
    const lossy = await create();
    await (await openSeats(lossy, { tables })).close();
    await lossy.copy();
    const app = await openSeats(lossy, { tables: [tickets], timers: [sla()] });
    const beforeTheLoss = Date.now();
    if (isRunning) await app.start();
    await lossy.goBack();
    const acme = app.tenant('acme');
    await vi.waitFor(() => acme.append([saved('a', beforeTheLoss)]), 10_000);
    if (!isRunning) await app.catchUp();
    await vi.waitFor(async () => expect(await acme.history([Escalated])).toHaveLength(1), 15_000);
  });
});
