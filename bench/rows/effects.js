import { DATABASES } from '../sides/workload.js';

const PEER = 'graphile-worker, batching';

const side = (name) => async (context) => (await import('../sides/effects.js')).measure(name, context);

const own = () => import('../sides/effects-at-scale.js');

function backlog(times) {
  const events = (quick) => (quick ? 10_000 : 100_000) * times;
  return {
    prepare: async ({ database, quick }) =>
      (await import('../sides/diascope.js')).fill(database, { events: events(quick) }),
    measure: async ({ database, quick }) => (await own()).measureBacklog(database, events(quick)),
  };
}

const waiting = (count) => ({
  prepare: async ({ database, quick }) => (await own()).addTimers(database, quick ? count / 10 : count),
  measure: async ({ database, quick }) => (await own()).measureIdleTimers(database, quick),
});

export default [
  {
    name: 'Effects with an empty handler, PostgreSQL',
    database: 'postgres',
    sides: { Diascope: side('diascope'), [PEER]: side('graphile') },
    targets: [
      { figure: 'events/s', against: PEER, atLeast: 2 },
      { figure: 'ms at p50', against: PEER, atMost: 1 },
    ],
  },
  ...Object.entries(DATABASES).flatMap(([database, title]) => [
    {
      name: `Effects, ten times the backlog, ${title}`,
      database,
      sides: { Diascope: backlog(10), 'a tenth of the events': backlog(1) },
      targets: [
        { figure: 'seconds', against: 'a tenth of the events', atMost: 13 },
        { figure: 'MB resident', atMost: 400 },
      ],
    },
    {
      name: `A million waiting timers, ${title}`,
      database,
      sides: { Diascope: waiting(1_000_000), 'a hundred': waiting(100) },
      targets: [
        { figure: '% of a core', against: 'a hundred', atMost: 1.5 },
        { figure: 'ms late', against: 'a hundred' },
        { figure: 'MB resident', atMost: 400 },
      ],
    },
  ]),
];
