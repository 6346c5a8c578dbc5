// Writes each of its lanes in order, one write at a time, until its input ends. A lane goes on only after its report.
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { app, persist, report, settings } from './client.js';
import { EVENTS } from './models.js';
import { writeOf } from './workload.js';

const { seed, lanes, pauseMs, database } = settings;
const input = process.stdin.resume();
const pool = new pg.Pool({ connectionString: database }).on('error', () => {});
pool.on('connect', (client) => client.on('error', () => {}));

async function throughOutbox(tenant, events) {
  let client;
  try {
    client = await pool.connect();
    await client.query('begin');
    const result = await tenant.append(events, { transaction: client });
    await client.query('commit');
    client.release();
    return result;
  } catch (cause) {
    client?.release(true);
    throw Object.assign(new Error("The writer's own transaction failed", { cause }), { code: 'DATABASE_UNAVAILABLE' });
  }
}

async function write(lane, n) {
  const planned = writeOf(seed, lane, n);
  const tenant = app.tenant(planned.tenant);
  const events = planned.events.map(({ id, type, data }) => EVENTS.find((each) => each.type === type)(data, { id }));
  const send = () =>
    persist(
      () => (lane.startsWith('outbox') ? throughOutbox(tenant, events) : tenant.append(events)),
      () => report({ refused: true }),
    );
  const first = await send();
  const { token } = planned.isSentTwice ? await send() : first;
  report({ acknowledged: { lane, n, token, sequence: first.events?.[0].sequence } });
}

await Promise.all(
  Object.entries(lanes).map(async ([lane, [next, reached]]) => {
    // What a failover may have lost is repeated without a pause.
    for (let n = next; n === next || !input.readableEnded; await sleep(n < reached ? 0 : pauseMs))
      await write(lane, n++);
  }),
);
await Promise.all([app.close(), pool.end()]);
