import { defineEvent } from 'diascope';
import { z } from 'zod';

export const PRIORITIES = ['low', 'normal', 'urgent'] as const;
export const STATUSES = ['open', 'solved'] as const;

const ticket = z.object({ ticketId: z.string() });
const byTicket = { identifiers: ({ ticketId }: { ticketId: string }) => ({ ticketId }) };

export const AccountSaved = defineEvent(
  'helpdesk.account.saved.v1',
  z.object({ accountId: z.string(), name: z.string() }),
);

export const TicketOpened = defineEvent(
  'helpdesk.ticket.opened.v1',
  ticket.extend({ customerId: z.string(), subject: z.string(), priority: z.enum(PRIORITIES), dueAt: z.coerce.date() }),
  byTicket,
);

export const TicketAssigned = defineEvent(
  'helpdesk.ticket.assigned.v1',
  ticket.extend({ agentId: z.string().nullable() }),
  byTicket,
);

export const TicketEscalated = defineEvent('helpdesk.ticket.escalated.v1', ticket, byTicket);

export const StatusChanged = defineEvent(
  'helpdesk.ticket.status-changed.v1',
  ticket.extend({ status: z.enum(STATUSES) }),
  byTicket,
);

export const MessagePosted = defineEvent(
  'helpdesk.message.posted.v1',
  ticket.extend({
    messageId: z.string(),
    authorId: z.string(),
    /** A request is the customer's, a reply is an agent's, and a note is for agents only. */
    kind: z.enum(['request', 'reply', 'note']),
    body: z.string(),
  }),
  byTicket,
);

export const MailSent = defineEvent(
  'helpdesk.mail.sent.v1',
  ticket.extend({ to: z.string(), subject: z.string() }),
  byTicket,
);
