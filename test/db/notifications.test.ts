import pg from 'pg';
import { expect, it, onTestFinished, vi } from 'vitest';
import type { App } from '../../src/index.js';
import { onPostgres } from '../support/databases.js';
import { LISTENERS, queryOnce } from '../support/postgres.js';
import { board, CommentAdded, openApp } from '../tables/taskboard.js';

async function write(app: App): Promise<void> {
  const { token } = await app.tenant('acme').append([CommentAdded({ taskId: 't1' })]);
  await app.tenant('acme').waitFor(token, [board]);
}

onPostgres('notifications', (database) => {
  it('are sent unless the sender is the only process that listens', async () => {
    const url = await database.create();
    const spy = new pg.Client(url);
    await spy.connect();
    onTestFinished(() => spy.end());
    await spy.query('listen diascope');
    const topics = new Set<string>();
    spy.on('notification', ({ payload = '' }) => topics.add(payload.split(' ')[0] as string));
    /** Notifications arrive in the order of their commits. */
    async function sentDuring(work: () => Promise<unknown>): Promise<string[]> {
      await spy.query("notify diascope, 'mark'");
      topics.clear();
      await work();
      await spy.query("notify diascope, 'mark'");
      return [...topics].filter((topic) => topic !== 'mark').sort();
    }
    const untilListening = (count: number) =>
      vi.waitFor(async () => expect(await queryOnce(url, `select ${LISTENERS}`)).toHaveLength(count), {
        timeout: 10_000,
      });
    const [first, second] = [await openApp(url), await openApp(url)];

    await first.start();
    await untilListening(1);
    await vi.waitFor(async () => expect(await sentDuring(() => write(first))).toEqual([]), { timeout: 10_000 });
    expect(await sentDuring(() => second.tenant('acme').append([CommentAdded({ taskId: 't1' })]))).toContain('log');

    const stop = new AbortController();
    const waiting = second.tenant('globex').subscribe({ signal: stop.signal }).next();
    await untilListening(2);
    expect(await sentDuring(() => write(first))).toEqual(['log', 'progress']);

    stop.abort();
    await waiting;
    await untilListening(1);
    await vi.waitFor(async () => expect(await sentDuring(() => write(first))).toEqual([]), { timeout: 10_000 });
  });
});
