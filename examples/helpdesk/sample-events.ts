import { ACCOUNTS } from './accounts.js';
import { SECONDS_TO_REPLY } from './deadlines.js';
import { AccountSaved, MessagePosted, StatusChanged, TicketAssigned, TicketOpened } from './events.js';

interface Sample {
  customerId: string;
  priority: keyof typeof SECONDS_TO_REPLY;
  minutesAgo: number;
  subject: string;
  request: string;
  answer?: { agentId: string; afterMinutes: number; reply: string; note?: string; isSolved?: boolean };
}

const SAMPLES: Sample[] = [
  {
    customerId: 'globex',
    priority: 'urgent',
    minutesAgo: 0,
    subject: 'Checkout fails for every card',
    request: 'Payments have been declined since the last release. Nobody can place an order.',
  },
  {
    customerId: 'acme',
    priority: 'normal',
    minutesAgo: 50,
    subject: 'Invoice shows the wrong tax rate',
    request: 'Our March invoice has 25% tax, but our contract says 19%.',
    answer: {
      agentId: 'agent-1',
      afterMinutes: 12,
      note: 'The billing migration reset their region. A refund needs approval.',
      reply: 'You are right. We are correcting the invoice, and will send it today.',
    },
  },
  {
    customerId: 'initech',
    priority: 'normal',
    minutesAgo: 95,
    subject: 'Printer jams on the monthly report',
    request: 'The PDF has a page size that our printer does not take.',
    answer: { agentId: 'agent-2', afterMinutes: 30, reply: 'Which paper size is the printer set to?' },
  },
  {
    customerId: 'acme',
    priority: 'low',
    minutesAgo: 180,
    subject: 'Export orders as CSV',
    request: 'Can we download all of last year’s orders at once?',
  },
  {
    customerId: 'initech',
    priority: 'normal',
    minutesAgo: 300,
    subject: 'Password reset mail never arrives',
    request: 'Three of our staff are locked out, and the spam folder is empty.',
  },
  {
    customerId: 'globex',
    priority: 'low',
    minutesAgo: 1500,
    subject: 'Add a second billing address',
    request: 'Our new warehouse needs invoices of its own.',
    answer: { agentId: 'agent-1', afterMinutes: 140, reply: 'The address is added.', isSolved: true },
  },
  {
    customerId: 'acme',
    priority: 'normal',
    minutesAgo: 2900,
    subject: 'Webhooks arrive twice',
    request: 'We get some order notifications two times.',
    answer: {
      agentId: 'agent-2',
      afterMinutes: 45,
      reply: 'A repeat has the same id, so your receiver can skip it.',
      isSolved: true,
    },
  },
];

function* eventsOf({ customerId, priority, minutesAgo, subject, request, answer }: Sample, ticketId: string) {
  const openedAt = Date.now() - minutesAgo * 60_000;
  const after = (minutes: number) => ({ occurredAt: new Date(openedAt + minutes * 60_000) });
  const message = (kind: 'request' | 'reply' | 'note', authorId: string, body: string, minutes: number) =>
    MessagePosted({ ticketId, messageId: `${ticketId}-${kind}`, authorId, kind, body }, after(minutes));

  const dueAt = new Date(openedAt + SECONDS_TO_REPLY[priority] * 1000);
  yield TicketOpened({ ticketId, customerId, subject, priority, dueAt }, after(0));
  yield message('request', customerId, request, 0);
  if (!answer) return;
  const { agentId, afterMinutes, reply, note, isSolved } = answer;
  yield TicketAssigned({ ticketId, agentId }, after(1));
  if (note) yield message('note', agentId, note, 2);
  yield message('reply', agentId, reply, afterMinutes);
  if (isSolved) yield StatusChanged({ ticketId, status: 'solved' }, after(afterMinutes));
}

/** The times count back from now, so one ticket is overdue and another is about to be. */
export const sampleEvents = () => [
  ...ACCOUNTS.map(({ id, name }) => AccountSaved({ accountId: id, name })),
  ...SAMPLES.flatMap((sample, index) => [...eventsOf(sample, `t${index + 1}`)]),
];
