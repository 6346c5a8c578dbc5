// Diascope through its public API, with default settings.
import assert from 'node:assert/strict';
import { z } from 'zod';
import { column, defineEvent, defineTable, fullState, group, open } from '../../dist/index.js';
import { seconds } from '../harness/timing.js';
import { checkRows, TENANTS, TYPE, writesOf } from './workload.js';

export const ItemSaved = defineEvent(
  TYPE,
  z.object({ item: z.string(), version: z.int(), title: z.string(), status: z.string(), points: z.int() }),
);

export const itemsTable = (name, event = ItemSaved, options = {}) =>
  defineTable(name, {
    ...options,
    key: { item: column.text() },
    groups: {
      item: group({
        version: 'version',
        owns: { title: column.text(), status: column.text(), points: column.integer() },
        on: [fullState(event, (e) => ({ title: e.title, status: e.status, points: e.points }))],
      }),
    },
  });

export const items = itemsTable('bench.items');

export async function allRows(app) {
  const rows = [];
  for (const tenant of TENANTS) {
    let cursor;
    do {
      const page = await app.tenant(tenant).table(items).query({ limit: 500, cursor });
      for (const row of page.rows) rows.push({ ...row, tenant });
      cursor = page.nextCursor;
    } while (cursor);
  }
  return rows;
}

export async function fill(database, workload) {
  const app = await open({ database });
  for (const { tenant, list } of writesOf(workload))
    await app.tenant(tenant).append(list.map((data) => ItemSaved(data)));
  await app.close();
}

/** The peak of resident memory is read before the rows are checked, which takes more. */
export async function measureCatchUp(database, workload) {
  const app = await open({ database, tables: [items] });
  const time = await seconds(() => app.catchUp());
  const residentMegabytes = (process.resourceUsage().maxRSS * 1024) / 1e6;
  checkRows(await allRows(app), workload);
  await app.close();
  return { time, residentMegabytes };
}

/** From nothing to the swap. The old generation is empty, as the hand-written loop has no old table to drop. */
async function rebuild(database, workload) {
  const app = await open({ database, tables: [items] });
  const time = await seconds(() => app.rebuild(items.name));
  checkRows(await allRows(app), workload);
  await app.close();
  return time;
}

const onEither = {
  fill,
  rebuild,
  catchUp: async (database, workload) => (await measureCatchUp(database, workload)).time,
};
export const projecting = { sqlite: onEither, postgres: onEither };

export async function openWriter(database, { conditional }) {
  const app = await open({ database });
  const tenant = app.tenant(TENANTS[0]);
  return {
    append(stream, list) {
      const events = list.map((data) => ItemSaved(data, { identifiers: { stream: data.item } }));
      if (!conditional) return tenant.append(events);
      const failIfEventsMatch = [{ types: [TYPE], identifiers: [{ name: 'stream', value: stream }] }];
      return tenant.append(events, { conditions: [{ failIfEventsMatch }] });
    },
    async count() {
      let count = 0;
      for await (const _ of tenant.events()) count++;
      return count;
    },
  };
}

/** An event has arrived once its row is committed and has been read back. */
export async function openFollower(database, tableCount = 1) {
  const others = Array.from({ length: tableCount - 1 }, (_, index) => itemsTable(`bench.items${index}`));
  const app = await open({ database, tables: [...others, items] });
  await app.start();
  const tenant = app.tenant(TENANTS[0]);
  return {
    async appendAndAwait(data) {
      const { token } = await tenant.append([ItemSaved(data, { identifiers: { stream: data.item } })]);
      const row = await tenant.table(items).get({ item: data.item }, { token });
      assert.equal(row?.title, data.title);
    },
  };
}
