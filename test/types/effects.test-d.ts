import { expectTypeOf, it } from 'vitest';
import { defineEffect, defineTimer, perform, type Tenant } from '../../src/index.js';
import { Assigned, Escalated, tickets } from '../effects/helpdesk.js';

it('infers the data of handlers, and gives orderBy what they all have', () => {
  const on = [perform(Assigned, (e) => expectTypeOf(e.n).toBeNumber()), perform(Escalated, () => {})];
  defineEffect('notify', { on, orderBy: (e) => e.ticketId });
  // @ts-expect-error Escalated has no n.
  defineEffect('notify', { on, orderBy: (e) => e.n });
});

it("gives a handler its event's tenant", () => {
  perform(Assigned, (_, { tenant }) => expectTypeOf(tenant).toEqualTypeOf<Tenant>());
});

it("infers a timer's row", () => {
  defineTimer('sla', { from: tickets, at: (row) => row.dueAt, append: ({ ticketId }) => [Escalated({ ticketId })] });
  // @ts-expect-error A time is a Date.
  defineTimer('sla', { from: tickets, at: (row) => row.revision, append: () => [] });
});
