import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it, vi } from 'vitest';
import { type App, engineOf } from '../../src/app.js';
import { defineEffect, OutageError, perform } from '../../src/index.js';
import { eachDatabase } from '../support/databases.js';
import { scratchDirectory } from '../support/scratch-directory.js';
import { Assigned, assigned, Escalated, fail, notify, openApp, range, Saved, saved, tickets } from './helpdesk.js';

const byTicket = { orderBy: (e: { ticketId: string }) => e.ticketId };
const sorted = (numbers: number[]) => numbers.toSorted((a, b) => a - b);
const eventually = (check: () => unknown) => vi.waitFor(check, { timeout: 10_000, interval: 10 });
const queueOf = (app: App) => {
  const { db } = engineOf(app);
  return db.all(db.sql.selectFrom('diascope_effect_queue').selectAll());
};
function gate() {
  let release!: () => void;
  return { opened: new Promise<void>((resolve) => (release = resolve)), release };
}

it('refuses a definition with all of its faults', () => {
  const handler = perform(Assigned, () => {});
  const define = () => defineEffect('x', { on: [handler, handler], since: 'then', attempts: 0, retries: 1 } as never);
  expect(define).toThrow(/"retries".*`attempts`.*`since`.*Two of its handlers/s);
  expect(() => defineEffect('x', { on: [] })).toThrow('`on` must list');
});

eachDatabase('effects', (database) => {
  it('starts at the head when a writer first opens it, unless it asks for the history', async () => {
    const url = await database.create();
    await (await openApp(url)).tenant('acme').append([assigned(1)]);
    await (await openApp(url, { effects: [notify().effect] })).tenant('acme').append([assigned(2)]);
    const [fresh, all] = [notify(), notify({ since: 'start' })];
    await (await openApp(url, { effects: [fresh.effect, { ...all.effect, name: 'all' }] })).catchUp();
    expect([fresh.calls, all.calls]).toEqual([[2], [1, 2]]);
    expect(fresh.keys[0]).not.toBe(all.keys[1]);
  });

  it("gives a handler a token, with which a read sees the event's changes or fails", async () => {
    const url = await database.create();
    const seen: unknown[] = [];
    const read = perform(Saved, async ({ ticketId }, { tenantId, token }) => {
      seen.push((await app.tenant(tenantId).table(tickets).get({ ticketId }, { token, waitMs: 10_000 }))?.revision);
    });
    const config = { tables: [tickets], effects: [defineEffect('read', { on: [read], attempts: 1 })] };
    let app = await openApp(url, config);
    await app.start();
    await app.tenant('acme').append([saved('t1', null, 1)]);
    await eventually(() => expect(seen).toEqual([1]));

    await app.pause('tickets');
    await app.tenant('acme').append([saved('t1', null, 2)]);
    await eventually(async () => expect((await app.deadLetters.list()).deadLetters).toHaveLength(1));
    await app.resume('tickets');
    app = await openApp(url, config);
    expect(await app.deadLetters.retry('read', { all: true })).toEqual({ applied: 1, failed: 0 });
    expect(seen).toEqual([1, 2]);
  });

  it('runs nothing again after a rebuild, a verify, an erasure or a new version', async () => {
    const url = await database.create();
    const { effect, calls } = notify();
    const app = await openApp(url, { tables: [tickets], effects: [effect] });
    await app.tenant('acme').append([saved('t1', null), assigned(1), assigned(2)]);
    await app.catchUp();
    await app.rebuild('tickets');
    await app.verify('tickets');
    await app.tenant('acme').erase({ identifiers: { ticketId: 't1' } });
    await expect(app.rebuild('notify')).rejects.toMatchObject({ code: 'UNKNOWN_READ_MODEL' });
    await app.catchUp();
    const next = notify({ version: 2 });
    await (await openApp(url, { effects: [next.effect] })).catchUp();
    expect([calls, next.calls, await queueOf(app)]).toEqual([[1, 2], [], []]);
  });

  it('loses no event of a type that only the newer release performs', async () => {
    const url = await database.create();
    const older = await openApp(url, { effects: [notify().effect] });
    const seen: string[] = [];
    const on = [perform(Assigned, () => seen.push('assigned')), perform(Escalated, () => seen.push('escalated'))];
    const newer = await openApp(url, { effects: [defineEffect('notify', { on })] });
    await newer.tenant('acme').append([Escalated({ ticketId: 't1' }), assigned(1)]);
    await older.catchUp();
    await newer.catchUp();
    expect(seen).toEqual(['escalated']);
  });

  it('parks an event whose handler is gone, once it has held up its key for long', async () => {
    const url = await database.create();
    const { effect, calls } = notify(byTicket);
    const on = [...effect.handlers, perform(Escalated, () => fail(new OutageError('Down')))];
    const older = await openApp(url, { effects: [defineEffect('notify', { on, orderBy: () => 'a' })] });
    await older.tenant('acme').append([Escalated({ ticketId: 'a' }), assigned(1, 'a')]);
    await expect(older.catchUp()).rejects.toMatchObject({ code: 'OUTAGE' });
    const runNewerAfter = async (ms: number) => {
      const newer = await openApp(url, { effects: [effect] });
      const { db } = engineOf(newer);
      const queue = db.sql.updateTable('diascope_effect_queue').where('type', '=', 'escalated');
      await db.run(queue.set({ due_at: Date.now() - ms }));
      await newer.catchUp();
      return [calls, (await newer.deadLetters.list()).deadLetters];
    };
    expect(await runNewerAfter(60_000)).toEqual([[], []]);
    expect(await runNewerAfter(700_000)).toMatchObject([[1], [{ id: '1', code: 'DEFINITION_MISSING' }]]);
  });

  it('retries under one key, parks after its attempts, and holds up only its order key until then', async () => {
    let isBroken = true;
    const { effect, calls, done, keys } = notify({ ...byTicket, attempts: 3 }, (n) => n === 1 && isBroken && fail());
    const app = await openApp(await database.create(), { effects: [effect] });
    await app.tenant('acme').append([assigned(1, 'a'), assigned(2, 'a'), assigned(3, 'b')]);
    await app.tenant('other').append([assigned(4, 'a')]);
    await app.catchUp();
    expect(calls).toEqual([1, 3, 4, 1, 1, 2]);
    expect(new Set(keys).size).toBe(4);
    expect((await app.status()).effects).toEqual([
      { name: 'notify', state: 'live', lag: 0, retrying: 0, deadLetters: 1 },
    ]);
    expect((await app.deadLetters.list()).deadLetters).toMatchObject([
      { name: 'notify', kind: 'effect', id: '1', tenantId: 'acme', code: 'HANDLER_FAILED', message: 'No such mailbox' },
    ]);
    expect(await app.deadLetters.retry('notify', { all: true })).toEqual({ applied: 0, failed: 1 });
    isBroken = false;
    const retries = await Promise.all([1, 2].map(() => app.deadLetters.retry('notify', { ids: [1] })));
    expect(sorted(retries.map(({ applied }) => applied))).toEqual([0, 1]);
    expect([done, new Set(keys).size, await queueOf(app)]).toEqual([[3, 4, 2, 1], 4, []]);
  });

  it('times a call out, aborts its signal, and lets later events run meanwhile', async () => {
    const signals: AbortSignal[] = [];
    const { effect, done } = notify({ timeoutMs: 800, attempts: 1 }, (n, { signal }) =>
      n === 1 ? new Promise(() => signals.push(signal)) : undefined,
    );
    const app = await openApp(await database.create(), { effects: [effect] });
    await app.start();
    await app.tenant('acme').append([assigned(1)]);
    await eventually(() => expect(signals).toHaveLength(1));
    await app.tenant('acme').append([assigned(2)]);
    await eventually(() => expect(done).toEqual([2]));
    await app.catchUp();
    expect(signals[0]?.aborted).toBe(true);
    expect((await app.deadLetters.list()).deadLetters).toMatchObject([{ code: 'HANDLER_TIMEOUT' }]);
    expect(await app.deadLetters.discard('notify', { all: true })).toEqual({ discarded: 1 });
  });

  it('never parks for an outage', async () => {
    let isDown = true;
    const { effect, done } = notify({ attempts: 1 }, () => isDown && fail(new OutageError('Mail is down')));
    const app = await openApp(await database.create(), { effects: [effect] });
    await app.tenant('acme').append([assigned(1)]);
    for (const _ of range(3)) await expect(app.catchUp()).rejects.toMatchObject({ code: 'OUTAGE' });
    expect((await app.status()).effects).toMatchObject([
      { lag: 1, retrying: 1, deadLetters: 0, error: 'Mail is down' },
    ]);
    isDown = false;
    await app.catchUp();
    expect(done).toEqual([1]);
  });

  it('shares the events among workers and catch-ups: each once, in the order of its key, within the concurrency', async () => {
    const url = await database.create();
    const order: number[] = [];
    const most = [0, 0, 0];
    const apps: App[] = [];
    for (const index of range(3)) {
      let running = 0;
      const { effect } = notify({ ...byTicket, concurrency: 4 }, async (n) => {
        most[index] = Math.max(most[index]!, ++running);
        await sleep(n % 3);
        order.push(n);
        running--;
      });
      apps.push(await openApp(url, { effects: [effect] }));
    }
    await apps[0]!.start();
    await apps[0]!.tenant('acme').append(range(300).map((n) => assigned(n, `t${n % 20}`)));
    await Promise.all(apps.map((app) => app.catchUp()));
    expect(sorted(order)).toEqual(range(300));
    for (const key of range(20))
      expect(order.filter((n) => n % 20 === key)).toEqual(range(15).map((n) => n * 20 + key));
    expect(Math.max(...most)).toBe(4);
  });

  it('keeps its claim on a call that outlasts the lease, and gives it back when it closes', async () => {
    const url = await database.create();
    const slow = notify({}, (_, { signal }) => sleep(60_000, undefined, { signal }));
    const first = await openApp(url, { effects: [slow.effect], leaseMs: 900 });
    await first.start();
    await first.tenant('acme').append([assigned(1)]);
    await eventually(() => expect(slow.calls).toEqual([1]));
    const other = notify();
    const caughtUp = (await openApp(url, { effects: [other.effect] })).catchUp();
    await sleep(1200);
    expect(other.calls).toEqual([]);
    await first.close();
    await caughtUp;
    expect(other.keys).toEqual(slow.keys);
  });

  it('waits while it is paused', async () => {
    const url = await database.create();
    const { effect, calls } = notify();
    const app = await openApp(url, { effects: [effect] });
    await app.start();
    await (await openApp(url)).pause('notify');
    await app.tenant('acme').append([assigned(1)]);
    await app.catchUp();
    expect([calls, (await app.status()).effects]).toMatchObject([[], [{ state: 'paused', lag: 1 }]]);
    await app.resume('notify');
    await eventually(() => expect(calls).toEqual([1]));
  });

  it('performs no erased event, keeps nothing of it, and goes on with its key', async () => {
    const { effect, calls, done } = notify({ orderBy: () => 'all', attempts: 100 }, (n) =>
      n === 1 ? fail(new OutageError('ann@example.com is away')) : undefined,
    );
    const app = await openApp(await database.create(), { effects: [effect] });
    const acme = app.tenant('acme');
    await acme.append([assigned(1, 'ann'), assigned(2, 'ann'), assigned(3, 'bob')]);
    await app.catchUp().catch(() => {});
    await acme.append([assigned(4, 'ann')]);
    await acme.erase({ identifiers: { ticketId: 'ann' } });
    expect(await queueOf(app)).toMatchObject([{ sequence: 3, message: null }]);
    await app.catchUp();
    expect([new Set(calls), done]).toEqual([new Set([1, 3]), [3]]);
  });

  it('does not start an erased event that it had claimed ahead', async () => {
    const { opened, release } = gate();
    const { effect, calls } = notify({ concurrency: 1 }, (n) => n === 100 && opened);
    const app = await openApp(await database.create(), { effects: [effect] });
    await app.tenant('acme').append(range(102).map((n) => assigned(n)));
    const caughtUp = app.catchUp();
    await eventually(() => expect(calls).toContain(100));
    await app.tenant('acme').erase({ identifiers: { ticketId: 't101' } });
    release();
    await caughtUp;
    expect(calls).toEqual(range(101));
  });

  it('keeps its position, retries and dead letters in a backup', async () => {
    const before = notify({ attempts: 1 }, (n) => (n === 2 && fail()) || (n === 3 && fail(new OutageError('Down'))));
    const app = await openApp(await database.create(), { effects: [before.effect] });
    await app.tenant('acme').append([1, 2, 3].map((n) => assigned(n)));
    await app.catchUp().catch(() => {});
    await app.tenant('acme').append([assigned(4)]);
    const file = join(scratchDirectory(), 'app.backup');
    await app.backup(file);
    const [after, added] = [notify(), notify()];
    const restored = await openApp(await database.create(), {
      effects: [after.effect, { ...added.effect, name: 'added' }],
    });
    await restored.restore(file);
    await restored.catchUp();
    expect([sorted(after.calls), added.calls]).toEqual([[3, 4], []]);
    expect(after.keys).toContain(before.keys[2]);
    expect((await restored.deadLetters.list()).deadLetters).toMatchObject([{ id: '2' }]);

    await restored.reset();
    await restored.tenant('acme').append([assigned(5)]);
    await restored.catchUp();
    expect([after.calls.at(-1), added.calls]).toEqual([5, [5]]);
  });

  it('finds its place again when a failover has lost its registration', async () => {
    const url = await database.create();
    await (await openApp(url)).tenant('acme').append([assigned(1)]);
    await sleep(2);
    const { effect, calls } = notify();
    const app = await openApp(url, { effects: [effect] });
    const { db } = engineOf(app);
    await db.run(db.sql.deleteFrom('diascope_effect_cursors'));
    await app.tenant('acme').append([assigned(2)]);
    await app.catchUp();
    expect(calls).toEqual([2]);
  });

  it.each(['now', 'start'])('repeats nothing in a worker that outlasts its drop, since %s', async (since) => {
    const url = await database.create();
    const { effect, calls } = notify({ since });
    const old = await openApp(url, { effects: [effect] });
    await old.tenant('acme').append([assigned(1)]);
    await old.catchUp();
    const next = await openApp(url);
    await next.dropEffect('notify');
    await next.tenant('acme').append([assigned(2)]);
    await old.catchUp();
    expect([calls, (await next.status()).effects]).toEqual([[1], []]);
    await expect(next.dropEffect('notify')).rejects.toMatchObject({ code: 'UNKNOWN_READ_MODEL' });

    const again = notify();
    const last = await openApp(url, { effects: [again.effect] });
    await last.tenant('acme').append([assigned(3)]);
    await last.catchUp();
    expect(again.calls).toEqual([3]);
  });

  it.each([{}, byTicket])('performs a moved event once in a target that was not running', async (options) => {
    const { effect, calls } = notify(options);
    const source = await openApp(await database.create(), { effects: [effect] });
    const target = await openApp(await database.create(), { effects: [effect] });
    await source.tenant('acme').append([assigned(1, 'a'), assigned(2, 'a'), assigned(3)]);
    await source.moveTenant('acme', { to: target });
    await target.catchUp();
    expect([sorted(calls), await queueOf(target)]).toEqual([[1, 2, 3], []]);
  });

  it('moves with its tenant: nothing is repeated, and nothing is lost', async () => {
    const options = { ...byTicket, attempts: 1 };
    const east = notify(options, (n) => (n === 2 && fail()) || (n === 3 && fail(new OutageError('Down'))));
    const west = notify(options);
    const source = await openApp(await database.create(), { effects: [east.effect] });
    const target = await openApp(await database.create(), { effects: [west.effect] });
    await target.tenant('other').append([assigned(0)]);
    await target.start();
    await source.tenant('acme').append([assigned(1), assigned(2), assigned(3, 'a'), assigned(4, 'a')]);
    await source.catchUp().catch(() => {});
    await source.tenant('acme').append([assigned(5, 'a')]);
    await source.moveTenant('acme', { to: target });
    await target.tenant('acme').append([assigned(6, 'a')]);
    await Promise.all([source.catchUp(), target.catchUp()]);
    expect([east.done, west.calls]).toEqual([[1], [0, 3, 4, 5, 6]]);
    expect(west.keys[1]).toBe(east.keys[2]);
    expect((await target.deadLetters.list()).deadLetters).toMatchObject([{ id: '3', tenantId: 'acme' }]);
    expect(await queueOf(source)).toEqual([]);
  });
});
