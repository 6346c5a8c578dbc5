// The plans of the first page of a large table, with the statistics that `maintain` gathers.

import pg from 'pg';
import { expect, it, onTestFinished } from 'vitest';
import { z } from 'zod';
import { engineOf } from '../../src/app.js';
import { belongsTo, column, defineEvent, defineTable, fullState, group } from '../../src/index.js';
import { eachDatabase, onPostgres } from '../support/databases.js';
import { openApp } from '../tables/taskboard.js';
import * as desk from './helpdesk.js';
import { spyOnStatements } from './statements.js';

const ROWS = 20_000;
const Joined = defineEvent('joined.v1', z.object({ contact: z.int(), company: z.int() }));
const Opened = defineEvent(
  'opened.v1',
  z.object({ id: z.int(), subject: z.string(), agent: z.int(), contact: z.int() }),
);

const contacts = defineTable('contacts', {
  key: { contact: column.integer() },
  groups: {
    all: group({
      version: 'log',
      owns: { company: column.integer() },
      on: [fullState(Joined, ({ company }) => ({ company }))],
    }),
  },
  indexes: [['company']],
});
const tickets = defineTable('tickets', {
  key: { id: column.integer() },
  groups: {
    all: group({
      version: 'log',
      owns: { subject: column.text(), agent: column.integer(), contact: column.integer() },
      on: [fullState(Opened, ({ subject, agent, contact }) => ({ subject, agent, contact }))],
    }),
  },
  indexes: [['agent'], ['contact']],
  relations: { author: belongsTo(contacts, { by: 'contact' }) },
  search: ['subject'],
});

/** Each has a word or a filter that at least 200 rows match. The pattern is a step that SQLite's plan must have. */
const QUERIES: [object, RegExp][] = [
  // 64 is how FTS5 says that it gives its matches in the order asked for.
  [{ search: 'word7x' }, /^(?!.*TEMP B-TREE).*INDEX 64:M1>.*SEARCH t USING INTEGER PRIMARY KEY/s],
  [{ search: 'word7' }, /^(?!.*TEMP B-TREE).*INDEX 64:M1>.*INDEX 64:M1>/s],
  [{ search: 'word7x common' }, /INDEX 64:M1>\nSEARCH e USING INTEGER PRIMARY KEY/],
  [{ search: 'word7x comm' }, /INDEX 0:M1\nSEARCH e USING INTEGER PRIMARY KEY/],
  [{ search: 'word7x', where: { agent: { gte: 0 } } }, /^(?!.*TEMP B-TREE).*INDEX 64:M1>/s],
  [{ search: 'common', where: { contact: 5 } }, /^(?!.*VIRTUAL TABLE).*\(tenant_id=\? AND contact=\?\)/s],
  [{ where: { OR: [{ agent: 3 }, { contact: 5 }] } }, /MERGE \(UNION ALL\)/],
  [{ where: { author: { is: { company: 99 } } } }, /SEARCH t USING COVERING INDEX \w+ \(tenant_id=\? AND contact=\?\)/],
];

/** The rows that a plan of PostgreSQL has read from a table itself, rather than from an index alone. */
function rowsRead(plan: any, table: string): number {
  const isOwn = plan['Relation Name'] === table && plan['Node Type'] !== 'Index Only Scan';
  const own = isOwn ? (plan['Actual Rows'] + (plan['Rows Removed by Filter'] ?? 0)) * plan['Actual Loops'] : 0;
  return (plan.Plans ?? []).reduce((sum: number, each: any) => sum + rowsRead(each, table), own);
}

eachDatabase('the first page of a large table', (database) => {
  it('is found without reading the other matching rows', async () => {
    const app = await openApp(database, { tables: [contacts, tickets] });
    await app
      .tenant('acme')
      .append([
        ...Array.from({ length: ROWS / 10 }, (_, contact) => Joined({ contact, company: contact % 100 })),
        ...Array.from({ length: ROWS }, (_, id) =>
          Opened({ id, subject: `common word${id % 97}x`, agent: id % 50, contact: id % (ROWS / 10) }),
        ),
      ]);
    await app.catchUp();
    await app.maintain();
    const { db } = engineOf(app);
    const statements = spyOnStatements(app);
    for (const [options, step] of QUERIES) {
      const { rows } = await app
        .tenant('acme')
        .table(tickets)
        .query({ ...options, limit: 10 });
      expect(rows).toHaveLength(10);
      const [sql, parameters] = statements.at(-1)!;
      if (database.kind === 'sqlite') {
        const plan = (await db.rows(`explain query plan ${sql}`, parameters)).map((each) => each[3]).join('\n');
        expect(plan).toMatch(step);
        expect(plan).not.toMatch(/\(tenant_id=\?\)|BLOOM FILTER ON|AUTOMATIC/);
      } else {
        const [[text]] = (await db.rows(`explain (analyze, format json) ${sql}`, parameters)) as [[string]];
        const [read, entries] = ['diascope_g2', 'diascope_g3'].map((table) =>
          rowsRead(JSON.parse(text)[0].Plan, table),
        );
        expect([read! >= 10, read! <= 32, entries! < ROWS / 5], text).toEqual([true, true, true]);
      }
    }
  });
});

/** The rows that a plan of PostgreSQL has read from all tables and their indexes. */
function rowsScanned(plan: any): number {
  const own = plan['Relation Name']
    ? (plan['Actual Rows'] + (plan['Rows Removed by Filter'] ?? 0)) * plan['Actual Loops']
    : 0;
  return (plan.Plans ?? []).reduce((sum: number, each: any) => sum + rowsScanned(each), own);
}

onPostgres('a tenant that the statistics lack', (database) => {
  const NEW_ROWS = 100;
  const { companies, comment, comments, redefine, ticket } = desk;
  const table = redefine(desk.tickets, {
    relations: { ...desk.tickets.relations, parent: belongsTo('self', { by: 'agentId' }) },
    search: ['subject', 'comments.body'],
  });
  const rowsOf = (length: number) =>
    Array.from({ length }, (_, n) => [
      ticket(`t${n}`, { agentId: `t${(n * 7) % length}` }),
      comment(`m${n}`, { ticketId: `t${n}`, body: n % 2 ? 'jam' : 'paper' }),
    ]).flat();
  const search = { search: 'toner jam' };
  const filter = { where: { parent: { is: { comments: { some: { body: 'jam' } } } } } };

  it.each([
    ['a search', 'came after them', 2000, search],
    ['a filter through relations', 'came after them', 2000, filter],
    ['a search', 'is the first', 0, search],
  ])('has no row read again for each other row in %s, if it %s', async (_, __, oldRows, options) => {
    const app = await openApp(database, { tables: [companies, desk.contacts, comments, table] });
    if (oldRows > 0) {
      await app.tenant('old').append(rowsOf(oldRows));
      await app.catchUp();
      await app.maintain();
    }
    await app.tenant('new').append(rowsOf(NEW_ROWS));
    await app.catchUp();
    const statements = spyOnStatements(app);
    expect(await app.tenant('new').table(table).count(options)).toBe(NEW_ROWS / 2);
    const [sql, parameters] = statements.at(-1)!;
    const [[text]] = (await engineOf(app).db.rows(`explain (analyze, format json) ${sql}`, parameters)) as [[string]];
    expect(rowsScanned(JSON.parse(text)[0].Plan), text).toBeLessThan(20 * NEW_ROWS + 3 * oldRows);
  });
});

onPostgres('one large tenant among many small ones', (database) => {
  it('has each of its queries planned for it, while the others share prepared statements', async () => {
    // With one connection, the session's own list shows all that is prepared.
    const pool = new pg.Pool({ connectionString: await database.create(), max: 1 });
    onTestFinished(() => pool.end());
    const app = await openApp({ create: async () => pool } as any, {
      tables: [desk.companies, desk.contacts, desk.comments, desk.tickets],
    });
    const large = 'a "large", {odd} tenant';
    await app.tenant(large).append(Array.from({ length: 500 }, (_, n) => desk.ticket(`t${n}`)));
    await Promise.all(Array.from({ length: 100 }, (_, n) => app.tenant(`small${n}`).append([desk.ticket('t0')])));
    await app.catchUp();
    await pool.query('analyze');
    const preparedRuns = async () => {
      const sql = `select coalesce(sum(generic_plans + custom_plans), 0)::int as runs from pg_prepared_statements
        where statement ~ 'diascope_g[0-9]+" t where t.tenant_id'`;
      return (await pool.query(sql)).rows[0].runs;
    };
    const runsOf = async (tenant: string) => {
      const before = await preparedRuns();
      const reader = app.tenant(tenant).table(desk.tickets);
      const [{ total }, count] = [await reader.query({ total: true, limit: 1 }), await reader.count()];
      expect(total).toBe(count);
      return (await preparedRuns()) - before;
    };
    expect(await runsOf('small1')).toBe(2);
    await expect.poll(() => runsOf(large)).toBe(0);
  });
});

onPostgres('a rebuilt table', (database) => {
  it('has statistics from its swap on, and is still due for a full analysis', async () => {
    const app = await openApp(database, { tables: [desk.companies, desk.contacts, desk.comments, desk.tickets] });
    await app.tenant('acme').append(Array.from({ length: 40 }, (_, n) => desk.ticket(`t${n}`)));
    const { generation } = await app.rebuild(desk.tickets.name);
    const ask = async (sql: string) => (await engineOf(app).db.rows(sql, [`diascope_g${generation}`])).flat();
    expect(await ask("select n_distinct from pg_stats where tablename = $1 and attname = 'tenant_id'")).toEqual([1]);
    await expect
      .poll(() => ask('select n_mod_since_analyze from pg_stat_user_tables where relname = $1'))
      .toEqual([40]);
  });
});
