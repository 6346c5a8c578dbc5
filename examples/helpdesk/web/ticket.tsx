import { useRow, useRows } from 'diascope/react';
import type { SubmitEvent } from 'react';
import { AGENTS } from '../accounts.js';
import { messages, tickets } from '../tables.js';
import { Badges, nameOf, Problem, Time } from './parts.js';
import { client, isAgent, useCommand } from './session.js';

/** On a narrow screen the ticket opens below the list. */
const reveal = (heading: HTMLElement | null) => void heading?.parentElement?.scrollIntoView({ block: 'nearest' });

export function Ticket({ ticketId }: { ticketId: string }) {
  const { row: ticket } = useRow(client.table(tickets), { ticketId });
  const thread = useRows(client.table(messages), { where: { ticketId }, orderBy: 'postedAt', limit: 1000 });
  const { send, error, isPending } = useCommand();
  if (!ticket) return <article className="ticket" />;

  const path = `/tickets/${ticketId}`;
  const isOpen = ticket.status === 'open';

  async function post(event: SubmitEvent<HTMLFormElement>) {
    event.preventDefault();
    const form = event.currentTarget;
    const fields = new FormData(form);
    if (await send(`${path}/messages`, { body: fields.get('body'), isNote: fields.has('isNote') })) form.reset();
  }

  return (
    <article className="ticket">
      <h2 ref={reveal}>{ticket.subject}</h2>
      <div className="row">
        <Badges of={ticket} />
        {isOpen && !ticket.firstReplyAt && (
          <small>
            Reply due <Time of={ticket.dueAt} />
          </small>
        )}
        <span className="space" />
        {isAgent && (
          <select
            aria-label="Assigned to"
            value={ticket.agentId ?? ''}
            onChange={({ target }) => send(`${path}/agent`, { agentId: target.value || null })}
          >
            <option value="">Unassigned</option>
            {AGENTS.map(({ id, name }) => (
              <option key={id} value={id}>
                {name}
              </option>
            ))}
          </select>
        )}
        {/* The second click of a double click would undo the first. */}
        <button
          type="button"
          onClick={({ detail }) => detail < 2 && send(`${path}/status`, { status: isOpen ? 'solved' : 'open' })}
        >
          {isOpen ? 'Solve' : 'Reopen'}
        </button>
      </div>
      <ol>
        {thread.rows.map(({ messageId, authorId, kind, body, postedAt }) => (
          <li key={messageId} className={kind}>
            <small>
              <b>{nameOf(authorId)}</b> · <Time of={postedAt} /> {kind === 'note' && '· Only agents see this'}
            </small>
            <p>{body}</p>
          </li>
        ))}
      </ol>
      <form onSubmit={post}>
        <textarea name="body" aria-label="Message" placeholder="Write a reply" rows={3} required />
        <div className="row">
          {isAgent && (
            <label>
              <input type="checkbox" name="isNote" /> Internal note
            </label>
          )}
          <span className="space" />
          <button type="submit" className="primary" disabled={isPending}>
            Send
          </button>
        </div>
      </form>
      <Problem message={error ?? thread.error?.message} />
    </article>
  );
}

export function NewTicket({ onOpened }: { onOpened: (ticketId: string) => void }) {
  const { send, error, isPending } = useCommand();

  async function open(event: SubmitEvent<HTMLFormElement>) {
    event.preventDefault();
    const ticketId = await send('/tickets', Object.fromEntries(new FormData(event.currentTarget)));
    if (ticketId) onOpened(ticketId);
  }

  return (
    <form className="ticket" onSubmit={open}>
      <h2>How can we help?</h2>
      <input name="subject" aria-label="Subject" placeholder="Subject" maxLength={200} required />
      <textarea name="body" aria-label="Message" placeholder="What happened?" rows={6} required />
      <div className="row">
        <select name="priority" aria-label="Priority" defaultValue="normal">
          <option value="low">Low</option>
          <option value="normal">Normal</option>
          <option value="urgent">Urgent: escalates after 30 seconds</option>
        </select>
        <span className="space" />
        <button type="submit" className="primary" disabled={isPending}>
          Open ticket
        </button>
      </div>
      <Problem message={error} />
    </form>
  );
}
