// The table's mapper hashes each event 250 times, so the workers' processors are the limit.
function side(workers) {
  const workload = (quick) => ({ events: quick ? 20_000 : 150_000, keys: 5000 });
  return {
    prepare: async ({ database, quick }) => (await import('../sides/workers.js')).fill(database, workload(quick)),
    async measure({ database, quick }) {
      const time = await (await import('../sides/workers.js')).catchUpWith(workers, database, workload(quick));
      return { 'events/s': workload(quick).events / time };
    },
  };
}

export default [
  {
    name: 'Two workers, PostgreSQL, a heavy mapper',
    database: 'postgres',
    sides: { Diascope: side(2), 'one worker': side(1) },
    targets: [{ figure: 'events/s', against: 'one worker', atLeast: 1.6 }],
  },
];
