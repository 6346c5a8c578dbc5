import { expect, it, onTestFinished } from 'vitest';
import { z } from 'zod';
import { defineEvent, defineView, open, reduce } from '../../src/index.js';
import { eachDatabase } from '../support/databases.js';
import { range, sequencesOf } from './open-log.js';

const Scanned = defineEvent('scanned', z.string());
const pages = defineView('pages', { version: '1', initial: () => 0, on: [reduce(Scanned, (count) => count + 1)] });

eachDatabase('large events', (database) => {
  it('end a page early, and still reach every kind of reader', async () => {
    const app = await open({ database: await database.create(), views: [pages], authorize: () => ({ allowed: true }) });
    onTestFinished(() => app.close());
    const acme = app.tenant('acme');
    await acme.append(Array(20).fill(Scanned('x'.repeat(1_000_000), { identifiers: { spaceId: 's' } })));

    const page = await acme.read();
    expect([sequencesOf(page), page.hasMore, page.condition.afterSequence]).toEqual([range(1, 8), true, 8]);
    expect(await acme.read({ afterSequence: 12 }).then(({ hasMore }) => hasMore)).toBe(false);
    for (const reader of [acme.events(), acme.subscribe()]) {
      const seen = [];
      for await (const { sequence } of reader) if (seen.push(sequence) === 20) break;
      expect(seen).toEqual(range(1, 20));
    }
    for (const scope of [{ tenantId: 'acme' }, { tenantId: 'acme', spaceId: 's' }])
      expect((await app.project({ view: pages, scope, actor: { id: 'u1', type: 'user' } })).state).toBe(20);
  });
});
