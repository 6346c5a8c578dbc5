import { useRows } from 'diascope/react';
import { useState } from 'react';
import { flushSync } from 'react-dom';
import { inbox } from '../tables.js';
import { Badges, Problem, Time } from './parts.js';
import { client, isAgent } from './session.js';
import { NewTicket, Ticket } from './ticket.js';

const TITLES = { status: 'Status', priority: 'Priority', agentName: 'Agent', customerName: 'Customer' };
const FACETS = ['status', 'priority', 'agentName', 'customerName'] as const;
const PAGE = 50;

export function Inbox() {
  const [search, setSearch] = useState('');
  const [where, setWhere] = useState<Record<string, string>>({});
  const [limit, setLimit] = useState(PAGE);
  const [chosen, choose] = useState<string>();

  // This one query is the list, its count and its facets, and the server keeps all three current. It is the same for
  // a customer, whom the table's access rule gives fewer rows.
  const { rows, total, facets, error } = useRows(client.table(inbox), {
    where,
    search,
    orderBy: search.trim() ? undefined : { updatedAt: 'desc' },
    facets: FACETS,
    total: true,
    limit,
    keepPrevious: true,
  });

  function startTicket() {
    // The form must be on the page before it can take the focus, which brings it into view on a narrow screen.
    flushSync(() => choose(undefined));
    document.querySelector<HTMLElement>('[name=subject]')?.focus();
  }

  function toggle(column: string, value: string) {
    const { [column]: before, ...others } = where;
    setWhere(before === value ? others : { ...others, [column]: value });
  }

  return (
    <main className="inbox">
      <aside aria-label="Filters">
        {FACETS.filter((column) => isAgent || column !== 'customerName').map((column) => {
          const counts: readonly { value: string; count: number }[] = facets?.[column] ?? [];
          const applied = where[column];
          return (
            <section key={column}>
              <h2>{TITLES[column]}</h2>
              {/* A filter that nothing matches any more stays listed, so that it can be taken off. */}
              {(applied && counts.length === 0 ? [{ value: applied, count: 0 }] : counts).map(({ value, count }) => (
                <button
                  type="button"
                  className="facet"
                  key={value}
                  aria-pressed={applied === value}
                  onClick={() => toggle(column, value)}
                >
                  <span>{value}</span> <small>{count}</small>
                </button>
              ))}
            </section>
          );
        })}
      </aside>

      <section className="list" aria-label="Tickets">
        <header>
          <input
            type="search"
            aria-label="Search"
            placeholder="Search tickets and messages"
            maxLength={60}
            value={search}
            onChange={({ target }) => setSearch(target.value)}
          />
          {total !== undefined && <small>{total === 1 ? '1 ticket' : `${total} tickets`}</small>}
          {!isAgent && (
            <button type="button" className="primary" onClick={startTicket}>
              New ticket
            </button>
          )}
        </header>
        <Problem message={error?.message} />
        <ul>
          {rows.map((row) => (
            <li key={row.ticketId}>
              <button type="button" aria-current={row.ticketId === chosen} onClick={() => choose(row.ticketId)}>
                <strong>{row.subject}</strong>
                <Time of={row.updatedAt} />
                <span className="preview">{row.preview}</span>
                <small>
                  {row.customerName} · {row.agentName}
                </small>
                <Badges of={row} />
              </button>
            </li>
          ))}
        </ul>
        {total === 0 && <p className="empty">No ticket matches.</p>}
        {total !== undefined && total > limit && (
          <button type="button" onClick={() => setLimit(limit + PAGE)}>
            Show more
          </button>
        )}
      </section>

      {chosen ? (
        <Ticket key={chosen} ticketId={chosen} />
      ) : isAgent ? (
        <p className="empty">
          Choose a ticket. To watch changes arrive,{' '}
          <a href="?as=acme" target="_blank" rel="noopener">
            open a customer’s tab
          </a>{' '}
          beside this one.
        </p>
      ) : (
        <NewTicket onOpened={choose} />
      )}
    </main>
  );
}
