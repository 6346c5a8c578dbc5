import { DATABASES } from '../sides/workload.js';

const load = () => import('../sides/large-store.js');

function store(events) {
  return async ({ database, quick }) =>
    (await load()).measureStore(database, quick ? Math.min(events, 100_000) : events, quick);
}

function traffic(rebuilding) {
  return async ({ database, quick }) =>
    (await load()).measureLiveTraffic(database, { events: quick ? 20_000 : 200_000, rebuilding });
}

export default Object.entries(DATABASES).flatMap(([database, title]) => [
  {
    name: `Large store, ${title}, 10 million events`,
    database,
    sides: { Diascope: store(10_000_000), '10,000 events': store(10_000) },
    targets: ['conditions/s', 'tag reads/s', 'gets/s', 'last pages/s'].map((figure) => ({
      figure,
      against: '10,000 events',
    })),
  },
  {
    name: `Live traffic, ${title}, beside a rebuild`,
    database,
    sides: { Diascope: traffic(true), 'with no rebuild': traffic(false) },
    targets: ['ms at p50', 'ms at p99'].map((figure) => ({ figure, against: 'with no rebuild' })),
  },
  {
    name: `Idle worker, ${title}`,
    database,
    sides: { Diascope: async ({ database, quick }) => (await load()).measureIdle(database, quick) },
    targets: [{ figure: '% of a core' }],
  },
]);
