// What the suite's own processes share. They get their settings in CHAOS, and report in lines of JSON.
import { setTimeout as sleep } from 'node:timers/promises';
import { open } from 'diascope';
import { models, released, tickView } from './models.js';

export const settings = JSON.parse(process.env.CHAOS);
export const report = (message) => console.log(JSON.stringify(message));

/** Repeats `work` through an outage. Any other failure ends the process, and so fails the run. */
export async function persist(work, onOutage) {
  for (; ; await sleep(50)) {
    try {
      return await work();
    } catch (error) {
      if (!isOutage(error)) throw error;
      onOutage?.();
    }
  }
}

/** The last two ask the caller to try again, after Redis or the database has lost writes. */
const PASSING = ['DATABASE_UNAVAILABLE', 'STORE_UNAVAILABLE', 'STORE_LOST_WRITES', 'PROJECTION_CURSOR_UNAVAILABLE'];

/** Only the table in Redis may be not ready, which it is while it is filled again. */
const isOutage = (error) =>
  PASSING.includes(error?.code) ||
  (error?.code === 'TABLE_NOT_READY' && error.message.includes('latest')) ||
  (error?.cause && isOutage(error.cause));

export const tables = [...models.tables, ...(settings.readsReleased ? [released] : [])];
export const app = await persist(() =>
  open({ ...models, tables, database: settings.database, leaseMs: settings.leaseMs }),
);

export async function viewOf(tenantId, options) {
  return (await app.project({ view: tickView, scope: { tenantId }, actor: { id: 'u', type: 'user' }, ...options }))
    .state;
}
