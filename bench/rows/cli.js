import { DATABASES } from '../sides/workload.js';

const side =
  (name) =>
  async ({ database, quick }) =>
    (await import('../sides/cli.js'))[name](database, quick ? 20_000 : 200_000);

const commands = Object.entries(DATABASES).map(([database, title]) => ({
  name: `CLI, ${title}, import, export and start-up`,
  database,
  sides: { Diascope: side('throughCli'), 'the library': side('throughLibrary') },
  targets: [
    { figure: 'imported/s', against: 'the library' },
    { figure: 'exported/s', against: 'the library' },
    { figure: 'ms for status', against: 'the release', atMost: 0.5 },
  ],
}));

export default [
  ...commands,
  {
    name: 'Loading the library',
    database: 'sqlite',
    sides: { Diascope: side('loading') },
    targets: [{ figure: 'ms to load', against: 'the release', atMost: 0.5 }],
  },
];
