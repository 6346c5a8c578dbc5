// Catch-up of the usual table, with and without one rollup of it.
import assert from 'node:assert/strict';
import { column, defineRollup, open } from '../../dist/index.js';
import { seconds } from '../harness/timing.js';
import { allRows, items } from './diascope.js';
import { checkRows, TENANTS } from './workload.js';

const byStatus = defineRollup('bench.by-status', {
  from: items,
  key: { status: column.text() },
  sums: { items: column.integer(), points: column.integer() },
  row: ({ status, points }) => ({ status, items: 1, points }),
});

export async function catchUp(database, workload, { summed }) {
  const app = await open({ database, tables: summed ? [items, byStatus] : [items] });
  const time = await seconds(() => app.catchUp());
  const rows = await allRows(app);
  checkRows(rows, workload);
  for (const tenant of summed ? TENANTS : []) {
    const expected = ['doing', 'done', 'open'].map((status) => {
      const own = rows.filter((row) => row.tenant === tenant && row.status === status);
      return { status, items: own.length, points: own.reduce((sum, { points }) => sum + points, 0) };
    });
    assert.deepEqual((await app.tenant(tenant).table(byStatus).query()).rows, expected);
  }
  await app.close();
  return time;
}
