// Tables and logs of unusual shapes. Each is timed beside the usual shape, to show that cost follows the job.
import assert from 'node:assert/strict';
import { z } from 'zod';
import { column, defineEvent, defineTable, delta, fullState, group, lookup, open } from '../../dist/index.js';
import { seconds } from '../harness/timing.js';

/** Appends `eventAt(0)` to `eventAt(count - 1)`, each as `[tenant, event]`, in an order that mixes the tenants. */
export async function appendAll(app, count, eventAt) {
  for (let start = 0; start < count; start += 5000) {
    const writes = new Map();
    for (let n = start; n < Math.min(start + 5000, count); n++) {
      const [tenant, event] = eventAt(n);
      if (!writes.has(tenant)) writes.set(tenant, []);
      writes.get(tenant).push(event);
    }
    await Promise.all([...writes].map(([tenant, events]) => app.tenant(tenant).append(events)));
  }
}

async function rowsOf(reader, cursor) {
  const { rows, nextCursor } = await reader.query({ limit: 500, cursor });
  return nextCursor ? [...rows, ...(await rowsOf(reader, nextCursor))] : rows;
}

/** `every` makes only one event in so many a wanted one. `padding` is text that no table keeps. */
export function catchingUp({ events, keys = 5000, columns = 3, tenants = 20, tables = 1, padding = 0, every = 1 }) {
  const names = Array.from({ length: columns }, (_, index) => `c${index}`);
  const perColumn = (make) => Object.fromEntries(names.map((name) => [name, make()]));
  const Saved = defineEvent(
    'shape.saved.v1',
    z.object({ id: z.int(), version: z.int(), padding: z.string(), ...perColumn(z.string) }),
  );
  const map = new Function('e', `return { ${names.map((name) => `${name}: e.${name}`)} };`);
  const defined = Array.from({ length: tables }, (_, index) =>
    defineTable(`shape${index}`, {
      key: { id: column.integer() },
      groups: { all: group({ version: 'version', owns: perColumn(column.text), on: [fullState(Saved, map)] }) },
    }),
  );
  const countOf = (quick) => (quick ? events / 10 : events);
  const idOf = (n) => Math.floor(n / every) % keys;
  const tenantOf = (n) => `t${idOf(n) % tenants}`;
  return {
    async prepare({ database, quick }) {
      const app = await open({ database });
      const other = { type: 'shape.other.v1', payload: '{"of":"no interest to any table"}' };
      const saved = (n) =>
        Saved({ id: idOf(n), version: n, padding: 'x'.repeat(padding), ...perColumn(() => `value ${n}`) });
      await appendAll(app, countOf(quick), (n) => [tenantOf(n), (n + 1) % every ? other : saved(n)]);
      await app.close();
    },
    async measure({ database, quick }) {
      const app = await open({ database, tables: defined });
      const time = await seconds(() => app.catchUp());
      const residentMegabytes = (process.resourceUsage().maxRSS * 1024) / 1e6;
      const newest = new Map();
      for (let n = every - 1; n < countOf(quick); n += every) newest.set(idOf(n), n);
      const expected = new Map([...newest].map(([id, n]) => [id, [tenantOf(n), ...names.map(() => `value ${n}`)]]));
      for (const table of defined) {
        const found = new Map();
        for (const tenant of new Set([...newest.values()].map(tenantOf)))
          for (const row of await rowsOf(app.tenant(tenant).table(table)))
            found.set(row.id, [tenant, ...names.map((name) => row[name])]);
        assert.deepEqual(found, expected);
      }
      await app.close();
      return { 'events/s': countOf(quick) / time, 'MB resident': residentMegabytes };
    },
  };
}

const Child = defineEvent('shape.child.v1', z.object({ id: z.int(), parentId: z.int() }));
const Parent = defineEvent('shape.parent.v1', z.object({ parentId: z.int(), name: z.string() }));
const family = defineTable('family', {
  key: { id: column.integer() },
  groups: {
    child: group({
      version: 'log',
      owns: { parentId: column.integer() },
      on: [fullState(Child, (e) => ({ parentId: e.parentId }))],
    }),
    saves: group({ owns: { saves: column.integer() }, on: [delta(Child, () => ({ saves: 1 }))] }),
    parent: lookup({
      by: 'parentId',
      version: 'log',
      owns: { name: column.text() },
      on: [fullState(Parent, (e) => ({ name: e.name }))],
    }),
  },
});

/** Renames every parent of 100,000 rows. */
export function renaming(parents) {
  return async ({ database, quick }) => {
    const rows = quick ? 10_000 : 100_000;
    const app = await open({ database, tables: [family] });
    await appendAll(app, rows, (id) => ['t', Child({ id, parentId: id % parents })]);
    await app.catchUp();
    await appendAll(app, parents, (parentId) => ['t', Parent({ parentId, name: 'renamed' })]);
    const time = await seconds(() => app.catchUp());
    assert.equal(
      await app
        .tenant('t')
        .table(family)
        .count({ where: { name: 'renamed', saves: 1 } }),
      rows,
    );
    await app.close();
    return { 'rows/s': rows / time };
  };
}

/** Appends 200 events one by one, each once all the subscribers have had the one before. */
export function subscribing(subscribers) {
  return async ({ database, quick }) => {
    const app = await open({ database });
    const tenant = app.tenant('t');
    const streams = Array.from({ length: subscribers }, () => tenant.subscribe());
    const deliver = async (payload) => {
      const received = Promise.all(streams.map((stream) => stream.next()));
      await tenant.append([{ type: 'shape.other.v1', payload }]);
      for (const { value } of await received) assert.equal(value.payload, payload);
    };
    await deliver('first');
    const count = quick ? 20 : 200;
    const time = await seconds(async () => {
      for (let n = 0; n < count; n++) await deliver(String(n));
    });
    await app.close();
    return { 'deliveries/s': (count * subscribers) / time };
  };
}
