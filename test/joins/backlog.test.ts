import { expect, it, onTestFinished, vi } from 'vitest';
import { engineOf } from '../../src/app.js';
import { belongsTo, column, defineJoin, defineRollup } from '../../src/index.js';
import { RowDerivation } from '../../src/read-models/tables/derived/row-derivation.js';
import { DerivedWriter } from '../../src/runner/graph/derived.js';
import { statusOf, stored, write } from '../rollups/load.js';
import { eachDatabase } from '../support/databases.js';
import { openApp, rowsOf } from '../tables/taskboard.js';
import { ANN, contact, contacts, inbox, named, ticket, tickets } from './helpdesk.js';

eachDatabase('a join with a backlog', (database) => {
  /** `app` has applied `ANN`. What `apply` is given then goes to the join's backlog. */
  async function behind(...derived: any[]) {
    const target = await database.create();
    const app = await openApp(target, { tables: [contacts, tickets, ...derived] });
    await write(app, ...ANN, contact('c2', 'Bob'));
    await app.catchUp();
    const other = await openApp(target, { tables: [contacts, tickets] });
    const apply = (...events: any[]) => write(other, ...events).then(() => other.catchUp());
    return { app, other, target, apply };
  }

  it('follows a parent that changes back while part of the backlog is left', async () => {
    const { app, apply } = await behind(inbox);
    await apply(ticket(3, 'c1'));
    // These fill more than the first page of the backlog.
    for (const id of Array(24).keys()) await apply(contact(`wide${id}`, 'x'.repeat(400_000)));
    await apply(contact('c1', 'Anne'));
    const { db, runner } = engineOf(app);
    const { generation } = (await statusOf(app, inbox.name))!;
    const step = async (tx: any) =>
      (await DerivedWriter.lock(tx, runner.graph, generation))!.applyBacklog({ limit: 1 });
    await db.transaction(step);
    expect(await stored(app, inbox)).toEqual(named('Ann', 'Ann', 'Anne'));
    await apply(contact('c1', 'Ann'));
    expect(await rowsOf(app, inbox)).toEqual(named('Ann', 'Ann', 'Ann'));
  });

  it.each([
    ['the row', [contact('c3', 'bad'), ticket(1, 'c3')], 1],
    ['a related row', [contact('c1', 'bad')], 2],
  ])('is rebuilt although `row` fails on a change to %s that it has not taken', async (_, events, deadLetters) => {
    for (const { name } of [inbox, contacts]) {
      const { app, apply } = await behind(inbox);
      await apply(...events);
      await app.rebuild(name);
      expect(await statusOf(app, inbox.name)).toMatchObject({ deadLetters });
    }
  });

  it("is swapped without reading other tenants' changes, or more rows than explain its dead letters", async () => {
    const { app, other, apply } = await behind(inbox);
    await other.tenant('other').append(ANN);
    await apply(contact('c3', 'bad'), ticket(3, 'c3'), contact('c1', 'Anne'));
    const { reachedBy } = RowDerivation.prototype;
    const read: unknown[] = [];
    const spy = vi.spyOn(RowDerivation.prototype, 'reachedBy').mockImplementation(async function* (this: any, ...args) {
      for await (const rows of reachedBy.apply(this, args)) {
        read.push(...rows.map((row) => row.slice(0, 2)));
        yield rows;
      }
    });
    onTestFinished(() => spy.mockRestore());
    await app.rebuild(inbox.name);
    expect(await statusOf(app, inbox.name)).toMatchObject({ deadLetters: 1 });
    expect(read).toEqual([['acme', 3]]);
  });

  it('is rebuilt although what reads it fails on such a change', async () => {
    const fussy = defineRollup('desk.fussy', {
      from: inbox,
      key: { name: column.enum(['Ann', 'none']) },
      sums: { tickets: column.integer() },
      row: ({ name }) => ({ name: (name ?? 'none') as 'Ann', tickets: 1 }),
    });
    const { app, apply } = await behind(inbox, fussy);
    await apply(ticket(1, 'c2'));
    await app.rebuild(inbox.name);
    expect(await statusOf(app, fussy.name)).toMatchObject({ deadLetters: 1 });
  });

  it('still refuses a version that fails on rows which the backlog does not reach', async () => {
    const { target, apply } = await behind(inbox);
    await apply(ticket(1, 'c2'), contact('c2', 'Bobby'));
    const next = defineJoin(inbox.name, {
      version: 2,
      from: tickets,
      relations: { contact: belongsTo(contacts, { by: 'contactId' }) },
      columns: { name: column.text().nullable() },
      row: (_, { contact }) => ({ name: contact && JSON.parse(contact.name) }),
    });
    const app = await openApp(target, { tables: [contacts, tickets, next] });
    await expect(app.catchUp()).rejects.toMatchObject({ code: 'REBUILD_REFUSED' });
  });
});
