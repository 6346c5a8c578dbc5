import fc from 'fast-check';
import { expect, it } from 'vitest';
import { RowMap } from '../../src/db/row-map.js';

const value = fc.oneof(
  fc.constantFrom(null, true, false, '', '0', '1', 0, 1, 0.5, 2 ** 32, 2 ** 32 + 1, -(2 ** 53) + 1),
  fc.integer({ min: -50, max: 50 }),
  fc.string({ maxLength: 2 }),
);
const keys = fc.array(fc.tuple(fc.constantFrom('acme', 'globex'), value, value), { maxLength: 600, size: 'max' });

it('holds what a Map of the keys as JSON would hold', () => {
  fc.assert(
    fc.property(keys, (list) => {
      const [map, model] = [new RowMap<number>(3), new Map<string, number>()];
      for (const [item, key] of list.entries()) {
        expect(map.get(key)).toBe(model.get(JSON.stringify(key)));
        map.set([...key, 'no part of the key'], item);
        model.set(JSON.stringify(key), item);
      }
      expect(Array.from({ length: map.size }, (_, index) => map.at(index))).toEqual([...model.values()]);
      expect(map.values().sort()).toEqual([...model.values()].sort());
    }),
    { seed: 1, numRuns: 30 },
  );
});

it("lists a tenant's items together, with numbers in their order", () => {
  const map = new RowMap(3);
  for (const key of ['a 10 1', 'b 1 1', 'a 9 10', 'a 9 9']) {
    const [tenant, ...numbers] = key.split(' ');
    const row = [tenant!, ...numbers.map(Number)];
    map.set(row, row);
  }
  expect(map.values().map((row) => row.join(' '))).toEqual(['a 9 9', 'a 9 10', 'a 10 1', 'b 1 1']);
});
