import { expect, it, vi } from 'vitest';
import { z } from 'zod';
import { engineOf } from '../../src/app.js';
import { type App, defineDocument, defineEvent, defineProjector, evolve, open } from '../../src/index.js';
import { generationsInUse } from '../../src/runner/generations.js';
import { noted, notes } from '../erasure/people.js';
import { onPostgres } from '../support/databases.js';
import { queryOnce } from '../support/postgres.js';

const PARKED = 3000;
const quiet = { debug() {}, info() {}, warn() {}, error() {} };

/** A connection reports what it has read when it ends, at the latest. */
async function rowsRead(url: string): Promise<number> {
  const others = `select from pg_stat_activity
    where datname = current_database() and backend_type = 'client backend' and pid <> pg_backend_pid()`;
  await vi.waitUntil(async () => (await queryOnce(url, others)).length === 0, { timeout: 10_000 });
  const read = 'select sum(idx_tup_read) as n from pg_stat_user_indexes';
  return Number((await queryOnce(url, read))[0].n);
}

const copies = { ...notes, name: 'people.copies', sqlName: 'people_copies' };

onPostgres('the dead letters of a generation that the statistics lack', (database) => {
  async function expectFewReads(work: (app: App) => Promise<void>): Promise<void> {
    const url = await database.create();
    const app = await open({ database: url, tables: [notes, copies], logger: quiet });
    try {
      for (const table of ['dead_letters', 'events'])
        await queryOnce(url, `alter table diascope.diascope_${table} set (autovacuum_enabled = off)`);
      for (let start = 0; start < PARKED; start += 1000) {
        const ids = Array.from({ length: 1000 }, (_, n) => `n${start + n}`);
        await app.tenant('acme').append(ids.map((id) => noted('bob', id, 'bad')));
        await app.tenant('gone').append(ids.map((id) => noted('ann', id)));
      }
      await app.catchUp();
      await queryOnce(url, 'analyze diascope.diascope_dead_letters, diascope.diascope_events');
      await work(app);
    } finally {
      await app.close();
    }
    expect(await rowsRead(url)).toBeLessThan(200 * PARKED);
  }

  it('are not read once for each by a rebuild of their tenant', () =>
    expectFewReads(async (app) => {
      await app.rebuild(notes.name);
      expect(await app.rebuild(notes.name, { tenantId: 'acme' })).toMatchObject({ deadLetters: PARKED });
    }));

  it('are not read once for each erased event by a rebuild that meets an erasure', () =>
    expectFewReads(async (app) => {
      const { db } = engineOf(app);
      const transaction = db.transaction.bind(db);
      const spy = vi.spyOn(db, 'transaction').mockImplementation(async (work) => {
        if ((await generationsInUse(db)).some(({ state }) => state === 'building')) {
          spy.mockRestore();
          await app.tenant('gone').erase({ all: true }, { wait: false });
        }
        return transaction(work);
      });
      expect(await app.rebuild(notes.name)).toMatchObject({ deadLetters: PARKED });
      expect((await app.status()).erasures).toHaveLength(1);
    }));
});

onPostgres("a projector's dead letters", (database) => {
  it('are parked and retried without reading every blocked document for each', async () => {
    const Counted = defineEvent('counted', z.object({ id: z.string() }));
    const apply = (): never => {
      throw new Error('Not yet.');
    };
    const on = [evolve(Counted, defineDocument('count', z.object({})), { id: ({ id }) => id, apply })];
    const url = await database.create();
    const app = await open({
      database: url,
      projectors: [defineProjector('counts', { mode: 'eventual', on })],
      logger: quiet,
    });
    try {
      await queryOnce(url, 'alter table diascope.diascope_document_holds set (autovacuum_enabled = off)');
      for (let start = 0; start < PARKED; start += 1000) {
        await app.tenant('acme').append(Array.from({ length: 1000 }, (_, n) => Counted({ id: `c${start + n}` })));
        await app.catchUp();
      }
      expect(await app.deadLetters.retry('counts', { all: true })).toEqual({ applied: 0, failed: PARKED });
    } finally {
      await app.close();
    }
    expect(await rowsRead(url)).toBeLessThan(200 * PARKED);
  });
});
