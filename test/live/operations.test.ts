import { join } from 'node:path';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { z } from 'zod';
import {
  column,
  defineConsumer,
  defineEvent,
  defineRollup,
  defineTable,
  delta,
  fullState,
  group,
  lookup,
  maximum,
  monotonicUpsert,
  patch,
  tombstone,
} from '../../src/index.js';
import { PARTITIONS, partitionOf } from '../../src/runner/checkpoints.js';
import { eachDatabase } from '../support/databases.js';
import { scratchDirectory } from '../support/scratch-directory.js';
import { CardSaved, card, cards, follow, ListSaved, lists, liveOf, openCards, owned, settle } from './cards.js';

function titlesOf(version: number, owns: any, valuesOf: any) {
  const on = [fullState(CardSaved, valuesOf)] as any;
  const groups = { card: group({ version: 'log', owns, on }) };
  return defineTable('cards', { version, key: { cardId: column.text() }, groups }) as any;
}

eachDatabase('a watch', (database) => {
  it('works out the changes of another version, before and after the swap', async () => {
    const location = await database.create();
    const [text, integer] = [column.text(), column.integer()];
    const first = titlesOf(1, { title: text, day: integer }, ({ title, day }: any) => ({ title, day }));
    const second = titlesOf(2, { day: integer, note: text.nullable(), title: text }, ({ title, day }: any) => ({
      day,
      note: 'new',
      title: title.toUpperCase(),
    }));
    const old = await openCards(location, { tables: [first] });
    await old.write(card('a'));
    const next = await openCards(location, { tables: [second] });
    const options = { where: { day: 1 } };
    const [oldWatch, newWatch] = [follow(old.acme.table(first), options), follow(next.acme.table(second), options)];
    async function changeWithoutQueries(writer: typeof old, cardId: string, ...titles: string[]) {
      await Promise.all([settle(old.app), settle(next.app)]);
      const counts = () => [old, next].map(({ app }) => liveOf(app).queryCount);
      const before = counts();
      await writer.write(card(cardId), card(`${cardId} later`, { day: 2 }));
      await Promise.all([oldWatch.shows(...titles), newWatch.shows(...titles)]);
      await oldWatch.last().toStrictEqual(await old.acme.table(first).query(options));
      await newWatch.last().toStrictEqual(await next.acme.table(second).query(options));
      expect(counts()).toEqual(before);
    }
    await changeWithoutQueries(old, 'b', 'a', 'b');
    await next.app.migrate();
    await Promise.all([oldWatch.shows('A', 'B'), newWatch.shows('A', 'B')]);
    await changeWithoutQueries(next, 'c', 'A', 'B', 'C');
  });

  it('ends at the swap to a version that it cannot read', async () => {
    const location = await database.create();
    const first = titlesOf(1, { title: column.text() }, ({ title }: any) => ({ title }));
    const second = titlesOf(2, { title: column.integer() }, ({ day }: any) => ({ title: day }));
    const old = await openCards(location, { tables: [first] });
    await old.write(card('a'));
    const watch = follow(old.acme.table(first));
    await settle(old.app);
    const next = await openCards(location, { tables: [second] });
    await next.app.migrate();
    await next.write(card('b'));
    expect(await watch.ended).toMatchObject({ code: 'DEFINITION_OUTDATED' });
    expect(watch.results).toHaveLength(1);
  });

  it('follows a restore, a paused join and a rebuild of its inputs in another process', async () => {
    const location = await database.create();
    const [{ app, write }, reader] = [await openCards(location), await openCards(location)];
    const file = join(scratchDirectory(), 'backup');
    await write(card('a'), ListSaved({ listId: 'l1', owner: 'ann' }));
    await app.backup(file);
    await write(card('b'));
    const joined = follow(reader.acme.table(owned), { where: { owner: 'ann' } });
    const searched = follow(reader.acme.table(cards), { search: 'ann' });
    await Promise.all([joined.shows('a', 'b'), searched.shows('a', 'b')]);

    await app.reset();
    await app.restore(file);
    await app.catchUp();
    await Promise.all([joined.shows('a'), searched.shows('a')]);

    await app.pause(owned.name);
    await write(card('c'));
    await Promise.all([joined.shows('a'), searched.shows('a', 'c')]);
    await app.resume(owned.name);
    await app.catchUp();
    await joined.shows('a', 'c');

    await app.rebuild(lists.name);
    await write(ListSaved({ listId: 'l1', owner: 'bob' }));
    await Promise.all([joined.shows(), searched.shows()]);
  }, 60_000);

  it('shows a parked event once it is retried', async () => {
    let isBroken = true;
    const table = titlesOf(1, { title: column.text() }, ({ title }: any) => {
      if (isBroken && title === 'bad') throw new Error('It is broken');
      return { title };
    });
    const { app, acme, write } = await openCards(await database.create(), { tables: [table] });
    const { token } = await write(card('a'), card('bad'));
    const watch = follow(acme.table(table), { token });
    await watch.last().toMatchObject({ rows: [{ title: 'a' }], stale: true });
    await settle(app);
    isBroken = false;
    expect(await app.deadLetters.retry('cards', { all: true })).toMatchObject({ applied: 1 });
    await watch.last().toMatchObject({ rows: [{ title: 'a' }, { title: 'bad' }], stale: false });
  });

  it('costs no query when a tenant in its partition changes more rows than can be passed on', async () => {
    const { app, acme, write } = await openCards(await database.create());
    const names = Array.from({ length: 200 }, (_, n) => `heavy ${n}`);
    const heavy = app.tenant(names.find((name) => partitionOf(name, PARTITIONS) === partitionOf('acme', PARTITIONS))!);
    const watch = follow(acme.table(cards));
    await settle(app);
    const { queryCount } = liveOf(app);
    await heavy.append(Array.from({ length: 600 }, (_, n) => card(`c${n}`)));
    await write(card('a'));
    await watch.shows('a');
    expect(liveOf(app).queryCount).toBe(queryCount);
  });

  it('works out the rows of every kind of rule and column as a query reads them', async () => {
    const [Saved, Patched, Counted, Named, Deleted] = ['saved', 'patched', 'counted', 'named', 'deleted'].map((type) =>
      defineEvent(type, z.object({ id: z.int(), n: z.int(), parent: z.int() })),
    ) as any[];
    const values = ({ n }: any) => ({
      parent: n % 3,
      isEven: n % 2 === 0,
      ratio: n / 3,
      price: String(n / 4),
      state: n % 2 ? 'open' : 'closed',
      uuid: `ABCDEF0${n}-0000-0000-0000-000000000000`,
      extra: n ? { z: [n], a: null } : null,
    });
    const owns = {
      parent: column.integer(),
      isEven: column.boolean(),
      ratio: column.real(),
      price: column.decimal({ scale: 2 }),
      state: column.enum(['open', 'closed']),
      uuid: column.uuid(),
      extra: column.json().nullable(),
    };
    const define: any = { defineTable, defineRollup, defineConsumer, group, lookup };
    const things = define.defineTable('things', {
      key: { id: column.integer() },
      groups: {
        thing: define.group({
          version: 'log',
          owns,
          on: [fullState(Saved, values), patch(Patched, ({ n }: any) => ({ ratio: -n })), tombstone(Deleted)],
        }),
        sum: define.group({ owns: { sum: column.decimal() }, on: [delta(Counted, ({ n }: any) => ({ sum: n / 2 }))] }),
        top: define.group({ owns: { top: column.integer() }, on: [maximum(Counted, ({ n }: any) => ({ top: n }))] }),
        parent: define.lookup({
          by: 'parent',
          version: 'log',
          owns: { name: column.text() },
          on: [fullState(Named, ({ n }: any) => ({ name: `name ${n}` }))],
        }),
      },
    });
    const totals = define.defineRollup('totals', {
      from: things,
      key: { state: column.text() },
      sums: { price: column.decimal({ scale: 2 }), tops: column.integer().nullable() },
      minimums: { least: column.real() },
      means: { mean: column.real() },
      distinct: { parents: column.integer() },
      row: ({ state, price, top, ratio, parent }: any) => ({
        state,
        price,
        tops: top,
        least: ratio,
        mean: top,
        parents: parent,
      }),
    });
    const consumed = define.defineConsumer('consumed', {
      key: { id: column.integer() },
      groups: { thing: { owns } },
      anchor: 'thing',
      on: (handle: any) => [
        handle(Saved, (data: any, unit: any) => {
          monotonicUpsert(unit, 'thing', { key: { id: data.id }, version: data.n + 1, values: values(data) } as never);
        }),
      ],
    });
    const tables = [things, totals, consumed];
    const { app, acme, write } = await openCards(await database.create(), { tables });
    const event = fc
      .tuple(fc.constantFrom(Saved, Saved, Patched, Counted, Named, Deleted), fc.nat(4), fc.nat(9))
      .map(([type, id, n]) => type({ id, n, parent: id }));
    await write(Saved({ id: 9, n: 0, parent: 0 }));
    const watches = tables.map((table) => follow(acme.table(table)));
    for (const { name } of tables) await settle(app, name);
    const { queryCount } = liveOf(app);
    for (const each of fc.sample(event, { seed: 18, numRuns: 60, unbiased: true })) {
      await write(each);
      for (const [index, table] of tables.entries())
        await watches[index]!.last().toStrictEqual(await acme.table(table).query());
    }
    expect(liveOf(app).queryCount).toBe(queryCount);
  }, 60_000);
});
