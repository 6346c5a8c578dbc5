import { z } from 'zod';
import { defineDocument, defineEvent, defineProjector, evolve, type Tenant } from '../../src/index.js';

export const Paid = defineEvent('paid', z.object({ account: z.string(), amount: z.int() }));
export const Moved = defineEvent('moved', z.object({ from: z.string(), to: z.string(), amount: z.int() }));
export const Closed = defineEvent('closed', z.object({ account: z.string() }));

/** The count shows a lost or doubled event, and the last amount a wrong order. */
export const Account = defineDocument('account', z.object({ balance: z.int(), count: z.int(), last: z.int() }));

export const UNLUCKY = 666;

export function accounts(mode: 'atomic' | 'eventual', { version = 1, fixed = false, name = 'bank.accounts' } = {}) {
  const add = (account = { balance: 0, count: 0, last: 0 }, amount: number) => {
    // Changed in place, and before the failure, which must still leave no trace.
    account.balance += amount * version;
    account.count++;
    if (amount === UNLUCKY && !fixed) throw new Error('unlucky');
    return { ...account, last: amount };
  };
  const on = [
    evolve(Paid, Account, { id: (e) => e.account, apply: (account, e) => add(account, e.amount) }),
    evolve(Moved, Account, { id: (e) => e.from, apply: (account, e) => add(account, -e.amount) }),
    evolve(Moved, Account, { id: (e) => e.to, apply: (account, e) => add(account, e.amount) }),
    evolve(Closed, Account, { id: (e) => e.account, apply: () => null }),
  ];
  return defineProjector(name, { mode, version, on });
}

export const paid = (account: string, amount = 1, id?: string) => Paid({ account, amount }, { id });
export const accountOf = async (tenant: Tenant, id: string) => (await tenant.documents.get(Account, id))?.data;
