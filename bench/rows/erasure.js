import { DATABASES } from '../sides/workload.js';

const step = (name) => async (context) => (await import('../sides/erasure.js'))[name](context);
const sides = (name) => ({ Diascope: { prepare: step('prepare'), measure: step(name) } });

export default ['postgres', 'sqlite'].flatMap((database) => [
  {
    name: `Erasure, ${DATABASES[database]}, 10 of a tenant's million events`,
    database,
    sides: sides('erase'),
    targets: [{ figure: 'rebuilds', atMost: 0.5 }, { figure: 'seconds' }],
  },
  {
    name: `Explain, ${DATABASES[database]}, one row of a tenant with a million events`,
    database,
    sides: sides('explain'),
    targets: [{ figure: 'seconds', against: 'the release', atMost: 0.33 }],
  },
]);
