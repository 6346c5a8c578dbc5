import { expect, test, vi } from 'vitest';
import { engineOf } from '../../src/app.js';
import { onPostgres } from '../support/databases.js';
import { openApp } from '../tables/taskboard.js';

onPostgres('a subscription', (database) => {
  test('waits out the error XX000, by which a proxy reports a server that it cannot reach', async () => {
    const app = await openApp(await database.create(), {});
    const { db } = engineOf(app);
    await app.tenant('acme').append([{ type: 'noted', payload: '' }]);
    const fail = () => db.rows("do $$ begin raise 'no server' using errcode = 'XX000'; end $$", []) as Promise<never>;
    const read = vi.spyOn(db.log, 'read').mockImplementationOnce(fail).mockImplementationOnce(fail);
    const events = app.tenant('acme').subscribe();
    expect((await events.next()).value).toMatchObject({ sequence: 1 });
    expect(read.mock.settledResults.slice(0, 2)).toMatchObject([{ type: 'rejected' }, { type: 'rejected' }]);
    await events.return();
  });
});
