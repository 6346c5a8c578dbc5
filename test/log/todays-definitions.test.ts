import { hash, randomUUID } from 'node:crypto';
import Sqlite from 'better-sqlite3';
import { expect, it, onTestFinished, vi } from 'vitest';
import { z } from 'zod';
import { engineOf } from '../../src/app.js';
import { type App, defineEvent, defineView, reduce, upcast } from '../../src/index.js';
import { UntaggedEvents } from '../../src/store/erasure/untagged-events.js';
import { eachDatabase, onSqlite } from '../support/databases.js';
import { openApp } from '../tables/taskboard.js';

const schema = z.object({ email: z.string() });
const Untagged = defineEvent('joined.v1', schema);
const Tagged = defineEvent('joined.v1', schema, { identifiers: ({ email }) => ({ email }) });
const Lowered = defineEvent('joined.v1', schema, { identifiers: ({ email }) => ({ email: email.toLowerCase() }) });
const Renamed = defineEvent('joined.v2', z.object({ address: z.string() }), {
  identifiers: ({ address }) => ({ email: address }),
  upcasts: [upcast(Untagged, ({ email }) => ({ address: email }))],
});

const sha = (text: string) => hash('sha256', text);
/** The source text of `identifiers` is the same whatever the helper. */
const through = (helper: (email: string) => string, fields: any = schema) =>
  defineEvent('joined.v1', fields, { identifiers: ({ email }: any) => ({ email: helper(email) }) }) as any;
const Hashed = through(sha);
/** It differs from `Hashed` only for some real values, which no made-up data has. */
const aliased = (email: string) => sha(email.replace(/^(Ann|Bob|Cy)$/, '$1@acme'));
const Aliased = through(aliased);

const uses = (value: string, types?: string[]) => [{ types, identifiers: [{ name: 'email', value }] }];
const acme = (app: App) => app.tenant('acme');
const found = async (app: App, query: any) => (await acme(app).read({ query })).events.map(({ sequence }) => sequence);
const claim = (app: App, email: string, types?: string[]) =>
  acme(app)
    .append([{ type: 'claimed', payload: '' }], { conditions: [{ failIfEventsMatch: uses(email, types) }] })
    .then(
      () => 'stored',
      ({ code }) => code,
    );
const erase = (app: App, email: string) => acme(app).erase({ identifiers: { email } });
const taggers = async (app: App) => {
  const { db } = engineOf(app);
  return (await db.all(db.sql.selectFrom('diascope_taggers').select('id'))).length;
};

eachDatabase("finding events by today's definitions", (database) => {
  /** The old release stores Ann, and goes on running beside the new one. */
  async function rollOut(before: any, after: any) {
    const target = await database.create();
    const old = await openApp(target, { events: [before] });
    await acme(old).append([before({ email: 'Ann' }, { id: 'e1' })]);
    return { target, old, app: await openApp(target, { events: [after] }) };
  }

  it.each([
    ['gained an identifier', Untagged, Tagged, (email: string) => email],
    ['changed an identifier', Tagged, Lowered, (email: string) => email.toLowerCase()],
    ['changed a helper for some values only', Hashed, Aliased, aliased],
    ['got a successor that has an identifier', Untagged, Renamed, (email: string) => email],
  ])('finds the old and the late events of a type that %s', async (_, before, after, tag) => {
    const { old, app } = await rollOut(before, after);
    const write = (email: string) => acme(old).append([before({ email })]);
    expect(await found(app, uses(tag('Ann'), [after.type]))).toEqual([1]);
    await write('Bob');
    expect(await found(app, uses(tag('Bob'), [after.type]))).toEqual([2]);
    await write('Cy');
    expect(await claim(app, tag('Cy'), [after.type])).toBe('CONDITION_FAILED');
    await write('Di');
    expect(await claim(app, tag('Ed'))).toBe('stored');
    await write('Ann');
    expect(await erase(app, tag('Ann'))).toMatchObject({ events: 2, complete: true });
    expect(JSON.stringify((await acme(app).read()).events)).not.toMatch(/ann/i);
  });

  it.each([
    ['its schema', through(sha, z.object({ email: z.string().toLowerCase() }))],
    ['a helper that hashes', through((email) => sha(email.toLowerCase()))],
  ])('notices a change to %s, even if no stored event shows it yet', async (_, after) => {
    const target = await database.create();
    const old = await openApp(target, { events: [Hashed] });
    await acme(old).append([Hashed({ email: 'ann' })]);
    const app = await openApp(target, { events: [after] });
    await acme(old).append([Hashed({ email: 'Bob' })]);
    expect(await claim(app, sha('bob'))).toBe('CONDITION_FAILED');
  });

  it('tags once for a change that only stored events show, however often both releases start', async () => {
    const target = await database.create();
    const start = (Event: any) => openApp(target, { events: [Event] });
    const emails = Array.from({ length: 1400 }, (_, n) => (n >= 500 && n < 700 ? 'Ann' : `p${n}`));
    await acme(await start(Hashed)).append(emails.map((email) => Hashed({ email })));
    expect(await found(await start(Aliased), uses(aliased('Ann')))).toHaveLength(200);
    for (const email of ['Bob', 'Cy']) {
      const [old, app] = [await start(Hashed), await start(Aliased)];
      await acme(old).append([Hashed({ email })]);
      await acme(app).append([Aliased({ email })]);
      expect(await found(await start(Aliased), uses(aliased(email)))).toHaveLength(2);
      expect(await found(await start(Hashed), uses(sha(email)))).toHaveLength(2);
    }
    await erase(await start(Aliased), aliased('Ann'));
    expect(await taggers(await start(Aliased))).toBe(2);
  });

  it('does not tag again at every start for an identifier that is random', async () => {
    const Random = through((email) => sha(email) + randomUUID());
    const { app } = await rollOut(Random, Random);
    expect(await taggers(app)).toBe(1);
  });

  it('takes a retry from either release as a duplicate, and other tags as a conflict', async () => {
    const { old, app } = await rollOut(Tagged, Lowered);
    await acme(old).append([Tagged({ email: 'Bob' }, { id: 'e2' })]);
    await acme(app).append([Lowered({ email: 'Cy' }, { id: 'e3' })]);
    for (const [each, Event] of [
      [app, Lowered],
      [old, Tagged],
    ] as const) {
      const again = ['Ann', 'Bob', 'Cy'].map((email, n) => Event({ email }, { id: `e${n + 1}` }));
      expect((await acme(each).append(again)).events.map(({ duplicate }) => duplicate)).toEqual([true, true, true]);
    }
    const other = Lowered({ email: 'Ann' }, { id: 'e1', identifiers: { team: 't' } });
    await expect(acme(app).append([other])).rejects.toMatchObject({ code: 'ID_CONFLICT' });
  });

  it('tags what an older definition makes in this process, also for the writes that share its commit', async () => {
    const { app } = await rollOut(Untagged, Renamed);
    const outcomes = await Promise.all([
      acme(app).append([Untagged({ email: 'Bob' })]),
      claim(app, 'Bob', [Renamed.type]),
    ]);
    expect(outcomes[1]).toBe('CONDITION_FAILED');
    const { value } = await acme(app).transaction((tx) => {
      tx.append([Untagged({ email: 'Cy' })]);
      return tx.read(uses('Cy', [Renamed.type]));
    });
    expect(value).toHaveLength(1);
    expect(await found(app, [{ types: [Renamed.type] }])).toEqual([1, 2, 3]);
  });

  it('gives a subscription the old events, and those that an old release writes while it waits', async () => {
    const { old, app } = await rollOut(Untagged, Renamed);
    const events = acme(app).subscribe({ query: uses('Ann', [Renamed.type]) });
    expect((await events.next()).value).toMatchObject({ sequence: 1 });
    const next = events.next();
    await acme(old).append(['Bob', 'Ann'].map((email) => Untagged({ email })));
    expect((await next).value).toMatchObject({ sequence: 3, identifiers: { email: 'Ann' } });
    await events.return();
  });

  it("replays a space's view whose snapshot passed over untagged events", async () => {
    const Scoped = defineEvent('joined.v1', schema, { identifiers: ({ email }) => ({ spaceId: email }) });
    async function release(target: string, Event: any) {
      const view = defineView('joins', { version: '1', initial: () => 0, on: [reduce(Event, (n: number) => n + 1)] });
      const app = await openApp(target, { views: [view], authorize: () => ({ allowed: true }) });
      const query = { view, scope: { tenantId: 'acme', spaceId: 'Ann' }, actor: { id: 'u', type: 'user' } };
      return { app, count: async () => (await app.project(query)).state };
    }
    const target = await database.create();
    const old = await release(target, Untagged);
    await acme(old.app).append([
      Untagged({ email: 'Ann' }),
      Untagged({ email: 'Ann' }, { identifiers: { spaceId: 'Ann' } }),
    ]);
    expect(await old.count()).toBe(1);
    const next = await release(target, Scoped);
    expect(await next.count()).toBe(2);
    await acme(old.app).append([Untagged({ email: 'Ann' })]);
    expect(await next.count()).toBe(3);
  });

  it('misses nothing, and makes progress, while an old release writes without a pause', async () => {
    const { old, app } = await rollOut(Untagged, Tagged);
    let [written, isDone] = [0, false];
    const writing = (async () => {
      for (; !isDone; written++) await acme(old).append([Untagged({ email: `p${written + 1}` })]);
    })();
    await vi.waitUntil(() => written > 0);
    const outcomes = new Set<string>();
    for (let round = 0; round < 15; round++) {
      outcomes.add(`${await claim(app, `p${written}`)} ${await claim(app, `free${round}`)}`);
      expect(await found(app, uses(`p${written}`))).toHaveLength(1);
    }
    isDone = true;
    await writing;
    expect([...outcomes]).toEqual(['CONDITION_FAILED stored']);
  });

  it('does not call an erasure complete in a process that lacks the definition, until its events are tagged', async () => {
    const { old, app } = await rollOut(Untagged, Tagged);
    await acme(old).append([Untagged({ email: 'Ann' })]);
    expect(await erase(old, 'Ann')).toMatchObject({ events: 1, complete: false, pending: [{ name: Tagged.type }] });
    await app.catchUp();
    expect(await erase(old, 'Ann')).toMatchObject({ events: 1, complete: true });
  });

  it('reports an event that has the value and that its definition cannot read', async () => {
    const { old, app } = await rollOut(Untagged, Tagged);
    await acme(old).append([{ type: Tagged.type, payload: '{"mail":"Ann"}' }]);
    const pending = [{ name: Tagged.type, reason: expect.stringContaining('Event 2') }];
    expect(await erase(app, 'Ann')).toMatchObject({ complete: false, pending });
    expect(await erase(app, 'Ann')).toMatchObject({ complete: false, pending });
    expect(await erase(app, 'Bob')).toMatchObject({ complete: true });
  });

  /** Erases, and runs `work` after the events have been tagged and before the transaction begins. */
  async function eraseDuring(app: App, email: string, work: () => Promise<unknown>) {
    const { tag } = UntaggedEvents.prototype;
    const spy = vi.spyOn(UntaggedEvents.prototype, 'tag').mockImplementationOnce(async function (this: any, ...args) {
      const check = await tag.apply(this, args);
      await work();
      return check;
    });
    return erase(app, email).finally(() => spy.mockRestore());
  }

  it('erases what the old release appends during the erasure', async () => {
    const { old, app } = await rollOut(Untagged, Tagged);
    const late = () => acme(old).append([Untagged({ email: 'Ann' }), Untagged({ email: 'Bob' })]);
    expect(await eraseDuring(app, 'Ann', late)).toMatchObject({ events: 2, complete: true });
    expect((await acme(app).read()).events.map(({ payload }) => payload)).toEqual(['{"email":"Bob"}']);
    expect(await found(app, uses('Bob'))).toEqual([3]);
  });

  it.each([
    ['lacks the definition', 'old', '{"email":"Ann"}', 'Another process'],
    ['cannot read it', 'app', '{"mail":"Ann"}', 'Event 2'],
  ] as const)('reports an event that is appended during an erasure that %s', async (_, eraser, payload, reason) => {
    const apps = await rollOut(Untagged, Tagged);
    const late = () => acme(apps.old).append([{ type: Tagged.type, payload }]);
    const pending = [{ name: Tagged.type, reason: expect.stringContaining(reason) }];
    expect(await eraseDuring(apps[eraser], 'Ann', late)).toMatchObject({ events: 1, complete: false, pending });
  });

  it('erases by a change that no fingerprint sees', async () => {
    const target = await database.create();
    const [old, app] = [await openApp(target, { events: [Hashed] }), await openApp(target, { events: [Aliased] })];
    await acme(old).append([Hashed({ email: 'Ann' })]);
    expect(await erase(app, aliased('Ann'))).toMatchObject({ events: 1, complete: true });
  });

  it('forgets definitions that were unused for a day, and tags again when they come back or the store is reset', async () => {
    const { target, old, app } = await rollOut(Tagged, Lowered);
    expect(await taggers(app)).toBe(2);
    const { now } = Date;
    const clock = vi.spyOn(Date, 'now').mockImplementation(() => now() + 25 * 3_600_000);
    onTestFinished(() => clock.mockRestore());
    await app.catchUp();
    expect(await taggers(app)).toBe(1);
    await acme(app).append([Lowered({ email: 'Bob' })]);
    expect(await found(old, uses('Bob'))).toEqual([2]);

    await app.reset();
    await acme(await openApp(target, {})).append([Untagged({ email: 'Cy' })]);
    expect([await found(app, uses('cy')), await claim(old, 'Cy')]).toEqual([[1], 'CONDITION_FAILED']);
  });
});

onSqlite('tagging older events', (database) => {
  it('finds each page by its sequences, and does not read the whole log for it', async () => {
    const target = await database.create();
    const old = await openApp(target, { events: [Untagged] });
    await acme(old).append(Array.from({ length: 300 }, (_, n) => Untagged({ email: `e${n}` })));
    const prepare = vi.spyOn(Sqlite.prototype, 'prepare');
    onTestFinished(() => prepare.mockRestore());
    const app = await openApp(target, { events: [Tagged] });
    expect(await found(app, uses('e299'))).toEqual([300]);
    const [sql] = prepare.mock.calls.find(([each]) => each.includes('new_tags'))!;
    const values = sql.match(/\?/g)!.map(() => '');
    const plan = (await engineOf(app).db.rows(`explain query plan ${sql}`, values)).map((step) => step.at(-1));
    expect(plan).toContain('SEARCH diascope_events USING INTEGER PRIMARY KEY (rowid=?)');
    expect(plan).not.toContainEqual(expect.stringMatching(/SCAN diascope_events/));
  });
});
