import { DATABASES } from '../sides/workload.js';

export const MANY = { shape: 'many events a row', keys: 5000 };
export const NEW = { shape: 'every event a new row', keys: undefined };

export function side(file, keys, work = 'catchUp') {
  const workload = (quick) => ({ events: quick ? 50_000 : 400_000, keys });
  const load = async (kind) => (await import(`../sides/${file}.js`)).projecting[kind];
  return {
    prepare: async ({ database, kind, quick }) => (await load(kind)).fill(database, workload(quick)),
    async measure({ database, kind, quick }) {
      const time = await (await load(kind))[work](database, workload(quick));
      return { 'events/s': workload(quick).events / time };
    },
  };
}

function row(database, { shape, keys }, timesRelease) {
  return {
    name: `Catch-up, ${DATABASES[database]}, ${shape}`,
    database,
    sides: {
      Diascope: side('diascope', keys),
      Emmett: side('emmett', keys),
      'hand-written loop': side('hand-written', keys),
      'a plain loop': side('hand-written', keys, 'plainCatchUp'),
    },
    targets: [
      { figure: 'events/s', against: 'Emmett', atLeast: 2 },
      { figure: 'events/s', against: 'hand-written loop', atLeast: 1 },
      { figure: 'events/s', against: 'a plain loop' },
      { figure: 'events/s', against: 'the release', atLeast: timesRelease },
    ],
  };
}

function threadsRow(database, timesRelease) {
  const workload = (quick) => ({ events: quick ? 300_000 : 3_000_000, keys: MANY.keys, tenants: 1 });
  const catchingUp = (usesThreads) => ({
    prepare: async ({ database, quick }) => (await import('../sides/diascope.js')).fill(database, workload(quick)),
    measure: async ({ database, quick }) =>
      (await import('../sides/threads.js')).catchUp(database, workload(quick), usesThreads),
  });
  return {
    name: `Worker threads, ${DATABASES[database]}, 3 million events of one tenant`,
    database,
    sides: { Diascope: catchingUp(true), 'one thread': catchingUp(false) },
    targets: [
      { figure: 'events/s', against: 'the release', atLeast: timesRelease },
      { figure: 'events/s', against: 'one thread' },
      { figure: 'MB resident', atMost: 400 },
    ],
  };
}

export default [
  row('postgres', MANY, 1.2),
  row('postgres', NEW, 1),
  threadsRow('postgres', 1.5),
  row('sqlite', MANY, 1.4),
  row('sqlite', NEW, 1),
  threadsRow('sqlite', 2),
];
