import { DATABASES } from '../sides/workload.js';

const PEER = 'db-ivm, in memory';
const ordersOf = (quick) => (quick ? 3000 : 15_000);

const tpch = (scale) => ({
  prepare: async ({ database, quick }) => (await import('../sides/tpch.js')).fill(database, scale * ordersOf(quick)),
  measure: async ({ database, quick }) => (await import('../sides/tpch.js')).measure(database, scale * ordersOf(quick)),
});

const timed =
  (work, size) =>
  async ({ database, quick }) => ({
    ms: await (await import('../sides/joins.js'))[work](database, quick ? size / 10 : size),
  });

export default Object.entries(DATABASES).flatMap(([database, label]) => [
  {
    name: `TPC-H queries 1, 3, 5 and 18, ${label}`,
    database,
    sides: {
      diascope: tpch(1),
      [PEER]: async ({ quick }) => (await import('../sides/db-ivm.js')).measure(ordersOf(quick)),
    },
    targets: [
      { figure: 'events/s', against: PEER, atLeast: database === 'sqlite' ? 2 : 1.2 },
      { figure: 'ms for one update', against: PEER, atMost: 0.5 },
      { figure: 'ms with its append' },
    ],
  },
  {
    name: `TPC-H at ten times the size, ${label}`,
    database,
    sides: { diascope: tpch(10), 'a tenth of the events': tpch(1) },
    targets: [
      { figure: 'seconds', against: 'a tenth of the events', atMost: 13 },
      { figure: 'MB resident', atMost: 400 },
    ],
  },
  {
    name: `Join, ${label}, changing a parent`,
    database,
    sides: { '100,000 children': timed('changeParent', 100_000), '10,000': timed('changeParent', 10_000) },
    targets: [{ figure: 'ms', against: '10,000', atMost: 13 }],
  },
  {
    name: `Rollup, ${label}, removing a group's minimum`,
    database,
    sides: { 'a million rows': timed('removeMinimum', 1_000_000), '10,000': timed('removeMinimum', 10_000) },
    targets: [{ figure: 'ms', against: '10,000', atMost: 2 }],
  },
]);
