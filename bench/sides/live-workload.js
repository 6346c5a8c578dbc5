// What every side of a live-query row does. The table has `groups` groups of `size` rows, and a watch shows the newest 50
// of one group. Each write makes the oldest row of the next group its newest, and is timed until the last watch shows it.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { percentile, seconds } from '../harness/timing.js';

export const LIMIT = 50;

/** The row after write number `n`. The first `groups * size` writes fill the table. */
export function rowAt(n, { groups, size }) {
  const board = n % groups;
  return { board, item: Math.floor(n / groups) % size, title: `Title number ${n}, with about as much text as most`, n };
}

/** Throws unless `rows` are what a watch of the group shows after `count` writes. */
export function checkShown(rows, board, count, sizes) {
  const newest = count - 1 - ((count - 1 - board) % sizes.groups);
  const expected = Array.from({ length: Math.min(LIMIT, sizes.size) }, (_, at) =>
    rowAt(newest - at * sizes.groups, sizes),
  );
  assert.deepEqual(
    rows.map(({ board, item, title, n }) => ({ board, item, title, n })),
    expected,
  );
}

/**
 * `watch(client, board, show)` starts a watch that calls `show` with each result, and `write(row)` stores a row. With
 * `everyMs` the writes come at that pace, and otherwise each waits for the one before.
 */
export async function measureDelays({ watch, write }, sizes) {
  const { clients, watches = clients, groups, size, writes, everyMs } = sizes;
  const filled = groups * size;
  /** By the number of a write, what to call when a watch first shows it. */
  const waiting = new Map();
  const shown = [];
  const start = (_, index) =>
    new Promise((resolve) =>
      watch(index % clients, index % groups, (rows) => {
        const newest = shown[index]?.[0].n ?? 0;
        shown[index] = rows;
        for (let at = 0; rows[at]?.n > newest; at++) waiting.get(rows[at].n)?.();
        resolve();
      }),
    );
  await Promise.all(Array.from({ length: watches }, start));

  async function timeWrite(n) {
    let left = watches / groups;
    const seen = new Promise((resolve) => waiting.set(n, () => --left === 0 && resolve()));
    return 1000 * (await seconds(() => Promise.all([write(rowAt(n, sizes)), seen])));
  }
  const warmUp = Math.ceil(writes / 3);
  const delays = [];
  const began = performance.now();
  for (let at = 0; at < warmUp + writes; at++) {
    delays.push(everyMs ? timeWrite(filled + at) : await timeWrite(filled + at));
    // Uneven pauses, so that a write finds the server now busy and now idle.
    await sleep(everyMs ? Math.max(began + (at + 1) * everyMs - performance.now(), 0) : (at * 7) % 10);
  }
  const timed = (await Promise.all(delays)).slice(warmUp);
  for (const [index, rows] of shown.entries()) checkShown(rows, index % groups, filled + warmUp + writes, sizes);
  return { 'ms at p50': percentile(timed, 0.5), 'ms at p99': percentile(timed, 0.99) };
}
