import { defineEffect, type EffectContext, perform } from 'diascope';
import { MailSent, TicketAssigned, TicketEscalated } from './events.js';
import { tickets } from './tables.js';

async function send(to: string, news: string, ticketId: string, { tenant, token, idempotencyKey }: EffectContext) {
  // With the event's token, the read waits until the table has come that far.
  const ticket = await tenant.table(tickets).get({ ticketId }, { token });
  if (!ticket) return;
  // No mail leaves this machine. It is appended for the outbox table, under an id that makes a repeat store nothing.
  await tenant.append([MailSent({ ticketId, to, subject: `${news}: ${ticket.subject}` }, { id: idempotencyKey })]);
}

/** Sends one mail for each assignment and each escalation. No rebuild sends it again. */
export const notifications = defineEffect('helpdesk.notifications', {
  on: [
    perform(TicketAssigned, async ({ ticketId, agentId }, context) => {
      if (agentId) await send(`${agentId}@example.com`, 'Assigned', ticketId, context);
    }),
    perform(TicketEscalated, ({ ticketId }, context) => send('on-call@example.com', 'Escalated', ticketId, context)),
  ],
});
