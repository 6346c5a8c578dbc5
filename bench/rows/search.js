import { callRate } from '../harness/timing.js';
import { DATABASES } from '../sides/workload.js';

const load = () => import('../sides/search.js');
const FIGURES = ['words/s', 'prefixes/s', 'word pairs/s', 'ORs/s', 'relations/s', 'facets/s'];
const rowsRead = (quick) => (quick ? 30_000 : 1_000_000);

const reading =
  (side) =>
  async ({ database, kind, quick }) => {
    const { READS, checkPlans, checkSides, [side]: connect } = await load();
    // PostgreSQL may well scan a table of the quick size.
    if (side === 'diascope' && !quick) await checkPlans(database, kind, rowsRead(quick));
    const reader = await connect(database, kind);
    const figures = {};
    for (const figure of FIGURES)
      figures[figure] = (await callRate((n) => READS[figure](reader, n, rowsRead(quick)), { quick })).perSecond;
    await checkSides(database, kind, rowsRead(quick));
    return figures;
  };

function catchingUp({ searched, share = 1 }) {
  const rows = (quick) => (quick ? 30_000 : 500_000) * share;
  return {
    prepare: async ({ database, quick }) => (await load()).fill(database, rows(quick)),
    async measure({ database, quick }) {
      const { time, residentMegabytes } = await (await load()).catchUp(database, rows(quick), { searched });
      return { 'events/s': rows(quick) / time, seconds: time, 'MB resident': residentMegabytes };
    },
  };
}

export default Object.entries(DATABASES).flatMap(([database, title]) => [
  {
    name: `A million rows, ${title}: search, OR, a relation filter and facets`,
    database,
    prepare: async ({ database: target, kind, quick }) => (await load()).project(target, kind, rowsRead(quick)),
    sides: { Diascope: reading('diascope'), 'SQL by hand': reading('byHand') },
    targets: FIGURES.map((figure) => ({ figure, against: 'SQL by hand', atLeast: 0.8 })),
  },
  {
    name: `Catch-up, ${title}, a searched column of ten words`,
    database,
    sides: {
      'with search': catchingUp({ searched: true }),
      'without search': catchingUp({ searched: false }),
      'a tenth of the rows': catchingUp({ searched: true, share: 0.1 }),
    },
    targets: [
      { figure: 'events/s', against: 'without search', atLeast: 0.4 },
      { figure: 'seconds', against: 'a tenth of the rows', atMost: 13 },
      { figure: 'MB resident', atMost: 400 },
    ],
  },
]);
