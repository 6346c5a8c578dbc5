import { expect, it } from 'vitest';
import type { Value, ValueType } from '../../src/db/dialect.js';
import { createTableSql, type Row, type RowShape } from '../../src/db/row-shape.js';
import { openLog, range } from '../log/open-log.js';
import { eachDatabase } from '../support/databases.js';

/** Each type's values, in ascending order. */
const VALUES: Record<ValueType, Value[]> = {
  text: ['', '"{\\,}', '00123', '2027-03-14', 'B', 'NULL', 'a', "it's", 'é', '😀'],
  integer: [Number.MIN_SAFE_INTEGER, -(2 ** 32), -1, 0, 2 ** 31, Number.MAX_SAFE_INTEGER],
  bigint: ['-9223372036854775808', '0', '9007199254740993', '9223372036854775807'],
  real: [-1.7976931348623157e308, 0, 5e-324, 0.1 + 0.2, 1, 1e21],
  decimal: ['-10', '-9.55', '-9.5', '0', '0.1', '0.11', '9', '12345678901234567890.0123456789'],
  boolean: [false, true],
  timestamp: [Date.parse('0001-01-01T00:00:00Z'), -1, 0, 1806197400123, Date.parse('9999-12-31T23:59:59.999Z')],
  uuid: ['00000000-0000-0000-0000-000000000000', 'f47ac10b-58cc-4372-a567-0e02b2c3d479'],
  json: ['null', '"00123"', '{"b":1,"a":[1.5,"it\'s"]}'],
};

eachDatabase('sets of rows', (database) => {
  async function storeWith(...shapes: RowShape[]) {
    const { db } = await openLog(await database.create());
    await db.transaction((tx) => tx.script(shapes.map((shape) => createTableSql(tx.dialect, shape))));
    return db;
  }
  const shapeOf = (table: string, keyLength: number, types: ValueType[]): RowShape => ({
    table,
    keyLength,
    columns: types.map((type, index) => ({ name: `c${index}`, type })),
  });

  it('keep the values of every type exactly, as keys too, and in the same order', async () => {
    const types = Object.keys(VALUES) as ValueType[];
    const shapes = types.map((type) => shapeOf(type, 2, ['text', type === 'json' ? 'text' : type, type, type]));
    const db = await storeWith(...shapes);
    for (const [index, shape] of shapes.entries()) {
      const rows = VALUES[types[index]!].map((value): Row => ['t', value, value, null]);
      await db.transaction(async (tx) => {
        await tx.insertRows(shape, rows.toReversed());
        expect(await tx.loadRows(shape, rows)).toEqual(rows);
        if (shape.table !== 'json') expect(await tx.matchRows(shape, [0], [['t']], 100)).toEqual(rows);
      });
    }
  });

  it('keep nulls and empty texts apart, among texts of any width', async () => {
    const shape = shapeOf('mixed', 1, ['integer', 'text', 'text', 'integer']);
    const db = await storeWith(shape);
    const wide = [null, 'é', '', '😀    ', null, '日本', 'a', null];
    const rows = wide.map((text, n): Row => [n, text, text && 'x'.repeat(n), text === null ? null : -n]);
    await db.transaction((tx) => tx.insertRows(shape, rows));
    expect(await db.transaction((tx) => tx.loadRows(shape, rows))).toEqual(rows);
  });

  it('are counted for each of many values, in the order of those', async () => {
    const shape = shapeOf('counted', 3, ['text', 'integer', 'integer']);
    const db = await storeWith(shape);
    const parents = range(1, 700).toReversed();
    const counts = await db.transaction(async (tx) => {
      await tx.insertRows(
        shape,
        parents.flatMap((parent) => range(1, parent % 4).map((child) => ['t', parent, child])),
      );
      return tx.countRows(shape, [0, 1], [...parents.map((parent) => ['t', parent]), ['other', 1]]);
    });
    expect(counts).toEqual([...parents.map((parent) => parent % 4), 0]);
  });

  it('are inserted, replaced and deleted by key', async () => {
    const shape = shapeOf('pairs', 1, ['text', 'integer']);
    const db = await storeWith(shape);
    const loaded = await db.transaction(async (tx) => {
      await tx.insertRows(shape, [
        ['a', 1],
        ['b', 2],
      ]);
      await tx.upsertRows(shape, [
        ['b', 3],
        ['c', 4],
      ]);
      await tx.deleteRows(shape, [['a'], ['absent']]);
      return tx.loadRows(shape, [['c'], ['a'], ['b']]);
    });
    expect(loaded).toEqual([['c', 4], undefined, ['b', 3]]);
  });

  it.each(['transaction', 'pipelined'])(
    'replace stored ones though they were likely to be new, in a %s write',
    async (kind) => {
      const shape = shapeOf('hopeful', 1, ['integer', 'text', 'timestamp']);
      const db = await storeWith(shape);
      const rowsOf = (from, to, text) => range(from, to).map((n): Row => [n, text, n % 2 ? null : n]);
      await (db[kind] ?? db.transaction).call(db, async (tx) => {
        await tx.upsertRows(shape, rowsOf(1, 2000, 'first'), true);
        await tx.upsertRows(shape, rowsOf(2000, 4000, 'second').reverse(), true);
      });
      const expected = [...rowsOf(1, 1999, 'first'), ...rowsOf(2000, 4000, 'second')];
      expect(await db.loadRows(shape, expected)).toEqual(expected);
    },
  );

  it('are not limited by a count of parameters', async () => {
    const shape = shapeOf('wide', 1, Array(40).fill('integer'));
    const db = await storeWith(shape);
    const rows = range(1, 5000).map((n) => range(n, n + 39));
    await db.transaction((tx) => tx.upsertRows(shape, rows));
    expect(JSON.stringify(await db.transaction((tx) => tx.loadRows(shape, rows)))).toBe(JSON.stringify(rows));
  });
});
