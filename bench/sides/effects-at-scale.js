// Effects and timers beside themselves at a smaller size.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import {
  column,
  defineEffect,
  defineEvent,
  defineTable,
  defineTimer,
  fullState,
  group,
  open,
  perform,
} from '../../dist/index.js';
import { median, seconds } from '../harness/timing.js';
import { ItemSaved } from './diascope.js';
import { appendAll } from './shapes.js';
import { TENANTS } from './workload.js';

const residentMegabytes = () => (process.resourceUsage().maxRSS * 1024) / 1e6;

export async function measureBacklog(database, events) {
  let sum = 0;
  const effect = defineEffect('bench', { since: 'start', on: [perform(ItemSaved, ({ version }) => (sum += version))] });
  const app = await open({ database, effects: [effect] });
  const time = await seconds(() => app.catchUp());
  assert.equal(sum, (events * (events + 1)) / 2);
  await app.close();
  return { seconds: time, 'MB resident': residentMegabytes() };
}

const Scheduled = defineEvent('bench.scheduled.v1', z.object({ id: z.int(), dueAt: z.number() }));
const Rang = defineEvent('bench.rang.v1', z.object({ id: z.int() }));
const alarms = defineTable('bench.alarms', {
  key: { id: column.integer() },
  groups: {
    alarm: group({
      version: 'log',
      owns: { dueAt: column.timestamp() },
      on: [fullState(Scheduled, (e) => ({ dueAt: new Date(e.dueAt) }))],
    }),
  },
});
const timer = defineTimer('bench.ring', { from: alarms, at: (row) => row.dueAt, append: ({ id }) => [Rang({ id })] });
const config = { tables: [alarms], timers: [timer] };

export async function addTimers(database, count) {
  const app = await open({ database, ...config });
  const tomorrow = Date.now() + 86_400_000;
  await appendAll(app, count, (id) => [TENANTS[id % TENANTS.length], Scheduled({ id, dueAt: tomorrow + id * 1000 })]);
  await app.catchUp();
  await app.close();
}

/** First the worker's processor time while nothing is due. Then how late a timer fires, which includes the database's search. */
export async function measureIdleTimers(database, quick) {
  const app = await open({ database, ...config });
  await app.start();
  await sleep(2000);
  const before = process.cpuUsage();
  const time = await seconds(() => sleep(quick ? 2000 : 12_000));
  const { user, system } = process.cpuUsage(before);
  const tenant = app.tenant('soon');
  const rings = tenant.subscribe({ query: [{ types: [Rang.type] }] });
  const delays = [];
  for (let id = 0; id < 9; id++) {
    const dueAt = Date.now() + 150;
    await tenant.append([Scheduled({ id, dueAt })]);
    assert.equal((await rings.next()).value.payload, Rang({ id }).payload);
    delays.push(Date.now() - dueAt);
  }
  await app.close();
  return { '% of a core': (user + system) / 1e4 / time, 'ms late': median(delays), 'MB resident': residentMegabytes() };
}
