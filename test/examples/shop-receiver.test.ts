import { Webhook } from 'standardwebhooks';
import { expect, it, onTestFinished } from 'vitest';
import { type ShopEnvelope, startReceiver } from '../../examples/shop/receiver.js';

const SECRET = `whsec_${Buffer.alloc(32, 7).toString('base64')}`;
const TIME = '2027-01-01T00:00:00.000Z';

function product(sourceId: string, revision: number, more = {}) {
  const shared = { source_id: sourceId, source_system: 'storefront', created_at: TIME, updated_at: TIME };
  const record = { ...shared, custom_attributes: {}, title: `title ${revision}`, price: '1.00' };
  return {
    id: `${revision}`,
    revision,
    sender: 'shop',
    domain: 'products',
    tenant_id: 'acme',
    record,
    changed_at: TIME,
    ...more,
  };
}

it('the shop’s receiver deletes what a retraction covers, and ignores it when it arrives late', async () => {
  const changes: ShopEnvelope[] = [];
  const receiver = await startReceiver(SECRET, (envelope) => changes.push(envelope));
  onTestFinished(() => void receiver.close());
  async function post(...envelopes: object[]) {
    const [body, now] = [JSON.stringify(envelopes), new Date()];
    const headers = {
      'webhook-id': 'batch',
      'webhook-timestamp': String(Math.floor(now.getTime() / 1000)),
      'webhook-signature': new Webhook(SECRET).sign('batch', now, body),
    };
    expect((await fetch(receiver.url, { method: 'POST', headers, body })).status).toBe(204);
  }
  await post(product('kept', 10), product('lost', 15), product('elsewhere', 15, { sender: 'other' }));
  changes.length = 0;
  await post(product('kept', 21, { retraction: { sender: 'shop', after: 10, through: 20 } }));
  await post(product('lost', 16), product('late', 17), product('lost', 22));
  expect(changes.map(({ record, tombstone }) => [record.sourceId, (record as any).title, tombstone?.reason])).toEqual([
    ['lost', undefined, 'retracted'],
    ['kept', 'title 21', undefined],
    ['lost', 'title 22', undefined],
  ]);
});
