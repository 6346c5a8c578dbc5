import fc from 'fast-check';
import { expect, it } from 'vitest';
import { z } from 'zod';
import { column, defineEvent, defineTable, fullState, group } from '../../src/index.js';
import { eachDatabase } from '../support/databases.js';
import { board, CommentAdded, openApp, saved, TaskDeleted } from './taskboard.js';

const Stocked = defineEvent(
  'stocked.v1',
  z.object({
    shelf: z.int(),
    sku: z.string(),
    name: z.string().nullable(),
    price: z.string().nullable(),
    units: z.int(),
  }),
);
const stock = defineTable('stock', {
  key: { shelf: column.integer(), sku: column.text() },
  groups: {
    item: group({
      version: 'log',
      owns: { name: column.text().nullable(), price: column.decimal().nullable(), units: column.integer() },
      on: [fullState(Stocked, ({ name, price, units }) => ({ name, price, units }))],
    }),
  },
  indexes: [['price'], ['units', 'name']],
});

const NAMES = [null, 'B', 'a', 'é', '\uffff', '😀'];
const PRICES = [null, '-10', '-9.5', '-9', '0', '0.25', '9', '10'];
const items = Array.from({ length: 60 }, (_, n) => ({
  shelf: n % 4,
  sku: `s${n % 15}`,
  name: NAMES[n % 6]!,
  price: PRICES[(n * 3) % 8]!,
  units: n % 5,
}));

function compare(name: string, a: any, b: any): number {
  if (a[name] === null || b[name] === null) return Number(b[name] === null) - Number(a[name] === null);
  return name === 'name' || name === 'sku'
    ? Buffer.compare(Buffer.from(a[name]), Buffer.from(b[name]))
    : a[name] - b[name];
}

eachDatabase('a query', (database) => {
  async function stocked() {
    const app = await openApp(database, { tables: [stock] });
    await app.tenant('acme').append(items.map((item) => Stocked(item)));
    await app.tenant('other').append(items.map((item) => Stocked(item)));
    await app.catchUp();
    return app.tenant('acme').table(stock);
  }

  it('pages through any ordering, with nulls first and text in byte order', async () => {
    const table = await stocked();
    const terms = fc.uniqueArray(
      fc.tuple(fc.constantFrom('name', 'price', 'units', 'sku'), fc.constantFrom('asc', 'desc')),
      { selector: ([name]) => name },
    );
    await fc.assert(
      fc.asyncProperty(terms, fc.integer({ min: 2, max: 20 }), async (order, limit) => {
        const rows = [];
        let cursor: string | undefined;
        do {
          const page = await table.query({ orderBy: Object.fromEntries(order), limit, cursor });
          expect(page.rows.length).toBeGreaterThan(0);
          rows.push(...page.rows);
          cursor = page.nextCursor;
        } while (cursor);
        const last = order.at(-1)?.[1];
        const all = [...order, ['shelf', last], ['sku', last]];
        expect(rows).toEqual(
          items.toSorted(
            (a, b) => all.map(([name, way]) => compare(name!, a, b) * (way === 'desc' ? -1 : 1)).find(Boolean) ?? 0,
          ),
        );
      }),
      { seed: 3, numRuns: 50 },
    );
  });

  it('filters and counts', async () => {
    const table = await stocked();
    const cases: [any, (item: (typeof items)[number]) => boolean][] = [
      [{ name: 'a', shelf: 0 }, (item) => item.name === 'a' && item.shelf === 0],
      [{ name: null }, (item) => item.name === null],
      [{ name: { isNull: false, ne: 'a' } }, (item) => item.name !== null && item.name !== 'a'],
      [{ units: { in: [1, 3] } }, (item) => item.units === 1 || item.units === 3],
      [{ units: { in: [] } }, () => false],
      [
        { price: { gt: '-10', lte: 9 } },
        (item) => item.price !== null && Number(item.price) > -10 && Number(item.price) <= 9,
      ],
      [{ units: { gte: 1, lt: 3 } }, (item) => item.units === 1 || item.units === 2],
      [{ name: "' or ''='" }, () => false],
    ];
    for (const [where, matches] of cases) {
      expect(new Set((await table.query({ where })).rows)).toEqual(new Set(items.filter(matches)));
      expect(await table.count({ where })).toBe(items.filter(matches).length);
    }
  });

  it('refuses what it cannot mean, and names the cause', async () => {
    const table: any = await stocked();
    const { nextCursor } = await table.query({ limit: 1 });
    const cases: [unknown, string][] = [
      [{ where: { colour: 1 } }, '"colour", which is not a column'],
      [{ where: { name: undefined } }, 'where.name needs a value'],
      [{ where: { units: '1' } }, 'where.units must be a safe integer'],
      [{ where: { units: { like: 1 } } }, '"like"'],
      [{ filter: { units: 1 } }, '"filter" is not an option'],
      [{ orderBy: { units: 'up; drop table x' } }, "'asc' or 'desc'"],
      [{ limit: 0 }, 'limit must be from 1'],
      [{ cursor: 'junk' }, 'cursor'],
      [{ cursor: nextCursor, orderBy: 'units' }, 'cursor'],
    ];
    for (const [options, message] of cases) {
      await expect(table.query(options)).rejects.toMatchObject({
        code: 'INVALID_QUERY',
        message: expect.stringContaining(message),
      });
    }
    await expect(table.get({ shelf: 1 })).rejects.toThrow('key.sku needs a value');
    await expect(table.get({ shelf: 1, sku: 's1', units: 1 })).rejects.toThrow('units is not part of the key');
  });

  it('counts neither hidden rows nor those without their first group', async () => {
    const app = await openApp(database);
    await app
      .tenant('acme')
      .append([saved('a'), saved('b'), TaskDeleted({ taskId: 'b', version: 1 }), CommentAdded({ taskId: 'c' })]);
    await app.catchUp();
    expect(await app.tenant('acme').table(board).count()).toBe(1);
    expect(await app.tenant('other').table(board).get({ taskId: 'a' })).toBeUndefined();
  });
});
