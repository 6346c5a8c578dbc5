import { setTimeout as sleep } from 'node:timers/promises';
import { percentile, seconds } from '../harness/timing.js';
import { eventAt } from '../sides/workload.js';

function side(tables) {
  return async ({ database, quick }) => {
    const follower = await (await import('../sides/diascope.js')).openFollower(database, tables);
    const [warmUp, samples] = quick ? [30, 100] : [200, 1000];
    const delays = [];
    for (let n = 0; n < warmUp + samples; n++) {
      // Uneven pauses, so that a write finds the follower now busy and now idle.
      await sleep((n * 7) % 10);
      const time = await seconds(() => follower.appendAndAwait(eventAt(n, 100).data));
      if (n >= warmUp) delays.push(time * 1000);
    }
    return { 'ms at p50': percentile(delays, 0.5), 'ms at p99': percentile(delays, 0.99) };
  };
}

export default [
  {
    name: 'Latency, PostgreSQL, from append to reading its row',
    database: 'postgres',
    sides: { Diascope: side(1) },
    targets: [
      { figure: 'ms at p50', against: 'the release', atMost: 0.6 },
      { figure: 'ms at p99', against: 'the release' },
    ],
  },
  {
    name: 'Latency, PostgreSQL, when 20 tables take the event',
    database: 'postgres',
    sides: { Diascope: side(20), 'one table': side(1) },
    targets: [
      { figure: 'ms at p50', against: 'one table', atMost: 1.5 },
      { figure: 'ms at p50', against: 'the release' },
    ],
  },
];
