import { expect, it, onTestFinished, vi } from 'vitest';
import { engineOf } from '../../src/app.js';
import type { App } from '../../src/index.js';
import { addTasks, loadTasks, NOT_BEGUN } from '../../src/store/erasure/erasure-tasks.js';
import { eachDatabase } from '../support/databases.js';
import { openApp } from '../tables/taskboard.js';
import { ANN, noted, notes, texts, textsIn } from './people.js';

const TENANTS = 30;

eachDatabase('a backlog of erasures', (database) => {
  async function withBacklog(): Promise<App> {
    const app = await openApp(database, { tables: [notes, texts] });
    const tenants = Array.from({ length: TENANTS }, (_, n) => app.tenant(`t${n}`));
    await Promise.all(tenants.map((tenant) => tenant.append([noted('ann', 'a'), noted('bob', 'b')])));
    await app.catchUp();
    for (const tenant of tenants) await tenant.erase(ANN, { wait: false });
    return app;
  }

  it('is not read again for each tenant', async () => {
    const app = await withBacklog();
    const { db } = engineOf(app);
    const tasks = (await loadTasks(db)).length;
    const all = vi.spyOn(db, 'all');
    await app.catchUp();
    const read = all.mock.settledResults.flatMap(({ value }) => value).filter((row) => row?.erasure);
    expect(read.length).toBeLessThan(10 * tasks);
    expect((await app.status()).erasures).toEqual([]);
    expect(await textsIn(app, texts, 't7')).toEqual(['by bob']);
  });

  it('gets no new sign of life while the last is still being written', async () => {
    const app = await withBacklog();
    const { db } = engineOf(app);
    const tasks = (await loadTasks(db)).length;
    vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
    onTestFinished(() => void vi.useRealTimers());
    const run = vi.spyOn(db, 'run');
    const snapshot = db.snapshot.bind(db);
    let hasBeaten = false;
    vi.spyOn(db, 'snapshot').mockImplementation((work) => {
      if (!hasBeaten && run.mock.calls.length >= tasks) {
        hasBeaten = true;
        vi.advanceTimersByTime(60_000);
      }
      return snapshot(work);
    });
    await app.catchUp();
    expect(hasBeaten).toBe(true);
    expect(run.mock.calls.length).toBeLessThan(10 * tasks);
    expect((await app.status()).erasures).toEqual([]);
  });

  it('takes more tasks at once than a statement has parameters', async () => {
    const { db } = engineOf(await openApp(database, {}));
    const task = {
      tenant: 'acme',
      generation: 1,
      state: NOT_BEGUN,
      active_at: 0,
      row_keys: null,
      reason: null,
    } as const;
    await addTasks(
      db,
      Array.from({ length: 10_000 }, (_, n) => ({ ...task, erasure: `e${n}` })),
    );
    expect(await loadTasks(db)).toHaveLength(10_000);
  });
});
