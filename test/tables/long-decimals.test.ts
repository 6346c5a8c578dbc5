import { expect, it, onTestFinished } from 'vitest';
import { z } from 'zod';
import {
  column,
  defineConsumer,
  defineEvent,
  defineTable,
  delta,
  each,
  fullState,
  group,
  monotonicUpsert,
  open,
  upcast,
} from '../../src/index.js';
import { eachDatabase, onSqlite } from '../support/databases.js';

const Priced = defineEvent('priced.v1', z.object({ id: z.string(), amount: z.number() }));
const key = { id: column.text() };
const amountAs = (name: string, type: any, convert = (amount: number): unknown => amount) =>
  defineTable(name, {
    key,
    groups: {
      price: group({
        version: 'log',
        owns: { amount: type },
        on: [fullState(Priced, (e): any => ({ amount: convert(e.amount) }))],
      }),
    },
  });
const TABLES: any[] = [
  amountAs('plain', column.decimal()),
  amountAs('texts', column.decimal(), String),
  amountAs('cents', column.decimal({ scale: 2 })),
  amountAs('reals', column.real()),
  defineTable('tasks', {
    key,
    groups: { sum: group({ owns: { amount: column.decimal() }, on: [delta(Priced, (e) => ({ amount: -e.amount }))] }) },
  }),
  defineTable('items', {
    key: { ...key, amount: column.decimal() },
    groups: { all: group({ version: 'log', owns: {}, on: [each(Priced, ({ amount }) => [{ amount }])] }) },
  }),
];

const LONG = '1.123456789012345678';
const ONE = '1.000000000000000001';
const PRINTED = '19.989999999999998';
const PARKED = undefined;

eachDatabase('a long JSON number', (database) => {
  it.each([
    ['19.99', ['19.99', '19.99', '19.99', 19.99, '-19.99', '19.99']],
    [LONG, [LONG, LONG, PARKED, Number(LONG), `-${LONG}`, LONG]],
    [`-${ONE}`, [`-${ONE}`, `-${ONE}`, PARKED, -1, ONE, `-${ONE}`]],
    [PRINTED, [PRINTED, PRINTED, '19.99', 19.99, `-${PRINTED}`, PRINTED]],
    [`${ONE},"other":1`, [ONE, ONE, PARKED, 1, `-${ONE}`, ONE]],
    [`1,"other":${ONE}`, ['1', '1', '1.00', 1, '-1', '1']],
    [`${ONE},"other":${ONE}1`, [PARKED, PARKED, PARKED, 1, PARKED, PARKED]],
  ])('%s reaches a decimal exactly, or is parked', async (amount, expected) => {
    const app = await open({ database: await database.create(), tables: TABLES });
    onTestFinished(() => app.close());
    const acme = app.tenant('acme');
    await acme.append([{ type: Priced.type, payload: `{"id":"a","amount":${amount}}` }]);
    await app.catchUp();
    const pages = await Promise.all(TABLES.map((table) => acme.table(table).query()));
    expect(pages.map(({ rows }: any) => rows[0]?.amount)).toEqual(expected);
    expect((await app.deadLetters.list()).deadLetters).toHaveLength(expected.filter((each) => each === PARKED).length);
  });
});

onSqlite('a mapper that is given a long JSON number', (database) => {
  const [BELOW, ABOVE] = ['4.999999999999999999', '5.000000000000000001'];
  const LARGE = '123456789.123456789123';
  const toCents = (amount: number) => Math.round(amount * 100) / 100;
  const decimal = (convert: (amount: number) => unknown, scale?: number) =>
    amountAs('prices', column.decimal(scale === undefined ? {} : { scale }), convert);
  const tableOf = (on: any, tableKey: any = key, owns: any = { amount: column.decimal().nullable() }) =>
    defineTable('prices', { key: tableKey, groups: { price: group({ version: 'log', owns, on }) } } as any);
  const readAs = (amount: z.ZodType<number, number>) => {
    const event = defineEvent(Priced.type, z.object({ id: z.string(), amount }));
    return tableOf([fullState(event, (e) => ({ amount: e.amount }))]);
  };
  const upcasting = (convert: (amount: number) => number) => {
    const upcasts = [upcast(Priced, ({ id, amount }) => ({ id, price: convert(amount) }))];
    const event = defineEvent('priced.v2', z.object({ id: z.string(), price: z.number() }), { upcasts });
    return tableOf([fullState(event, (e) => ({ amount: e.price }))]);
  };
  const keyedBy = (convert: (amount: number) => number) =>
    tableOf(
      [fullState(Priced, () => ({}), { key: (e: any) => ({ amount: convert(e.amount) }) } as any)],
      { amount: column.decimal() },
      {},
    );
  const both = ({ amount }: { amount: number }) => [
    { line: 1, amount: Math.round(amount) },
    { line: 2, amount },
  ];
  const sorted = ({ amount }: { amount: number }) =>
    [
      { line: 1, amount: 5 },
      { line: 2, amount },
    ].sort((left, right) => left.amount - right.amount);
  const consumer = defineConsumer('prices', {
    key,
    groups: { price: { owns: { amount: column.decimal() } } },
    anchor: 'price',
    on: (handle) => [
      handle(Priced, ({ id, amount }, unit) => {
        monotonicUpsert(unit, 'price', { key: { id }, version: 1, values: { amount: Math.round(amount) } });
      }),
    ],
  });
  const lines = { ...key, line: column.integer() };

  it.each<[string, any, string, string[] | RegExp]>([
    ['rounds', decimal(Math.round), BELOW, ['5']],
    ['rounds a negative number', decimal(Math.round), `-${BELOW}`, ['-5']],
    ['rounds down', decimal(Math.floor), BELOW, ['5']],
    ['rounds to cents', decimal(toCents, 2), BELOW, ['5.00']],
    ['rounds to text', decimal((amount) => amount.toFixed(2), 2), BELOW, ['5.00']],
    ['rounds a printed double', decimal(toCents), PRINTED, ['19.99']],
    ['rounds more digits than a decimal holds', decimal(Math.round), `4.${'9'.repeat(50)}`, ['5']],
    ['gives a constant', decimal(() => 5), BELOW, ['5']],
    ['stays within a bound', decimal((amount) => Math.min(amount, 5)), BELOW, [BELOW]],
    ['meets a bound', decimal((amount) => Math.min(amount, 5)), ABOVE, ['5']],
    ['passes a large number on', decimal((amount) => Math.max(amount, 100)), LARGE, [LARGE]],
    ['passes an exponent on', decimal(Math.abs), '-4999999999999999999e-18', [BELOW]],
    ['has a schema with a bound', readAs(z.number().min(5)), BELOW, [BELOW]],
    ['has a schema that rounds', readAs(z.number().transform(Math.round)), BELOW, ['5']],
    ['has an upcast that rounds', upcasting(Math.round), BELOW, ['5']],
    ['has an upcast that renames', upcasting(Number), BELOW, [BELOW]],
    ['rounds a key', keyedBy(Math.round), BELOW, ['5']],
    ['passes a key on', keyedBy(Number), BELOW, [BELOW]],
    ['discounts only small numbers', decimal((amount) => (amount > 100 ? amount : amount * 0.95)), LARGE, [LARGE]],
    ['rounds one item of two', tableOf([each(Priced, both)], lines), BELOW, ['5', BELOW]],
    ['sorts items by the lost digits', tableOf([each(Priced, sorted)], lines), BELOW, ['5', BELOW]],
    ['branches on the lost digits', decimal((amount) => (amount < 5 ? 0 : amount)), BELOW, /mapper's own 5/],
    ['has a schema that allows no probe', readAs(z.int()), BELOW, /mapper's own 5/],
    ['is a handler, which cannot run again', consumer, BELOW, /mapper's own 5/],
    ['rounds finer than a double', decimal((amount) => Number(amount.toFixed(10))), LARGE, /more digits than/],
  ])('%s', async (_, table, amount, expected) => {
    const app = await open({ database: await database.create(), tables: [table] });
    onTestFinished(() => app.close());
    const acme = app.tenant('acme');
    await acme.append([{ type: Priced.type, payload: `{"id":"a","amount":${amount}}` }]);
    await app.catchUp();
    const { rows }: any = await acme.table(table).query();
    const { deadLetters } = await app.deadLetters.list();
    expect([...rows.map((row: any) => row.amount), ...deadLetters.map(({ message }) => message)]).toEqual(
      Array.isArray(expected) ? expected : [expect.stringMatching(expected)],
    );
  });
});
