import { useRows } from 'diascope/react';
import { outbox } from '../tables.js';
import { Problem, Time } from './parts.js';
import { client } from './session.js';

export function Outbox() {
  const { rows, error } = useRows(client.table(outbox), { orderBy: { sentAt: 'desc' } });
  return (
    <main className="page">
      <Problem message={error?.message} />
      <table className="card mails">
        <caption>
          Outbox <small>Assignments and escalations send mail. In this demo it only goes here.</small>
        </caption>
        <thead>
          <tr>
            <th>To</th>
            <th>Subject</th>
            <th>Time</th>
          </tr>
        </thead>
        <tbody>
          {rows.map(({ mailId, to, subject, sentAt }) => (
            <tr key={mailId}>
              <td>{to}</td>
              <td>{subject}</td>
              <td>
                <Time of={sentAt} />
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </main>
  );
}
