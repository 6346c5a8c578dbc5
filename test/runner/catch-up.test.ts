import { expect, it, vi } from 'vitest';
import { engineOf } from '../../src/app.js';
import { eachDatabase } from '../support/databases.js';
import { board, CommentAdded, openApp, ProjectSaved, rowsOf, saved } from '../tables/taskboard.js';

eachDatabase('catching up', (database) => {
  it('fetches each event of several types once, in pages of bounded size', async () => {
    const app = await openApp(database);
    // The first catch-up also scans for a sample of events, on which to fingerprint the mappers.
    await app.catchUp();
    const events = Array.from({ length: 8000 }, (_, n) => [
      saved(`t${n % 10}`, n + 1, 'x'.repeat(500)),
      CommentAdded({ taskId: `t${n % 10}` }),
      ProjectSaved({ projectId: 'p1', name: `n${n}`, version: n + 1 }),
    ]).flat();
    await app.tenant('acme').append(events);
    const scan = vi.spyOn(engineOf(app).db.log, 'scan');
    expect(await rowsOf(app)).toMatchObject(Array(10).fill({ comments: 800, projectName: 'n7999' }));
    const pages = scan.mock.settledResults.map(({ value }) => value);
    expect(pages.reduce((sum, { count }) => sum + count, 0)).toBe(events.length);
    expect(Math.max(...pages.map(({ bytes }) => bytes))).toBeLessThan(2 * 2 ** 20);
  });

  it('leaves a reader nothing to wait for after an append that failed its condition', async () => {
    const app = await openApp(database);
    const acme = app.tenant('acme');
    await acme.append([saved('t1')]);
    await app.catchUp();
    const refused = acme.append([saved('t2')], { conditions: [{ failIfEventsMatch: '*' }] });
    await expect(refused).rejects.toMatchObject({ code: 'CONDITION_FAILED' });
    expect(await app.status()).toMatchObject({ head: 1, readModels: [{ lag: 0 }] });

    const { token, events } = await acme.append([saved('t3')]);
    await app.catchUp();
    expect(events).toMatchObject([{ sequence: 2 }]);
    expect(await acme.table(board).query({ token, waitMs: 0 })).toMatchObject({ stale: false });
  });

  it('keeps apart the dead letters of tenants whose names are alike, under the same ids', async () => {
    const app = await openApp(database);
    for (const tenant of ['a_b', 'aXb'])
      await app.tenant(tenant).append([CommentAdded({ taskId: 't1', count: 0.5 }, { id: 'e1' })]);
    await app.catchUp();
    const parked = async (tenantId?: string) =>
      (await app.deadLetters.list({ tenantId })).deadLetters.map((letter) => letter.tenantId);
    expect(await parked('a_b')).toEqual(['a_b']);
    expect(await app.deadLetters.discard(board.name, { all: true, tenantId: 'a_b' })).toEqual({ discarded: 1 });
    expect(await parked()).toEqual(['aXb']);
  });
});
