import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it, onTestFinished } from 'vitest';
import { engineOf } from '../../src/app.js';
import { onSqlite } from '../support/databases.js';
import { openApp } from '../tables/taskboard.js';
import { countAll, counterProject, counts, countsOf, sharesOf } from './fixtures.js';

onSqlite('a worker that freezes between two writes', (database) => {
  it('loses its partitions to another, and doubles nothing when it wakes', async () => {
    const file = await database.create();
    const app = await openApp(file, { tables: [counts] });
    const { child } = counterProject(file, 1000).worker();
    onTestFinished(() => void child.kill('SIGKILL'));
    await expect.poll(() => sharesOf(app)).toEqual([16]);
    // While this process has the file's write lock, the worker cannot freeze with it.
    await engineOf(app).db.transaction(async () => {
      child.kill('SIGSTOP');
      await sleep(100);
    });
    await app.start();
    await countAll(app);
    await expect.poll(() => countsOf(app)).toEqual([1]);

    child.kill('SIGCONT');
    await expect.poll(() => sharesOf(app)).toEqual([8, 8]);
    await countAll(app);
    await expect.poll(async () => (await app.status()).readModels).toMatchObject([{ lag: 0 }]);
    expect(await countsOf(app)).toEqual([2]);
  });
});
