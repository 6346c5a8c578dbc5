import { randomUUID } from 'node:crypto';
import { expect, it, onTestFinished } from 'vitest';
import { open } from '../../src/index.js';
import { eachDatabase } from '../support/databases.js';
import { plainSql } from '../support/plain-sql.js';

eachDatabase('the stamps of writes of documents alone', (database) => {
  async function setUp() {
    const url = await database.create();
    const app = await open({ database: url });
    onTestFinished(() => app.close());
    const tenant = app.tenant('acme');
    const create = (id: string, nextVersion?: string) =>
      tenant.append([], { documents: { create: [{ type: 'note', id, payload: '', nextVersion }] } });
    const isStale = async ({ token }: { token: string }) => (await tenant.documents.read('note', 'a', { token })).stale;
    return { url, app, tenant, create, isStale };
  }

  it('cover a repeat that shares its commit with one event, until a reset', async () => {
    const { app, tenant, create, isStale } = await setUp();
    const version = randomUUID();
    await create('a', version);
    const [repeat] = await Promise.all([create('a', version), tenant.append([{ type: 'noted', payload: '' }])]);
    expect(await isStale(repeat)).toBe(false);
    await app.reset();
    expect(await isStale(repeat)).toBe(true);
  });

  it('are deleted by later writes once they are old', async () => {
    const { url, create, isStale } = await setUp();
    await plainSql(url, 'insert into diascope_stamps values (1)');
    const first = await create('a');
    for (let at = 0; at < 256; at++) await create(`n${at}`);
    expect(await plainSql(url, 'select * from diascope_stamps where stamp = 1')).toEqual([]);
    expect(await isStale(first)).toBe(false);
  });
});
