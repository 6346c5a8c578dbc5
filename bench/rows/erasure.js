import { DATABASES } from '../sides/workload.js';

function sides(name, shape) {
  const step = (step) => async (context) => (await import('../sides/erasure.js'))[step]({ ...context, ...shape });
  return { Diascope: { prepare: step('prepare'), measure: step(name) } };
}

const erasure = (database, title, shape) => ({
  name: `Erasure, ${DATABASES[database]}, ${title}`,
  database,
  sides: sides('erase', shape),
  targets: [{ figure: 'rebuilds', atMost: 0.5 }, { figure: 'seconds' }],
});

export default ['postgres', 'sqlite'].flatMap((database) => [
  erasure(database, "10 of a tenant's million events"),
  erasure(database, '10 of a million events, in a searched table of 200,000 rows', {
    keys: 200_000,
    search: ['title'],
  }),
  erasure(database, "10 of a million events, a process's first by a derived identifier", { derives: true }),
  {
    name: `Explain, ${DATABASES[database]}, one row of a tenant with a million events`,
    database,
    sides: sides('explain'),
    targets: [{ figure: 'seconds', against: 'the release', atMost: 0.33 }],
  },
]);
