// Every event is a new row, which is the harder case for both time and memory.
import { DATABASES } from '../sides/workload.js';

function side(times) {
  const workload = (quick) => ({ events: (quick ? 10_000 : 100_000) * times });
  const diascope = () => import('../sides/diascope.js');
  return {
    prepare: async ({ database, quick }) => (await diascope()).fill(database, workload(quick)),
    async measure({ database, quick }) {
      const { time, residentMegabytes } = await (await diascope()).measureCatchUp(database, workload(quick));
      return { seconds: time, 'MB resident': residentMegabytes };
    },
  };
}

export default Object.entries(DATABASES).map(([database, title]) => ({
  name: `Ten times the events, ${title}`,
  database,
  sides: { Diascope: side(10), 'a tenth of the events': side(1) },
  targets: [
    { figure: 'seconds', against: 'a tenth of the events', atMost: 12 },
    { figure: 'MB resident', atMost: 300 },
  ],
}));
