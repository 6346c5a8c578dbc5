// What documents cost, against the same work without them.
import assert from 'node:assert/strict';
import { z } from 'zod';
import { callRate, seconds } from '../harness/timing.js';
import { DATABASES, eventAt, TENANTS } from '../sides/workload.js';

const KEYS = 5000;

async function load(mode) {
  const { defineDocument, defineProjector, evolve, open } = await import('../../dist/index.js');
  const { ItemSaved, fill, measureCatchUp } = await import('../sides/diascope.js');
  const Item = defineDocument('item', z.object({ title: z.string(), saves: z.int() }));
  const apply = (item, { title }) => ({ title, saves: (item?.saves ?? 0) + 1 });
  const on = [evolve(ItemSaved, Item, { id: (e) => e.item, apply })];
  const projectors = mode ? [defineProjector('bench.documents', { mode, on })] : [];
  return { ItemSaved, Item, fill, measureCatchUp, open: (database) => open({ database, projectors }) };
}

async function countSaves(app, Item, events) {
  const keys = new Map();
  for (let n = 0; n < events; n++) keys.set(eventAt(n, KEYS).data.item, eventAt(n, KEYS).tenant);
  let saves = 0;
  for (const [item, tenant] of keys) saves += (await app.tenant(tenant).documents.get(Item, item)).data.saves;
  return saves;
}

const appending =
  ({ mode, withDocument }) =>
  async ({ database, quick }) => {
    const { open, ItemSaved, Item } = await load(mode);
    const app = await open(database);
    const append = (n) => {
      const { tenant, data } = eventAt(n, KEYS);
      const documents = withDocument && { create: [{ type: 'receipt', id: `${n}`, payload: data.title }] };
      return app.tenant(tenant).append([ItemSaved(data)], { documents });
    };
    const { perSecond, calls } = await callRate(append, { callers: 32, quick });
    assert.equal((await app.status()).head, calls);
    if (mode) assert.equal(await countSaves(app, Item, calls), calls);
    if (withDocument) {
      const counts = await Promise.all(TENANTS.map((tenant) => app.tenant(tenant).documents.deleteAll()));
      assert.equal(
        counts.reduce((sum, count) => sum + count),
        calls,
      );
    }
    await app.close();
    return { 'writes/s': perSecond };
  };

const workload = (quick) => ({ events: quick ? 20_000 : 200_000, keys: KEYS });

const catchingUp = (time) => ({
  prepare: async ({ database, quick }) => (await load()).fill(database, workload(quick)),
  measure: async ({ database, quick }) => ({
    'events/s': workload(quick).events / (await time(database, workload(quick))),
  }),
});

async function timeProjector(database, { events }) {
  const { open, Item } = await load('eventual');
  const app = await open(database);
  const time = await seconds(() => app.catchUp());
  assert.equal(await countSaves(app, Item, events), events);
  await app.close();
  return time;
}

const timeTable = async (database, work) => (await (await load()).measureCatchUp(database, work)).time;

export default Object.entries(DATABASES).flatMap(([database, title]) => [
  ...Object.entries({ 'a document': { withDocument: true }, 'an atomic projector': { mode: 'atomic' } }).map(
    ([name, options]) => ({
      name: `Documents, ${title}, 32 writers with ${name}`,
      database,
      sides: { Diascope: appending(options), 'events alone': appending({}) },
      targets: [{ figure: 'writes/s', against: 'events alone', atLeast: 0.4 }],
    }),
  ),
  {
    name: `Documents, ${title}, an eventual projector catching up`,
    database,
    sides: { Diascope: catchingUp(timeProjector), 'a table': catchingUp(timeTable) },
    targets: [{ figure: 'events/s', against: 'a table', atLeast: 0.4 }],
  },
]);
