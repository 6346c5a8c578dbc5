import { expect, it, onTestFinished } from 'vitest';
import { z } from 'zod';
import { defineEvent, open, TenantMismatchError } from '../../src/index.js';
import { eachDatabase } from '../support/databases.js';
import { event, range } from './open-log.js';

const Paid = defineEvent('paid.v1', z.object({ shop: z.string(), cents: z.coerce.bigint(), at: z.coerce.date() }), {
  tenantFrom: 'shop',
});

eachDatabase('a tenant', (database) => {
  async function fresh() {
    const app = await open({ database: await database.create() });
    onTestFinished(() => app.close());
    return app;
  }

  it('takes an event that names it in a field, and gives its data back exactly', async () => {
    const app = await fresh();
    const data = { shop: 'acme', cents: 9007199254740993n, at: new Date('2027-03-28T01:30:00.123Z') };
    await expect(app.tenant('other').append([Paid(data)])).rejects.toThrow(TenantMismatchError);
    await app.tenant('acme').append([Paid(data)]);
    const { events } = await app.tenant('acme').read();
    expect(events.map((stored) => [stored.sequence, Paid.decode(stored)])).toEqual([[1, data]]);
  });

  it('needs a name that can be stored', async () => {
    const app = await fresh();
    for (const name of ['', undefined, 7, 'a\0', '\ud83d', 'é'.repeat(129)])
      expect(() => app.tenant(name as string)).toThrow(expect.objectContaining({ code: 'INVALID_TENANT' }));
  });

  it('iterates over all pages of a read, up to the head at which it began', async () => {
    const app = await fresh();
    const tenant = app.tenant('t');
    await app.tenant('other').append([event('')]);
    await tenant.append([...Array(2200).fill(event('')), event('', { type: 'unwanted' })]);
    const seen = [];
    for await (const { sequence } of tenant.events({ query: [{ types: ['noted'] }], afterSequence: 5 })) {
      if (seen.push(sequence) % 500 === 0) await tenant.append([event('')]);
    }
    expect(seen).toEqual(range(6, 2201));
  });
});
