// TPC-H queries 1, 3, 5 and 18 as joins and rollups over five tables.
import assert from 'node:assert/strict';
import { z } from 'zod';
import * as diascope from '../../dist/index.js';
import { median, seconds } from '../harness/timing.js';
import { answersOf, generate, isInQ1, isInQ18, KEYS, Q3, Q5, revenueOf, updatesOf } from './tpch-workload.js';

const { belongsTo, column, defineEvent, defineJoin, defineRollup, defineTable, fullState, group, open } = diascope;
const { integer, text } = column;

export const [saved, tables] = [{}, {}];
for (const [name, sample] of new Map(generate(10))) {
  const typed = (fields, number, string) =>
    Object.fromEntries(fields.map((field) => [field, typeof sample[field] === 'number' ? number() : string()]));
  const fields = Object.keys(sample);
  const owned = fields.filter((field) => !KEYS[name].includes(field));
  saved[name] = defineEvent(`tpch.${name}.saved.v1`, z.object({ ...typed(fields, z.int, z.string), version: z.int() }));
  const mapper = (event) => {
    const values = {};
    for (const field of owned) values[field] = event[field];
    return values;
  };
  tables[name] = defineTable(`tpch.${name}`, {
    key: typed(KEYS[name], integer, text),
    groups: {
      row: group({ version: 'version', owns: typed(owned, integer, text), on: [fullState(saved[name], mapper)] }),
    },
  });
}

const customer = belongsTo(tables.customers, { by: 'customerId' });
const order = belongsTo(tables.orders, { by: 'orderId', relations: { customer } });
const nation = belongsTo(tables.nations, { by: 'nationId' });
const supplier = belongsTo(tables.suppliers, { by: 'supplierId', relations: { nation } });

const q1 = defineRollup('tpch.q1', {
  from: tables.lines,
  key: { flag: text(), status: text() },
  sums: { lines: integer(), revenue: integer() },
  means: { quantity: column.real() },
  row: (line) =>
    isInQ1(line)
      ? { flag: line.flag, status: line.status, lines: 1, revenue: revenueOf(line), quantity: line.quantity }
      : undefined,
});
const q3 = defineRollup('tpch.q3', {
  from: tables.lines,
  relations: { order },
  key: { orderId: integer() },
  sums: { revenue: integer() },
  row: (line, { order }) =>
    order?.customer && Q3.line(line) && Q3.order(order) && Q3.customer(order.customer)
      ? { orderId: line.orderId, revenue: revenueOf(line) }
      : undefined,
});
const q5 = defineRollup('tpch.q5', {
  from: tables.lines,
  relations: { order, supplier },
  key: { nation: text() },
  sums: { revenue: integer() },
  row: (line, { order, supplier }) =>
    supplier?.nation && order?.customer?.nationId === supplier.nationId && Q5.order(order) && Q5.nation(supplier.nation)
      ? { nation: supplier.nation.name, revenue: revenueOf(line) }
      : undefined,
});
const quantities = defineRollup('tpch.quantities', {
  from: tables.lines,
  key: { orderId: integer() },
  sums: { quantity: integer() },
  row: ({ orderId, quantity }) => ({ orderId, quantity }),
});
const q18 = defineJoin('tpch.q18', {
  from: quantities,
  relations: { order },
  columns: { customerId: integer(), quantity: integer() },
  row: ({ quantity }, { order }) =>
    order?.customer && isInQ18(quantity) ? { customerId: order.customerId, quantity } : undefined,
});

export const ALL = [...Object.values(tables), q1, q3, q5, quantities, q18];

export async function fill(database, orders) {
  const app = await open({ database });
  const events = generate(orders).map(([name, row]) => saved[name]({ ...row, version: 1 }));
  for (let start = 0; start < events.length; start += 5000)
    await app.tenant('tpch').append(events.slice(start, start + 5000));
  await app.close();
}

/**
 * A started app applies the updates. The peer has no log, so one update is timed from its stored event until a read with
 * its token has given the committed result. A second figure starts the clock before the append.
 */
export async function measure(database, orders) {
  const app = await open({ database, tables: ALL });
  const tenant = app.tenant('tpch');
  const time = await seconds(() => app.catchUp());
  // Taken before the check's own copy of the rows is made.
  const resident = process.resourceUsage().maxRSS / 1024;
  const rows = generate(orders);
  await app.start();
  const [applying, whole] = [[], []];
  for (const [, line] of updatesOf(rows)) {
    const start = performance.now();
    const { token } = await tenant.append([saved.lines({ ...line, version: 2 })]);
    const stored = performance.now();
    const { stale } = await tenant.table(quantities).query({ where: { orderId: line.orderId }, token });
    applying.push(performance.now() - stored);
    whole.push(performance.now() - start);
    assert.equal(stale, false);
  }
  const read = async (table, show) => (await tenant.table(table).query({ limit: 10_000 })).rows.map(show).sort();
  const answers = [
    await read(q1, (row) => `${row.flag}${row.status} ${row.revenue}`),
    await read(q3, (row) => `${row.orderId} ${row.revenue}`),
    await read(q5, (row) => `${row.nation} ${row.revenue}`),
    await read(q18, (row) => `${row.orderId} ${row.customerId} ${row.quantity}`),
  ];
  assert.deepEqual(answers, answersOf(rows));
  await app.close();
  return {
    'events/s': rows.length / time,
    seconds: time,
    'MB resident': resident,
    'ms for one update': median(applying),
    'ms with its append': median(whole),
  };
}
