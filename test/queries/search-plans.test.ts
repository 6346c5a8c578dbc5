// A new SQLite table is given the statistics of a million rows, so these are the plans of a large one.

import { expect, it } from 'vitest';
import { engineOf } from '../../src/app.js';
import { belongsTo, hasMany } from '../../src/index.js';
import { onSqlite } from '../support/databases.js';
import { openApp } from '../tables/taskboard.js';
import { comments, companies, contacts, history, redefine, tickets } from './helpdesk.js';
import { spyOnStatements } from './statements.js';

const people = redefine(contacts, { indexes: [['companyId']] });
const relations = { contact: belongsTo(people, { by: 'contactId' }), comments: hasMany(comments, { by: 'ticketId' }) };

onSqlite('the plan', (database) => {
  it.each([
    ['a ranked search', ['subject'], { search: 'toner jam' }],
    ['a search in another order', ['subject'], { search: 'toner', orderBy: 'openedAt' }],
    ['a search of related rows', ['subject', 'comments.body', 'contact.companyId'], { search: 'toner jam' }],
    ['a search of parents alone', ['contact.companyId'], { search: 'k1', orderBy: 'ticketId' }],
    ['a filter by rare parents', ['contact.companyId'], { where: { contact: { is: { companyId: 'k1' } } } }],
  ])('of %s walks no whole tenant', async (_, search, options) => {
    const table = redefine(tickets, { relations, search, indexes: [['openedAt']] });
    const app = await openApp(database, { tables: [companies, people, comments, table] });
    await app.tenant('acme').append(history());
    await app.catchUp();
    const { db } = engineOf(app);
    const statements = spyOnStatements(app);
    await app
      .tenant('acme')
      .table(table)
      .query(options as any);
    const [sql, parameters] = statements.at(-1)!;
    const steps = (await db.rows(`explain query plan ${sql}`, parameters)).map((step) => step[3] as string);
    expect(steps.some((step) => /^SEARCH t /.test(step))).toBe(true);
    expect(steps.filter((step) => /^SCAN [te]\d*\b|\(tenant_id=\?\)|BLOOM FILTER ON|AUTOMATIC/.test(step))).toEqual([]);
  });
});
