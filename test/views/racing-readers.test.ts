import { expect, it, vi } from 'vitest';
import { engineOf } from '../../src/app.js';
import { eachDatabase } from '../support/databases.js';
import { openApp } from '../tables/taskboard.js';
import { Added, actor, allow, scope, total } from './fixtures.js';

eachDatabase('a reader of a view', (database) => {
  it('sees its own write, though it joins a refresh that read the log before it', async () => {
    const app = await openApp(database, { views: [total], authorize: allow });
    const add = (amount: number) => app.tenant('acme').append([Added({ amount, region: 'north' })]);
    const read = async () => (await app.project({ view: total, scope, actor })).state.total;
    await add(1);

    // The first refresh has its page of the log, and is held there.
    const { log } = engineOf(app).db;
    let release: (() => void) | undefined;
    for (const method of ['read', 'scan'] as const) {
      const original: any = log[method];
      vi.spyOn(log, method).mockImplementation(async (...request: unknown[]) => {
        const page = await original(...request);
        if (!release) await new Promise<void>((resolve) => (release = resolve));
        return page;
      });
    }
    const early = read();
    await expect.poll(() => release).toBeDefined();
    await add(10);
    const late = read();
    await app.status();
    release!();
    expect([await early, await late]).toEqual([1, 11]);
  });
});
