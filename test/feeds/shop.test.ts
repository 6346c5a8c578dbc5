import { join } from 'node:path';
import fc from 'fast-check';
import { expect, it, vi } from 'vitest';
import {
  consentRows,
  customerRows,
  lineItemRows,
  orderRows,
  orders,
  productRows,
  shop,
} from '../../examples/shop/domains.js';
import { createShopTables } from '../../examples/shop/schema.js';
import { signalWriter } from '../../src/index.js';
import { eachDatabase } from '../support/databases.js';
import { packageRoot, userProject } from '../support/user-project.js';
import { openApp } from '../tables/taskboard.js';
import { collector, connectApplication, PATIENTLY, SECRET, startReceiver } from './fixtures.js';

const row = (id: string, tenantId = 'acme') => ({ id, tenantId, sourceId: id.toUpperCase() });

it('runs the shop example against its receiver', async () => {
  const jiti = join(packageRoot, 'node_modules/jiti/lib/jiti-cli.mjs');
  const { stdout, stderr } = await userProject().node([jiti, join(packageRoot, 'examples/shop/main.ts')]).exited;
  expect(stderr).toBe('');
  expect(stdout.replace(/ +/g, ' ').trim().split('\n')).toEqual([
    'The shop opens',
    ' products MUG Mug at 12.50',
    ' products TEA Tea at 4.00',
    ' orders 1001 1 × MUG',
    ' customers C-1 one@example.com',
    ' customer_consents K-1 email for C-1: true',
    'A line item changes its order',
    ' orders 1001 1 × MUG, 3 × TEA',
    'Nothing goes out for bookkeeping, nor for what came from the CRM',
    'A product is withdrawn',
    ' products TEA deleted (discontinued)',
  ]);
});

eachDatabase('the shop', (database) => {
  async function setUp() {
    const own = await connectApplication(database);
    await own.run(createShopTables(own.time).join(';'));
    return { own, writer: signalWriter(own.connection as any, shop.rootsWithDependents() as any) as any };
  }

  it('moves a signal only for a value, a deletion, a revival, a child or a lookup', async () => {
    const { own, writer } = await setUp();
    const tables = ['products', 'customers', 'orders'];
    async function moved(write: () => unknown) {
      await own.run(tables.map((table) => `update ${table} set content_changed_at = null`).join(';'));
      await write();
      const rows = await own.all(
        tables.map((table) => `select id from ${table} where content_changed_at is not null`).join(' union '),
      );
      return rows.map(({ id }) => id).sort();
    }
    const mug = { ...row('p1'), title: 'Mug', price: '12.5', attributes: { a: '1', b: '2' } };
    expect(await moved(() => writer.save(productRows, mug))).toEqual(['p1']);
    expect(
      await moved(() => writer.save(productRows, { ...mug, price: '12.50', attributes: { b: '2', a: '1' } })),
    ).toEqual([]);
    expect(await moved(() => writer.save(productRows, { ...mug, syncedAt: new Date(0) }))).toEqual([]);
    expect(await own.all('select id from products where synced_at is not null')).toHaveLength(1);
    expect(await moved(() => writer.save(productRows, { ...row('p1'), attributes: null }))).toEqual(['p1']);
    expect(await moved(() => writer.delete(productRows, row('p1'), 'gone'))).toEqual(['p1']);
    expect(await moved(() => writer.delete(productRows, row('p1')))).toEqual([]);
    expect(await moved(() => writer.save(productRows, row('p1')))).toEqual(['p1']);
    expect(await own.all('select deleted_at, deletion_reason from products')).toEqual([
      { deleted_at: null, deletion_reason: null },
    ]);

    await writer.save(orderRows, { ...row('o1'), customerId: 'c1', status: 'open' });
    await writer.save(orderRows, { ...row('o2'), status: 'open' });
    expect(await moved(() => writer.save(customerRows, { ...row('c1'), sourceSystem: 'shop' }))).toEqual(['c1', 'o1']);
    expect(
      await moved(() => writer.save(lineItemRows, { ...row('l1'), orderId: 'o1', sku: 'a', quantity: 1 })),
    ).toEqual(['o1']);
    expect(await moved(() => writer.save(lineItemRows, { ...row('l1'), orderId: 'o2' }))).toEqual(['o1', 'o2']);
    expect(await moved(() => writer.delete(lineItemRows, row('l1')))).toEqual(['o2']);
    await expect(async () => writer.save(orderRows, { ...row('o1', 'other'), status: 'taken' })).rejects.toThrow(
      /unique/i,
    );
    await expect(async () => writer.save(orderRows, { ...row('o1'), colour: 'red' })).rejects.toThrow(
      '"colour" is not a declared column',
    );
  });

  it('gives the same record for one row as in a batch, and refuses rows of other tables by name', async () => {
    const { own, writer } = await setUp();
    await writer.save(orderRows, { ...row('o1'), customerId: 'c1', status: 'open' });
    await writer.save(customerRows, { ...row('c1', 'other'), sourceSystem: 'shop', email: 'foreign@example.com' });
    for (const id of ['l3', 'l1', 'l2'])
      await writer.save(lineItemRows, { ...row(id), orderId: 'o1', sku: id, quantity: 1 });
    await writer.save(lineItemRows, { ...row('l4', 'other'), orderId: 'o1', sku: 'foreign', quantity: 1 });
    await writer.delete(lineItemRows, row('l2'));
    const sink = collector([orders]);
    const app = await openApp(own.url, { feeds: [sink.feed] });
    await app.catchUp();
    const [{ id: _id, revision: _revision, sender: _sender, ...sent }] = sink.take();
    expect(sent.record).toMatchObject({ customer_email: null, line_items: [{ source_id: 'L1' }, { source_id: 'L3' }] });
    expect(JSON.stringify(sent)).not.toMatch(/"(o1|c1)"/);
    const project = (table: any, domain?: any, tenantId = 'acme') =>
      app.feeds.project({ table, tenantId, key: 'o1' }, domain);
    expect(await project(orderRows)).toEqual(sent);
    expect(await project(orderRows, undefined, 'other')).toBeUndefined();
    await expect(project(lineItemRows)).rejects.toThrow('"line_items" belong to no domain');
    await expect(project(productRows, orders)).rejects.toThrow(
      'orders projects rows of orders, but got one of products',
    );
  });

  it("ends with the receiver's copy equal to the source, through failures, lost answers and SIGKILL", async () => {
    const { own, writer } = await setUp();
    const dice = fc.sample(fc.noBias(fc.nat(999)), { seed: 2027, numRuns: 5000 });
    const roller = (start: number) => (sides: number) => dice[start++ % dice.length]! % sides;
    const [roll, luck] = [roller(0), roller(2500)];
    const copy = new Map<string, any>();
    const states = new Map<string, Set<string>>();
    let healthy = false;
    let onRequest = () => {};
    const receiver = await startReceiver(({ envelopes }) => {
      const fate = healthy ? 9 : luck(10);
      if (fate === 0) return 503;
      for (const envelope of envelopes) {
        const key = `${envelope.domain} ${envelope.tenant_id} ${envelope.record.source_id}`;
        const revision = `${key} ${envelope.revision}`;
        states.set(revision, (states.get(revision) ?? new Set()).add(envelope.id));
        if (envelope.revision > (copy.get(key)?.revision ?? 0)) copy.set(key, envelope);
      }
      onRequest();
      return fate === 1 ? 500 : fate === 2 ? 'hang up' : 204;
    });
    const project = userProject(`
      import { defineFeed, webhook } from 'diascope';
      import { shop } from ${JSON.stringify(join(packageRoot, 'examples/shop/domains.ts'))};
      const to = webhook({ url: '${receiver.url}', secret: '${SECRET}', batch: 3, concurrency: 3 });
      export default { database: ${JSON.stringify(own.url)}, leaseMs: 2000, feeds: [defineFeed('crm', { domains: shop.rootsWithDependents(), to, pollMs: 10 })] };`);

    async function change() {
      const n = roll(8);
      const at = (prefix: string) => row(`${prefix}${n}`, n % 2 ? 'acme' : 'globex');
      const sibling = (prefix: string) => `${prefix}${(n + 2 * roll(4)) % 8}`;
      const [table, values] = [
        [productRows, { ...at('p'), title: `t${roll(2)}`, price: '1' }],
        [customerRows, { ...at('c'), sourceSystem: 'shop', email: `e${roll(2)}@example.com` }],
        [
          consentRows,
          { ...at('k'), customerId: sibling('c'), channel: 'sms', subscribed: [true, false, null][roll(3)] },
        ],
        [orderRows, { ...at('o'), customerId: sibling('c'), status: `s${roll(2)}` }],
        [lineItemRows, { ...at('l'), orderId: sibling('o'), sku: 'a', quantity: roll(2) }],
      ][roll(5)] as any[];
      const kind = roll(10);
      if (kind === 0) await own.run(`delete from ${table.name} where id = '${values.id}'`);
      else await (kind === 1 ? writer.delete(table, values, 'test') : writer.save(table, values));
    }

    for (let life = 0; life < 3; life++) {
      for (let n = 0; n < 40; n++) await change();
      const worker = project.start(['run']);
      let left = 8 + roll(8);
      // It dies after the receiver has taken a request, and before it hears so.
      onRequest = () => void (--left === 0 && worker.child.kill('SIGKILL'));
      await vi.waitFor(async () => {
        if (receiver.requests.length > 0) await change();
        expect(worker.child.signalCode, worker.stderr).toBe('SIGKILL');
      }, PATIENTLY);
    }
    healthy = true;
    expect(await project.cli(['run', '--once'])).toMatchObject({ code: 0 });

    const source = new Map<string, unknown>();
    const live = (table: string) => own.all(`select * from ${table} where deleted_at is null order by source_id`);
    const [customers, lines] = [await live('customers'), await live('line_items')];
    const customerOf = (each: any) => customers.find(({ id }) => id === each.customer_id);
    const expected: Record<string, [string, (each: any) => object]> = {
      products: ['products', ({ title }) => ({ title, price: '1.00' })],
      customers: ['customers', ({ email }) => ({ email })],
      customer_consents: [
        'consents',
        (each) => ({
          parent_source_id: customerOf(each)?.source_id ?? null,
          subscribed: each.subscribed === null ? null : Boolean(each.subscribed),
        }),
      ],
      orders: [
        'orders',
        (each) => ({
          status: each.status,
          customer_email: customerOf(each)?.email ?? null,
          line_items: lines
            .filter(({ order_id }) => order_id === each.id)
            .map(({ source_id, quantity }) => ({ source_id, quantity })),
        }),
      ],
    };
    for (const [domain, [table, toRecord]] of Object.entries(expected))
      for (const each of await live(table)) source.set(`${domain} ${each.tenant_id} ${each.source_id}`, toRecord(each));
    const held = Object.fromEntries(
      [...copy].filter(([, { tombstone }]) => !tombstone).map(([key, { record }]) => [key, record]),
    );
    expect(source.size).toBeGreaterThan(10);
    expect(Object.keys(held).sort()).toEqual([...source.keys()].sort());
    expect(held).toMatchObject(Object.fromEntries(source));
    expect([...states.values()].filter((ids) => ids.size > 1)).toEqual([]);

    const before = receiver.requests.length;
    expect(await project.json(['feed', 'backfill', 'crm'])).toEqual([{ feed: 'crm', parked: 0 }]);
    expect(receiver.requests).toHaveLength(before);
    const [{ records }] = await project.json(['feed', 'resend', 'crm', '--domain', 'orders', '--tenant', 'acme']);
    expect(records).toBe([...copy.keys()].filter((key) => key.startsWith('orders acme ')).length);
    expect(receiver.requests.slice(before).flatMap(({ envelopes }) => envelopes)).toHaveLength(records);
    expect((await project.cli(['status'])).stdout).toMatch(/crm +customer_consents +live +0 +0/);
  }, 120_000);
});
