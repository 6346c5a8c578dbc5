// Live queries through the HTTP client, with default settings. The server has a process of its own.
import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { z } from 'zod';
import { belongsTo, column, defineEvent, defineTable, fullState, group, open } from '../../dist/index.js';
import { createClient } from '../../dist/interfaces/client/index.js';
import { callRate, percentile, seconds } from '../harness/timing.js';
import { checkShown, LIMIT, measureDelays, rowAt } from './live-workload.js';

const BoardSaved = defineEvent('bench.board.saved.v1', z.object({ board: z.int(), owner: z.string() }));
const CardSaved = defineEvent(
  'bench.card.saved.v1',
  z.object({ board: z.int(), item: z.int(), title: z.string(), n: z.int() }),
);

const boards = defineTable('bench.boards', {
  key: { board: column.integer() },
  groups: {
    board: group({
      version: 'log',
      owns: { owner: column.text() },
      on: [fullState(BoardSaved, ({ owner }) => ({ owner }))],
    }),
  },
  indexes: [['owner']],
});
const cards = defineTable('bench.cards', {
  key: { board: column.integer(), item: column.integer() },
  groups: {
    card: group({
      version: 'log',
      owns: { title: column.text(), n: column.integer() },
      on: [fullState(CardSaved, ({ title, n }) => ({ title, n }))],
    }),
  },
  relations: { on: belongsTo(boards, { by: 'board' }) },
});
export const tables = [boards, cards];

/** Three ways to ask for the same rows. */
const FILTERS = {
  equality: (board) => ({ board }),
  range: (board) => ({ board: { gte: board, lt: board + 1 } }),
  relation: (board) => ({ on: { is: { owner: `user ${board}` } } }),
};

function storeOf(client, board, { filter = 'equality' }) {
  return client.table(cards.name).store({ where: FILTERS[filter](board), orderBy: { n: 'desc' }, limit: LIMIT });
}

async function store(database, count, eventAt) {
  const app = await open({ database, tables });
  for (let start = 0; start < count; start += 1000)
    await app
      .tenant('default')
      .append(Array.from({ length: Math.min(1000, count - start) }, (_, n) => eventAt(start + n)));
  await app.catchUp();
  await app.close();
}

export async function fill(database, sizes) {
  await store(database, sizes.groups, (board) => BoardSaved({ board, owner: `user ${board}` }));
  await store(database, sizes.groups * sizes.size, (n) => CardSaved(rowAt(n, sizes)));
}

async function startProcess(file, ...args) {
  const child = fork(new URL(file, import.meta.url), args);
  child.on('exit', (code) => assert.ok(!code, `${file} failed`));
  const answer = async () => (await once(child, 'message'))[0];
  return { child, greeting: await answer(), ask: () => child.send('ask') && answer() };
}

/** With `direct`, this process writes straight to the database, as it does on Zero's side, and otherwise through the server. */
export async function measureWatches(database, sizes) {
  const server = await startProcess('./live-server.js', database, 0);
  const clients = Array.from({ length: sizes.clients }, () => createClient({ url: server.greeting }));
  const writer = sizes.direct ? (await open({ database })).tenant('default') : createClient({ url: server.greeting });
  const watch = (client, board, show) =>
    storeOf(clients[client], board, sizes).subscribe(({ rows, status, error }) => {
      if (status === 'error') throw error;
      if (status === 'live') show(rows);
    });
  const write = (data) => writer.append([{ type: CardSaved.type, payload: JSON.stringify(data) }]);
  return { ...(await measureDelays({ watch, write }, sizes)), 'MB resident': await server.ask() };
}

/** Each client has a connection and a query of its own. The server is killed, and a tenth of the results change meanwhile. */
export async function measureRestart(database, sizes) {
  const first = await startProcess('./live-server.js', database, 0);
  const url = first.greeting;
  // Requests are held back until the new server listens, so that no client's pause spreads them out.
  let gate;
  const held = async (...request) => {
    await gate;
    return fetch(...request);
  };
  const stores = Array.from({ length: sizes.groups }, (_, n) => storeOf(createClient({ url, fetch: held }), n, sizes));
  const reach = (wanted) => (store) =>
    new Promise((resolve, reject) =>
      store.subscribe(({ status, error }) => (status === 'error' ? reject(error) : status === wanted && resolve())),
    );
  for (let start = 0; start < stores.length; start += 500)
    await Promise.all(stores.slice(start, start + 500).map(reach('live')));

  let release;
  gate = new Promise((resolve) => (release = resolve));
  first.child.kill('SIGKILL');
  await Promise.all(stores.map(reach('reconnecting')));
  const [filled, changed] = [sizes.groups * sizes.size, sizes.groups / 10];
  await store(database, changed, (n) => CardSaved(rowAt(filled + n, sizes)));
  const server = await startProcess('./live-server.js', database, new URL(url).port);
  const probe = await startProcess('./live-probe.js', url);
  const allBack = Promise.all(stores.map(reach('live')));
  release();
  const time = await seconds(() => allBack);
  const delays = await probe.ask();
  for (const [board, store] of stores.entries()) checkShown(store.getSnapshot().rows, board, filled + changed, sizes);
  return {
    's until all': time,
    'ms at p50': percentile(delays, 0.5),
    'ms at worst': percentile(delays, 1),
    'MB resident': await server.ask(),
  };
}

/** Writes that are each read back. With `watchesAnother`, the process meanwhile watches a table that they do not change. */
export async function measureUnwatched(database, { watchesAnother, quick }) {
  const app = await open({ database, tables });
  await app.start();
  const tenant = app.tenant('default');
  if (watchesAnother) await tenant.table(boards).watch().next();
  async function writeAndRead(n) {
    const { board, item, title } = rowAt(n, { groups: 10, size: 10 });
    const { token } = await tenant.append([CardSaved({ board, item, title, n })]);
    assert.equal((await tenant.table(cards).get({ board, item }, { token })).title, title);
  }
  return { 'writes/s': (await callRate(writeAndRead, { quick })).perSecond };
}
