import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { defineFeed, open, signalWriter, webhook } from 'diascope';
import { consentRows, customerRows, lineItemRows, orderRows, productRows, shop } from './domains.js';
import { type ShopEnvelope, startReceiver } from './receiver.js';
import { createShopTables } from './schema.js';

function describe(envelope: ShopEnvelope): string {
  if (envelope.tombstone) return `deleted (${envelope.tombstone.reason})`;
  switch (envelope.domain) {
    case 'products':
      return `${envelope.record.title} at ${envelope.record.price}`;
    case 'orders':
      return envelope.record.lineItems.map(({ quantity, sku }) => `${quantity} × ${sku}`).join(', ');
    case 'customers':
      return `${envelope.record.email}`;
    case 'customer_consents':
      return `${envelope.record.channel} for ${envelope.record.parentSourceId}: ${envelope.record.subscribed}`;
  }
}

const secret = `whsec_${randomBytes(32).toString('base64')}`;
const receiver = await startReceiver(secret, (envelope) =>
  console.log(`  ${envelope.domain.padEnd(19)}${envelope.record.sourceId.padEnd(7)}${describe(envelope)}`),
);

// The application's database, which Diascope shares.
const directory = mkdtempSync(join(tmpdir(), 'shop-'));
const database = join(directory, 'shop.db');
const db = new Sqlite(database);
db.exec(createShopTables('text').join(';'));

const domains = shop.rootsWithDependents();
const crm = defineFeed('crm', { domains, to: webhook({ url: receiver.url, secret, batch: 100 }) });
const app = await open({ database, feeds: [crm] });
const writer = signalWriter(db, domains);
const row = (id: string) => ({ id, tenantId: 'acme' });

async function step(title: string, write: () => void): Promise<void> {
  console.log(title);
  db.transaction(write)();
  await app.catchUp();
}

await step('The shop opens', () => {
  writer.save(productRows, { ...row('p1'), sourceId: 'MUG', title: 'Mug', price: '12.50' });
  writer.save(productRows, { ...row('p2'), sourceId: 'TEA', title: 'Tea', price: '4' });
  writer.save(customerRows, { ...row('c1'), sourceId: 'C-1', sourceSystem: 'storefront', email: 'one@example.com' });
  writer.save(consentRows, { ...row('k1'), sourceId: 'K-1', customerId: 'c1', channel: 'email', subscribed: true });
  writer.save(orderRows, { ...row('o1'), sourceId: '1001', customerId: 'c1', status: 'open' });
  writer.save(lineItemRows, { ...row('l1'), sourceId: '1', orderId: 'o1', sku: 'MUG', quantity: 1 });
});
await step('A line item changes its order', () => {
  writer.save(lineItemRows, { ...row('l2'), sourceId: '2', orderId: 'o1', sku: 'TEA', quantity: 3 });
});
await step('Nothing goes out for bookkeeping, nor for what came from the CRM', () => {
  writer.save(productRows, { ...row('p1'), title: 'Mug', syncedAt: new Date() });
  writer.save(customerRows, { ...row('c2'), sourceId: 'C-2', sourceSystem: 'crm', email: 'two@example.com' });
});
await step('A product is withdrawn', () => {
  writer.delete(productRows, row('p2'), 'discontinued');
});

await app.close();
db.close();
receiver.close();
rmSync(directory, { recursive: true });
