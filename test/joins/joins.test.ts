import { expect, it } from 'vitest';
import { belongsTo, column, defineJoin, defineRollup, hasMany, open } from '../../src/index.js';
import { assertConverges, given } from '../../src/interfaces/testing/index.js';
import { statusOf, write } from '../rollups/load.js';
import { eachDatabase, onSqlite } from '../support/databases.js';
import { openApp, rowsOf } from '../tables/taskboard.js';
import {
  ANN,
  byName,
  contact,
  contacts,
  counts,
  inbox,
  manyTickets,
  named,
  tables,
  ticket,
  tickets,
} from './helpdesk.js';

eachDatabase('a join', (database) => {
  it('is covered by a token of either side, as is a rollup of it', async () => {
    const app = await openApp(database, { tables });
    await app.start();
    await write(app, ...ANN);
    const { token } = await write(app, contact('c1', 'Anne'));
    const read = (table: any) => app.tenant('acme').table(table).query({ token, waitMs: 15_000 });
    expect(await read(inbox)).toMatchObject({ rows: named('Anne', 'Anne', null), stale: false });
    expect(await read(byName)).toMatchObject({ rows: [{ name: 'Anne', tickets: 2, first: 1 }], stale: false });
  });

  it('leaves out the rows that `row` fails on, and harms neither its inputs nor other tenants', async () => {
    const app = await openApp(database, { tables });
    const { token } = await write(app, ...ANN, contact('c1', 'bad'));
    const other = await app.tenant('globex').append(ANN);
    expect(await rowsOf(app, inbox)).toEqual([{ ticketId: 3, name: null }]);
    expect(await rowsOf(app, contacts)).toEqual([{ contactId: 'c1', name: 'bad' }]);
    expect(await statusOf(app, inbox.name)).toMatchObject({ deadLetters: 2 });
    const isStale = async (tenant: string, table: any, token: any) =>
      (await app.tenant(tenant).table(table).query({ token, waitMs: 0 })).stale;
    for (const table of [inbox, byName]) {
      expect(await isStale('acme', table, token), table.name).toBe(true);
      expect(await isStale('globex', table, other.token)).toBe(false);
    }
    expect(await app.deadLetters.retry(inbox.name, { all: true })).toMatchObject({ applied: 0, failed: 2 });
    await write(app, contact('c1', 'Ann'));
    expect(await rowsOf(app, inbox)).toEqual(named('Ann', 'Ann', null));
    expect(await isStale('acme', byName, token)).toBe(false);
  });

  it('gives each row related rows of its own, so that changing them cannot depend on the batch', async () => {
    const greedy = defineJoin('desk.greedy', {
      from: tickets,
      relations: {
        contact: belongsTo(contacts, { by: 'contactId', relations: { all: hasMany(tickets, { by: 'contactId' }) } }),
      },
      columns: { last: column.integer().nullable() },
      row: (_, { contact }) => ({ last: contact?.all.pop()?.ticketId }),
    });
    const app = await openApp(database, { tables: [contacts, tickets, greedy] });
    await write(app, ...ANN);
    expect((await rowsOf(app, greedy)).map(({ last }) => last)).toEqual([2, 2, null]);
  });

  it('follows many parents at once, of which one has more children than a page holds', async () => {
    const app = await openApp(database, { tables });
    const ids = Array.from({ length: 600 }, (_, index) => `c${index}`);
    await write(app, ...manyTickets(5500, 'c3'), ...ids.map((id, index) => ticket(10_000 + index, id)));
    await app.catchUp();
    await write(app, ...ids.map((id) => contact(id, id)));
    const groups = await rowsOf(app, byName);
    expect(groups.filter(({ tickets }) => tickets === 1)).toHaveLength(599);
    expect(groups).toContainEqual({ name: 'c3', tickets: 5501, first: 0 });
  });

  it('explains a row by the rows that make it, and a group by its rows', async () => {
    const app = await openApp(database, { tables });
    await write(app, ...ANN, contact('c2', 'bad'), ticket(4, 'c2'));
    await app.catchUp();
    const acme = app.tenant('acme');
    expect(await acme.table(inbox).explain({ ticketId: 1 })).toMatchObject({
      state: 'visible',
      inputs: [
        { table: tickets.name, key: { ticketId: 1 }, gives: { name: 'Ann' } },
        { table: contacts.name, relation: 'contact', row: { contactId: 'c1', name: 'Ann' } },
      ],
    });
    expect(await acme.table(inbox).explain({ ticketId: 4 })).toMatchObject({
      state: 'absent',
      inputs: [{ error: expect.stringContaining('No such name is allowed') }, { key: { contactId: 'c2' } }],
    });
    expect(await acme.table(byName).explain({ name: 'Ann' }, { limit: 1 })).toMatchObject({
      row: { tickets: 2 },
      inputs: [{ table: inbox.name, key: { ticketId: 1 }, gives: { tickets: 1, first: 1 } }],
      omitted: 1,
    });
    expect((await app.tenant('globex').table(byName).explain({ name: 'Ann' })).inputs).toEqual([]);
  });

  it('aggregates enums, and whole numbers whose sum passes the safe range on the way', async () => {
    const status = column.enum(['open', 'closed']);
    const totals = defineRollup('desk.totals', {
      from: tickets,
      key: { scope: column.text() },
      sums: { sum: column.integer() },
      means: { mean: column.decimal({ scale: 1 }) },
      minimums: { least: status },
      distinct: { statuses: status },
      row({ ticketId, status }) {
        const sum = ticketId < 3 ? Number.MAX_SAFE_INTEGER : ticketId - Number.MAX_SAFE_INTEGER;
        return { scope: 'all', sum, mean: sum, least: status, statuses: status };
      },
    });
    const app = await openApp(database, { tables: [tickets, totals] });
    await write(app, ticket(1), ticket(2), ticket(3, null, 'closed'), ticket(4));
    expect(await rowsOf(app, totals)).toEqual([{ scope: 'all', sum: 7, mean: '1.8', least: 'closed', statuses: 2 }]);
  });

  it('keeps aggregates apart whose longest names differ only at the end', async () => {
    const [a, b, c, d] = [...'abcd'].map((last) => last.padStart(63, 'x')) as [string, string, string, string];
    const totals = defineRollup('desk.totals', {
      from: tickets,
      key: { scope: column.text() },
      sums: { [a]: column.integer().nullable(), [b]: column.integer().nullable() },
      means: { [c]: column.real(), [d]: column.real() },
      row: ({ ticketId }: { ticketId: number }) => ({ scope: 'all', [a]: ticketId, [b]: null, [c]: ticketId, [d]: 4 }),
    } as never);
    const app = await openApp(database, { tables: [tickets, totals] });
    await write(app, ticket(1));
    await write(app, ticket(2));
    expect(await rowsOf(app, totals)).toEqual([{ scope: 'all', [a]: 3, [b]: null, [c]: 1.5, [d]: 4 }]);
  });
});

onSqlite('a hasMany', (database) => {
  it('parks a row that has more than 100,000 children, until it has fewer', { timeout: 120_000 }, async () => {
    const target = await database.create();
    const filling = await openApp(target, { tables: [contacts, tickets] });
    await filling.tenant('acme').append(manyTickets(100_000));
    await write(filling, ticket(-1), contact('c1', 'Ann'), contact('c2', 'Bob'));
    await filling.catchUp();
    const app = await openApp(target, { tables: [contacts, tickets, counts] });
    expect(await rowsOf(app, counts)).toEqual([{ contactId: 'c2', count: 0 }]);
    expect(await statusOf(app, counts.name)).toMatchObject({ deadLetters: 1 });
    await write(app, ticket(0, 'c2'));
    expect((await rowsOf(app, counts)).map(({ count }) => count)).toEqual([100_000, 1]);
  });
});

it('refuses a missing input, a circle and a relation of the wrong type by name', async () => {
  const opening = (...tables: any[]) => open({ database: ':memory:', tables });
  await expect(opening(tickets, inbox)).rejects.toThrow(/desk.inbox reads version 1 of desk.contacts.*INVALID_JOIN/s);
  const joinOf = (name: string, from: any, relations = {}) =>
    defineJoin(name, { from, relations, columns: { n: column.integer() }, row: () => ({ n: 1 }) } as any);
  const second = joinOf('second', joinOf('first', tickets));
  await expect(opening(joinOf('first', second), second)).rejects.toThrow('first reads second reads first');
  expect(() => joinOf('a', tickets, { contact: belongsTo(contacts, { by: 'ticketId' }) })).toThrow(
    /contact is by ticketId.*type of the key column contactId/,
  );
});

it('refuses an order of related rows that is not one column with an order', () => {
  const notes = defineJoin('notes', { from: tickets, columns: { body: column.json() }, row: () => ({ body: 1 }) });
  const orderedBy = (orderBy: unknown) => () =>
    defineJoin('ordered', {
      from: tickets,
      relations: { notes: hasMany(notes, { by: 'ticketId', orderBy: orderBy as never }) },
      columns: { n: column.integer() },
      row: () => ({ n: 1 }),
    });
  expect(orderedBy('body')).toThrow('notes is ordered by body, which is JSON and has no order');
  expect(orderedBy({ ticketId: 'desc' })).toThrow('notes needs `orderBy` to be the name of one column');
});

it('runs in the test kit, which finds its inputs by itself', async () => {
  expect(await given(ANN).rows(inbox)).toEqual(named('Ann', 'Ann', null));
  expect(await given(ANN).rows(byName)).toEqual([{ name: 'Ann', tickets: 2, first: 1 }]);
  await expect(given([ticket(1), contact('c1', 'bad')]).rows(byName)).rejects.toThrow('No such name is allowed');
  await assertConverges(byName, ANN, { runs: 3 });
});
