// The same four queries in TanStack's db-ivm. It works in memory and stores nothing. It is given each input as one batch,
// which is its fastest. Each filter comes before its join, and a join carries only the values that are needed after it.
import assert from 'node:assert/strict';
import { D2, filter, groupBy, groupByOperators, join, MultiSet, map, output } from '@tanstack/db-ivm';
import { median, seconds } from '../harness/timing.js';
import { answersOf, generate, isInQ1, isInQ18, KEYS, Q3, Q5, revenueOf, updatesOf } from './tpch-workload.js';

const { avg, count, sum } = groupByOperators;

/** Joins two streams of pairs of a key and a value, and gives what `merge` makes of the key and both values. */
function joined(left, right, merge) {
  return left.pipe(
    join(right, 'inner'),
    map(([key, [a, b]]) => merge(a, b, key)),
  );
}

function summed(stream, keyOf, aggregates) {
  return stream.pipe(
    groupBy(keyOf, aggregates),
    map(([, row]) => row),
  );
}

function queries({ nations, suppliers, customers, orders, lines }) {
  const where = (stream, test) => stream.pipe(filter(test));
  const select = (stream, pairOf) => stream.pipe(map(pairOf));
  const total = sum(([, amount]) => amount);
  const q1 = summed(where(lines, isInQ1), ({ flag, status }) => ({ flag, status }), {
    lines: count(),
    revenue: sum(revenueOf),
    quantity: avg(({ quantity }) => quantity),
  });

  const byCustomer = (test) => select(where(orders, test), ({ customerId, orderId }) => [customerId, orderId]);
  const inBuilding = select(where(customers, Q3.customer), ({ customerId }) => [customerId, true]);
  const early = joined(byCustomer(Q3.order), inBuilding, (orderId) => [orderId, true]);
  const late = select(where(lines, Q3.line), (line) => [line.orderId, revenueOf(line)]);
  const revenues = joined(late, early, (revenue, _, orderId) => [orderId, revenue]);
  const q3 = summed(revenues, ([orderId]) => ({ orderId }), { revenue: total });

  const names = select(where(nations, Q5.nation), ({ nationId, name }) => [nationId, name]);
  const inRegion = (stream, id) =>
    joined(
      select(stream, (row) => [row.nationId, row[id]]),
      names,
      (key, name) => [key, name],
    );
  const ordered = joined(byCustomer(Q5.order), inRegion(customers, 'customerId'), (orderId, name) => [orderId, name]);
  const sold = select(lines, (line) => [line.orderId, { supplierId: line.supplierId, revenue: revenueOf(line) }]);
  const supplied = joined(sold, ordered, ({ supplierId, revenue }, name) => [supplierId, { name, revenue }]);
  const local = joined(
    supplied,
    inRegion(suppliers, 'supplierId'),
    ({ name, revenue }, own) => name === own && [name, revenue],
  );
  const q5 = summed(where(local, Boolean), ([name]) => ({ name }), { revenue: total });

  const quantities = summed(lines, ({ orderId }) => ({ orderId }), { quantity: sum(({ quantity }) => quantity) });
  const large = select(
    where(quantities, ({ quantity }) => isInQ18(quantity)),
    ({ orderId, quantity }) => [orderId, quantity],
  );
  const placed = select(orders, ({ orderId, customerId }) => [orderId, customerId]);
  const owned = joined(large, placed, (quantity, customerId, orderId) => [customerId, { orderId, quantity }]);
  const known = select(customers, ({ customerId }) => [customerId, true]);
  const q18 = joined(owned, known, (order, _, customerId) => ({ ...order, customerId }));
  return [
    [q1, (row) => `${row.flag}${row.status} ${row.revenue}`],
    [q3, (row) => `${row.orderId} ${row.revenue}`],
    [q5, (row) => `${row.name} ${row.revenue}`],
    [q18, (row) => `${row.orderId} ${row.customerId} ${row.quantity}`],
  ];
}

export async function measure(orders) {
  const graph = new D2();
  const inputs = Object.fromEntries(Object.keys(KEYS).map((name) => [name, graph.newInput()]));
  const results = queries(inputs).map(([stream, show]) => {
    const counts = new Map();
    const add = ([row, change]) => counts.set(show(row), (counts.get(show(row)) ?? 0) + change);
    stream.pipe(output((changes) => changes.getInner().forEach(add)));
    return counts;
  });
  graph.finalize();
  const rows = generate(orders);
  const events = rows.map(([name, row]) => [name, JSON.stringify({ ...row, version: 1 })]);
  const time = await seconds(() => {
    const batches = Object.fromEntries(Object.keys(KEYS).map((name) => [name, []]));
    for (const [name, json] of events) batches[name].push([JSON.parse(json), 1]);
    for (const [name, batch] of Object.entries(batches)) inputs[name].sendData(new MultiSet(batch));
    graph.run();
  });
  const times = [];
  for (const [before, after] of updatesOf(rows)) {
    const json = JSON.stringify({ ...after, version: 2 });
    const update = () => {
      const old = [{ ...before, version: 1 }, -1];
      inputs.lines.sendData(new MultiSet([old, [JSON.parse(json), 1]]));
      graph.run();
    };
    times.push(await seconds(update));
  }
  const answers = results.map((counts) => [...counts.keys()].filter((text) => counts.get(text) > 0).sort());
  assert.deepEqual(answers, answersOf(rows));
  return { 'events/s': rows.length / time, 'ms for one update': median(times) * 1000 };
}
