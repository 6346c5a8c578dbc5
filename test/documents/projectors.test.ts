import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { defineEvent, defineProjector, evolve, open, upcast } from '../../src/index.js';
import { range } from '../log/open-log.js';
import { eachDatabase } from '../support/databases.js';
import { scratchDirectory } from '../support/scratch-directory.js';
import { Account, accountOf, accounts, Closed, Moved, Paid, paid } from './accounts.js';
import { openApp } from './open-app.js';

const [TENANTS, IDS] = [
  ['a_b', 'aXb'],
  ['x', 'y', 'z'],
];
const id = fc.constantFrom(...IDS);
const amount = fc.integer({ min: 1, max: 99 });
const anyEvent = fc.oneof(
  { weight: 4, arbitrary: fc.record({ account: id, amount }).map((data) => Paid(data)) },
  { weight: 2, arbitrary: fc.record({ from: id, to: id, amount }).map((data) => Moved(data)) },
  { weight: 1, arbitrary: fc.record({ account: id }).map((data) => Closed(data)) },
);
const anyWrite = fc.tuple(fc.constantFrom(...TENANTS), fc.array(anyEvent, { maxLength: 4 }));

function plainFold(writes: [string, { type: string; data: any }[]][]) {
  const state = new Map<string, { balance: number; count: number; last: number }>();
  const add = (key: string, last: number) => {
    const { balance = 0, count = 0 } = state.get(key) ?? {};
    state.set(key, { balance: balance + last, count: count + 1, last });
  };
  for (const [tenant, events] of writes) {
    for (const { type, data } of events) {
      if (type === 'closed') state.delete(tenant + data.account);
      if (type === 'moved') add(tenant + data.from, -data.amount);
      if (type !== 'closed') add(tenant + (data.to ?? data.account), data.amount);
    }
  }
  return state;
}

for (const mode of ['atomic', 'eventual'] as const) {
  eachDatabase(`an ${mode} projector`, (database) => {
    const projectors = [accounts(mode)];

    it.each([1, 2, 1000])('equals a plain fold in batches of %i, before and after a reset', async (batchSize) => {
      const app = await openApp(await database.create(), { projectors, batchSize });
      const property = fc.asyncProperty(fc.array(anyWrite, { maxLength: 12 }), async (writes) => {
        await Promise.all(writes.map(([tenant, events]) => app.tenant(tenant).append(events)));
        if (mode === 'eventual') await app.catchUp();
        const expected = plainFold(writes);
        for (const tenant of TENANTS) {
          for (const id of IDS) expect(await accountOf(app.tenant(tenant), id)).toEqual(expected.get(tenant + id));
        }
        await app.reset();
      });
      await fc.assert(property, { seed: 7, numRuns: 6 });
    });

    it('takes in a log that is older than itself, and older types of event', async () => {
      const target = await database.create();
      const Old = defineEvent('paid.old', z.object({ who: z.string() }));
      const New = defineEvent('paid.new', z.object({ account: z.string() }), {
        upcasts: [upcast(Old, ({ who }) => ({ account: who }))],
      });
      await (await openApp(target)).tenant('acme').append(range(0, 5999).map((n) => Old({ who: `${n % 3000}` })));
      const on = [evolve(New, 'marks', { id: (e) => [e.account, e.account], apply: (marks = '') => `${marks}x` })];
      const app = await openApp(target, { projectors: [defineProjector('marks', { mode, on })] });
      await app.catchUp();
      await app.tenant('acme').append([Old({ who: '7' }), New({ account: '7' })]);
      await app.catchUp();
      expect((await app.tenant('acme').documents.get('marks', '7'))?.data).toBe('xxxx');
      expect((await app.tenant('acme').documents.get('marks', '2999'))?.data).toBe('xx');
      expect((await app.status()).readModels).toMatchObject([{ name: 'marks', lag: 0, position: 6002 }]);
    });

    it('keeps writers and other projectors off its documents', async () => {
      const target = await database.create();
      const stranger = (await openApp(target)).tenant('acme');
      const app = await openApp(target, { projectors });
      await app.tenant('acme').append([paid('x')]);
      await app.catchUp();
      const create = [{ type: 'account', id: 'y', payload: '{}' }];
      await expect(stranger.append([], { documents: { create } })).rejects.toMatchObject({ code: 'DOCUMENT_OWNED' });
      await expect(stranger.documents.deleteType(Account)).rejects.toMatchObject({ code: 'DOCUMENT_OWNED' });
      expect(await stranger.documents.deleteAll()).toBe(0);
      expect(await accountOf(stranger, 'x')).toMatchObject({ count: 1 });
      await expect(open({ database: target, projectors: [accounts(mode, { name: 'rival' })] })).rejects.toMatchObject({
        code: 'DOCUMENT_TYPE_CLAIMED',
      });
    });

    it('is left out of a backup, and gives the same documents after a restore', async () => {
      const app = await openApp(await database.create(), { projectors });
      await app.tenant('acme').append([paid('x', 2), paid('x', 3)]);
      await app.catchUp();
      const file = `${scratchDirectory()}/backup`;
      expect(await app.backup(file)).toMatchObject({ events: 2, changes: 0 });
      const restored = await openApp(await database.create(), { projectors });
      await restored.tenant('acme').append([]);
      await restored.restore(file);
      await restored.tenant('acme').append([paid('x', 4)]);
      await restored.catchUp();
      expect(await accountOf(restored.tenant('acme'), 'x')).toEqual({ balance: 9, count: 3, last: 4 });
    });
  });
}

describe('defining projectors', () => {
  it('reports every fault at once', () => {
    const define = () => defineProjector('', { mode: 'inline', version: 0, on: [{}] } as never);
    expect(define).toThrow(/INVALID_NAME.*INVALID_VERSION.*INVALID_OPTION.*INVALID_RULE/s);
  });

  it('refuses two that claim one type of document', async () => {
    const projectors = [accounts('atomic'), accounts('eventual', { name: 'rival' })];
    await expect(open({ database: ':memory:', projectors })).rejects.toThrow(/bank.accounts and rival both change/);
  });
});
