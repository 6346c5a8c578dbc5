import { DATABASES } from '../sides/workload.js';

const side =
  (name) =>
  async ({ database, quick }) =>
    (await import('../sides/cli.js'))[name](database, quick ? 20_000 : 200_000);

export default Object.entries(DATABASES).map(([database, title]) => ({
  name: `CLI, ${title}, import, export and start-up`,
  database,
  sides: { Diascope: side('throughCli'), 'the library': side('throughLibrary') },
  targets: [
    { figure: 'imported/s', against: 'the library' },
    { figure: 'exported/s', against: 'the library' },
    { figure: 'ms for status' },
  ],
}));
