// A browser reads tables directly, under their access rules. It writes only through these routes, which decide what
// its account may do and append the events.
import { randomUUID } from 'node:crypto';
import type { App } from 'diascope';
import { type Context, Hono } from 'hono';
import { HTTPException } from 'hono/http-exception';
import { z } from 'zod';
import { type Account, AGENTS, accountOf, TENANT } from './accounts.js';
import { SECONDS_TO_REPLY } from './deadlines.js';
import { MessagePosted, PRIORITIES, STATUSES, StatusChanged, TicketAssigned, TicketOpened } from './events.js';
import { tickets } from './tables.js';

const text = (max: number) => z.string().trim().min(1).max(max);
const NewTicket = z.object({ subject: text(200), priority: z.enum(PRIORITIES), body: text(5000) });
const NewMessage = z.object({ body: text(5000), isNote: z.boolean().default(false) });
const Assignment = z.object({ agentId: z.enum(AGENTS.map(({ id }) => id)).nullable() });
const NewStatus = z.object({ status: z.enum(STATUSES) });

function signedIn(context: Context, type?: Account['type']): Account {
  const account = accountOf(context.req.raw);
  if (!account) throw new HTTPException(401, { message: 'Sign in first.' });
  if (type && account.type !== type) throw new HTTPException(403, { message: `Only ${type}s can do this.` });
  return account;
}

async function bodyOf<Body>(context: Context, schema: z.ZodType<Body>): Promise<Body> {
  const { data, error } = schema.safeParse(await context.req.json().catch(() => undefined));
  if (error) throw new HTTPException(400, { message: z.prettifyError(error) });
  return data;
}

export function commands(app: App) {
  const desk = app.tenant(TENANT);

  /** The table's access rule decides which tickets an account may write to, as it does for reading. */
  async function ticketOf(account: Account, ticketId: string) {
    const ticket = await desk.as(account).table(tickets).get({ ticketId });
    if (!ticket) throw new HTTPException(404, { message: 'There is no such ticket.' });
    return ticket;
  }

  return new Hono()
    .post('/', async (context) => {
      const { id } = signedIn(context, 'customer');
      const { subject, priority, body } = await bodyOf(context, NewTicket);
      const ticketId = randomUUID();
      const dueAt = new Date(Date.now() + SECONDS_TO_REPLY[priority] * 1000);
      const { token } = await desk.append([
        TicketOpened({ ticketId, customerId: id, subject, priority, dueAt }),
        MessagePosted({ ticketId, messageId: randomUUID(), authorId: id, kind: 'request', body }),
      ]);
      // The next command looks the ticket up, so the answer waits until the table has it.
      await desk.table(tickets).get({ ticketId }, { token });
      return context.json({ ticketId }, 201);
    })
    .post('/:ticketId/messages', async (context) => {
      const { body, isNote } = await bodyOf(context, NewMessage);
      const account = signedIn(context, isNote ? 'agent' : undefined);
      const { ticketId } = await ticketOf(account, context.req.param('ticketId'));
      const kind = isNote ? 'note' : account.type === 'agent' ? 'reply' : 'request';
      await desk.append([MessagePosted({ ticketId, messageId: randomUUID(), authorId: account.id, kind, body })]);
      return context.json({ ticketId });
    })
    .post('/:ticketId/agent', async (context) => {
      const { ticketId } = await ticketOf(signedIn(context, 'agent'), context.req.param('ticketId'));
      await desk.append([TicketAssigned({ ticketId, ...(await bodyOf(context, Assignment)) })]);
      return context.json({ ticketId });
    })
    .post('/:ticketId/status', async (context) => {
      const { ticketId } = await ticketOf(signedIn(context), context.req.param('ticketId'));
      await desk.append([StatusChanged({ ticketId, ...(await bodyOf(context, NewStatus)) })]);
      return context.json({ ticketId });
    });
}
