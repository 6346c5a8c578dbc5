// Started workers, each in a process of its own, work off a backlog.
import { fork } from 'node:child_process';
import { hash } from 'node:crypto';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { crc32 } from 'node:zlib';
import { column, defineTable, fullState, group, open } from '../../dist/index.js';
import { seconds } from '../harness/timing.js';
import { ItemSaved } from './diascope.js';
import { checkRows, TENANTS, writesOf } from './workload.js';

/** Workers share tenants by hash, and 20 tenants would split 12 to 8. So each is divided into ten. */
const BRANCHES = [...Array(10).keys()];

function stretch(text, hashes) {
  let digest = text;
  for (let round = 0; round < hashes; round++) digest = hash('sha256', digest);
  return digest;
}

/** The mapper hashes each event so many times. */
export const hashing = (hashes) =>
  defineTable('bench.hashing', {
    key: { item: column.text() },
    groups: {
      item: group({
        version: 'version',
        owns: { title: column.text(), status: column.text(), points: column.integer(), digest: column.text() },
        on: [
          fullState(ItemSaved, ({ title, status, points }) => ({
            title,
            status,
            points,
            digest: stretch(title, hashes),
          })),
        ],
      }),
    },
  });

export async function fill(database, workload) {
  const app = await open({ database });
  for (const { tenant, list } of writesOf(workload)) {
    const writes = BRANCHES.map((branch) => list.filter(({ item }) => crc32(item) % BRANCHES.length === branch));
    await Promise.all(
      writes.map(
        (own, branch) => own.length > 0 && app.tenant(`${tenant}.${branch}`).append(own.map((data) => ItemSaved(data))),
      ),
    );
  }
  await app.close();
}

async function allRows(app, table) {
  const rows = [];
  for (const tenant of TENANTS) {
    for (const branch of BRANCHES) {
      const page = await app.tenant(`${tenant}.${branch}`).table(table).query({ limit: 500 });
      rows.push(...page.rows.map((row) => ({ ...row, tenant })));
    }
  }
  return rows;
}

/** The clock runs from the call of `start()` in every worker, so it includes their dividing of the work. */
export async function catchUpWith(count, hashes, database, workload) {
  const table = hashing(hashes);
  const app = await open({ database, tables: [table] });
  const workers = Array.from({ length: count }, () =>
    fork(new URL('./worker.js', import.meta.url), [database, hashes]),
  );
  await Promise.all(workers.map((worker) => once(worker, 'message')));
  const time = await seconds(async () => {
    for (const worker of workers) worker.send('start');
    // Asking takes processor time from the workers, so it is done rarely until the end is near.
    for (let lag = workload.events; lag > 0; lag = (await app.status()).readModels[0].lag)
      await sleep(Math.max(25, lag / 100));
  });
  checkRows(await allRows(app, table), workload);
  for (const worker of workers) worker.disconnect();
  await Promise.all([app.close(), ...workers.map((worker) => once(worker, 'exit'))]);
  return time;
}
