import { open } from 'diascope';
import config, { board, load, progress } from './diascope.config.js';
import { sampleEvents } from './sample-events.js';

const app = await open({ ...config, database: process.env.DIASCOPE_DB ?? config.database });
await app.start();

for (const [name, events] of Object.entries(sampleEvents)) {
  const tenant = app.tenant(name);
  const { token } = await tenant.append(events);
  // The token makes the read wait until the table has this write.
  const { rows } = await tenant.table(board).query({ orderBy: 'projectName', token, waitMs: 30_000 });

  console.log(`\n${name}`);
  for (const { projectName, title, status, comments } of rows) {
    console.log(`  ${(projectName ?? '').padEnd(11)}${title.padEnd(24)}${status.padEnd(7)}comments: ${comments}`);
  }

  for (const { projectId, tasks, comments } of (await tenant.table(load).query({ token })).rows) {
    console.log(`  Unfinished in ${projectId}: ${tasks}, comments: ${comments}`);
  }

  const { state } = await app.project({
    view: progress,
    parameters: { projectId: 'p1' },
    scope: { tenantId: name },
    actor: { id: 'demo', type: 'user' },
  });
  const { counts } = state;
  console.log(`  Project p1: ${counts.open} open, ${counts.doing} doing, ${counts.done} done`);
}

await app.close();
