import { expect, it } from 'vitest';
import { createClient } from '../../src/interfaces/client/index.js';
import { note, SECRET, signToken, startServer } from '../http/start-server.js';
import { eachDatabase } from '../support/databases.js';

eachDatabase('the client', (database) => {
  it('lists tenants as the library does, across pages, and only for the operator', async () => {
    const { app, url, as } = await startServer(database, { jwt: { secret: SECRET, operatorTenant: 'default' } });
    const ids = ['a&limit=1', 'b +é', ...Array.from({ length: 1001 }, (_, n) => `t${n}`)];
    await Promise.all(ids.map((id) => app.tenant(id).append([note()])));
    const clientOf = (tenant: string) =>
      createClient({ url, credential: () => signToken({ tenant, scope: 'operator' }) });
    const client = clientOf('default');
    expect(await client.tenants()).toEqual(ids.toSorted());
    for (const options of [{ start: ids[0], limit: 2 }, { start: ids[1] }, { limit: 1001 }, { start: 'z' }])
      expect(await client.tenants(options)).toEqual(await app.tenants(options));
    await expect(client.tenants({ limit: 0 })).rejects.toMatchObject({ code: 'INVALID_QUERY' });
    await expect(clientOf('t1').tenants()).rejects.toMatchObject({ status: 403 });
    const operator = await as('default', 'operator');
    for (const query of ['limit=1001', 'start=%00'])
      expect((await operator('GET', `/v1/tenants?${query}`)).status).toBe(400);
  });
});
