// Ten times the events, and ten times the rows. A row's events lie far apart, so a small batch would fold nothing.
import { DATABASES } from '../sides/workload.js';

function side(times, eventsPerRow) {
  const workload = (quick) => {
    const events = (quick ? 10_000 : 100_000) * times;
    return { events, keys: eventsPerRow > 1 ? events / eventsPerRow : undefined };
  };
  const diascope = () => import('../sides/diascope.js');
  return {
    prepare: async ({ database, quick }) => (await diascope()).fill(database, workload(quick)),
    async measure({ database, quick }) {
      const { time, residentMegabytes } = await (await diascope()).measureCatchUp(database, workload(quick));
      return { seconds: time, 'MB resident': residentMegabytes };
    },
  };
}

const sides = (eventsPerRow) => ({ Diascope: side(10, eventsPerRow), 'a tenth of both': side(1, eventsPerRow) });

export default Object.entries(DATABASES).flatMap(([database, title]) => [
  {
    name: `Ten times the events and rows, ${title}, five events a row`,
    database,
    sides: sides(5),
    targets: [
      { figure: 'seconds', against: 'a tenth of both', atMost: 13 },
      { figure: 'seconds', against: 'the release', atMost: 0.5 },
      { figure: 'MB resident', atMost: 400 },
    ],
  },
  {
    name: `Ten times the events and rows, ${title}, every event a new row`,
    database,
    sides: sides(1),
    targets: [
      { figure: 'seconds', against: 'a tenth of both', atMost: 12 },
      { figure: 'MB resident', atMost: 300 },
    ],
  },
]);
