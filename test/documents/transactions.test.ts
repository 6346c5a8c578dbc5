import { expect, it } from 'vitest';
import { z } from 'zod';
import { defineDocument, type Transaction } from '../../src/index.js';
import { event, range } from '../log/open-log.js';
import { eachDatabase } from '../support/databases.js';
import { openApp } from './open-app.js';

const Counter = defineDocument('counter', z.object({ count: z.int() }));
const seat = (value: string) => [{ identifiers: [{ name: 'seat', value }] }];
const booked = (value: string) => event('', { identifiers: { seat: value } });

eachDatabase('transactions', (database) => {
  const openTenant = async () => (await openApp(await database.create())).tenant('acme');

  it('loses no update among writers in two processes', async () => {
    const target = await database.create();
    const tenants = [(await openApp(target)).tenant('acme'), (await openApp(target)).tenant('acme')];
    const increment = async (tx: Transaction) => {
      const count = ((await tx.documents.get(Counter, 'c'))?.count ?? 0) + 1;
      tx.documents.save(Counter, 'c', { count });
      tx.append([event(`${count}`)]);
      return count;
    };
    const results = await Promise.all(
      range(1, 20).map((n) => tenants[n % 2]!.transaction(increment, { attempts: 99 })),
    );
    expect(results.map(({ value }) => value).sort((a, b) => a - b)).toEqual(range(1, 20));
    expect((await tenants[0]!.read()).events.map(({ payload }) => Number(payload))).toEqual(range(1, 20));
  });

  it('decides again when an event that it would have read arrives', async () => {
    const acme = await openTenant();
    const book = async (tx: Transaction) => {
      if ((await tx.read(seat('a1'))).length >= 3) return false;
      tx.append([booked('a1')]);
      return true;
    };
    const results = await Promise.all(range(1, 10).map(() => acme.transaction(book)));
    expect(results.filter(({ value }) => value)).toHaveLength(3);
  });

  it('is not disturbed by other events or documents', async () => {
    const acme = await openTenant();
    const decide = async (tx: Transaction) => {
      await Promise.all([tx.read(seat('a1')), tx.documents.get('note', 'other')]);
      await acme.append([booked('b2')], { documents: { create: [{ type: 'note', id: 'n', payload: '' }] } });
      tx.append([booked('a1')]);
    };
    expect((await acme.transaction(decide, { attempts: 1 })).events[0]?.sequence).toBe(2);
  });

  it('gives up after its attempts, even if a later read saw the newcomer', async () => {
    const acme = await openTenant();
    let runs = 0;
    const decide = async (tx: Transaction) => {
      runs++;
      await tx.read(seat('a1'));
      await acme.append([booked('a1')]);
      await tx.read(seat('a1'));
      tx.documents.save('note', 'n', 'never');
    };
    await expect(acme.transaction(decide, { attempts: 3 })).rejects.toMatchObject({ code: 'TRANSACTION_CONFLICT' });
    expect([runs, await acme.documents.get('note', 'n')]).toEqual([3, undefined]);
  });

  it('reads every page, and sees its own work', async () => {
    const acme = await openTenant();
    const create = ['old', 'renewed'].map((id) => ({ type: 'note', id, payload: 'old' }));
    await acme.append(
      range(1, 2500).map(() => booked('a1')),
      { documents: { create } },
    );
    await acme.transaction(async (tx) => {
      tx.append([booked('a1'), booked('b2')]);
      expect((await tx.read(seat('a1'))).map(({ sequence }) => sequence)).toEqual([...range(1, 2500), undefined]);
      for (const id of ['old', 'renewed', 'absent']) tx.documents.delete('note', id);
      tx.documents.save('note', 'renewed', 'new');
      expect([await tx.documents.get('note', 'old'), await tx.documents.get('note', 'renewed')]).toEqual([
        undefined,
        'new',
      ]);
    });
    expect(await acme.documents.get('note', 'old')).toBeUndefined();
    expect((await acme.documents.get('note', 'renewed'))?.data).toBe('new');
  });

  it('never overwrites a document that it did not read', async () => {
    const acme = await openTenant();
    const save = (payload: string) =>
      acme.transaction((tx) => tx.documents.save('note', 'n', payload), { attempts: 2 });
    await save('first');
    await expect(save('second')).rejects.toThrow(/already exists/);
  });

  it('stores nothing when the callback throws, and refuses work after its end', async () => {
    const acme = await openTenant();
    const failing = acme.transaction((tx) => {
      tx.append([event('')]);
      throw new Error('no');
    });
    await expect(failing).rejects.toThrow('no');
    const { value: ended } = await acme.transaction((tx) => tx);
    expect(() => ended.append([event('')])).toThrow(/has ended/);
    expect((await acme.read()).events).toEqual([]);
  });

  it('starts again when the store is reset under it', async () => {
    const app = await openApp(await database.create());
    const acme = app.tenant('acme');
    await acme.append([booked('a1')]);
    const { value } = await acme.transaction(async (tx) => {
      const { length } = await tx.read(seat('a1'));
      if (length > 0) await app.reset();
      tx.append([event('')]);
      return length;
    });
    expect(value).toBe(0);
  });
});
