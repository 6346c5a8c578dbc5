import fc from 'fast-check';
import { expect, it } from 'vitest';
import { InterestIndex } from '../../src/read-models/tables/live/interests.js';
import { IntervalTree } from '../../src/read-models/tables/live/interval-tree.js';

it('finds just the intervals that overlap, as they come and go', () => {
  const end = fc.option(fc.nat(30), { nil: undefined });
  const interval = fc.record({ low: end, high: end });
  const steps = fc.array(fc.record({ added: interval, removed: fc.nat(40), asked: interval }), { size: 'medium' });
  const check = (all: any[]) => {
    const tree = new IntervalTree<number, number>((left, right) => left - right);
    const present = new Map<number, any>();
    for (const [number, { added, removed, asked }] of all.entries()) {
      present.set(number, { ...added, remove: tree.add(added, number) });
      present.get(removed)?.remove();
      present.delete(removed);
      const expected = [...present].filter(([, { low, high }]) => !(high < asked.low || asked.high < low));
      expect(new Set(tree.overlapping(asked))).toEqual(new Set(expected.map(([key]) => key)));
      expect(tree.overlapping(asked, 2)).toHaveLength(Math.min(2, expected.length));
    }
  };
  fc.assert(fc.property(steps, check), { seed: 18, numRuns: 40 });
});

const [status, day, title] = ['text', 'integer', 'text'].map((type, slot) => ({ type, slot }));
const compare = (field: unknown, operator: string, value: unknown) => ({ kind: 'compare', field, operator, value });
const and = (...parts: unknown[]) => ({ kind: 'and', parts });
const range = (n: number) => [compare(day, '>=', n), compare(day, '<', n + 1)];

it.each<[string, (n: number) => unknown]>([
  ['an equality', (n) => compare(day, '=', n)],
  ['a range', (n) => and(...range(n))],
  ['a range beside an equality that all share', (n) => and(compare(status, '=', 'open'), ...range(n))],
  ['an equality beside a range that all share', (n) => and(compare(status, '>', 'a'), compare(day, '=', n))],
  ['a search', (n) => ({ kind: 'search', fields: [title], words: ['a', `w${n}x`] })],
])('tests a change against few of 1,000 watches that differ by %s', (_, filterOf) => {
  const index = new InterestIndex();
  const [tested, told] = [new Set<number>(), [] as number[]];
  for (let n = 0; n < 1000; n++) {
    const filter = filterOf(n);
    const interest = {
      get filter() {
        tested.add(n);
        return filter;
      },
      changed: () => told.push(n),
    };
    index.add(interest as any);
  }
  tested.clear();
  index.deliver([{ before: ['open', 500, 'An W500xy'], after: ['open', 700, 'An W700x'] }], new Set());
  expect(told.sort()).toEqual([500, 700]);
  expect(tested.size).toBeLessThan(10);
});
