import { callRate, seconds } from '../harness/timing.js';
import { DATABASES } from '../sides/workload.js';

const open = async (side, kind) => (await import('../sides/views.js'))[side](kind);

function side(name, sizeOf, measure) {
  return {
    prepare: async ({ database, kind, quick }) => (await open(name, kind)).fill(database, sizeOf(quick)),
    async measure({ database, kind, quick }) {
      const size = sizeOf(quick);
      return measure(await (await open(name, kind)).reader(database, size), size, quick);
    },
  };
}

const warm = (name) =>
  side(
    name,
    () => 1000,
    async (read, _, quick) => ({ 'reads/s': (await callRate(() => read(), { quick })).perSecond }),
  );

/** Like for like with Emmett, which has no snapshots: each tenant is read once, so both sides replay its events. */
function firstReads(name) {
  const tenantsOf = (quick) => Array.from({ length: quick ? 20 : 100 }, (_, n) => `tenant-${n}`);
  return {
    prepare: async ({ database, kind, quick }) => (await open(name, kind)).fill(database, 1000, tenantsOf(quick)),
    async measure({ database, kind, quick }) {
      const read = await (await open(name, kind)).reader(database, 1000);
      const time = await seconds(async () => {
        for (const tenant of tenantsOf(quick)) await read(tenant);
      });
      return { 'reads/s': tenantsOf(quick).length / time };
    },
  };
}

const cold = (name) =>
  side(
    name,
    (quick) => (quick ? 50_000 : 400_000),
    async (read, size) => ({
      'events/s': size / (await seconds(read)),
      'MB resident': (process.resourceUsage().maxRSS * 1024) / 1e6,
    }),
  );

export default Object.entries(DATABASES).flatMap(([database, title]) => [
  {
    name: `View, ${title}, current read over 1,000 events, snapshot warm`,
    database,
    sides: { Diascope: warm('diascope'), Emmett: warm('emmett') },
    targets: [{ figure: 'reads/s', against: 'Emmett', atLeast: 20 }],
  },
  {
    name: `View, ${title}, first read over 1,000 events, no snapshot`,
    database,
    sides: { Diascope: firstReads('diascope'), Emmett: firstReads('emmett') },
    targets: [{ figure: 'reads/s', against: 'Emmett' }],
  },
  {
    name: `View, ${title}, cold replay`,
    database,
    sides: { Diascope: cold('diascope'), 'hand-written loop': cold('handWritten') },
    targets: [
      { figure: 'events/s', against: 'hand-written loop', atLeast: 0.7 },
      { figure: 'MB resident', atMost: 300 },
    ],
  },
]);
