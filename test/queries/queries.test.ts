import { describe, expect, it } from 'vitest';
import { engineOf } from '../../src/app.js';
import { belongsTo, column, hasMany, memoryStore, open } from '../../src/index.js';
import { eachDatabase } from '../support/databases.js';
import { openApp } from '../tables/taskboard.js';
import { comment, comments, companies, contacts, DAY, history, redefine, tables, ticket, tickets } from './helpdesk.js';

const nest = (depth: number, wrap: (inner: any) => any, core: any) => Array.from({ length: depth }).reduce(wrap, core);

eachDatabase('queries', (database) => {
  async function helpdesk(config = {}) {
    const location = await database.create();
    const app = await openApp(location, { tables, ...config });
    await app.tenant('acme').append(history());
    await app.catchUp();
    return { app, location, acme: app.tenant('acme') };
  }

  it('give an inbox with its relations and counts', async () => {
    const { acme } = await helpdesk();
    const { rows, total, facets, nextCursor } = await acme.table(tickets).query({
      where: { OR: [{ status: 'open' }, { comments: { some: { isInternal: true } } }], status: { startsWith: '' } },
      include: ['customer', 'comments', 'agent'],
      facets: ['status', 'agentId', 'openedAt'],
      total: true,
      limit: 1,
    });
    expect(rows).toMatchObject([
      {
        ticketId: 't1',
        customer: { contactId: 'c1', since: DAY, company: { name: 'secret company' } },
        comments: [{ commentId: 'm2' }, { commentId: 'm1' }],
        agent: null,
      },
    ]);
    expect([total, typeof nextCursor]).toEqual([3, 'string']);
    expect(facets).toEqual({
      status: [
        { value: 'open', count: 2 },
        { value: 'closed', count: 1 },
      ],
      agentId: [
        { value: null, count: 2 },
        { value: 'secret agent', count: 1 },
      ],
      openedAt: [{ value: DAY, count: 3 }],
    });
    const where = { contact: { is: { company: { is: { name: { contains: 'comp' } } } } } };
    expect(await acme.table(tickets).count({ where })).toBe(2);
  });

  it('take the page, its relations and its counts from one snapshot', async () => {
    const { app, acme } = await helpdesk();
    await app.start();
    let isWriting = true;
    const writing = (async () => {
      for (let n = 0; n < 40; n++)
        await acme.table(tickets).count({ token: (await acme.append([ticket(`x${n}`)])).token });
      isWriting = false;
    })();
    const totals = new Set();
    while (isWriting) {
      const { rows, total, facets } = await acme.table(tickets).query({ total: true, facets: ['status', 'contactId'] });
      const sums = Object.values(facets).map((counts) => counts.reduce((sum, { count }) => sum + count, 0));
      expect([total, ...sums]).toEqual([rows.length, rows.length, rows.length]);
      totals.add(total);
      await new Promise(setImmediate);
    }
    await writing;
    expect(totals.size).toBeGreaterThan(2);
  });

  it('are stale while a table that they reach lacks the write', async () => {
    const { app, acme } = await helpdesk();
    await app.pause('comments');
    const { token } = await acme.append([comment('m4')]);
    await app.catchUp({ names: ['tickets'] });
    const reader = acme.table(tickets);
    expect((await reader.query({ token })).stale).toBe(false);
    expect((await reader.query({ token, include: ['comments'] })).stale).toBe(true);
    await expect(reader.count({ token, where: { comments: { none: {} } } })).rejects.toMatchObject({
      code: 'STALE_READ',
    });
  });

  it('follow a related table across its rebuild', async () => {
    const { app, acme } = await helpdesk();
    const read = () => acme.table(tickets).query({ where: { comments: { some: {} } }, include: ['contact'] });
    const before = await read();
    await app.rebuild('comments');
    await app.rebuild('contacts');
    expect(await read()).toEqual(before);
  });

  it('gain relations and rules without a new version', async () => {
    const location = await database.create();
    const plain = await openApp(location, {
      tables: tables.map((each) => redefine(each, { relations: undefined, access: undefined })),
    });
    await plain.tenant('acme').append(history());
    await plain.catchUp();
    const reader = (await openApp(location, { tables }))
      .tenant('acme')
      .as({ id: 'c1', type: 'contact' })
      .table(tickets);
    expect(await reader.count({ where: { comments: { some: {} } } })).toBe(1);
  });

  it('get an index for each hasMany: when it is new, when it is added, and in a rebuild', async () => {
    const indexesOf = async (app: any) => {
      const { db } = engineOf(app);
      return (await db.rows(db.dialect.indexNames, [])).flat().filter((name: any) => /^diascope_g\d+_by/.test(name));
    };
    expect(await indexesOf(await openApp(database, { tables }))).toHaveLength(1);
    const { app: plain, location } = await helpdesk({ tables: [comments] });
    expect(await indexesOf(plain)).toEqual([]);
    const app = await openApp(location, { tables });
    await app.start();
    await expect.poll(() => indexesOf(app)).toHaveLength(1);
    await app.close();
    const added = await indexesOf(plain);
    await (await openApp(location, { tables })).rebuild('comments');
    expect(await indexesOf(plain)).toHaveLength(1);
    expect(await indexesOf(plain)).not.toEqual(added);
  });

  it('run at the limits of a filter, and refuse what is past them', async () => {
    const widest = (count: number) => ({ OR: Array.from({ length: count }, (_, n) => ({ ticketId: `t${n}` })) });
    const chain = (depth: number, core: any) =>
      nest(depth, (inner) => ({ same: { is: { OR: [inner, ...widest(7).OR], status: { ne: 'closed' } } } }), core);
    const linked = redefine(tickets, {
      relations: { same: belongsTo('self', { by: 'ticketId' }) },
      access: () => ({ where: chain(5, widest(950)) }),
    });
    const { acme } = await helpdesk({ tables: [linked] });
    const reader: any = acme.table(linked);
    const negated = (depth: number, core: any) => nest(depth, (NOT) => ({ NOT, subject: { contains: '' } }), core);
    expect(await reader.count({ where: widest(1000) })).toBe(3);
    expect(await reader.count({ where: negated(16, { ticketId: 't1' }) })).toBe(1);
    const bound: any = acme.as({ id: 'u1', type: 'user' }).table(linked);
    expect(await bound.count({ where: negated(4, chain(5, widest(900))) })).toBe(2);

    const circle: any = {};
    circle.NOT = circle;
    const cases: [unknown, string][] = [
      [{ where: widest(1001) }, 'more than 1000 conditions'],
      [{ where: { AND: Array(1e6).fill({}) } }, 'more than 1000 conditions'],
      [{ where: negated(17, {}) }, 'more than 16 deep'],
      [{ where: circle }, 'more than 16 deep'],
      [{ where: chain(6, {}) }, 'more than 5 relations in a row'],
      [{ where: { OR: Array(21).fill({ same: null }) } }, 'more than 20 relations'],
      [{ where: { OR: Array(11).fill({ subject: { notIn: Array(10_000).fill('') } }) } }, 'more than 100000 values'],
      [{ where: { subject: { contains: 'x'.repeat(1001) } } }, 'at most 1000 characters'],
      [{ where: { OR: [{ subject: undefined }] } }, 'where.OR[0].subject needs a value'],
      [{ where: { OR: { status: 'open' } } }, 'where.OR must be an array'],
      [{ where: { NOT: [{}] } }, 'where.NOT must be an object'],
      [{ where: { same: { some: {} } } }, 'any of is, isNot'],
      [{ where: { same: { is: undefined } } }, 'where.same.is must be an object'],
      [{ where: { openedAt: { contains: '1' } } }, 'needs a text column'],
      [{ where: { subject: { startsWith: '\0' } } }, 'U+0000'],
      [{ include: ['subject'] }, 'not a relation'],
      [{ include: 'same' }, 'include must be an array'],
      [{ facets: ['same'] }, 'not a column'],
      [{ total: 'yes' }, 'total must be true or false'],
    ];
    for (const [options, message] of cases)
      await expect(reader.query(options)).rejects.toMatchObject({
        code: 'INVALID_QUERY',
        message: expect.stringContaining(message),
      });
  });

  it('bound what a page includes, and the values of a facet', async () => {
    const { app, acme } = await helpdesk();
    const body = 'x'.repeat(900_000);
    for (let n = 0; n < 20; n++) await acme.append([comment(`wide${n}`, { ticketId: n < 19 ? 't2' : 't1', body })]);
    await acme.append(Array.from({ length: 120 }, (_, n) => ticket(`x${n}`, { subject: `s${n}` })));
    await app.catchUp();
    const reader = acme.table(tickets);
    expect((await reader.query({ include: ['comments'], limit: 1 })).rows[0]!.comments).toHaveLength(3);
    await expect(reader.query({ include: ['comments'] })).rejects.toThrow('Lower `limit`, or query comments itself');
    await expect(acme.table(comments).query({ facets: ['body'], limit: 1 })).rejects.toThrow('the limit for a facet');
    const { facets, total } = await reader.query({ facets: ['subject'], total: true });
    expect([facets.subject.length, total]).toEqual([100, 123]);
  });

  it('filter a table in another store too', async () => {
    const stored = redefine(tickets, { store: 'memory', relations: undefined, access: undefined });
    const { acme } = await helpdesk({ tables: [stored], stores: { memory: memoryStore() } });
    const reader: any = acme.table(stored);
    expect(
      await reader.count({ where: { OR: [{ subject: { startsWith: 'Re:' } }, { NOT: { agentId: null } }] } }),
    ).toBe(2);
    await expect(reader.query({ total: true })).rejects.toThrow('lives in a store');
  });
});

describe('a definition', () => {
  it('is refused with relations or a rule that cannot work', async () => {
    const cases: [object, string][] = [
      [{ access: true }, '`access` must be a function'],
      [{ relations: { contact: belongsTo(contacts, { by: 'nobody' }) } }, '"nobody", which is not a column'],
      [{ relations: { OR: hasMany(comments, { by: 'ticketId' }) } }, 'other than AND, OR and NOT'],
      [{ store: 'memory', relations: undefined }, 'in a store cannot have `access`'],
      [{ store: 'memory', access: undefined }, 'in a store cannot have `relations`'],
      [{ key: { ticketId: column.integer() } }, 'must have the type of the key column'],
    ];
    for (const [more, message] of cases) expect(() => redefine(tickets, more)).toThrow(message);
    await expect(open({ database: ':memory:', tables: tables.filter((each) => each !== companies) })).rejects.toThrow(
      'contacts has a relation to version 1 of companies',
    );
  });
});
