// One process grows a store from nothing, so its statements were prepared while every table was empty.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { open } from '../../dist/index.js';
import { callRate, percentile, seconds } from '../harness/timing.js';
import { ItemSaved, items } from './diascope.js';
import { appendAll } from './shapes.js';
import { eventAt, TYPE } from './workload.js';

const TENANT = 'large';
const tagged = (value) => [{ types: [TYPE], identifiers: [{ name: 'item', value }] }];
const saved = (n) => ItemSaved(eventAt(n).data, { identifiers: { item: eventAt(n).data.item } });
const other = { type: 'bench.other.v1', payload: '{}' };

/** One event in ten is tagged, and is a row of the table. */
export async function measureStore(database, events, quick) {
  const app = await open({ database, tables: [items] });
  const tenant = app.tenant(TENANT);
  const table = tenant.table(items);
  let next = events / 10;
  let lastCursor;
  const calls = {
    'conditions/s': (n = next++) =>
      tenant.append([saved(n)], { conditions: [{ failIfEventsMatch: tagged(eventAt(n).data.item) }] }),
    'tag reads/s': async (n) => (await tenant.read({ query: tagged(eventAt(n).data.item) })).events.length,
    'gets/s': async (n) => Number((await table.get({ item: eventAt(n).data.item })) !== undefined),
    'last pages/s': async () => (await table.query({ limit: 50, cursor: lastCursor })).rows.length / 50,
  };
  for (let n = 0; n < 10; n++) for (const name of ['tag reads/s', 'gets/s', 'last pages/s']) await calls[name](n);
  for (let n = 0; n < 10; n++) await calls['conditions/s']();

  await appendAll(app, events, (n) => [TENANT, n % 10 ? other : saved(n / 10)]);
  await app.catchUp();
  const { rows } = await table.query({ orderBy: { item: 'desc' }, limit: 51 });
  lastCursor = (await table.query({ where: { item: { gte: rows.at(-1).item } }, limit: 1 })).nextCursor;

  const figures = {};
  for (const [name, call] of Object.entries(calls)) {
    const checked = async (n) => assert.equal(await call((n * 7919) % (events / 10)), 1, name);
    figures[name] = (await callRate(name === 'conditions/s' ? () => call() : checked, { quick })).perSecond;
  }
  await app.close();
  return figures;
}

/** The time from an append to its row, while the table is being rebuilt or while nothing else happens. */
export async function measureLiveTraffic(database, { events, rebuilding }) {
  const app = await open({ database, tables: [items] });
  await appendAll(app, events, (n) => [TENANT, ItemSaved(eventAt(n).data)]);
  await app.catchUp();
  await app.start();
  const tenant = app.tenant(TENANT);
  let done = false;
  const background = (rebuilding ? app.rebuild(items.name) : sleep(1500)).finally(() => {
    done = true;
  });
  const delays = [];
  for (let n = events; !done; n++) {
    const time = await seconds(async () => {
      const { token } = await tenant.append([ItemSaved(eventAt(n).data)]);
      assert.ok(await tenant.table(items).get({ item: eventAt(n).data.item }, { token, waitMs: 60_000 }));
    });
    delays.push(time * 1000);
    await sleep(2);
  }
  await background;
  assert.equal(await tenant.table(items).count(), events + delays.length);
  await app.close();
  return { 'ms at p50': percentile(delays, 0.5), 'ms at p99': percentile(delays, 0.99) };
}

export async function measureIdle(database, quick) {
  const app = await open({ database, tables: [items] });
  await app.start();
  await sleep(1000);
  const before = process.cpuUsage();
  const time = await seconds(() => sleep(quick ? 1000 : 4000));
  const { user, system } = process.cpuUsage(before);
  await app.close();
  return { '% of a core': (user + system) / 1e4 / time };
}
