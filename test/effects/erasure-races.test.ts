import { expect, it, vi } from 'vitest';
import { type App, engineOf } from '../../src/app.js';
import { eachDatabase, onPostgres } from '../support/databases.js';
import { Assigned, assigned, Escalated, notify, openApp, saved, sla, tickets } from './helpdesk.js';

const ANN = { identifiers: { ticketId: 'ann' } };
const PAST = Date.UTC(2020, 0, 1);
const payloads = async (app: App) => (await app.tenant('acme').read()).events.map(({ payload }) => payload).join();

/** Runs `work` between the app's next read and the commit of what it makes of that. */
function beforeNextCommit(app: App, work: () => Promise<unknown>) {
  const { log } = engineOf(app).db;
  const commit = log.commit;
  return vi.spyOn(log, 'commit').mockImplementationOnce(async (request) => work().then(() => commit(request)));
}

eachDatabase('an erasure between a read and a write', (database) => {
  it("stops a timer's events for the erased row, and no others", async () => {
    const url = await database.create();
    const config = { tables: [tickets], timers: [sla({ since: 'start' })] };
    const [app, other] = [await openApp(url, config), await openApp(url, config)];
    await app.tenant('acme').append([saved('ann', PAST), saved('bob', PAST)]);
    beforeNextCommit(app, () => other.tenant('acme').erase(ANN));
    await app.catchUp();
    expect(await payloads(app)).not.toContain('ann');
    expect((await app.tenant('acme').history([Escalated])).map(({ data }) => data)).toEqual([{ ticketId: 'bob' }]);
  });

  it.each([
    ['ann', 2],
    ['bob', 1],
  ])('makes a transaction that read %s run %i times', async (ticketId, times) => {
    const url = await database.create();
    const [app, other] = [await openApp(url), await openApp(url)];
    await app.tenant('acme').append([assigned(1, 'ann'), assigned(2, 'bob')]);
    beforeNextCommit(app, () => other.tenant('acme').erase(ANN));
    let attempts = 0;
    await app.tenant('acme').transaction(async (tx) => {
      attempts++;
      for (const { data } of await tx.history([Assigned], { identifiers: { ticketId } }))
        tx.append([Escalated({ ticketId: data.ticketId })]);
    });
    expect([attempts, (await payloads(app)).includes('ann')]).toEqual([times, false]);
  });
});

onPostgres('an append during an erasure', (database) => {
  it('is erased too, and its effect is not performed', async () => {
    const url = await database.create();
    const { effect, calls } = notify();
    const [app, other] = [await openApp(url, { effects: [effect] }), await openApp(url)];
    await app.tenant('acme').append([assigned(1, 'ann')]);
    const { effects } = engineOf(app);
    const erase = effects.erase.bind(effects);
    vi.spyOn(effects, 'erase').mockImplementationOnce(async (...args) => {
      await other.tenant('acme').append([assigned(2, 'ann'), assigned(3, 'bob')]);
      return erase(...args);
    });
    expect(await app.tenant('acme').erase(ANN)).toMatchObject({ events: 2, complete: true });
    await app.catchUp();
    expect([calls, (await payloads(app)).includes('ann')]).toEqual([[3], false]);
  });
});
