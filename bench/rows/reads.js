import assert from 'node:assert/strict';
import { callRate } from '../harness/timing.js';
import { DATABASES, eventAt } from '../sides/workload.js';

const ROWS = 20_000;
const wanted = Array.from({ length: ROWS }, (_, n) => eventAt(n));

/** Each gives the call that is timed, which checks its own result. */
const READS = {
  get: (reader) => async (n) => {
    const { tenant, data } = wanted[(n * 7919) % ROWS];
    assert.equal((await reader.get(tenant, data.item)).title, data.title);
  },
  'query for one row': (reader) => async (n) => {
    const { tenant, data } = wanted[(n * 7919) % ROWS];
    assert.equal((await reader.byItem(tenant, data.item))[0].title, data.title);
  },
  'query for 50 rows': (reader) => async (n) => {
    const { tenant, data } = wanted[n % ROWS];
    assert.equal((await reader.byStatus(tenant, data.status, 50))[49].status, data.status);
  },
};

const side = (name, read) => ({
  prepare: async ({ database }) => (await import('../sides/reads.js')).project(database, { events: ROWS }),
  async measure({ database, kind, quick }) {
    const reader = await (await import('../sides/reads.js'))[name](database, kind);
    return { 'reads/s': (await callRate(read(reader), { quick })).perSecond };
  },
});

export default Object.entries(DATABASES).flatMap(([database, title]) =>
  Object.entries(READS).map(([name, read]) => ({
    name: `Table, ${title}, ${name}`,
    database,
    sides: { Diascope: side('diascope', read), driver: side('driver', read) },
    targets: [{ figure: 'reads/s', against: 'driver', atLeast: 0.8 }],
  })),
);
