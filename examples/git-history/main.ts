import { isDeepStrictEqual } from 'node:util';
import { type NewEvent, open } from 'diascope';
import config, { files } from './diascope.config.js';
import { historyOf, treeOf } from './git.js';

const repository = process.argv[2] ?? '.';
const tree = await treeOf(repository).catch((error: Error) => {
  console.error(error.message);
  process.exit(1);
});

const app = await open({ ...config, database: process.env.DIASCOPE_DB ?? ':memory:' });
const tenant = app.tenant('default');
const table = tenant.table(files);

const batch: NewEvent[] = [];
for await (const event of historyOf(repository)) {
  if (batch.push(event) === 5000) await tenant.append(batch.splice(0));
}
await tenant.append(batch);
await app.catchUp();

const busiest = await table.query({ orderBy: { changes: 'desc' }, limit: 10 });
console.table(
  busiest.rows.map(({ path, changes, committedAt, subject }) => ({
    path,
    changes,
    last: committedAt?.toISOString().slice(0, 10),
    subject: subject?.slice(0, 50),
  })),
);

const projected = new Map<string, string>();
let cursor: string | undefined;
do {
  const page = await table.query({ limit: 5000, cursor });
  for (const { path, mode, blob } of page.rows) projected.set(path, `${mode} ${blob}`);
  cursor = page.nextCursor;
} while (cursor);

const agrees = isDeepStrictEqual(projected, tree);
const { head } = await app.status();
console.log(`${head} events give ${projected.size} files, which ${agrees ? 'agree with' : 'DIFFER from'} git ls-tree.`);
process.exitCode = agrees ? 0 : 1;
await app.close();
