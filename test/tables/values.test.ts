import { expect, it, onTestFinished } from 'vitest';
import { z } from 'zod';
import { column, defineEvent, defineTable, delta, fullState, group } from '../../src/index.js';
import { eachDatabase } from '../support/databases.js';
import { plainSql } from '../support/plain-sql.js';
import { board, openApp, rowsOf, saved } from './taskboard.js';

const Picked = defineEvent('picked.v1', z.object({ n: z.int() }));

const owns = {
  text: column.text().nullable(),
  integer: column.integer().nullable(),
  bigint: column.bigint().nullable(),
  real: column.real().nullable(),
  decimal: column.decimal().nullable(),
  price: column.decimal({ scale: 2 }).nullable(),
  boolean: column.boolean().nullable(),
  timestamp: column.timestamp().nullable(),
  uuid: column.uuid().nullable(),
  json: column.json().nullable(),
};
const nulls = Object.fromEntries(Object.keys(owns).map((name) => [name, null]));

/** A table whose row `n` holds the value of case `n`. */
function tableOf(cases: readonly (readonly [string, unknown, ...unknown[]])[]) {
  const map = ({ n }: { n: number }): any => ({ ...nulls, [cases[n]![0]]: cases[n]![1] });
  return defineTable('values', {
    key: { n: column.integer() },
    groups: { all: group({ version: 'log', owns, on: [fullState(Picked, map)] }) },
  });
}

const KEPT: [string, unknown, unknown?][] = [
  ...['00123', '2020-01-02T03:04:05Z', "it's", '', '😀\u001f\\"', '{1,2}', 'NULL'].map((text): [string, unknown] => [
    'text',
    text,
  ]),
  ['integer', Number.MAX_SAFE_INTEGER],
  ['integer', -Number.MAX_SAFE_INTEGER],
  ['bigint', 9007199254740993n],
  ['bigint', -(2n ** 63n)],
  ['bigint', '12', 12n],
  ['real', 0.1 + 0.2],
  ['real', 5e-324],
  ['real', 1.7976931348623157e308],
  ['decimal', '12345678901234567890.000000000000000000001'],
  ['decimal', '-001.50', '-1.5'],
  ['decimal', 1e-7, '0.0000001'],
  ['price', 3, '3.00'],
  ['price', '-0.100', '-0.10'],
  ['boolean', false],
  ['boolean', true],
  ['timestamp', new Date('2021-03-28T01:30:00.123Z')],
  ['timestamp', new Date('0001-01-01T00:00:00.001Z')],
  ['timestamp', '1969-12-31T23:59:59.999-08:00', new Date('1970-01-01T07:59:59.999Z')],
  ['uuid', 'ABCDEF01-0000-4000-8000-000000000000', 'abcdef01-0000-4000-8000-000000000000'],
  ['json', { z: [1, null, '\0\ud83d'], a: 1e21 }],
  ['json', '00123'],
];

const REFUSED: [string, unknown][] = [
  ['text', 'a\0b'],
  ['text', '\ud83d'],
  ['text', 5],
  ['integer', 2 ** 53],
  ['integer', 1.5],
  ['bigint', 2n ** 63n],
  ['real', Number.NaN],
  ['real', Number.POSITIVE_INFINITY],
  ['price', '1.005'],
  ['price', 0.1 + 0.2],
  ['decimal', '1,5'],
  ['boolean', 1],
  ['timestamp', '2020-01-02T03:04:05'],
  ['timestamp', '2020-01-02T03:04:05.000001Z'],
  ['uuid', 'nope'],
  ['json', { when: new Date(0) }],
];

eachDatabase('values', (database) => {
  it('reads each type back exactly, and finds it by that value, whatever the time zone', async () => {
    const zone = process.env.TZ;
    process.env.TZ = 'America/Los_Angeles';
    onTestFinished(
      () => void (zone ? Object.assign(process.env, { TZ: zone }) : Reflect.deleteProperty(process.env, 'TZ')),
    );
    const table = tableOf(KEPT);
    const app = await openApp(database, { tables: [table] });
    await app.tenant('acme').append(KEPT.map((_, n) => Picked({ n })));
    const expected = KEPT.map(([name, given, read = given], n) => ({ n, ...nulls, [name]: read }));
    expect(await rowsOf(app, table)).toStrictEqual(expected);
    for (const [n, [name, given]] of KEPT.entries()) {
      if (name === 'json') continue;
      for (const filter of [given, { in: [given] }]) {
        expect(
          (
            await app
              .tenant('acme')
              .table(table)
              .query({ where: { [name]: filter } })
          ).rows,
        ).toEqual([expected[n]]);
      }
    }
  });

  it('parks a value that cannot be stored exactly, and names its column', async () => {
    const target = await database.create();
    const table = tableOf([...REFUSED, ['text', 'good']]);
    const app = await openApp(target, { tables: [table] });
    await app.tenant('acme').append(Array.from({ length: REFUSED.length + 1 }, (_, n) => Picked({ n })));
    expect(await rowsOf(app, table)).toMatchObject([{ text: 'good' }]);
    expect(await plainSql(target, 'select code, message from diascope_dead_letters order by sequence')).toEqual(
      REFUSED.map(([name]) => ({ code: 'INVALID_VALUE', message: expect.stringMatching(`^${name}`) })),
    );
  });

  it('parks a key that cannot be stored or indexed, on both databases alike', async () => {
    const app = await openApp(database);
    const incompressible = (length: number) =>
      Array.from({ length }, (_, n) => String.fromCharCode(33 + ((n * n * 7919) % 90))).join('');
    await app
      .tenant('acme')
      .append([
        saved('a\0'),
        saved('\ud83d'),
        saved(incompressible(1001)),
        saved(incompressible(1000), 1, '', incompressible(1000)),
      ]);
    expect(await rowsOf(app, board)).toHaveLength(1);
    expect((await app.status()).readModels).toMatchObject([{ deadLetters: 3 }]);
  });

  it('adds exactly, and parks the delta that would overflow', async () => {
    const Paid = defineEvent('paid.v1', z.object({ id: z.string(), small: z.int(), big: z.string() }));
    const sums = defineTable('sums', {
      key: { id: column.text() },
      groups: {
        sums: group({
          owns: { small: column.integer(), big: column.bigint(), cents: column.decimal() },
          on: [delta(Paid, (e) => ({ small: e.small, big: e.big, cents: '0.1' }))],
        }),
      },
    });
    const app = await openApp(database, { tables: [sums] });
    const pay = (small: number, big: string) => Paid({ id: 'a', small, big });
    await app
      .tenant('acme')
      .append([pay(Number.MAX_SAFE_INTEGER, '9007199254740993'), pay(1, '5'), pay(-1, '2'), pay(0, '0')]);
    expect(await rowsOf(app, sums)).toEqual([
      { id: 'a', small: Number.MAX_SAFE_INTEGER - 1, big: 9007199254740995n, cents: '0.3' },
    ]);
  });

  it('writes 5,000 rows of 40 columns in one batch', async () => {
    const names = Array.from({ length: 40 }, (_, n) => `c${n}`);
    const wide = defineTable('wide', {
      key: { n: column.integer() },
      groups: {
        all: group({
          version: 'log',
          owns: Object.fromEntries(names.map((name) => [name, column.integer()])),
          on: [fullState(Picked, ({ n }) => Object.fromEntries(names.map((name) => [name, n])))],
        }),
      },
    });
    const app = await openApp(database, { tables: [wide] });
    await app.tenant('acme').append(Array.from({ length: 5000 }, (_, n) => Picked({ n })));
    expect((await rowsOf(app, wide)).map((row) => row.c39)).toEqual([...Array(5000).keys()]);
  });
});
