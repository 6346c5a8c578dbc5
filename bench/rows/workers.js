function side(workers, hashes, events) {
  const workload = (quick) => ({ events: quick ? 20_000 : events, keys: 5000 });
  const load = () => import('../sides/workers.js');
  return {
    prepare: async ({ database, quick }) => (await load()).fill(database, workload(quick)),
    async measure({ database, quick }) {
      const time = await (await load()).catchUpWith(workers, hashes, database, workload(quick));
      return { 'events/s': workload(quick).events / time };
    },
  };
}

const row = (mapper, hashes, events, atLeast) => ({
  name: `Two workers, PostgreSQL, ${mapper}`,
  database: 'postgres',
  sides: { Diascope: side(2, hashes, events), 'one worker': side(1, hashes, events) },
  targets: [{ figure: 'events/s', against: 'one worker', atLeast }],
});

// With 250 hashes an event, the workers' processors are the limit. With none, both workers wait for one database.
export default [row('a heavy mapper', 250, 100_000, 1.6), row('an ordinary mapper', 0, 400_000)];
