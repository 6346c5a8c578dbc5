import { DATABASES } from '../sides/workload.js';

const load = () => import('../sides/feeds.js');
const sizeOf = (quick) => (quick ? 40_000 : 200_000);

const side = (name) => ({
  prepare: async ({ database, kind, quick }) => (await load()).fill(database, kind, sizeOf(quick)),
  measure: async ({ database, kind, quick }) => (await load()).deliver(name, database, kind, sizeOf(quick)),
});

export default Object.entries(DATABASES).map(([database, title]) => ({
  name: `Feed, ${title}, webhook in batches of 100`,
  database,
  sides: { Diascope: side('diascope'), 'hand-written loop': side('handWritten') },
  targets: [
    { figure: 'records/s', against: 'hand-written loop', atLeast: 0.7 },
    { figure: 'MB resident', atMost: 300 },
  ],
}));
