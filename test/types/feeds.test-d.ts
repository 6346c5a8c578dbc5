import { expectTypeOf } from 'vitest';
import { z } from 'zod';
import { belongsTo, column, defineDomain, defineFeed, hasMany, parseEnvelope, sqlTable } from '../../src/index.js';

const orderRows = sqlTable('orders', { columns: { number: column.text(), total: column.decimal() } });
const lineRows = sqlTable('lines', { columns: { orderId: column.text(), quantity: column.integer() } });

const orders = defineDomain('orders', {
  table: orderRows,
  relations: { lines: hasMany(lineRows, { by: 'orderId' }) },
  record: z.object({ quantities: z.array(z.number()) }),
  project: (row, { lines }) => ({ sourceId: row.number, quantities: lines.map(({ quantity }) => quantity) }),
});
const lines = defineDomain('lines', {
  table: lineRows,
  relations: { order: belongsTo(orderRows, { by: 'orderId' }) },
  record: z.object({ total: z.string().nullable() }),
  project: (row, { order }) => ({ sourceId: row.orderId, total: order?.total ?? null }),
});

const envelope = parseEnvelope([orders, lines], '');
if (envelope.domain === 'orders' && !envelope.tombstone) {
  expectTypeOf(envelope.record.quantities).toEqualTypeOf<number[]>();
  expectTypeOf(envelope.record.createdAt).toEqualTypeOf<Date>();
}
if (envelope.domain === 'orders') expectTypeOf(envelope.record.quantities).toEqualTypeOf<number[] | undefined>();

defineFeed('erp', {
  domains: [orders, lines],
  to() {},
  filter: (each) => each.domain === 'orders' || each.record.total !== null,
});

// @ts-expect-error the record lacks a field
defineDomain('a', { table: orderRows, record: z.object({ total: z.string() }), project: () => ({ sourceId: 'x' }) });
// @ts-expect-error the row has no such column
defineDomain('a', { table: orderRows, record: z.object({}), project: (row) => ({ sourceId: row.id }) });
// @ts-expect-error the child has no such column
hasMany(lineRows, { by: 'order' });
