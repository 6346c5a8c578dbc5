import { DATABASES } from '../sides/workload.js';

const side = (name) => async (context) => (await import('../sides/nats.js')).measureIngest(name, context);

export default Object.entries(DATABASES).map(([database, title]) => ({
  name: `Ingest from NATS, ${title}`,
  database,
  sides: { Diascope: side('diascope'), 'bare consumer': side('bare') },
  targets: [{ figure: 'events/s', against: 'bare consumer', atLeast: 0.7 }],
}));
