import fc from 'fast-check';
import { expect, it } from 'vitest';
import { z } from 'zod';
import { column, defineEvent, defineTable, delta, fullState, group, upcast } from '../../src/index.js';
import { eachDatabase } from '../support/databases.js';
import { board, openApp, ProjectSaved, rowsOf, TaskSaved } from '../tables/taskboard.js';

const by = (person: string) => ({ identifiers: { person } });

const Plain = defineEvent('plain', z.object({ id: z.string().min(1), n: z.int() }));
const Trimmed = defineEvent('trimmed', z.object({ id: z.string().trim(), n: z.int() }));
const Defaulted = defineEvent('defaulted', z.object({ id: z.string().default('a'), n: z.int() }));
const Old = defineEvent('old', z.object({ id: z.string(), n: z.int() }));
const Newer = defineEvent('newer', Plain.schema, {
  upcasts: [upcast(Old, ({ id, n }) => ({ id: id.slice(1), n }))],
});
const Moved = defineEvent('moved', z.object({ id: z.string(), to: z.string(), n: z.int() }));

const totals = defineTable('test.totals', {
  key: { id: column.text() },
  groups: {
    total: group({
      owns: { n: column.integer() },
      on: [
        delta(Plain, ({ n }) => ({ n })),
        delta(Trimmed, ({ n }) => ({ n })),
        delta(Defaulted, ({ n }) => ({ n })),
        delta(Newer, ({ n }) => ({ n })),
        delta(Moved, ({ n }) => ({ n: -n })),
      ],
    }),
    received: group({
      owns: { received: column.integer() },
      on: [delta(Moved, ({ n }) => ({ received: n }), { key: ({ to }) => ({ id: to.slice(1) }) })],
    }),
  },
});

const id = fc.constantFrom('a', 'a/b', 'say "é"\n', '\\', '😀');
const escaped = (text: string) =>
  `"${text.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)}"`;
const spellings: Record<string, (id: string, other: string) => [type: string, fields: string]> = {
  plain: (id) => ['plain', `"id":${JSON.stringify(id)}`],
  unicodeEscapes: (id) => ['plain', `"id" : ${escaped(id)}`],
  escapedSlash: (id) => ['plain', `"id":${JSON.stringify(id).replace('/', '\\/')}`],
  repeatedField: (id, other) => ['plain', `"id":${JSON.stringify(other)},"id":${JSON.stringify(id)}`],
  trimmed: (id) => ['trimmed', `"id":${JSON.stringify(`${id} `)}`],
  defaulted: () => ['defaulted', '"other":0'],
  upcast: (id) => ['old', `"id":${JSON.stringify(`x${id}`)}`],
  twoRows: (id, other) => ['moved', `"id":${JSON.stringify(id)},"to":${JSON.stringify(`x${other}`)}`],
};
const step = fc.tuple(fc.constantFrom(...Object.values(spellings)), id, id, fc.constantFrom('ann', 'bob', 'bob'));

eachDatabase('finding the events of some rows', (database) => {
  it('finds them however the payload spells the key, for an erasure and for explain', async () => {
    const app = await openApp(database, { tables: [totals] });
    let run = 0;
    await fc.assert(
      fc.asyncProperty(fc.array(step, { minLength: 20, maxLength: 30 }), async (steps) => {
        const tenant = app.tenant(`t${run++}`);
        const events = steps.map(([spell, id, other, person], index) => {
          const [type, fields] = spell(id, other);
          return { type, payload: `{${fields},"n":${2 ** index}}`, ...by(person) };
        });
        await tenant.append(events);
        await app.catchUp();
        expect(await tenant.erase({ identifiers: { person: 'ann' } })).toMatchObject({ complete: true });
        for (const row of await rowsOf(app, totals, tenant.id)) {
          const { steps } = await tenant.table(totals).explain({ id: row.id });
          const sum = (name: string) => steps.reduce((sum, { values }) => sum + Number(values?.[name] ?? 0), 0);
          expect([sum('n'), sum('received')]).toEqual([row.n, row.received]);
        }
      }),
      { seed: 21, numRuns: 8 },
    );
    expect(await app.verify(totals.name)).toMatchObject({ differing: 0 });
  });

  it('finds a UUID in either case', async () => {
    const Counted = defineEvent('counted', z.object({ id: z.guid(), n: z.int() }));
    const counts = defineTable('test.counts', {
      key: { id: column.uuid() },
      groups: { count: group({ owns: { n: column.integer() }, on: [delta(Counted, ({ n }) => ({ n }))] }) },
    });
    const app = await openApp(database, { tables: [counts] });
    const id = '0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d';
    await app.tenant('acme').append([Counted({ id, n: 1 }, by('ann')), Counted({ id: id.toUpperCase(), n: 2 })]);
    await app.catchUp();
    await app.tenant('acme').erase(by('ann'));
    expect(await rowsOf(app, counts)).toEqual([{ id, n: 2 }]);
  });

  it("reads no other row's events", async () => {
    let read = 0;
    const title = z.string().refine(() => ++read);
    const Titled = defineEvent('titled', z.object({ id: z.string(), title, version: z.int() }));
    const titles = defineTable('test.titles', {
      key: { id: column.text() },
      groups: {
        title: group({
          version: 'version',
          owns: { title: column.text() },
          on: [fullState(Titled, ({ title }) => ({ title }))],
        }),
      },
    });
    const app = await openApp(database, { tables: [titles] });
    const acme = app.tenant('acme');
    const others = Array.from({ length: 10_000 }, (_, n) => Titled({ id: `other${n}`, title: 'other', version: 1 }));
    const own = (title: string, version: number) => Titled({ id: 'own', title, version }, by(title));
    await acme.append(others);
    await acme.append([own('kept', 1), own('erased', 2)]);
    await app.catchUp();
    read = 0;
    expect((await acme.table(titles).explain({ id: 'own' })).steps).toHaveLength(2);
    expect(read).toBeLessThan(10);
    await acme.erase(by('erased'));
    expect(await acme.table(titles).get({ id: 'own' })).toMatchObject({ title: 'kept' });
    // The check of the table's code reads a sample.
    expect(read).toBeLessThan(others.length / 2);
  });

  it('gives a row the parent that its remaining events name, and applies an event whose rival is gone', async () => {
    const app = await openApp(database);
    const acme = app.tenant('acme');
    const task = (taskId: string, projectId: string, version: number, person: string) =>
      TaskSaved({ taskId, projectId, title: person, version }, by(person));
    const projects = ['p1', 'p2'].map((projectId) => ProjectSaved({ projectId, name: projectId, version: 1 }));
    await acme.append([...projects, task('t1', 'p1', 1, 'bob'), task('t1', 'p2', 2, 'ann')]);
    await acme.append([task('t2', 'p1', 1, 'cy'), task('t2', 'p2', 1, 'bob')]);
    await app.catchUp();
    expect((await app.status()).readModels).toMatchObject([{ deadLetters: 1 }]);
    await acme.erase(by('ann'));
    expect(await rowsOf(app)).toMatchObject([{ projectName: 'p1' }, { title: 'cy' }]);
    await acme.erase(by('cy'));
    expect(await rowsOf(app)).toMatchObject([{ projectName: 'p1' }, { title: 'bob', projectName: 'p2' }]);
    expect((await app.status()).readModels).toMatchObject([{ deadLetters: 0 }]);
    expect(await app.verify(board.name)).toMatchObject({ differing: 0 });
  });
});
