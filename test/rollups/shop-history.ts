import fc from 'fast-check';
import { LineShipped, OrderDeleted, OrderSaved, ProductSaved } from './shop.js';

const [orderId, lineId, sku] = [
  fc.constantFrom('o1', 'o2'),
  fc.constantFrom('a', 'b', 'c'),
  fc.constantFrom('pen', 'ink'),
];
const version = fc.integer({ min: 1, max: 6 });
const price = fc.integer({ min: -500, max: 500 }).map((cents) => (cents / 100).toFixed(2));
const items = fc.uniqueArray(fc.record({ lineId, sku, price }), { selector: (line) => line.lineId, maxLength: 3 });
const saved = fc.record({
  kind: fc.constant('saved'),
  orderId,
  version,
  customerId: fc.constantFrom('c1', 'c2'),
  lines: items,
});

export const shopEvent: fc.Arbitrary<any> = fc.oneof(
  { arbitrary: saved, weight: 4 },
  fc.record({ kind: fc.constant('deleted'), orderId, version }),
  fc.record({ kind: fc.constant('shipped'), orderId, lineId }),
  fc.record({ kind: fc.constant('product'), sku, version, category: fc.constantFrom('desk', 'art', 'free') }),
);

const TYPES: any = { saved: OrderSaved, deleted: OrderDeleted, shipped: LineShipped, product: ProductSaved };
export const toEvent = ({ kind, ...data }: any, envelope?: object) => TYPES[kind](data, envelope);

/** A history, cut into writes. */
export const shopWrites = fc.array(fc.array(shopEvent, { minLength: 1, maxLength: 6 }), { minLength: 1, maxLength: 5 });

/** The rules as the manual states them, from all the events at once. */
export function plainLines(log: any[]): any[] {
  const newest = (kind: string, field: string, id: string) =>
    log.filter((e) => e.kind === kind && e[field] === id).toSorted((a, b) => b.version - a.version)[0];
  return ['o1', 'o2'].flatMap((orderId) => {
    const [state, gone] = [newest('saved', 'orderId', orderId), newest('deleted', 'orderId', orderId)];
    if (!state || gone?.version >= state.version) return [];
    return state.lines
      .toSorted((a: any, b: any) => a.lineId.localeCompare(b.lineId))
      .map((line: any) => ({
        ...line,
        orderId,
        customerId: state.customerId,
        shipped: log.filter((e) => e.kind === 'shipped' && e.orderId === orderId && e.lineId === line.lineId).length,
        category: newest('product', 'sku', line.sku)?.category ?? null,
      }));
  });
}

/** What `revenue` must hold for these rows of `lines`. */
export function plainRevenue(rows: any[]): any[] {
  const groups = new Map<string, any[]>();
  for (const row of rows.filter(({ category }) => category !== 'free')) {
    const key = `${row.customerId} ${row.category ?? 'none'}`;
    groups.set(key, [...(groups.get(key) ?? []), row]);
  }
  return [...groups.keys()].sort().map((key) => {
    const sum = (of: (row: any) => number) => groups.get(key)!.reduce((total, row) => total + of(row), 0);
    const [customerId, category] = key.split(' ');
    const total = (sum(({ price }) => Math.round(price * 100)) / 100).toFixed(2);
    return { customerId, category, lines: sum(() => 1), total, shipped: BigInt(sum(({ shipped }) => shipped)) };
  });
}
