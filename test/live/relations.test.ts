import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import fc from 'fast-check';
import { expect, it, onTestFinished, vi } from 'vitest';
import { z } from 'zod';
import { translateError } from '../../src/db/postgres/errors.js';
import { belongsTo, column, defineEvent, defineTable, fullState, group, hasMany, tombstone } from '../../src/index.js';
import { RowSource } from '../../src/read-models/tables/read/row-source.js';
import { eachDatabase } from '../support/databases.js';
import { follow, liveOf, openCards, settle } from './cards.js';

/** A table whose rows have a parent's id, a flag and a title. */
function tableOf(name: string, relations: any = {}) {
  const fields = z.object({ id: z.int(), of: z.int().nullable(), flag: z.int(), title: z.string() });
  const Saved = defineEvent(`${name}.saved.v1`, fields);
  const Deleted = defineEvent(`${name}.deleted.v1`, z.object({ id: z.int() }));
  const owns = { of: column.integer().nullable(), flag: column.integer(), title: column.text() };
  const on = [fullState(Saved, ({ of, flag, title }) => ({ of, flag, title })), tombstone(Deleted)];
  const groups = { all: group({ version: 'log', owns, on }) };
  const table: any = defineTable(name, { key: { id: column.integer() }, groups, relations });
  const saved = (id: number, of: number | null, flag = 0, title = `${name} ${id}`) => Saved({ id, of, flag, title });
  return { table, saved, deleted: (id: number) => Deleted({ id }) };
}

// A member's flag is its user.
const members = tableOf('members');
const notes = tableOf('notes');
const projects = tableOf('projects', { members: hasMany(members.table, { by: 'of' }) });
const tasks = tableOf('tasks', {
  project: belongsTo(projects.table, { by: 'of' }),
  parent: belongsTo('self', { by: 'flag' }),
  notes: hasMany(notes.table, { by: 'of' }),
});
const all = [members, notes, projects, tasks];
const ofUser = (flag: number) => ({ project: { is: { members: { some: { flag } } } } });
const times = (count: number, make: (n: number) => unknown) => Array.from({ length: count }, (_, n) => make(n));

eachDatabase('a watch through relations', (database) => {
  async function start(...events: unknown[]) {
    const { app, acme, write } = await openCards(await database.create(), { tables: all.map(({ table }) => table) });
    await write(...events);
    /** How many queries a write causes. */
    async function cost(...changes: unknown[]) {
      await settle(app, 'tasks');
      const before = liveOf(app).queryCount;
      await write(...changes);
      await settle(app, 'tasks');
      return liveOf(app).queryCount - before;
    }
    return { table: acme.table(tasks.table) as any, write, cost };
  }

  it('queries again only when the related rows that it can see change', async () => {
    const { table, cost } = await start(
      ...times(5, (n) => projects.saved(n, null)),
      ...times(5, (n) => members.saved(n, n, n)),
    );
    const watches = [0, 1, 2, 3, 4].map((user) => follow(table, { where: ofUser(user) }));
    for (const watch of watches) await watch.shows();
    expect(await cost(tasks.saved(1, 1), tasks.saved(2, 2))).toBe(0);
    await watches[1]!.shows('tasks 1');
    expect(await cost(projects.saved(1, null, 0, 'renamed'), members.saved(1, 1, 1, 'renamed'))).toBe(0);
    expect(await cost(members.saved(1, 2, 1))).toBe(1);
    await watches[1]!.shows('tasks 2');
  });

  it('heeds only the children of its own rows', async () => {
    const { table, cost } = await start(
      ...times(5, (n) => tasks.saved(n, null)),
      ...times(3, (n) => notes.saved(n, 9, 1)),
    );
    const filtered = [0, 1, 2].map((id) => follow(table, { where: { id, notes: { some: { flag: 1 } } } }));
    const including = [3, 4].map((id) => follow(table, { where: { id }, include: ['notes'] }));
    for (const watch of [...filtered, ...including]) await watch.last().toBeDefined();
    expect(await cost(notes.saved(10, 1, 1))).toBe(1);
    await filtered[1]!.shows('tasks 1');
    expect(await cost(notes.saved(11, 4, 1))).toBe(1);
    await including[1]!.last().toMatchObject({ rows: [{ notes: [{ id: 11 }] }] });
  });

  it('stays current when both sides are too large to be followed by their keys', async () => {
    const { table, write } = await start(
      ...times(250, (n) => projects.saved(n, null)),
      ...times(250, (n) => tasks.saved(n, n)),
    );
    const watch = follow(table, {
      where: { flag: 0, project: { is: { flag: 0 } } },
      orderBy: { id: 'desc' },
      limit: 1,
    });
    await watch.shows('tasks 249');
    await write(projects.saved(249, null, 1));
    await watch.shows('tasks 248');
    await write(projects.saved(300, null), tasks.saved(300, 300));
    await watch.shows('tasks 300');
  });

  it('misses no change that comes while it reads keys', async () => {
    const { table, write, cost } = await start(projects.saved(1, null), members.saved(1, 1, 7));
    const watch = follow(table, { where: ofUser(7) });
    await watch.shows();
    await cost(tasks.saved(1, 1));
    const { keys } = RowSource.prototype;
    const spy = vi.spyOn(RowSource.prototype, 'keys').mockImplementationOnce(async function (this: any, ...request) {
      await write(tasks.saved(2, 2));
      // The change is delivered meanwhile.
      await sleep(100);
      return keys.apply(this, request);
    });
    onTestFinished(() => spy.mockRestore());
    await write(projects.saved(2, null), members.saved(2, 2, 7));
    await watch.shows('tasks 1', 'tasks 2');
  });

  it.each([
    ['goes back to keys after an outage', new Error('Connection terminated unexpectedly'), 0],
    ['does without keys that the server cancels', { severity: 'ERROR', code: '57014' }, 1],
    ['does without keys that the pool gives up on', new Error('Query read timeout'), 1],
  ])('%s', async (_, error, queries) => {
    const { table, cost } = await start(projects.saved(1, null));
    const spy = vi.spyOn(RowSource.prototype, 'keys').mockRejectedValueOnce(translateError(error));
    onTestFinished(() => spy.mockRestore());
    const watch = follow(table, { where: { project: { is: { flag: 0 } } } });
    await watch.shows();
    await cost(tasks.saved(1, 1));
    await watch.shows('tasks 1');
    expect(await cost(tasks.saved(2, 1))).toBe(queries);
    await watch.shows('tasks 1', 'tasks 2');
  });

  it('gives only what queries gave, and ends on the current result, under random writes', async () => {
    const seed = 18;
    const [id, flag] = [fc.nat(7), fc.nat(2)];
    const event = fc
      .tuple(fc.constantFrom(...all), fc.nat(4), id, fc.option(id, { freq: 8 }), flag)
      .map(([{ saved, deleted }, dice, ...row]) => (dice === 0 ? deleted(row[0]) : saved(...row)));
    const local = fc.oneof(fc.record({ id }), fc.record({ flag }), fc.record({ of: id }), fc.constant({}));
    const through = (relation: string, tests: string[], inner: fc.Arbitrary<object>) =>
      fc.tuple(fc.constantFrom(...tests), inner).map(([test, filter]) => ({ [relation]: { [test]: filter } }));
    const both = (...parts: fc.Arbitrary<object>[]) => fc.record({ AND: fc.tuple(...parts) });
    const [one, many] = [
      ['is', 'isNot'],
      ['some', 'none', 'every'],
    ];
    const relation = fc.oneof(
      through('notes', many, local),
      through('project', one, both(local, through('members', many, local))),
      through('parent', one, fc.oneof(local, through('project', one, local))),
    );
    const query = fc.record({
      where: fc.oneof(
        both(local, relation),
        both(relation, local, relation),
        fc.record({ OR: fc.tuple(local, relation) }),
      ),
      include: fc.constantFrom([], [], [], ['project'], ['notes', 'parent']),
      limit: fc.constantFrom(2, 100),
      total: fc.boolean(),
    });
    const { table, write } = await start(...fc.sample(event, { seed, numRuns: 60, unbiased: true }));
    const watches = [];
    for (const options of fc.sample(query, { seed, numRuns: 40, unbiased: true }))
      watches.push({ options, history: [await table.query(options)], ...follow(table, options) });
    for (const [step, each] of fc.sample(event, { seed: seed + 1, numRuns: 80, unbiased: true }).entries()) {
      await write(each);
      for (const { history, options } of watches) history.push(await table.query(options));
      if (step % 3) for (const { history, last } of watches) await last().toEqual(history.at(-1));
    }
    for (const { options, history, results } of watches) {
      let at = 0;
      for (const result of results) while (at < history.length && !isDeepStrictEqual(history[at], result)) at++;
      expect(at, JSON.stringify(options)).toBeLessThan(history.length);
    }
    expect(watches.flatMap(({ results }) => results).length).toBeGreaterThan(200);
  }, 120_000);
});
