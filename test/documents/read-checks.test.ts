import { describe, expect, it } from 'vitest';
import type { Config, Transaction } from '../../src/index.js';
import { createClient } from '../../src/interfaces/client/index.js';
import { SECRET, signToken, startServer } from '../http/start-server.js';
import { event, range } from '../log/open-log.js';
import { eachDatabase } from '../support/databases.js';
import { Account, accountOf, accounts, paid } from './accounts.js';
import { openApp } from './open-app.js';

const note = (id: string, payload = '') => ({ type: 'note', id, payload });
const CONFLICT = { code: 'DOCUMENT_CONFLICT', operation: 'check', index: 0 };

eachDatabase('a document that is only read', (database) => {
  describe.each(['library', 'client'])('through the %s', (way) => {
    async function connect(config: Config = {}) {
      const { app, url } = await startServer(database, {}, config);
      const tenant = app.tenant('default');
      const store = way === 'client' ? createClient({ url }) : tenant;
      /** What `decide` gave in each attempt, when `interfere` follows the first. */
      async function attempts(decide: (tx: Transaction) => Promise<unknown>, interfere: () => Promise<unknown>) {
        const values: unknown[] = [];
        await store.transaction(async (tx) => {
          if (values.push(await decide(tx)) === 1) await interfere();
        });
        return values;
      }
      const save = (id: string, payload: string | null) =>
        tenant.transaction(async ({ documents }) => {
          await documents.get('note', id);
          if (payload === null) documents.delete('note', id);
          else documents.save('note', id, payload);
        });
      return { app, tenant, store, attempts, save };
    }

    it('repeats the transaction when it is created, changed or deleted', async () => {
      const { attempts, save } = await connect();
      const decide = (tx: Transaction) => {
        tx.append([event('')]);
        return tx.documents.get('note', 'n');
      };
      expect(await attempts(decide, () => save('n', 'a'))).toEqual([undefined, 'a']);
      expect(await attempts(decide, () => save('n', 'b'))).toEqual(['a', 'b']);
      expect(await attempts(decide, () => save('other', ''))).toEqual(['b']);
      expect(await attempts(decide, () => save('n', null))).toEqual(['b', undefined]);
    });

    it('repeats one that changes nothing only if it made several reads', async () => {
      const { attempts, save } = await connect();
      const read = (ids: string[]) => (tx: Transaction) => Promise.all(ids.map((id) => tx.documents.get('note', id)));
      expect(await attempts(read(['a']), () => save('a', '1'))).toHaveLength(1);
      expect(await attempts(read(['a', 'b']), () => save('a', '2'))).toHaveLength(2);
    });

    it.each(['atomic', 'eventual'] as const)('may belong to an %s projector', async (mode) => {
      const { app, tenant, attempts } = await connect({ projectors: [accounts(mode)] });
      await app.catchUp();
      const decide = async (tx: Transaction) => {
        tx.append([event('')]);
        return (await tx.documents.get(Account, 'x'))?.balance;
      };
      const pay = () => tenant.append([paid('x')]).then(() => app.catchUp());
      expect(await attempts(decide, pay)).toEqual([undefined, 1]);
      expect(await attempts(decide, pay)).toEqual([1, 2]);
      expect(await attempts(decide, () => app.rebuild('bank.accounts'))).toEqual([2, 2]);
    });

    it('keeps many withdrawals, which take turns, from overdrawing an account', async () => {
      const { tenant, store } = await connect({ projectors: [accounts('atomic')] });
      await tenant.append([paid('x', 50)]);
      const withdraw = async (tx: Transaction) => {
        if ((await tx.documents.get(Account, 'x'))!.balance > 0) tx.append([paid('x', -1)]);
      };
      await Promise.all(range(1, 60).map(() => store.transaction(withdraw, { attempts: 10 })));
      expect(await accountOf(tenant, 'x')).toMatchObject({ balance: 0, count: 51 });
    });

    it('does not count as a change, nor at all if its read failed', async () => {
      const { store, tenant } = await connect();
      await store.transaction(async ({ documents }) => {
        for (const id of range(1, 501)) await documents.get('note', `${id}`);
        await documents.get('note', '').catch(() => {});
        documents.save('note', 'n', 'saved');
      });
      expect((await tenant.documents.get('note', 'n'))?.data).toBe('saved');
    });
  });

  it('is checked in the order of the writes of one commit group', async () => {
    const acme = (await openApp(await database.create(), { projectors: [accounts('atomic')] })).tenant('acme');
    await acme.append([paid('other')]);
    const check = (type: string, id: string) => acme.append([event('')], { documents: { check: [{ type, id }] } });
    const outcomes = await Promise.allSettled([
      check('note', 'n'),
      check('account', 'x'),
      acme.append([], { documents: { create: [note('n', 'kept')] } }),
      acme.append([paid('x')]),
      check('account', 'x'),
      check('note', 'n'),
    ]);
    expect(outcomes).toMatchObject([...Array(4).fill({ status: 'fulfilled' }), ...Array(2).fill({ reason: CONFLICT })]);
    expect((await acme.documents.get('note', 'n'))?.data).toBe('kept');
    expect(await accountOf(acme, 'x')).toMatchObject({ balance: 1 });
  });

  it('does not fail the repeat of a write that was stored', async () => {
    const acme = (await openApp(await database.create())).tenant('acme');
    const check = [{ type: 'note', id: 'n' }];
    const create = [{ ...note('own'), nextVersion: crypto.randomUUID() }];
    const write = () =>
      Promise.all([
        acme.append([event('', { id: 'e1' })], { documents: { check } }),
        acme.append([], { documents: { check, create } }),
      ]);
    await write();
    await acme.append([], { documents: { create: [note('n')] } });
    expect(await write()).toMatchObject([{ events: [{ duplicate: true }] }, { documents: { create: [{}] } }]);
  });

  it('is checked over HTTP only for a reader, and within a limit', async () => {
    const { url } = await startServer(database, { jwt: { secret: SECRET }, limits: { maxChecksPerWrite: 1 } });
    const check = async (scope: string, ...ids: string[]) =>
      createClient({ url, credential: await signToken({ tenant: 'acme', scope }) }).append([], {
        documents: { check: ids.map((id) => ({ type: 'note', id })) },
      });
    await check('read write', 'a');
    await expect(check('write', 'a')).rejects.toMatchObject({ code: 'FORBIDDEN' });
    await expect(check('read write', 'a', 'b')).rejects.toThrow(/maxChecksPerWrite/);
  });
});
