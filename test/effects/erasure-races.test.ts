import { expect, it, vi } from 'vitest';
import { z } from 'zod';
import { type App, engineOf } from '../../src/app.js';
import { defineDocument, defineProjector, evolve } from '../../src/index.js';
import { connectApplication, idsInLog, note } from '../outbox/application.js';
import { eachDatabase, onPostgres } from '../support/databases.js';
import { Assigned, assigned, Escalated, fail, notify, openApp, Saved, saved, sla, tickets } from './helpdesk.js';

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

  it("keeps the erased row out of a timer's dead letters", async () => {
    const url = await database.create();
    const append = ({ ticketId, revision }: any) =>
      revision === 2 ? fail(new Error('Erased')) : [Escalated({ ticketId })];
    const config = { tables: [tickets], timers: [sla({ since: 'start', append })] };
    const [app, other] = [await openApp(url, config), await openApp(url, config)];
    await app
      .tenant('acme')
      .append([saved('t', PAST), Saved({ ticketId: 't', dueAt: PAST, version: 2 }, { identifiers: { by: 'ann' } })]);
    const { runner } = engineOf(app);
    const advance = runner.advance.bind(runner);
    // The timer advances its table once before it reads, and once before it marks.
    vi.spyOn(runner, 'advance')
      .mockImplementationOnce(advance)
      .mockImplementationOnce(() =>
        other
          .tenant('acme')
          .erase({ identifiers: { by: 'ann' } })
          .then(() => {}),
      );
    await app.catchUp();
    await app.catchUp();
    expect([
      (await app.deadLetters.list()).deadLetters,
      (await app.tenant('acme').history([Escalated])).length,
    ]).toEqual([[], 1]);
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

  it.each(['atomic', 'eventual'] as const)('makes a transaction read an %s projection again', async (mode) => {
    const url = await database.create();
    const Latest = defineDocument('latest', z.string());
    const on = [evolve(Assigned, Latest, { id: () => 'one', apply: (_, { ticketId }) => ticketId })];
    const config = { projectors: [defineProjector('helpdesk.latest', { mode, on })] };
    const [app, other] = [await openApp(url, config), await openApp(url, config)];
    await app.tenant('acme').append([assigned(1, 'bob'), assigned(2, 'ann')]);
    await app.catchUp();
    const read: string[] = [];
    await app.tenant('acme').transaction(async (tx) => {
      const ticketId = (await tx.documents.get(Latest, 'one'))!;
      if (read.push(ticketId) === 1) await other.tenant('acme').erase(ANN);
      tx.append([Escalated({ ticketId })]);
    });
    expect([read, (await payloads(app)).includes('ann')]).toEqual([['ann', 'bob'], false]);
  });

  it.each(['append', 'transaction'])("refuses the %s of an erased event's handler", async (way) => {
    const url = await database.create();
    const other = await openApp(url);
    const { effect, done } = notify({ concurrency: 1 }, async (n, { tenant }) => {
      if (n === 1) await other.tenant('acme').erase(ANN);
      const events = [Escalated({ ticketId: n === 1 ? 'ann' : 'bob' })];
      await (way === 'append' ? tenant.append(events) : tenant.transaction((tx) => tx.append(events), { attempts: 2 }));
    });
    const app = await openApp(url, { effects: [effect] });
    await app.tenant('acme').append([assigned(1, 'ann'), assigned(2, 'bob')]);
    await app.catchUp();
    expect([done, (await payloads(app)).includes('ann')]).toEqual([[2], false]);
    expect((await app.status()).effects).toMatchObject([{ lag: 0, deadLetters: 0 }]);
  });
});

eachDatabase("an effect's append in the application's own transaction", (database) => {
  /** Gives the handles that the handlers of Ann's and Bob's events were given. */
  async function setUp() {
    const url = await database.create();
    const handles: any[] = [];
    const { effect } = notify({ concurrency: 1 }, (_, { tenant }) => handles.push(tenant));
    const warn = vi.fn();
    const app = await openApp(url, { effects: [effect], logger: { info() {}, warn, error() {} } });
    await app.tenant('acme').append([assigned(1, 'ann'), assigned(2, 'bob')]);
    await app.catchUp();
    const { connection: transaction, sql } = await connectApplication(url, app);
    const [forAnn, forBob] = handles.map((tenant) => async (id: string) => {
      await sql('begin');
      await tenant.append([note(id)], { transaction });
      await sql('commit');
    });
    return { url, app, warn, forAnn: forAnn!, forBob: forBob! };
  }

  it.each(['before the append', 'while it is relayed'])('is left out if its event is erased %s', async (when) => {
    const { url, app, warn, forAnn, forBob } = await setUp();
    const other = await openApp(url);
    // The erasure would otherwise relay the append itself.
    vi.spyOn(engineOf(other).log.outbox, 'takeIn').mockResolvedValue();
    const erase = () => other.tenant('acme').erase(ANN);
    if (when === 'before the append') await erase();
    else beforeNextCommit(app, erase);
    await forBob('first');
    await forAnn('hers');
    await forBob('last');
    await app.catchUp();
    expect((await idsInLog(app)).slice(1)).toEqual(['first', 'last']);
    expect((await app.status()).intakes).toMatchObject([{ waiting: 0, deadLetters: 0 }]);
    expect(warn).toHaveBeenCalledWith(expect.objectContaining({ ids: ['hers'] }), expect.stringContaining('erased'));
  });

  it('follows its tenant to another store, although the move erases its event', async () => {
    const { app, forAnn } = await setUp();
    const target = await openApp(await database.create(), { effects: [notify().effect] });
    const { erasures, log } = engineOf(app);
    const erase = erasures.erase.bind(erasures);
    vi.spyOn(erasures, 'erase').mockImplementationOnce(async (...args) => {
      const receipt = await erase(...args);
      await forAnn('during');
      await log.outbox.takeIn('acme');
      return receipt;
    });
    await app.moveTenant('acme', { to: target });
    await forAnn('after');
    await app.moveTenant('acme', { to: target });
    expect((await idsInLog(target)).slice(2)).toEqual(['during', 'after']);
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

  it('does not make it read the listed events again while appends wait', async () => {
    const url = await database.create();
    const rebuildFrom = { tenants: () => ['acme'], list: () => ({ events: [saved('ann', PAST), saved('bob', PAST)] }) };
    const [app, other] = [await openApp(url, { tables: [{ ...tickets, rebuildFrom }] }), await openApp(url)];
    await app.rebuild(tickets.name);
    const { effects, log } = engineOf(app);
    const erase = effects.erase.bind(effects);
    const withTags = vi.spyOn(log.tagged, 'withTags');
    const reads: number[] = [];
    vi.spyOn(effects, 'erase').mockImplementation(async (...args) => {
      if (reads.push(withTags.mock.calls.length) === 1) await other.tenant('acme').append([assigned(1, 'ann')]);
      return erase(...args);
    });
    expect(await app.tenant('acme').erase(ANN)).toMatchObject({ events: 1, listings: 1, complete: true });
    expect(reads).toEqual([1, 1]);
  });
});
