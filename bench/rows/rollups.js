import { DATABASES } from '../sides/workload.js';

const SHAPES = { 'many events a row': 5000, 'every event a new row': undefined };

function side(keys, options) {
  const workload = (quick) => ({ events: quick ? 50_000 : 400_000, keys });
  return {
    prepare: async ({ database, quick }) => (await import('../sides/diascope.js')).fill(database, workload(quick)),
    async measure({ database, quick }) {
      const time = await (await import('../sides/rollups.js')).catchUp(database, workload(quick), options);
      return { 'events/s': workload(quick).events / time };
    },
  };
}

export default Object.entries(DATABASES).flatMap(([database, label]) =>
  Object.entries(SHAPES).map(([shape, keys]) => ({
    name: `Rollup, ${label}, ${shape}`,
    database,
    sides: { 'with a rollup': side(keys, { summed: true }), 'the table alone': side(keys, { summed: false }) },
    targets: [{ figure: 'events/s', against: 'the table alone', atLeast: 0.5 }],
  })),
);
