import fc from 'fast-check';
import { expect, it } from 'vitest';
import { engineOf } from '../../src/app.js';
import { column, defineTable, each, fullState, group, tombstone } from '../../src/index.js';
import { eachDatabase } from '../support/databases.js';
import { openApp, rowsOf } from '../tables/taskboard.js';
import { lines, OrderDeleted, OrderSaved, order } from './shop.js';
import { plainLines, shopEvent, shopWrites, toEvent } from './shop-history.js';

const key = { orderId: column.text(), lineId: column.text() };
const tableOf = (rule: any, options: object = {}) =>
  defineTable('shop.items', {
    key,
    groups: { order: group({ version: 'version', owns: { sku: column.text() }, on: [rule] }) },
    ...options,
  } as any);

eachDatabase('each', (database) => {
  it.each([1, undefined])('equals a plain fold after every write (batch size %s)', async (batchSize) => {
    const app = await openApp(database, { tables: [lines], batchSize });
    let [run, listed] = [0, 0];
    await fc.assert(
      fc.asyncProperty(shopWrites, async (writes) => {
        const tenant = app.tenant(`t${run++}`);
        for (const [index, write] of writes.entries()) {
          await tenant.append(write.map((event) => toEvent(event)));
          const rows = await rowsOf(app, lines, tenant.id);
          expect(rows).toEqual(plainLines(writes.slice(0, index + 1).flat()));
          listed += rows.length;
        }
      }),
      { seed: 3, numRuns: batchSize ? 20 : 60 },
    );
    expect(listed).toBeGreaterThan(30);
  });

  it('converges under any order, hidden rows and their times too', async () => {
    const app = await openApp(database, { tables: [lines], batchSize: 3 });
    const { db } = engineOf(app);
    const history = fc
      .uniqueArray(shopEvent, {
        minLength: 4,
        maxLength: 12,
        selector: (e) => `${e.kind} ${e.orderId ?? e.sku} ${e.version}`,
      })
      .map((events) => events.map((event, n) => toEvent(event, { id: `e${n}`, occurredAt: new Date(n * 1000) })))
      .chain((events) => fc.tuple(fc.constant(events), fc.shuffledSubarray(events, { minLength: events.length })));
    let run = 0;
    const stored = async (events: any[]) => {
      const tenant = `t${run++}`;
      await app.tenant(tenant).append(events);
      await app.catchUp();
      const columns = 'order_id, line_id, sku, price, shipped, category, _created_at, deleted_at';
      return db.rows(
        `select ${columns} from ${db.dialect.table('diascope_g1')} where tenant_id = '${tenant}' order by 1, 2`,
        [],
      );
    };
    await fc.assert(
      fc.asyncProperty(history, async ([events, shuffled]) => {
        expect(await stored(shuffled)).toEqual(await stored(events));
      }),
      { seed: 5, numRuns: 25 },
    );
  });

  it('replaces the set, hides it, and never restores a removed line', async () => {
    const app = await openApp(database, { tables: [lines] });
    const after = async (event: any) => {
      await app.tenant('acme').append([event]);
      return (await rowsOf(app, lines)).map(({ lineId }) => lineId).join('');
    };
    expect(await after(order('o1', 2, ['a', 'b']))).toBe('ab');
    expect(await after(order('o1', 3, ['b', 'c']))).toBe('bc');
    expect(await after(order('o1', 1, ['a', 'z']))).toBe('bc');
    expect(await after(order('o1', 3, ['y']))).toBe('bc');
    expect(await after(OrderDeleted({ orderId: 'o1', version: 4 }))).toBe('');
    expect(await after(order('o1', 5, ['a']))).toBe('a');
    expect(await after(order('o1', 6, []))).toBe('');
  });

  it.each([
    [
      'two items with one key',
      () => [
        { lineId: 'a', sku: 'x' },
        { lineId: 'a', sku: 'y' },
      ],
      /item 1 the key of an earlier one/,
    ],
    ['a missing column', () => [{ lineId: 'a', sku: 'x' }, { lineId: 'b' }], /left sku out of item 1/],
    ['a column of no owner', () => [{ lineId: 'a', sku: 'x', extra: 1 }], /returned "extra"/],
    ['no array', () => ({ lineId: 'a' }), /must return an array/],
  ])('parks the whole event for %s, and keeps the earlier set', async (_, bad, message) => {
    const table = tableOf(each(OrderSaved, (e) => (e.version === 1 ? [{ lineId: 'z', sku: 'ok' }] : (bad() as any))));
    const app = await openApp(database, { tables: [table] });
    await app.tenant('acme').append([order('o1', 1, []), order('o1', 2, [])]);
    expect(await rowsOf(app, table)).toEqual([{ orderId: 'o1', lineId: 'z', sku: 'ok' }]);
    const { db } = engineOf(app);
    expect(await db.all(db.sql.selectFrom('diascope_dead_letters').select(['sequence', 'message']))).toEqual([
      { sequence: 2, message: expect.stringMatching(message) },
    ]);
  });
});

it('refuses definitions in which each cannot converge', () => {
  const rule = each(OrderSaved, () => []);
  const set = (options: object) => (group as any)({ version: 'version', owns: {}, on: [rule], ...options });
  const plain = set({ on: [fullState(OrderSaved, () => ({}), { key: () => ({}) })] });
  expect(() => tableOf(rule, { key: { orderId: column.text() } })).toThrow(/tell its items apart/);
  expect(() => tableOf(rule, { groups: { plain, order: set({}) } })).toThrow(/must be the first group/);
  expect(() => tableOf(rule, { groups: { order: set({ on: [rule, fullState(OrderDeleted, () => ({}))] }) } })).toThrow(
    /only each\(\) and tombstone/,
  );
  expect(() => tableOf(rule, { groups: { order: set({ insertOnly: { first: column.text() } }) } })).toThrow(
    /insertOnly/,
  );
  expect(() => tableOf(rule, { groups: { order: set({ on: [rule, tombstone(OrderDeleted)] }) } })).not.toThrow();
});
