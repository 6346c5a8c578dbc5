// npm run bench -- [--quick] [--runs N] [--json] [--list] [--check] [--release] [FILTER…]
import { parseArgs } from 'node:util';
import { buildIfStale, root } from '../scripts/build.js';
import { installIfMissing } from '../scripts/install.js';

const { values: options, positionals: filters } = parseArgs({
  allowPositionals: true,
  options: {
    quick: { type: 'boolean', default: false },
    runs: { type: 'string' },
    json: { type: 'boolean' },
    list: { type: 'boolean' },
    check: { type: 'boolean' },
    release: { type: 'boolean' },
  },
});

installIfMissing(root);
installIfMissing(`${root}bench`);
buildIfStale();
// These need what was just installed and built.
const { findRows } = await import('./harness/find-rows.js');
const { measureRow } = await import('./harness/measure-row.js');
const { compare, describeMachine, formatComparisons } = await import('./harness/report.js');
const { besideRelease } = await import('./harness/release.js');
const { postgresVersion, stopServers } = await import('./harness/databases.js');

const runs = Number(options.runs ?? (options.quick ? 1 : 3));
const rows = (await findRows(filters)).map((row) => (options.release ? besideRelease(row) : row));
if (!Number.isInteger(runs) || runs < 1) throw new Error('--runs must be a whole number, 1 or more.');
if (rows.length === 0) throw new Error(`No row's name holds all of: ${filters.join(', ')}. See --list.`);
if (options.list) {
  console.log(rows.map((row) => row.name).join('\n'));
  process.exit();
}

for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));
try {
  for (const row of rows) {
    try {
      const comparisons = compare(row, await measureRow(row, { runs, quick: options.quick }));
      console.log(options.json ? JSON.stringify({ row: row.name, comparisons }) : formatComparisons(row, comparisons));
      if (options.check && comparisons.some(({ met }) => met === false)) process.exitCode = 1;
    } catch (error) {
      console.error(`${row.name}: ${error.message}`);
      process.exitCode = 1;
    }
  }
  const sizes = options.quick ? 'quick sizes, at which the targets do not apply' : 'full sizes';
  console.error(`Medians of ${runs}, ${sizes}. ${describeMachine(await postgresVersion())}`);
} finally {
  await stopServers();
}
