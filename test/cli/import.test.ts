import { hash } from 'node:crypto';
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { open } from '../../src/index.js';
import { openLog, range } from '../log/open-log.js';
import { eachDatabase, onSqlite, type TestDatabase } from '../support/databases.js';
import { scratchDirectory } from '../support/scratch-directory.js';
import { userProject } from '../support/user-project.js';
import { ndjson } from './board-config.js';

const project = userProject(`
import { z } from 'zod';
import { defineConfig, defineEvent } from 'diascope';

const Paid = defineEvent('paid', z.object({ shop: z.string(), cents: z.coerce.bigint() }), {
  tenantFrom: 'shop',
  identifiers: ({ shop }) => ({ shop }),
});
export default defineConfig({ events: [Paid] });
`);

const click = (data: unknown = {}, rest = {}) => ({ type: 'click', data, ...rest });

const EDITED = {
  code: 1,
  stderr: expect.stringMatching(/events of an earlier import.*--source.*\nNothing was stored/),
};

async function store(database: TestDatabase) {
  const { log, target } = await openLog(await database.create());
  const args = ['--db', target];
  return {
    log,
    args,
    load: async (input: string, ...more: string[]) =>
      (await project.json(['import', '-', ...args, ...more], { input }))[0],
    async events() {
      const events = [];
      for await (const { entries } of log.scanner().pages(0)) events.push(...entries);
      return events;
    },
  };
}

eachDatabase('import', (database) => {
  it('keeps the order of a large file whose tenants alternate, and finishes it after a kill', async () => {
    const { log, args, events } = await store(database);
    const count = 70_000;
    const file = project.write('large.ndjson', ndjson(range(1, count).map((n) => click(n, { tenantId: `t${n % 7}` }))));
    const temporary = scratchDirectory();
    const first = project.start(['import', file, ...args], { env: { TMPDIR: temporary } });
    await log.waitFor(1, 60_000);
    first.child.kill('SIGKILL');
    await first.exited;
    expect(readdirSync(temporary)).toEqual([]);

    const [result] = await project.json(['import', file, ...args]);
    expect(result.duplicates).toBeGreaterThan(0);
    expect(result.stored + result.duplicates).toBe(count);
    const stored = (await events()).map(({ sequence, tenantId, payload }) => `${sequence} ${tenantId} ${payload}`);
    expect(stored.join()).toBe(
      range(1, count)
        .map((n) => `${n} t${n % 7} ${n}`)
        .join(),
    );
  });

  it('stores nothing of a file that reuses a stored id for other content', async () => {
    const { log, args, load } = await store(database);
    await load(ndjson([click(1, { id: 'a' })]));
    const input = ndjson([...Array(3000).fill(click()), click(2, { id: 'a' })]);
    const { code, stderr } = await project.cli(['import', '-', ...args], { input });
    expect([code, (await log.position()).head]).toEqual([1, 1]);
    expect(stderr).toMatch(/line 3001: id "a" already names an event/);
  });

  it('stores only the rest of a file that has grown, however often and wherever it ended', async () => {
    const { args, events } = await store(database);
    const lines = range(1, 4500).map((n) => click(n % 3, n % 10 === 1 ? { id: `e${n}` } : { tenantId: `t${n % 2}` }));
    let before = 0;
    for (const count of [1, 3, 4, 21, 2000, 2001, 4500, 4500]) {
      const file = project.write('growing.ndjson', ndjson(lines.slice(0, count)).trimEnd());
      expect(await project.json(['import', file, ...args])).toEqual([
        { events: count, stored: count - before, duplicates: before },
      ]);
      before = count;
    }
    expect((await events()).map(({ payload }) => Number(payload))).toEqual(lines.map(({ data }) => data));
    const other = project.write('growing.ndjson', ndjson([click(7), ...lines.slice(1, 3), click(8)]));
    expect(await project.json(['import', other, ...args])).toMatchObject([{ stored: 4 }]);
  });

  it('refuses an edited version of a file without ids, and takes another file of that name', async () => {
    const { log, args } = await store(database);
    const load = (numbers: number[], ...more: string[]) =>
      project.cli(['import', project.write('edited.ndjson', ndjson(numbers.map((n) => click(n)))), ...args, ...more]);
    await load([1, 2, 3]);
    expect(await load([1, 2, 4])).toMatchObject(EDITED);
    expect(await load([1, 3], '--dry-run')).toMatchObject(EDITED);
    expect(await load([2, 3])).toMatchObject(EDITED);
    expect(await load([0, 2, 4])).toMatchObject(EDITED);
    await load([1, 2, 3, 4]);
    await load([1, 2, 3, 4, 12]);
    expect(await load([1, 2, 3, 4, 125])).toMatchObject(EDITED);
    expect(await load([1, 2, 3])).toMatchObject({ code: 0 });
    expect((await log.position()).head).toBe(5);

    await load([7, 8]);
    await load([7, 8, 3]);
    await load([1, 2, 4], '--tenant', 'other');
    await load([1, 2, 4], '--source', 'new');
    expect((await log.position()).head).toBe(14);
  });

  it('refuses an edited file in each tenant that has imported it', async () => {
    const { args } = await store(database);
    const load = (numbers: number[], tenant: string) =>
      project.cli([
        'import',
        project.write('seed.ndjson', ndjson(numbers.map((n) => click(n)))),
        ...args,
        '--tenant',
        tenant,
      ]);
    for (const tenant of ['a', 'b']) expect(await load([1, 2, 3], tenant)).toMatchObject({ code: 0 });
    for (const tenant of ['a', 'b']) expect(await load([1, 2, 4], tenant)).toMatchObject(EDITED);
  });

  it('refuses an edited file after its tenant has moved', async () => {
    const [from, to] = [await store(database), await store(database)];
    const load = (numbers: number[], { args }: typeof to) =>
      project.cli([
        'import',
        project.write('moved.ndjson', ndjson(numbers.map((n) => click(n)))),
        ...args,
        '--tenant',
        'a',
      ]);
    await load([1, 2, 3], from);
    await project.json(['move-tenant', '--tenant', 'a', ...from.args, '--to', to.args[1]!]);
    expect(await load([1, 2, 4], to)).toMatchObject(EDITED);
    expect(await load([1, 2, 3, 4], to)).toMatchObject({ code: 0 });
    expect(await to.events()).toHaveLength(4);
  });

  it('refuses any edit that leaves a good share of a file, and takes the next export', async () => {
    const { args } = await store(database);
    const load = (name: string, records: unknown[]) =>
      project.cli(['import', project.write(`${name}.ndjson`, ndjson(records)), ...args]);
    const day = range(1, 3000).map((n) => click(n));
    await load('day', day);
    for (const edited of [
      [click(-1), ...day.slice(1, -1), click(-2)],
      day.map((each, index) => (index % 2 === 0 ? click(-index) : each)).reverse(),
      day.slice(1000, 1400),
      day.slice(-3),
    ])
      expect(await load('day', edited)).toMatchObject(EDITED);
    for (const next of [
      [day[0], ...range(4001, 4500).map((n) => click(n)), day.at(-1)],
      day.map((each) => ({ ...each, occurredAt: '2026-01-02T00:00:00Z' })),
      day.map((each) => ({ ...each, identifiers: { day: '3' } })),
    ])
      expect(await load('day', next)).toMatchObject({ code: 0 });

    // Every day has the same records here, so only their order tells an edit from another day.
    for (const kinds of [5, 1000]) {
      const clicks = (seed: number) =>
        range(1, 2000).map((n) => click(hash('sha256', `${seed} ${n}`, 'buffer').readUInt32BE() % kinds));
      for (const seed of [1, 2]) expect(await load(`of${kinds}`, clicks(seed))).toMatchObject({ code: 0 });
      expect(await load(`of${kinds}`, clicks(1).slice(1, -1))).toMatchObject(EDITED);
    }
  });

  it('keeps nothing of a record but its id, and knows an edited file by what an erasure has left', async () => {
    const { args } = await store(database);
    const records = range(1, 6).map((n) => click(n, { identifiers: { user: `u${n}` } }));
    const load = (some: unknown[]) => project.cli(['import', project.write('users.ndjson', ndjson(some)), ...args]);
    await load(records);
    await project.json(['erase', '--tenant', 'default', '--identifier', 'user=u1', ...args]);
    const { db } = await openLog(args[1] as string);
    const rows = await db.all(db.sql.selectFrom('diascope_imports').selectAll());
    const ids = await db.all(db.sql.selectFrom('diascope_events').select('id'));
    const ofName = hash('sha256', JSON.stringify(['name', 'users.ndjson'])).slice(0, 24);
    expect(new Set(JSON.stringify(rows).match(/[0-9a-f]{24}/g))).toEqual(new Set([ofName, ids[0].id.slice(0, 24)]));
    expect(await load(records.slice(1, -1))).toMatchObject(EDITED);
  });

  it('finishes an import that had stopped, from the file that has grown since', async () => {
    const { log, args, events } = await store(database);
    // These ids are part of the stored format: the first release made them in the same way.
    const digest = hash('sha256', ndjson([click(1), click(2)]));
    const source = hash('sha256', JSON.stringify(['content', 'stopped.ndjson', digest])).slice(0, 24);
    await log.append('default', [{ id: `${source}-000000001`, type: 'click', payload: '1' }]);
    const file = project.write('stopped.ndjson', ndjson([click(1), click(2), click(3)]));
    for (const stored of [2, 0]) expect(await project.json(['import', file, ...args])).toMatchObject([{ stored }]);
    expect((await events()).map(({ payload }) => payload)).toEqual(['1', '2', '3']);
  });

  it('stores the rest and exits with 3 when ids name erased events, whether it made them or not', async () => {
    const { args, events } = await store(database);
    const lines = [click(1, { id: 'a' }), click(2)];
    await project.json(['import', project.write('erased.ndjson', ndjson(lines)), ...args]);
    await project.json(['erase', '--tenant', 'default', '--all', ...args]);
    const file = project.write('erased.ndjson', ndjson([...lines, click(3)]));
    const { code, stdout, stderr } = await project.cli(['import', file, '--json', ...args]);
    expect(stderr).toContain('never brings back what was erased');
    expect([code, JSON.parse(stdout)]).toEqual([3, { events: 3, stored: 1, duplicates: 0, erased: 2 }]);
    expect((await events()).map(({ payload }) => payload)).toEqual(['3']);
  });

  it('takes a line that repeats another with its keys in another order', async () => {
    const { load } = await store(database);
    const lines = [click({ a: 1, b: 2 }, { id: 'a' }), click({ b: 2, a: 1 }, { id: 'a' })];
    expect(await load(ndjson(lines))).toEqual({ events: 2, stored: 1, duplicates: 1 });
  });

  it('takes what export gives, and gives the same events', async () => {
    const [from, to] = [await store(database), await store(database)];
    const payloads = [
      '',
      'tide=low\n',
      '{ "a": 1 }',
      '{"a":1.0}',
      '{"b":1,"2":2}',
      '"\\u00e9"',
      'null',
      '"\u009b\u202e"',
    ];
    payloads.push('{"n":9007199254740993,"x":[1e999,0.1234567890123456789]}', '{"a":1,"a":2}');
    const envelope = { identifiers: { k: ['b', 'a'] }, metadata: { m: '\u001b[2J' }, occurredAt: new Date(-5) };
    await from.log.append(
      'a',
      payloads.map((payload) => ({ type: 'any', payload })),
    );
    await from.log.append('b', [{ type: 'any', payload: '{"a":1}', ...envelope }]);
    const { stdout } = await project.cli(['export', ...from.args], { env: { TZ: 'America/Los_Angeles' } });
    expect(stdout).toContain('"data":{"n":9007199254740993,');
    expect(stdout.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\u202e]/u);

    expect(await to.load(stdout)).toEqual({ events: 11, stored: 11, duplicates: 0 });
    expect(await from.load(stdout)).toEqual({ events: 11, stored: 0, duplicates: 11 });
    const contents = async (side: typeof to) => (await side.events()).map((event) => ({ ...event.toJSON(), time: 0 }));
    expect(await contents(to)).toEqual(await contents(from));
  });
});

onSqlite('import', (database) => {
  it('stores nothing of a file with a line that an atomic projector refuses, given the lines before it', async () => {
    const { args, events } = await store(database);
    const guarded = userProject(`
      import { z } from 'zod';
      import { defineConfig, defineEvent, defineProjector, evolve } from 'diascope';
      const balance = evolve(defineEvent('click', z.int()), 'balance', {
        id: () => 'all',
        apply(before, n) {
          const after = Number(before ?? 0) + n;
          if (after < 0) throw new Error('overdrawn');
          return after === 0 ? null : String(after);
        },
      });
      export default defineConfig({ projectors: [defineProjector('balances', { mode: 'atomic', on: [balance] })] });
    `);
    const load = (lines: object[]) => guarded.cli(['import', '-', ...args], { input: ndjson(lines) });
    const opening = [click(1999, { id: 'opening' })];
    expect(await load(opening)).toMatchObject({ code: 0 });
    // The first page ends by deleting the document, and the second repeats an id of the first.
    const spending = [...opening, ...range(1, 1999).map((n) => click(-1, { id: `e${n}` })), click(-1, { id: 'e1' })];
    expect(await load([...spending, click(5), click(-6)])).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/line 2003: .*overdrawn\s+Nothing was stored/),
    });
    expect(await events()).toHaveLength(1);
    const rest = [...spending, click(5), click(-2), click(-3)];
    for (const _ of ['once', 'again']) expect(await load(rest)).toMatchObject({ code: 0 });
    expect(await events()).toHaveLength(2003);
  });

  it('stops at a line that fails only as it is stored, and keeps the order when it is run again', async () => {
    const { args, events } = await store(database);
    const guarded = userProject(`
      import { z } from 'zod';
      import { defineConfig, defineEvent, defineProjector, evolve } from 'diascope';
      let isChecked = false;
      const count = evolve(defineEvent('click', z.int()), 'count', {
        id: () => 'all',
        apply(sum, n) {
          if (isChecked && n === Number(process.env.REFUSE)) throw new Error('not this one');
          isChecked ||= n === 2500;
          return String(Number(sum ?? 0) + 1);
        },
      });
      export default defineConfig({ projectors: [defineProjector('counts', { mode: 'atomic', on: [count] })] });
    `);
    const input = ndjson(range(1, 2500).map((n) => click(n, { tenantId: `t${n % 2}` })));
    const refused = await guarded.cli(['import', '-', ...args], { input, env: { REFUSE: '7' } });
    expect(refused).toMatchObject({ code: 1, stderr: expect.stringMatching(/line 7: .*not this one/) });
    expect(await events()).toHaveLength(6);

    expect(await guarded.json(['import', '-', ...args], { input })).toMatchObject([{ stored: 2494, duplicates: 6 }]);
    expect((await events()).map(({ payload }) => Number(payload))).toEqual(range(1, 2500));
    const app = await open({ database: args[1] });
    onTestFinished(() => app.close());
    expect((await app.tenant('t1').documents.get('count', 'all'))?.payload).toBe('1250');
  });

  it('keeps identical lines apart, in one file and in two, but stores no file twice', async () => {
    const { args, load, events } = await store(database);
    const twice = ndjson([click(), click()]);
    expect(await load(twice)).toEqual({ events: 2, stored: 2, duplicates: 0 });
    expect(await load(twice + ndjson([click(3)]))).toMatchObject({ stored: 3 });
    expect(await load(twice)).toMatchObject({ stored: 0 });
    for (const name of ['monday.ndjson', 'tuesday.ndjson'])
      expect(await project.json(['import', project.write(name, twice), ...args])).toMatchObject([{ stored: 2 }]);
    const resaved = join(scratchDirectory(), 'monday.ndjson');
    writeFileSync(resaved, `\ufeff\r\n${twice.replaceAll('\n', ' \r\n\r\n').trimEnd()}`);
    const again = await project.cli(['import', resaved, ...args]);
    expect(again).toMatchObject({ code: 0, stdout: 'Stored 0 events. Skipped 2 events already stored.\n' });
    expect(again.stderr).toContain('--source');
    expect(await events()).toHaveLength(9);
  });

  it('refuses a CSV file that was imported in the middle of a row, also after a restore', async () => {
    const [from, to] = [await store(database), await store(database)];
    const [rows, backup] = ['type,n\nclick,100\nclick,12', join(scratchDirectory(), 'backup')];
    await project.json(['import', project.write('cut.csv', rows), ...from.args]);
    await project.json(['backup', backup, ...from.args]);
    await project.json(['restore', backup, ...to.args]);
    const { code, stderr } = await project.cli(['import', project.write('cut.csv', `${rows}5\n`), ...to.args]);
    expect([code, stderr]).toEqual([1, expect.stringContaining('events of an earlier import')]);
  });

  it('takes an edited file whose earlier import left nothing in the log', async () => {
    const { args, load } = await store(database);
    const importOf = (last: number) =>
      project.json(['import', project.write('lost.ndjson', ndjson([click(1), click(last)])), ...args]);
    await importOf(2);
    const { db } = await openLog(args[1] as string);
    await db.transaction((tx) => tx.script(['delete from diascope_events']));
    await load(ndjson([click(9)]));
    expect(await importOf(3)).toMatchObject([{ stored: 2 }]);
  });

  it('stores only the new lines of a named source that has grown', async () => {
    const { load } = await store(database);
    await load(ndjson([click()]), '--source', 'clicks');
    expect(await load(ndjson([click(), click()]), '--source', 'clicks')).toMatchObject({ stored: 1, duplicates: 1 });
    expect(await load(ndjson([click(), click()]), '--source', 'other')).toMatchObject({ stored: 2 });
  });

  it('stores nothing of a named source in which an earlier line has changed', async () => {
    const { log, args, load } = await store(database);
    await load(ndjson([click(1)]), '--source', 'clicks');
    const input = ndjson([click(2), click(3, { tenantId: 'other' })]);
    const { stderr } = await project.cli(['import', '-', '--source', 'clicks', ...args], { input });
    expect((await log.position()).head).toBe(1);
    expect(stderr).toMatch(/line 1: .*--source.*\nNothing was stored/);
  });

  it('stores a repeated id once, however its data is spaced', async () => {
    const { load, events } = await store(database);
    const lines = [click({ é: 1 }, { id: 'a' }), click({ é: 1 }, { id: 'a', tenantId: 'other' })];
    const spaced = '{"id": "a", "type": "click", "data": {"\\u00e9": 1.0}, "tenantId": null, "metadata": null}';
    expect(await load(ndjson(lines) + spaced)).toEqual({ events: 3, stored: 2, duplicates: 1 });
    expect((await events()).map(({ tenantId }) => tenantId)).toEqual(['default', 'other']);
  });

  it('keeps long numbers digit for digit, and completes defined events', async () => {
    const { load, events } = await store(database);
    const data = '{"n":[-9007199254740993,0.1234567890123456789,1e999],"s":":12345678901234567890"}';
    const paid = '{"shop":"acme","cents":"9007199254740993","unread":9007199254740993}';
    await load(`{"data": ${data.replace(',', ', ')}, "type": "click"}\n{"type":"paid","data":${paid}}`);
    expect((await events()).map((event) => event.toJSON())).toMatchObject([
      { payload: data },
      { payload: paid, tenantId: 'acme', identifiers: { shop: 'acme' } },
    ]);
  });

  it('names the line and field of a bad event, and stores nothing', async () => {
    const { log, args } = await store(database);
    const good = ndjson([click(1, { id: 'a' }), ...Array(2500).fill(click())]);
    const input = `${good}\n{"type":"paid","data":{"cents":1}}`;
    expect(await project.cli(['import', '-', ...args], { input })).toMatchObject({
      code: 1,
      stdout: '',
      stderr: expect.stringMatching(/line 2503: paid: data\.shop.*\nNothing was stored/),
    });
    expect((await log.position()).head).toBe(0);
  });
});
