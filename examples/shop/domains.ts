import { belongsTo, column, defineDomain, domainSet, hasMany, sqlTable } from 'diascope';
import { z } from 'zod';

const sourceId = column.text();

export const productRows = sqlTable('products', {
  columns: {
    sourceId,
    title: column.text(),
    price: column.decimal({ scale: 2 }),
    attributes: column.json<Record<string, string>>().nullable(),
    syncedAt: column.timestamp().nullable(),
  },
  bookkeeping: ['syncedAt'],
});
export const customerRows = sqlTable('customers', {
  columns: {
    sourceId,
    sourceSystem: column.text(),
    email: column.text().nullable(),
    sourceCreatedAt: column.timestamp().nullable(),
  },
});
export const consentRows = sqlTable('consents', {
  columns: {
    sourceId,
    customerId: column.text(),
    channel: column.text(),
    subscribed: column.boolean().nullable(),
    confirmedAt: column.timestamp().nullable(),
  },
  bookkeeping: ['confirmedAt'],
});
export const orderRows = sqlTable('orders', {
  columns: { sourceId, customerId: column.text().nullable(), status: column.text() },
});
/** Line items travel inside their order, so they are no domain. */
export const lineItemRows = sqlTable('line_items', {
  columns: { sourceId, orderId: column.text(), sku: column.text(), quantity: column.integer() },
});

export const products = defineDomain('products', {
  table: productRows,
  sourceSystem: 'storefront',
  record: z.object({ title: z.string(), price: z.string() }),
  project: ({ sourceId, title, price, attributes }) => ({ sourceId, title, price, customAttributes: attributes }),
});

export const customers = defineDomain('customers', {
  table: customerRows,
  record: z.object({ email: z.email().nullable() }),
  project: (row) => ({ ...row, createdAt: row.sourceCreatedAt }),
});

export const consents = defineDomain('customer_consents', {
  table: consentRows,
  dependsOn: customers,
  sourceSystem: 'storefront',
  relations: { customer: belongsTo(customerRows, { by: 'customerId' }) },
  record: z.object({
    parentSourceId: z.string().nullable(),
    channel: z.string(),
    /** Null is "not known", which is no refusal. */
    subscribed: z.boolean().nullable(),
    confirmedAt: z.date().nullable(),
  }),
  project: (row, { customer }) => ({ ...row, parentSourceId: customer?.sourceId ?? null }),
});

export const orders = defineDomain('orders', {
  table: orderRows,
  sourceSystem: 'storefront',
  relations: {
    customer: belongsTo(customerRows, { by: 'customerId' }),
    lineItems: hasMany(lineItemRows, { by: 'orderId', orderBy: 'sourceId' }),
  },
  // The schema drops what it does not list, so the internal ids in the rows stay here.
  record: z.object({
    status: z.string(),
    customerEmail: z.string().nullable(),
    lineItems: z.array(z.object({ sourceId: z.string(), sku: z.string(), quantity: z.int() })),
  }),
  project: (row, { customer, lineItems }) => ({ ...row, customerEmail: customer?.email ?? null, lineItems }),
});

export const shop = domainSet([products, orders, customers, consents]);
