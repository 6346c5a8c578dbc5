import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it, vi } from 'vitest';
import { type App, engineOf } from '../../src/app.js';
import { defineEffect, defineTimer, open, perform } from '../../src/index.js';
import { eachDatabase } from '../support/databases.js';
import { scratchDirectory } from '../support/scratch-directory.js';
import { Deleted, Escalated, fail, openApp, range, saved, sla, tickets } from './helpdesk.js';

const PAST = Date.UTC(2020, 0, 1);
const FUTURE = Date.UTC(2100, 0, 1);
const withSla = (options = {}) => ({ tables: [tickets], timers: [sla({ since: 'start', ...options })] });

async function escalated(app: App, tenant = 'acme'): Promise<string[]> {
  const { events } = await app.tenant(tenant).read({ query: [{ types: ['escalated'] }] });
  return events.map(({ payload }) => JSON.parse(payload).ticketId);
}

it('refuses a definition with all of its faults, and a table that the config lacks', async () => {
  expect(() => defineTimer('x', { from: 1, when: 1 } as never)).toThrow(/"when".*`from`.*`at`.*`append`/s);
  await expect(open({ database: ':memory:', timers: [sla()] })).rejects.toThrow('Add that to `tables`');
});

eachDatabase('timers', (database) => {
  it('fires once for each row and time, whatever is rebuilt, erased, released or restored', async () => {
    const url = await database.create();
    const app = await openApp(url, withSla());
    const acme = app.tenant('acme');
    await acme.append([saved('a', PAST), saved('b', FUTURE), saved('c', null)]);
    await app.catchUp();
    for (const name of ['tickets', 'sla']) await app.rebuild(name);
    await acme.append([saved('a', FUTURE, 2)]);
    await app.catchUp();
    await acme.append([saved('a', PAST, 3)]);
    await acme.erase({ identifiers: { ticketId: 'c' } });
    await app.catchUp();
    const next = await openApp(url, withSla({ version: 2, append: () => [Escalated({ ticketId: 'v2' })] }));
    await next.catchUp();
    expect(await escalated(next)).toEqual(['a']);

    const file = join(scratchDirectory(), 'app.backup');
    await next.backup(file);
    const restored = await openApp(await database.create(), withSla());
    await restored.restore(file);
    await restored.tenant('acme').append([saved('b', PAST, 2)]);
    await restored.catchUp();
    expect(await escalated(restored)).toEqual(['a', 'b']);
  });

  it('does not fire for a time that has changed or gone, though its table had yet to hear', async () => {
    const app = await openApp(await database.create(), withSla());
    const acme = app.tenant('acme');
    await acme.append(['moved', 'cleared', 'deleted', 'erased', 'kept'].map((id) => saved(id, PAST)));
    await engineOf(app).runner.advance('sla');
    await app.pause('tickets');
    await acme.append([
      saved('moved', FUTURE, 2),
      saved('cleared', null, 2),
      Deleted({ ticketId: 'deleted', version: 2 }),
    ]);
    await acme.erase({ identifiers: { ticketId: 'erased' } }, { wait: false });
    await app.catchUp();
    expect(await escalated(app)).toEqual([]);
    await app.resume('tickets');
    await app.catchUp();
    expect(await escalated(app)).toEqual(['kept']);
  });

  it('fires what passed while nothing ran, and nothing from before the store learned of it', async () => {
    const url = await database.create();
    await (await openApp(url, { tables: [tickets] })).catchUp();
    const old = await openApp(url, { tables: [tickets] });
    await old.tenant('acme').append([saved('old', PAST)]);
    await old.catchUp();
    const config = { tables: [tickets], timers: [sla()] };
    await (await openApp(url, config)).tenant('acme').append([saved('new', Date.now() + 5)]);
    await sleep(20);
    const seen: string[] = [];
    const mail = defineEffect('mail', { on: [perform(Escalated, (e) => seen.push(e.ticketId))] });
    const app = await openApp(url, { ...config, effects: [mail] });
    await app.catchUp();
    expect([await escalated(app), seen]).toEqual([['new'], ['new']]);
  });

  it('fires in the background, not early, and once among racing workers', async () => {
    const url = await database.create();
    const append = ({ ticketId }: { ticketId: string }) => [Escalated({ ticketId: `${ticketId} ${Math.random()}` })];
    const apps = [await openApp(url, withSla({ append })), await openApp(url, withSla({ append }))];
    await apps[0]!.start();
    await apps[0]!.tenant('acme').append(range(300).map((n) => saved(`t${n}`, PAST)));
    await Promise.all(apps.map((app) => app.catchUp()));
    const due = Date.now() + 300;
    await apps[1]!.tenant('later').append([saved('a', due)]);
    await vi.waitFor(async () => expect(await escalated(apps[1]!, 'later')).toHaveLength(1), 10_000);
    expect((await apps[1]!.tenant('later').read()).events[1]?.time.getTime()).toBeGreaterThanOrEqual(due);
    expect(await escalated(apps[1]!)).toHaveLength(300);
    expect((await apps[1]!.deadLetters.list()).deadLetters).toEqual([]);
  });

  it('parks a row that keeps setting itself a time in the past', async () => {
    const append = ({ ticketId, revision }: any) => [saved(ticketId, PAST + revision, revision + 1)];
    const app = await openApp(await database.create(), withSla({ append }));
    await app.tenant('acme').append([saved('a', PAST)]);
    await app.catchUp();
    expect((await app.status()).head).toBe(101);
    expect((await app.deadLetters.list()).deadLetters).toMatchObject([
      { name: 'sla', kind: 'timer', code: 'TIMER_FAILED', message: expect.stringContaining('in the past') },
    ]);
    expect(await app.deadLetters.discard('sla', { all: true })).toEqual({ discarded: 1 });
  });

  it('parks a row whose code fails, fires the others, and fires it on a retry', async () => {
    let isBroken = true;
    const app = await openApp(
      await database.create(),
      withSla({
        at: (row: any) => (row.ticketId === 'a' && row.revision === 1 ? 'soon' : row.dueAt),
        append: ({ ticketId }: any) => (ticketId === 'b' && isBroken ? fail() : [Escalated({ ticketId })]),
      }),
    );
    await app.tenant('acme').append(['a', 'b', 'c'].map((id) => saved(id, PAST)));
    await app.catchUp();
    expect([await escalated(app), (await app.deadLetters.list()).deadLetters.length]).toEqual([['c'], 2]);
    isBroken = false;
    expect(await app.deadLetters.retry('sla', { all: true })).toEqual({ applied: 1, failed: 1 });
    await app.tenant('acme').append([saved('a', PAST + 1, 2)]);
    await app.catchUp();
    expect([await escalated(app), (await app.deadLetters.list()).deadLetters]).toEqual([['c', 'b', 'a'], []]);
  });

  it('waits while it is paused, and repeats nothing when its tenant moves', async () => {
    const source = await openApp(await database.create(), withSla());
    const target = await openApp(await database.create(), withSla());
    await target.start();
    await source.tenant('acme').append([saved('a', PAST)]);
    await source.catchUp();
    await source.pause('sla');
    await source.tenant('acme').append([saved('b', PAST)]);
    await source.catchUp();
    expect(await escalated(source)).toEqual(['a']);
    await source.moveTenant('acme', { to: target });
    await target.catchUp();
    expect(await escalated(target)).toEqual(['a', 'b']);
  });

  it('fires the same times of a tenant that moves, whenever each store learned of it', async () => {
    const config = { tables: [tickets], timers: [sla()] };
    const now = () => sleep(3).then(() => Date.now() - 1);
    const oldest = await openApp(await database.create(), config);
    const history = await now();
    const source = await openApp(await database.create(), config);
    const overdue = await now();
    const newest = await openApp(await database.create(), config);
    await source.tenant('acme').append([saved('history', history), saved('overdue', overdue)]);
    await newest.tenant('other').append([saved('history', overdue)]);
    await source.moveTenant('acme', { to: newest });
    await newest.catchUp();
    expect([await escalated(newest), await escalated(newest, 'other')]).toEqual([['overdue'], []]);
    expect(await engineOf(newest).timers.jobs[0]!.nextTime()).toBeUndefined();
    await newest.moveTenant('acme', { to: oldest });
    await oldest.catchUp();
    expect(await escalated(oldest)).toEqual(['overdue']);
  });

  it('fires other tenants’ rows beside the backlogs of a few, and each tenant’s in order', async () => {
    const app = await openApp(await database.create(), withSla());
    const sizes = { acme: 1500, bolt: 1200, ...Object.fromEntries(range(30).map((n) => [`small${n}`, 10])) };
    for (const [place, [tenant, size]] of Object.entries(sizes).entries())
      await app.tenant(tenant).append(range(size).map((n) => saved(`t${n}`, PAST + Math.min(place, 2) * 10_000 + n)));
    await app.catchUp();
    const fired = [];
    for await (const { entries } of engineOf(app).log.scanner(['escalated']).pages(0)) fired.push(...entries);
    for (const [tenant, size] of Object.entries(sizes)) {
      const own = fired
        .filter(({ tenantId }) => tenantId === tenant)
        .map(({ payload }) => JSON.parse(payload).ticketId);
      expect(own).toEqual(range(size).map((n) => `t${n}`));
    }
    // One step finds the second backlog, and two more take the 300 other rows.
    expect(fired.findLastIndex(({ tenantId }) => tenantId.startsWith('small'))).toBeLessThan(3 * 500);
  });

  it('keeps other tenants’ rows in order, and ahead of a backlog, after a step that stored nothing', async () => {
    const app = await openApp(await database.create(), withSla());
    await app.tenant('acme').append(range(1500).map((n) => saved(`t${n}`, PAST + n)));
    for (const tenant of range(30))
      await app.tenant(`small${tenant}`).append(range(10).map((n) => saved(`t${n}`, PAST + 10_000 + n)));
    const { db, runner, timers } = engineOf(app);
    await runner.advance('sla');
    await runner.followers.refresh();
    vi.spyOn(db, 'loadRows').mockRejectedValueOnce(new Error('The connection was lost.'));
    await expect(timers.jobs[0]!.step()).rejects.toThrow('connection was lost');
    await timers.jobs[0]!.step();
    await timers.jobs[0]!.step();
    for (const tenant of range(30))
      expect(await escalated(app, `small${tenant}`)).toEqual(range(10).map((n) => `t${n}`));
  });

  it('costs an idle worker one look at an index, however many rows wait or have fired', async () => {
    const app = await openApp(await database.create(), withSla());
    await app.tenant('acme').append(range(3000).map((n) => saved(`t${n}`, n < 100 ? PAST : FUTURE + n)));
    await app.catchUp();
    const { db, timers } = engineOf(app);
    const [rows, transaction] = [vi.spyOn(db, 'rows'), vi.spyOn(db, 'transaction')];
    expect(await timers.jobs[0]!.step()).toBe(false);
    expect([rows.mock.calls.length, transaction.mock.calls.length, timers.jobs[0]!.pollMs]).toEqual([1, 0, 1000]);
    const [sql, parameters] = rows.mock.calls[0]!;
    const explain = database.kind === 'sqlite' ? 'explain query plan' : 'explain';
    const plan = (await db.rows(`${explain} ${sql}`, parameters)).flat().join('\n');
    expect(plan).toMatch(/(USING (COVERING )?INDEX|Index (Only )?Scan using) diascope_g\d+_due/);
    expect(plan).not.toMatch(/TEMP B-TREE|Sort/);
  });
});
