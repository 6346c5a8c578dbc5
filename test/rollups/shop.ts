import { z } from 'zod';
import {
  column,
  defineEvent,
  defineRollup,
  defineTable,
  delta,
  each,
  fullState,
  group,
  lookup,
  tombstone,
} from '../../src/index.js';

const Line = z.object({ lineId: z.string(), sku: z.string(), price: z.string() });
export const OrderSaved = defineEvent(
  'shop.order.saved.v1',
  z.object({ orderId: z.string(), version: z.int(), customerId: z.string(), lines: z.array(Line) }),
);
export const OrderDeleted = defineEvent('shop.order.deleted.v1', z.object({ orderId: z.string(), version: z.int() }));
export const LineShipped = defineEvent('shop.line.shipped.v1', z.object({ orderId: z.string(), lineId: z.string() }));
export const ProductSaved = defineEvent(
  'shop.product.saved.v1',
  z.object({ sku: z.string(), version: z.int(), category: z.string() }),
);

export const lines = defineTable('shop.lines', {
  key: { orderId: column.text(), lineId: column.text() },
  groups: {
    order: group({
      version: 'version',
      owns: { customerId: column.text(), sku: column.text(), price: column.decimal({ scale: 2 }) },
      on: [
        each(OrderSaved, (e) => e.lines.map((line) => ({ ...line, customerId: e.customerId }))),
        tombstone(OrderDeleted),
      ],
    }),
    shipping: group({ owns: { shipped: column.integer() }, on: [delta(LineShipped, () => ({ shipped: 1 }))] }),
    product: lookup({
      by: 'sku',
      version: 'version',
      owns: { category: column.text() },
      on: [fullState(ProductSaved, (e) => ({ category: e.category }))],
    }),
  },
});

export const order = (orderId: string, version: number, lineIds: string[], customerId = 'c1', price = '1.10') =>
  OrderSaved({ orderId, version, customerId, lines: lineIds.map((lineId) => ({ lineId, sku: 'pen', price })) });

export const revenue = defineRollup('shop.revenue', {
  from: lines,
  key: { customerId: column.text(), category: column.text() },
  sums: { lines: column.integer(), total: column.decimal({ scale: 2 }), shipped: column.bigint() },
  row: ({ customerId, category, price, shipped }) =>
    category === 'free' ? undefined : { customerId, category: category ?? 'none', lines: 1, total: price, shipped },
  indexes: [['total']],
});
