import { expect, it } from 'vitest';
import { eachDatabase } from '../support/databases.js';
import { userProject } from '../support/user-project.js';
import { openApp } from '../tables/taskboard.js';
import { connectApplication, idsInLog, note } from './application.js';

eachDatabase('relays in other processes', (database) => {
  it('lose and double nothing when one is killed, and report a parked append in the exit code', async () => {
    const target = await database.create();
    const app = await openApp(target, {});
    const own = await connectApplication(target, app);
    const project = userProject('export default {};');
    const relays = [0, 1].map(() => project.start(['run', '--db', target]));
    const ids: string[] = [];
    async function appendUntil(isDone: (head: number) => boolean) {
      while (!isDone((await app.status()).head)) {
        await own.sql(database.kind === 'sqlite' ? 'begin immediate' : 'begin');
        for (let n = 0; n < 5; n++) await own.append([note(`e${ids.push(`e${ids.length}`) - 1}`)]);
        await own.sql('commit');
        await new Promise((resolve) => setTimeout(resolve, 5));
      }
    }
    for (const relay of relays) {
      const goal = ids.length + 200;
      await appendUntil((head) => head > goal);
      relay.child.kill('SIGKILL');
      await relay.exited;
    }
    await own.commit([note('e0', 'other')]);
    const { code, stdout } = await project.cli(['run', '--once', '--db', target]);
    expect(code).toBe(3);
    expect(stdout).toMatch(/outbox +0 +1/);
    expect(await idsInLog(app)).toEqual(ids);
  });
});
