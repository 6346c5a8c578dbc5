// Waits for the workers, whom it does not help, to apply `events` events. Then it reports all that the store holds.
import { setTimeout as sleep } from 'node:timers/promises';
import { app, persist, report, settings, tables, viewOf } from './client.js';
import { Atomic, alarmAt, Eventual, ticks } from './models.js';
import { ACCOUNTS, TENANTS } from './workload.js';

/** How many events the timer has appended, and the rows whose present time is not among them. */
async function readAlarms() {
  const alarms = { count: 0, unfired: [] };
  for (const id of TENANTS) {
    const fired = new Set();
    for await (const { payload } of app.tenant(id).events({ query: [{ types: ['rang'] }] })) {
      const { lane, at } = JSON.parse(payload);
      fired.add(`${id} ${lane} at ${at}`);
      alarms.count++;
    }
    const times = (await app.tenant(id).table(ticks).query()).rows.map((row) => `${id} ${row.lane} at ${alarmAt(row)}`);
    alarms.unfired.push(...times.filter((time) => !fired.has(time)));
  }
  return alarms;
}

/** The head is the same before and after the alarms are read, so that all is judged at one moment. */
async function isDone() {
  const status = await app.status();
  if (!isSettled(status)) return false;
  const { count, unfired } = await readAlarms();
  return unfired.length === 0 && status.head - count >= settings.events && (await app.status()).head === status.head;
}

const isSettled = ({ head, readModels, feeds, effects, intakes, erasures }) =>
  head >= settings.events &&
  effects.every(({ lag }) => lag === 0) &&
  erasures.length === 0 &&
  intakes.every(({ waiting }) => !waiting) &&
  readModels.every(({ state, lag }) => state === 'building' || state === 'refused' || lag === 0) &&
  feeds.every(({ state, lag }) => state === 'live' && lag === 0);

const deadline = Date.now() + settings.patienceMs;
while (!(await isDone()) && Date.now() < deadline) await sleep(100);

const log = [];
const state = {};
for (const id of TENANTS) {
  const tenant = app.tenant(id);
  for await (const { sequence, id: eventId, type, payload } of tenant.events())
    log.push({ sequence, tenant: id, id: eventId, type, data: JSON.parse(payload) });
  for (const table of tables) {
    for (const row of (await persist(() => tenant.table(table).query({ limit: 500 }))).rows)
      state[`${table.name} ${id} ${row[Object.keys(table.key)[0]]}`] = row;
  }
  for (const document of [Atomic, Eventual]) {
    for (const account of ACCOUNTS)
      state[`${document.type} ${id} ${account}`] = (await tenant.documents.get(document, account))?.data;
  }
  for (const [lane, count] of Object.entries(await viewOf(id))) state[`view ${id} ${lane}`] = { count };
}
const status = await app.status();
const { unfired } = await readAlarms();
report({
  dump: { status, unfired, isSettled: isSettled(status), log: log.sort((a, b) => a.sequence - b.sequence), state },
});
await app.close();
