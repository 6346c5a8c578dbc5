// One tenant whose every event names a person. One of them has ten events, which are in ten rows.
import assert from 'node:assert/strict';
import { defineEvent, open } from '../../dist/index.js';
import { seconds } from '../harness/timing.js';
import { ItemSaved, itemsTable } from './diascope.js';
import { eventAt, TYPE } from './workload.js';

/** With `derives`, the event's definition names the person. Otherwise each append does. */
function workloadOf({ quick, keys = 5000, search, derives }) {
  const events = quick ? 100_000 : 1_000_000;
  const identifiers = ({ version }) => ({ person: String((version - 1) % (events / 10)) });
  const event = derives ? defineEvent(TYPE, ItemSaved.schema, { identifiers }) : ItemSaved;
  return {
    events,
    identifiers,
    items: itemsTable('bench.items', event, search && { search }),
    dataAt: (n) => eventAt(n, keys).data,
    toEvent: (data) => event(data, derives ? {} : { identifiers: identifiers(data) }),
  };
}

export async function prepare(context) {
  const { events, items, dataAt, toEvent } = workloadOf(context);
  const app = await open({ database: context.database, tables: [items] });
  for (let start = 0; start < events; start += 2000)
    await app.tenant('acme').append(Array.from({ length: 2000 }, (_, index) => toEvent(dataAt(start + index))));
  await app.catchUp();
  await app.close();
}

export async function erase(context) {
  const { events, items, dataAt, identifiers } = workloadOf(context);
  const app = await open({ database: context.database, tables: [items] });
  const rebuild = await seconds(() => app.rebuild(items.name));
  const data = dataAt(events - 1);
  let receipt;
  const time = await seconds(async () => {
    receipt = await app.tenant('acme').erase({ identifiers: identifiers(data) });
  });
  assert.deepEqual([receipt.events, receipt.complete], [10, true]);
  assert.notEqual((await app.tenant('acme').table(items).get({ item: data.item }))?.title, data.title);
  await app.close();
  return { seconds: time, rebuilds: time / rebuild };
}

export async function explain(context) {
  const { events, items, dataAt } = workloadOf(context);
  const app = await open({ database: context.database, tables: [items] });
  const { item } = dataAt(0);
  let history;
  const time = await seconds(async () => {
    history = await app.tenant('acme').table(items).explain({ item }, { limit: 10_000 });
  });
  let expected = 0;
  for (let n = 0; n < events; n++) if (dataAt(n).item === item) expected++;
  assert.equal(history.steps.length, expected);
  await app.close();
  return { seconds: time };
}
