// One tenant whose every event names a person. One of them has ten events, which are in ten rows.
import assert from 'node:assert/strict';
import { open } from '../../dist/index.js';
import { seconds } from '../harness/timing.js';
import { ItemSaved, items } from './diascope.js';
import { eventAt } from './workload.js';

const KEYS = 5000;
const sizeOf = (quick) => (quick ? 100_000 : 1_000_000);

export async function prepare({ database, quick }) {
  const app = await open({ database, tables: [items] });
  const events = sizeOf(quick);
  for (let start = 0; start < events; start += 2000) {
    const list = Array.from({ length: 2000 }, (_, index) => {
      const person = String((start + index) % (events / 10));
      return ItemSaved(eventAt(start + index, KEYS).data, { identifiers: { person } });
    });
    await app.tenant('acme').append(list);
  }
  await app.catchUp();
  await app.close();
}

export async function erase({ database, quick }) {
  const app = await open({ database, tables: [items] });
  const rebuild = await seconds(() => app.rebuild(items.name));
  let receipt;
  const time = await seconds(async () => {
    receipt = await app.tenant('acme').erase({ identifiers: { person: String(sizeOf(quick) / 10 - 1) } });
  });
  assert.deepEqual([receipt.events, receipt.complete], [10, true]);
  const { data } = eventAt(sizeOf(quick) - 1, KEYS);
  assert.notEqual((await app.tenant('acme').table(items).get({ item: data.item })).title, data.title);
  await app.close();
  return { seconds: time, rebuilds: time / rebuild };
}

export async function explain({ database, quick }) {
  const app = await open({ database, tables: [items] });
  const { item } = eventAt(0, KEYS).data;
  let history;
  const time = await seconds(async () => {
    history = await app.tenant('acme').table(items).explain({ item }, { limit: 10_000 });
  });
  let expected = 0;
  for (let n = 0; n < sizeOf(quick); n++) if (eventAt(n, KEYS).data.item === item) expected++;
  assert.equal(history.steps.length, expected);
  await app.close();
  return { seconds: time };
}
