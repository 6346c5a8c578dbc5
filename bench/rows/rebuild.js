import { DATABASES } from '../sides/workload.js';
import { MANY, NEW, side } from './catch-up.js';

const row = (database, { shape, keys }) => ({
  name: `Full rebuild, ${DATABASES[database]}, ${shape}`,
  database,
  sides: { Diascope: side('diascope', keys, 'rebuild'), 'hand-written loop': side('hand-written', keys) },
  targets: [
    { figure: 'events/s', against: 'hand-written loop', atLeast: 1 },
    { figure: 'events/s', against: 'the release', atLeast: 1 },
  ],
});

export default [row('postgres', MANY), row('postgres', NEW), row('sqlite', MANY), row('sqlite', NEW)];
