// Is told of acknowledged writes, and reads the newest with its token in every way that there is.
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { app, persist, report, viewOf } from './client.js';
import { board, latest, rebuilt, released, Ticks, ticks } from './models.js';
import { differingWatches } from './watches.js';

let newest;
createInterface(process.stdin).on('line', (line) => {
  const message = JSON.parse(line);
  if (message.compareWatches) differingWatches().then((differing) => report({ differing }));
  else newest = message;
});

const countIn =
  (table) =>
  async ({ tenant, lane, token }, waitMs) => {
    const { row, stale } = await app.tenant(tenant).table(table).find({ lane }, { token, waitMs });
    return stale ? undefined : (row?.count ?? 0);
  };

/** Each gives the lane's count, unless it admits to being stale. */
const COUNTS = {
  table: countIn(ticks),
  released: countIn(released),
  async redis({ tenant, lane, token, n, count }, waitMs) {
    const { row, stale } = await app.tenant(tenant).table(latest).find({ lane }, { token, waitMs });
    return stale ? undefined : row?.n >= n ? count : 0;
  },
  async document({ tenant, lane, token }, waitMs) {
    const { document, stale } = await app.tenant(tenant).documents.read(Ticks, lane, { token, waitMs });
    return stale ? undefined : document ? JSON.parse(document.payload).count : 0;
  },
  view: async ({ tenant, lane }) => (await viewOf(tenant))[lane] ?? 0,
};

/** False while some read is stale. */
async function read(write, waitMs) {
  let isFresh = true;
  for (const [kind, countOf] of Object.entries(COUNTS)) {
    const count = await countOf(write, waitMs);
    if (count < write.count)
      report({
        violation: `A fresh ${kind} read counts ${count} writes of ${write.lane} in ${write.tenant}, not ${write.count}`,
        failovers: write.failovers,
      });
    isFresh &&= count !== undefined;
    if (kind === 'table') report({ read: count === undefined ? 'stale' : 'fresh' });
  }
  const tenant = app.tenant(write.tenant);
  for (const table of [board, rebuilt]) {
    const foreign = (await tenant.table(table).query()).rows.find(({ owner }) => owner !== write.tenant);
    if (foreign) report({ violation: `${write.tenant} saw a row of ${foreign.owner} in ${table.name}` });
  }
  return isFresh;
}

async function readOn(longestWaitMs) {
  for (; ; await sleep(40)) {
    const write = newest;
    newest = undefined;
    // A read that does not wait is the likeliest to be answered too early. A write that was lost is never fresh.
    for (const waitMs of write ? [0, 300, longestWaitMs] : []) if (await persist(() => read(write, waitMs))) break;
  }
}

// On a busy machine the tables trail by seconds, so some reads wait that long.
await Promise.all([300, 300, 3000, 15_000].map(readOn));
