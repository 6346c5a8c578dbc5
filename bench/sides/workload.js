// The same events for every side: about 130 bytes each, filling a table of six columns.
import assert from 'node:assert/strict';

export const TYPE = 'bench.item.saved.v1';
export const TENANTS = Array.from({ length: 20 }, (_, index) => `tenant-${index}`);
export const DATABASES = { postgres: 'PostgreSQL', sqlite: 'SQLite' };

/** A one-to-one scramble of 32-bit numbers, so that keys arrive in no useful order. */
function scramble(n) {
  const mixed = Math.imul(n ^ (n >>> 16), 0x45d9f3b);
  return (mixed ^ (mixed >>> 15)) >>> 0;
}

/** Event number `n`, over `keys` rows. Without `keys`, every event is a new row. */
export function eventAt(n, keys, tenants = TENANTS.length) {
  const key = keys ? scramble(n) % keys : n;
  const data = {
    item: `item-${scramble(key).toString(16).padStart(8, '0')}`,
    version: n + 1,
    title: `Title number ${n}, with about as much text as most`,
    status: ['open', 'doing', 'done'][n % 3],
    points: n % 13,
  };
  return { tenant: TENANTS[key % tenants], data };
}

/** The log of a workload, as writes of one tenant each. */
export function* writesOf({ events, keys, tenants }) {
  for (let start = 0; start < events; start += 2000) {
    const writes = new Map(TENANTS.map((tenant) => [tenant, []]));
    for (let n = start; n < Math.min(start + 2000, events); n++) {
      const { tenant, data } = eventAt(n, keys, tenants);
      writes.get(tenant).push(data);
    }
    for (const [tenant, list] of writes) if (list.length > 0) yield { tenant, list };
  }
}

/** Throws unless `rows` are exactly the newest event of each key. */
export function checkRows(rows, { events, keys, tenants }) {
  const expected = new Map();
  for (let n = 0; n < events; n++) expected.set(eventAt(n, keys).data.item, n);
  assert.equal(rows.length, expected.size, 'the number of rows');
  for (const row of rows) {
    assert.ok(expected.has(row.item), `${row.item} is unknown or repeated`);
    const { tenant, data } = eventAt(expected.get(row.item), keys, tenants);
    assert.deepEqual([row.tenant, row.title, row.status, row.points], [tenant, data.title, data.status, data.points]);
    expected.delete(row.item);
  }
}
