import { DATABASES } from '../sides/workload.js';

export const MANY = { shape: 'many events a row', keys: 5000 };
export const NEW = { shape: 'every event a new row', keys: undefined };

/** `share` shortens the log of a slow side. Its rate does not rise with the length. */
export function side(file, keys, share = 1, work = 'catchUp') {
  const workload = (quick) => ({ events: (quick ? 50_000 : 400_000) * share, keys });
  const load = async (kind) => (await import(`../sides/${file}.js`)).projecting[kind];
  return {
    prepare: async ({ database, kind, quick }) => (await load(kind)).fill(database, workload(quick)),
    async measure({ database, kind, quick }) {
      const time = await (await load(kind))[work](database, workload(quick));
      return { 'events/s': workload(quick).events / time };
    },
  };
}

function row(database, { shape, keys }, timesEmmett) {
  return {
    name: `Catch-up, ${DATABASES[database]}, ${shape}`,
    database,
    sides: {
      Diascope: side('diascope', keys),
      Emmett: side('emmett', keys, 0.1),
      'hand-written loop': side('hand-written', keys),
    },
    targets: [
      { figure: 'events/s', against: 'Emmett', atLeast: timesEmmett },
      { figure: 'events/s', against: 'hand-written loop', atLeast: 0.7 },
    ],
  };
}

export default [row('postgres', MANY, 25), row('postgres', NEW, 12), row('sqlite', MANY, 40), row('sqlite', NEW)];
