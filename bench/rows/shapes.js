import { DATABASES } from '../sides/workload.js';

const load = () => import('../sides/shapes.js');
const step = (name, shape) => async (context) => (await load()).catchingUp(shape)[name](context);
const catchingUp = (shape) => ({ prepare: step('prepare', shape), measure: step('measure', shape) });
const calling = (name, count) => async (context) => (await load())[name](count)(context);

const USUAL = { events: 100_000 };
const SHAPES = {
  '40 columns': { ...USUAL, columns: 40 },
  '10 KB payloads': { events: 20_000, padding: 10_000 },
  '10,000 tenants': { ...USUAL, tenants: 10_000, keys: 10_000 },
  '30 tables': { ...USUAL, tables: 30 },
  '1 event in 10,000': { events: 300_000, every: 10_000 },
};

export default Object.entries(DATABASES).flatMap(([database, title]) => [
  ...Object.entries(SHAPES).map(([name, shape]) => ({
    name: `Shape, ${title}, ${name}`,
    database,
    sides: { Diascope: catchingUp(shape), 'the usual shape': catchingUp(USUAL) },
    targets: [
      { figure: 'events/s', against: 'the usual shape' },
      { figure: 'MB resident', atMost: 300 },
      ...(shape.tables ? [{ figure: 'events/s', against: 'the release', atLeast: 2 }] : []),
    ],
  })),
  {
    name: `Shape, ${title}, one parent of 100,000 rows`,
    database,
    sides: { Diascope: calling('renaming', 1), '10,000 parents': calling('renaming', 10_000) },
    targets: [{ figure: 'rows/s', against: '10,000 parents' }],
  },
  {
    name: `Shape, ${title}, 1,000 subscribers`,
    database,
    sides: { Diascope: calling('subscribing', 1000), 'one subscriber': calling('subscribing', 1) },
    targets: [{ figure: 'deliveries/s', against: 'one subscriber' }],
  },
]);
