import pg from 'pg';
import { expect, it, onTestFinished, vi } from 'vitest';
import { onPostgres } from '../support/databases.js';
import { queryOnce } from '../support/postgres.js';
import { board, openApp } from '../tables/taskboard.js';

const WAITERS = "select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'";
const move = (partition: number) =>
  `update diascope.diascope_checkpoints set position = position where partition = ${partition}`;

onPostgres('fencing all generations, as a repair and a reset do', (database) => {
  it.each([
    [0, 15],
    [15, 0],
  ])('does not deadlock with a batch that locks partition %i and then %i', async (first, second) => {
    const target = await database.create();
    const app = await openApp(target, { tables: [board] });
    const { storeId } = await app.status();
    const batch = new pg.Client(target);
    await batch.connect();
    onTestFinished(() => batch.end());
    await batch.query(`begin; ${move(first)}`);

    const reset = app.reset();
    await vi.waitUntil(async () => (await queryOnce(target, WAITERS))[0], { timeout: 60_000 });
    await Promise.all([reset, batch.query(`${move(second)}; commit`)]);
    expect((await app.status()).storeId).not.toBe(storeId);
  });
});
