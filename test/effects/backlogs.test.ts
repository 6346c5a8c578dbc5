import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it, vi } from 'vitest';
import { type App, engineOf } from '../../src/app.js';
import { defineEffect, OutageError, perform } from '../../src/index.js';
import { unbundle } from '../../src/outbound/effects/bundles.js';
import { claimAtOnce, claimEvents } from '../../src/outbound/effects/claim.js';
import { lockEffect } from '../../src/outbound/effects/cursors.js';
import { chooseEffects } from '../../src/outbound/effects/skips.js';
import { eachDatabase, onPostgres } from '../support/databases.js';
import { scratchDirectory } from '../support/scratch-directory.js';
import { Assigned, assigned, fail, notify, openApp, range, Saved, saved } from './helpdesk.js';

const eventually = (check: () => unknown) => vi.waitFor(check, { timeout: 15_000, interval: 10 });
const sorted = (numbers: number[]) => numbers.toSorted((a, b) => a - b);
const lagOf = async (app: App) => (await app.status()).effects[0]!.lag;
async function rowsOf(app: App) {
  const { db } = engineOf(app);
  const tables = ['diascope_effect_backlogs', 'diascope_effect_queue'] as const;
  return Promise.all(tables.map(async (table) => (await db.all(db.sql.selectFrom(table).selectAll())).length));
}

/** Claims as a worker does that then dies. */
function claimAndDie(app: App, room: number) {
  const { db, effects } = engineOf(app);
  return db.transaction(async (tx) => {
    const { cursors, now } = await lockEffect(tx, 'notify');
    const request = {
      cursors,
      now,
      leaseMs: 0,
      room,
      lookAhead: room,
      through: 1e9,
      turn: { tenant: '' },
      isDueFirst: true,
    };
    await claimEvents(tx, effects.jobs[0]!.effect, request);
  });
}

eachDatabase("effects beside one tenant's backlog", (database) => {
  it.each([
    ['slow', {}, () => sleep(30)],
    ['ordered', { orderBy: (e: any) => e.n % 50 }, () => sleep(30)],
    ['failing', {}, () => sleep(30).then(() => fail(new OutageError('Down')))],
  ])("take another tenant's event within a few calls, though that one's are %s", async (_, options, act) => {
    const { effect, calls } = notify({ concurrency: 2, ...options }, (n) => n >= 0 && act());
    const app = await openApp(await database.create(), { effects: [effect] });
    await app.tenant('heavy').append(range(1000).map((n) => assigned(n)));
    await app.start();
    await eventually(() => expect(calls.length).toBeGreaterThan(20));
    await app.tenant('light').append([assigned(-1)]);
    const before = calls.length;
    await eventually(() => expect(calls).toContain(-1));
    expect(calls.indexOf(-1) - before).toBeLessThan(12);
  });

  /** Queues events that failed long ago, with the time at which each tenant's retries are due. */
  async function queueRetries(app: App, tenants: [tenant: string, numbers: number[], dueAt: number][]) {
    for (const [tenant, numbers] of tenants) await app.tenant(tenant).append(numbers.map((n) => assigned(n)));
    await claimAndDie(app, 5000);
    await engineOf(app).db.transaction(async (tx) => {
      for (const [tenant, , due_at] of tenants) {
        await unbundle(tx, 'notify', { tenant });
        const own = tx.sql.updateTable('diascope_effect_queue').where('tenant', '=', tenant);
        await tx.run(own.set({ claim: null, attempts: 1, due_at }));
      }
    });
  }

  it.each([1, 3])(
    "take others' retries and ordered events between one's retries, %i at a time",
    async (concurrency) => {
      const orderBy = (e: any) => (e.ticketId === 'same' ? 'same' : null);
      const { effect, calls } = notify({ concurrency, orderBy }, () => sleep(30));
      const app = await openApp(await database.create(), { effects: [effect] });
      await queueRetries(app, [
        ['heavy', range(300), 1],
        ['a', [-1, -2], 2],
        ['z', [-3, -4], 2],
      ]);
      await app.tenant('ordered').append([-5, -6, -7].map((n) => assigned(n, 'same')));
      await app.start();
      await eventually(() => expect(calls.length).toBeGreaterThanOrEqual(30));
      const others = calls.slice(0, 30).filter((n) => n < 0);
      expect([sorted(others), others.filter((n) => n < -4)]).toEqual([range(7).map((n) => n - 7), [-5, -6, -7]]);
    },
  );

  it('reach a retry beyond many tenants whose retries are not due, and perform each that is due once', async () => {
    const { effect, calls } = notify({ concurrency: 2 }, () => calls.includes(-1) || sleep(30));
    const app = await openApp(await database.create(), { effects: [effect] });
    const later = range(70).map((n): [string, number[], number] => [`later${n}`, [-2], Date.now() + 3_600_000]);
    await queueRetries(app, [['heavy', range(300), 1], ...later, ['z', [-1], 2]]);
    await app.catchUp();
    expect(calls.indexOf(-1)).toBeLessThan(12);
    expect(sorted(calls)).toEqual([-1, ...range(300)]);
  });

  it("perform each event once, in its key's order over all types, while more arrive", async () => {
    const url = await database.create();
    const seen = new Map<string, number[]>();
    const note = (key: string, n: number) => seen.set(key, [...(seen.get(key) ?? []), n]);
    const on = [
      perform(Assigned, (e, { tenantId }) => note(tenantId + e.ticketId, e.n)),
      perform(Saved, (e, { tenantId }) => note(tenantId + e.ticketId, e.version)),
    ];
    const effects = [defineEffect('notify', { on, orderBy: (e) => e.ticketId, concurrency: 3 })];
    const [app, other] = [await openApp(url, { effects }), await openApp(url, { effects })];
    const expected = new Map<string, number[]>();
    for (let [round, n] = [0, 0]; round < 30; round++) {
      if (round === 12) await Promise.all([app.start(), other.start()]);
      const tenant = `t${(round * round) % 7}`;
      const events = range(1 + ((round * 13) % 40)).map(() => {
        const key = `k${++n % 9}`;
        expected.set(tenant + key, [...(expected.get(tenant + key) ?? []), n]);
        return n % 5 < 2 ? assigned(n, key) : saved(key, null, n);
      });
      await app.tenant(tenant).append(events);
    }
    await app.catchUp();
    expect([seen, await rowsOf(app)]).toEqual([expected, [0, 0]]);
  });

  it.each(['nothing', 'a restore', 'a move'])(
    "take over a dead worker's claim and an erasure, after %s",
    async (step) => {
      const { effect, calls } = notify();
      let app = await openApp(await database.create(), { effects: [effect] });
      await app.tenant('acme').append(range(40).map((n) => assigned(n, n % 20 ? 'bob' : 'ann')));
      await claimAndDie(app, 10);
      expect([await rowsOf(app), await lagOf(app)]).toEqual([[1, 1], 40]);
      const target = await openApp(await database.create(), { effects: [effect] });
      if (step === 'a move') await app.moveTenant('acme', { to: target });
      if (step === 'a restore') {
        const file = join(scratchDirectory(), 'app.backup');
        await app.backup(file);
        await target.restore(file);
      }
      if (step === 'a move') await app.catchUp();
      if (step !== 'nothing') app = target;
      if (step !== 'a restore') await app.tenant('acme').erase({ identifiers: { ticketId: 'ann' } });
      if (step === 'nothing') expect(await lagOf(app)).toBe(38);
      await app.catchUp();
      expect([sorted(calls), await rowsOf(app)]).toEqual([
        range(40).filter((n) => step === 'a restore' || n % 20),
        [0, 0],
      ]);
    },
  );

  it('read events that are too large to be listed', async () => {
    const { effect, calls } = notify({ concurrency: 2 });
    const app = await openApp(await database.create(), { effects: [effect] });
    await app
      .tenant('acme')
      .append(range(9).map((n) => ({ type: 'assigned', payload: `{"ticketId":"t","n":${n}${' '.repeat(n * 500)}}` })));
    await app.catchUp();
    expect(calls).toEqual(range(9));
  });
});

onPostgres('a claim in one round trip', (database) => {
  it('takes the new events only if all may be performed now', async () => {
    const { effect, calls } = notify();
    const app = await openApp(await database.create(), { effects: [effect] });
    const [{ db }, acme] = [engineOf(app), app.tenant('acme')];
    const claim = async (room: number) => (await claimAtOnce(db, effect, room, 0)).map(({ entry }) => entry.sequence);
    await acme.append([assigned(1), assigned(2)]);
    await app.pause('notify');
    expect(await claim(2)).toEqual([]);
    await app.resume('notify');
    expect(await db.transaction((tx) => lockEffect(tx, 'notify').then(() => claim(2)))).toEqual([]);
    expect([await claim(1), await claim(2), await claim(2)]).toEqual([[], [1, 2], []]);
    await chooseEffects(db, [{ tenant: 'acme', id: 'old', type: 'assigned' }], false);
    await acme.append([Assigned({ ticketId: 't', n: 3 }, { id: 'old' }), assigned(4)]);
    expect(await claim(2)).toEqual([]);
    await app.catchUp();
    expect(sorted(calls)).toEqual([1, 2, 4]);
  });
});
