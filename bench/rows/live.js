import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { installIfMissing } from '../../scripts/install.js';
import { DATABASES } from '../sides/workload.js';

const sized = (sizes, quick) => ({ ...sizes, ...(quick && sizes.quick) });

function ours(measure, sizes) {
  return {
    prepare: async ({ database, quick }) => (await import('../sides/live.js')).fill(database, sized(sizes, quick)),
    measure: async ({ database, quick }) => (await import('../sides/live.js'))[measure](database, sized(sizes, quick)),
  };
}

/** Zero has its own package, Node.js, PostgreSQL and network namespace, so it needs Linux. */
function zero(sizes) {
  return async ({ quick }) => {
    const cwd = fileURLToPath(new URL('../zero/', import.meta.url));
    installIfMissing(cwd);
    const namespace = process.getuid() === 0 ? ['--net'] : ['--net', '--map-current-user', '--keep-caps'];
    const command = [...namespace, 'node_modules/.bin/node', 'side.js', JSON.stringify(sized(sizes, quick))];
    const child = spawn('unshare', command, { cwd, stdio: ['ignore', 2, 2, 'ipc'] });
    let figures;
    child.on('message', (message) => (figures = message));
    await once(child, 'close');
    if (!figures) throw new Error('Zero failed.');
    return figures;
  };
}

const BESIDE_ZERO = [
  ['one client', 1 / 2, { clients: 1, groups: 1, writes: 450, quick: { writes: 60 } }],
  ['one of 100 clients', 1 / 3, { clients: 100, groups: 100, writes: 450, quick: { writes: 60 } }],
  ['100 of 200 clients', 1 / 10, { clients: 200, groups: 2, writes: 45, quick: { writes: 9 } }],
];

const STEADY = { size: 20, everyMs: 10, writes: 1200 };
const FEW = { ...STEADY, clients: 10, groups: 10, quick: { writes: 150 } };
const MANY = {
  ...STEADY,
  clients: 1000,
  watches: 10_000,
  groups: 10_000,
  quick: { clients: 100, size: 2, writes: 150 },
};

const unwatched =
  (watchesAnother) =>
  async ({ database, quick }) =>
    (await import('../sides/live.js')).measureUnwatched(database, { watchesAnother, quick });

export default [
  ...BESIDE_ZERO.map(([name, atMost, sizes]) => ({
    name: `Live queries, PostgreSQL, from a write to ${name}`,
    database: 'postgres',
    sides: {
      Diascope: ours('measureWatches', { ...sizes, size: 100, direct: true }),
      Zero: zero({ ...sizes, size: 100 }),
      'a write over HTTP': ours('measureWatches', { ...sizes, size: 100 }),
    },
    targets: [
      { figure: 'ms at p50', against: 'Zero', atMost: Number(atMost.toFixed(2)) },
      { figure: 'ms at p99', against: 'Zero' },
      { figure: 'ms at p50', against: 'a write over HTTP' },
    ],
  })),
  ...['equality', 'range', 'relation'].map((filter) => ({
    name: `Live queries, PostgreSQL, 10,000 watches by ${filter}, 100 writes a second`,
    database: 'postgres',
    sides: {
      Diascope: ours('measureWatches', { ...MANY, filter }),
      '10 watches': ours('measureWatches', { ...FEW, filter }),
    },
    targets: [
      { figure: 'ms at p50', against: '10 watches' },
      { figure: 'ms at p99', against: '10 watches', atMost: 3 },
      { figure: 'MB resident', atMost: 400 },
    ],
  })),
  {
    // The times in ms are another client's, for a write and a read of its row, while the 10,000 come back.
    name: 'Live queries, PostgreSQL, 10,000 clients return after a restart',
    database: 'postgres',
    sides: { Diascope: ours('measureRestart', { groups: 10_000, size: 5, quick: { groups: 1000 } }) },
    targets: [
      { figure: 's until all' },
      { figure: 'ms at p50' },
      { figure: 'ms at worst', atMost: 1000 },
      { figure: 'MB resident' },
    ],
  },
  ...Object.entries(DATABASES).map(([database, name]) => ({
    name: `Live queries, ${name}, writes to a table that nobody watches`,
    database,
    sides: { Diascope: unwatched(true), 'no watch at all': unwatched(false) },
    // Two runs of the same side differ by about this much.
    targets: [{ figure: 'writes/s', against: 'no watch at all', atLeast: 0.95 }],
  })),
];
