// Searches and filters of one tenant's large table: through Diascope, and as SQL written by hand on the same rows.
// The hand-written searches have a full-text index of their own, made in the database's usual way: on SQLite it knows rows
// by their keys, so it gives its matches in the page's order.
import assert from 'node:assert/strict';
import { mock } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import Sqlite from 'better-sqlite3';
import pg from 'pg';
import { z } from 'zod';
import { belongsTo, column, defineEvent, defineTable, fullState, group, open } from '../../dist/index.js';
import { seconds } from '../harness/timing.js';

const PAGE = 50;
const VOCABULARY = 10_000;
const STATUSES = ['open', 'pending', 'solved', 'closed'];

const ContactSaved = defineEvent('bench.contact.saved.v1', z.object({ contact: z.int(), company: z.int() }));
const TicketSaved = defineEvent(
  'bench.ticket.saved.v1',
  z.object({ ticket: z.int(), subject: z.string(), status: z.string(), agent: z.int(), contact: z.int() }),
);

const contacts = defineTable('bench.contacts', {
  key: { contact: column.integer() },
  groups: {
    contact: group({
      version: 'log',
      owns: { company: column.integer() },
      on: [fullState(ContactSaved, ({ company }) => ({ company }))],
    }),
  },
  indexes: [['company']],
});

const ticketsWith = (options) =>
  defineTable('bench.tickets', {
    key: { ticket: column.integer() },
    groups: {
      ticket: group({
        version: 'log',
        owns: { subject: column.text(), status: column.text(), agent: column.integer(), contact: column.integer() },
        on: [fullState(TicketSaved, ({ subject, status, agent, contact }) => ({ subject, status, agent, contact }))],
      }),
    },
    ...options,
  });

const tickets = ticketsWith({
  indexes: [['agent'], ['contact']],
  relations: { author: belongsTo(contacts, { by: 'contact' }) },
  search: ['subject'],
});

/** Each word is in about one row of a thousand. Without its last letter it is no word, and begins no other. */
const wordAt = (n) => `w${(36 ** 3 + (n % VOCABULARY) * 97).toString(36)}`;
const scatter = (n) => Math.imul(n ^ (n >>> 7), 2654435761) >>> 8;

function ticketAt(ticket, rows) {
  const subject = Array.from({ length: 10 }, (_, place) => wordAt(scatter(ticket * 10 + place))).join(' ');
  return { ticket, subject, status: STATUSES[ticket % 4], agent: ticket % 997, contact: ticket % (rows / 10) };
}

export async function fill(database, rows) {
  const app = await open({ database });
  const append = async (count, eventAt) => {
    for (let start = 0; start < count; start += 1000)
      await app
        .tenant('acme')
        .append(Array.from({ length: Math.min(1000, count - start) }, (_, n) => eventAt(start + n)));
  };
  await append(rows / 10, (contact) => ContactSaved({ contact, company: contact % 500 }));
  await append(rows, (ticket) => TicketSaved(ticketAt(ticket, rows)));
  await app.close();
}

export async function catchUp(database, rows, { searched }) {
  const table = ticketsWith(searched ? { search: ['subject'] } : {});
  const app = await open({ database, tables: [table] });
  const time = await seconds(() => app.catchUp());
  const residentMegabytes = process.resourceUsage().maxRSS / 1024;
  const reader = app.tenant('acme').table(table);
  assert.equal(await reader.count(), rows);
  const { subject } = ticketAt(rows - 1, rows);
  if (searched) assert.ok((await reader.query({ search: subject })).rows.some(({ ticket }) => ticket === rows - 1));
  await app.close();
  return { time, residentMegabytes };
}

/** The contacts are generation 1, and the tickets generation 2. */
const OWN_INDEX = {
  sqlite: `create virtual table hand using fts5(subject, content = '', detail = none, columnsize = 0);
    insert into hand (rowid, subject) select ticket, subject from diascope_g2 order by ticket;
    insert into hand (hand) values ('optimize')`,
  postgres: `create index on diascope.diascope_g2 using gin (to_tsvector('simple', subject))`,
};

export async function project(database, kind, rows) {
  await fill(database, rows);
  const app = await open({ database, tables: [contacts, tickets] });
  await app.catchUp();
  // The benchmark vacuums and analyses a PostgreSQL database by itself.
  if (kind === 'sqlite') await app.maintain();
  await app.close();
  await connect(database, kind).exec(OWN_INDEX[kind]);
}

/** Rows come as arrays, which both drivers make faster than objects. SQLite has the cache that Diascope gives it. */
function connect(database, kind) {
  if (kind === 'sqlite') {
    const db = new Sqlite(database);
    db.pragma('cache_size = -48000');
    const prepare = (sql) => {
      const statement = db.prepare(sql).raw();
      return (...values) => statement.all(...values);
    };
    return { prepare, exec: (sql) => db.exec(sql).close() };
  }
  const pool = new pg.Pool({ connectionString: database });
  let statements = 0;
  const prepare = (sql) => {
    let position = 0;
    const [name, text] = [`search${statements++}`, sql.replaceAll('?', () => `$${++position}`)];
    return async (...values) => (await pool.query({ name, text, values, rowMode: 'array' })).rows;
  };
  return { prepare, exec: (sql) => pool.query(sql).then(() => pool.end()) };
}

export async function diascope(database) {
  const app = await open({ database, tables: [contacts, tickets] });
  const reader = app.tenant('acme').table(tickets);
  const page = async (options) => (await reader.query(options)).rows;
  return {
    close: () => app.close(),
    search: (word) => page({ search: word, limit: PAGE }),
    searchBoth: (first, second) => page({ search: `${first} ${second}`, limit: PAGE }),
    either: (agent, contact) => page({ where: { OR: [{ agent }, { contact }] }, limit: PAGE }),
    ofCompany: (company) => page({ where: { author: { is: { company } } }, limit: PAGE }),
    async facets(agent) {
      const { rows, facets } = await reader.query({ where: { agent }, facets: ['status'], limit: PAGE });
      return { rows, counts: facets.status };
    },
  };
}

/** The fastest form that we found for each database. `ticket + 0` keeps PostgreSQL from walking the table in key order. */
export function byHand(database, kind) {
  const { prepare } = connect(database, kind);
  const isSqlite = kind === 'sqlite';
  const [people, rows] = [1, 2].map((id) => `${isSqlite ? '' : 'diascope.'}diascope_g${id}`);
  const select = (from, where) =>
    `select t.ticket, t.subject, t.status, t.agent, t.contact from ${from} where t.tenant_id = 'acme' and ${where}`;
  const toTicket = ([ticket, subject, status, agent, contact]) => ({
    ticket: Number(ticket),
    subject,
    status,
    agent: Number(agent),
    contact: Number(contact),
  });
  const page = (sql, order = '1') => {
    const run = prepare(`${sql} order by ${order} limit ${PAGE}`);
    return async (...values) => (await run(...values)).map(toTicket);
  };

  const found = isSqlite
    ? select(`hand(?) h cross join ${rows} t`, 't.ticket = h.rowid')
    : select(`${rows} t`, "to_tsvector('simple', subject) @@ (select ?::tsquery)");
  const [star, and, butNot] = isSqlite ? ['*', 'AND', 'NOT'] : [':*', '&', '& !'];
  const byKey = page(found, isSqlite ? 'h.rowid' : 'ticket + 0');
  const lacks = `cast(${isSqlite ? 'instr' : 'strpos'}(' ' || t.subject || ' ', ?) = 0 as integer)`;
  const byRank = page(found, `${lacks} + ${lacks}, ticket`);

  const part = (where) =>
    isSqlite ? select(`${rows} t`, where) : `(${select(`${rows} t`, where)} order by 1 limit ${PAGE})`;
  const either = page(`${part('agent = ?')} union all ${part('contact = ? and agent <> ?')}`);

  const ofContacts = `contact in (select contact from ${people} where tenant_id = 'acme' and company = ?)`;
  const filter = isSqlite ? `unlikely(${ofContacts})` : ofContacts;
  const keys = `(select ticket from ${rows} where tenant_id = 'acme' and ${filter} order by 1 limit ${PAGE}) k`;
  const ofCompany = page(select(`${keys} cross join ${rows} t`, 't.ticket = k.ticket'), 'k.ticket');

  // One statement gives the page and the counts, in one round trip and from one snapshot.
  const faceted = prepare(`select * from (${select(`${rows} t`, 'agent = ?')} order by 1 limit ${PAGE}) page union all
    select * from (select count(*), null, status, cast(null as bigint), cast(null as bigint) from ${rows}
      where tenant_id = 'acme' and agent = ? group by status order by 1 desc, 3) counts`);
  const wholeFirst = async (whole, others) => {
    const best = await byKey(whole);
    return best.length === PAGE ? best : [...best, ...(await others())].slice(0, PAGE);
  };
  return {
    search: (word) => wholeFirst(word, () => byKey(`${word}${star} ${butNot} ${word}`)),
    searchBoth(first, second) {
      const whole = `(${first} ${and} ${second})`;
      const others = `(${first}${star} ${and} ${second}${star}) ${butNot} ${whole}`;
      return wholeFirst(whole, () => byRank(others, ` ${first} `, ` ${second} `));
    },
    either: (agent, contact) => either(agent, contact, agent),
    ofCompany,
    async facets(agent) {
      const all = await faceted(agent, agent);
      return {
        rows: all.filter(([, subject]) => subject !== null).map(toTicket),
        counts: all
          .filter(([, subject]) => subject === null)
          .map(([count, , value]) => ({ value, count: Number(count) })),
      };
    },
  };
}

/** By the unit of its figure, the nth read of each kind. */
export const READS = {
  'words/s': (reader, n) => reader.search(wordAt(scatter(n))),
  'prefixes/s': (reader, n) => reader.search(wordAt(scatter(n)).slice(0, -1)),
  'word pairs/s': (reader, n, rows) => reader.searchBoth(...ticketAt(scatter(n) % rows, rows).subject.split(' ')),
  'ORs/s': (reader, n, rows) => reader.either(scatter(n) % 997, scatter(n + 7) % (rows / 10)),
  'relations/s': (reader, n) => reader.ofCompany(scatter(n) % 500),
  'facets/s': (reader, n) => reader.facets(scatter(n) % 997),
};

/**
 * Every read of Diascope must go by indexes. SQLite is asked for the plan of each statement. PostgreSQL is asked what its
 * plans have read, since it may keep another plan for a prepared statement than the one that it would explain.
 */
export async function checkPlans(database, kind, rows) {
  const reads = 20;
  for (const [figure, read] of Object.entries(READS)) {
    const work = async () => {
      const reader = await diascope(database);
      for (let n = 0; n < reads; n++) await read(reader, n, rows);
      await reader.close();
    };
    if (kind === 'sqlite') {
      const steps = await planSteps(database, work);
      assert.ok(
        steps.some((step) => step.startsWith('SEARCH t ')),
        figure,
      );
      assert.deepEqual(
        steps.filter((step) => WALKS_ALL_ROWS.test(step)),
        [],
        figure,
      );
      // Subqueries are also named `t`, and each is scanned once. Any further scan is one of the table.
      const count = (pattern) => steps.filter((step) => pattern.test(step)).length;
      assert.equal(count(/^SCAN t$/), count(/^(CO-ROUTINE|MATERIALIZE) t$/), figure);
    } else {
      const before = await rowsRead(database);
      await work();
      const perRead = ((await rowsRead(database)) - before) / reads;
      assert.ok(perRead >= 1 && perRead < rows / 100, `${figure}: ${perRead} rows a read`);
    }
  }
}

const WALKS_ALL_ROWS = /^SCAN (e|t\d|diascope_g\d)|^SCAN t USING|\(tenant_id=\?\)|AUTOMATIC/;

/** The steps of SQLite's plans for the statements that `work` runs on the tables. */
async function planSteps(database, work) {
  const db = new Sqlite(database);
  const all = mock.method(Object.getPrototypeOf(db.prepare('select 1')), 'all');
  await work().finally(() => all.mock.restore());
  const steps = all.mock.calls
    .filter((call) => /diascope_g\d/.test(call.this.source))
    .flatMap((call) => db.prepare(`explain query plan ${call.this.source}`).all(...call.arguments));
  db.close();
  return steps.map(({ detail }) => detail);
}

/** The rows that PostgreSQL has read from the tables so far. A connection reports its own at the latest when it ends. */
async function rowsRead(database) {
  const client = new pg.Client(database);
  await client.connect();
  const one = async (text) => Number((await client.query({ text, rowMode: 'array' })).rows[0][0]);
  const others = `select count(*) from pg_stat_activity
    where datname = current_database() and backend_type = 'client backend' and pid <> pg_backend_pid()`;
  const signal = AbortSignal.timeout(30_000);
  while ((await one(others)) > 0) await sleep(10, undefined, { signal });
  return one(
    "select sum(seq_tup_read + idx_tup_fetch) from pg_stat_user_tables where relname ~ '^diascope_g[0-9]+$'",
  ).finally(() => client.end());
}

/** Both sides must give the same answers, and those must not be empty. */
export async function checkSides(database, kind, rows) {
  const [ours, theirs] = [await diascope(database), byHand(database, kind)];
  for (const read of Object.values(READS)) {
    for (let n = 1; n <= 10; n++) {
      const answer = await read(ours, n, rows);
      assert.deepEqual(answer, await read(theirs, n, rows));
      assert.ok((answer.rows ?? answer).length > 0);
    }
  }
}
