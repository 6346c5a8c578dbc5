// The read-model service. It knows the shop's events, and nothing of its database.
import { once } from 'node:events';
import { column, defineRollup, defineTable, fullState, group, open } from 'diascope';
import { natsSource } from 'diascope/nats';
import { OrderSaved, STREAM } from './events.js';

const orders = defineTable('reports.orders', {
  key: { orderId: column.text() },
  groups: {
    order: group({
      version: 'version',
      owns: { product: column.text(), cents: column.integer(), status: column.text() },
      on: [fullState(OrderSaved, ({ product, cents, status }) => ({ product, cents, status }))],
    }),
  },
});

const sales = defineRollup('reports.sales', {
  from: orders,
  key: { product: column.text() },
  sums: { sold: column.integer(), cents: column.integer() },
  row: ({ product, cents, status }) => (status === 'placed' ? { product, sold: 1, cents } : undefined),
});

const [database, servers] = process.argv.slice(2) as [string, string];
const app = await open({
  database,
  tables: [orders, sales],
  connectors: [natsSource('reports', { servers, stream: STREAM })],
});
await app.start();

// It follows the stream until its input is closed, and then reports.
await once(process.stdin.resume(), 'end');
await app.catchUp();
for (const { product, sold, cents } of (await app.tenant('acme').table(sales).query()).rows) {
  console.log(`reports: ${product}: ${sold} sold, for ${(cents / 100).toFixed(2)}`);
}
for (const { message } of (await app.deadLetters.list()).deadLetters) console.log(`reports: parked: ${message}`);
await app.close();
