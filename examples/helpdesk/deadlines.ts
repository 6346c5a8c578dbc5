import { defineTimer } from 'diascope';
import { TicketEscalated } from './events.js';
import { tickets } from './tables.js';

/** How long a ticket may wait for its first reply. An urgent one is short enough to watch. */
export const SECONDS_TO_REPLY = { urgent: 30, normal: 4 * 3600, low: 24 * 3600 };

/** Replying or solving takes the row's time away, so there is no job to cancel. */
export const escalation = defineTimer('helpdesk.escalation', {
  from: tickets,
  since: 'start',
  at: ({ status, firstReplyAt, dueAt }) => (status === 'open' && !firstReplyAt ? dueAt : undefined),
  append: ({ ticketId }) => [TicketEscalated({ ticketId })],
});
