import { execFileSync } from 'node:child_process';
import { expect, it } from 'vitest';
import { lossySqlite } from '../support/failover.js';
import { packageRoot } from '../support/user-project.js';
import { book, openSeats } from './seats.js';

it('notices that a SQLite copy lacks the last writes of a process that exited without closing', async () => {
  const lossy = lossySqlite();
  const app = await openSeats(lossy);
  await book(app, 'ann', 'kept');
  await app.close();
  await lossy.copy();
  const script = `
    import { open } from 'diascope';
    const app = await open({ database: process.argv[1] });
    await app.tenant('default').append([{ type: 'lost', payload: '' }]);
    process.exit();`;
  execFileSync(process.execPath, ['--input-type=module', '-e', script, lossy.database], { cwd: packageRoot });
  lossy.copyBack();
  expect((await (await openSeats(lossy)).status()).lastRewind).toMatchObject({ seenHead: 2, foundHead: 1 });
});
