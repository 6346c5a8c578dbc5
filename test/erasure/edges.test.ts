import { expect, it } from 'vitest';
import { SECRET, startServer } from '../http/start-server.js';
import { eachDatabase, onSqlite } from '../support/databases.js';
import { userProject } from '../support/user-project.js';
import { ANN, noted, notes, textsIn } from './people.js';

/** With DIE set, the process is killed as soon as it folds an event: after the erasure's transaction, and before its tasks. */
const CONFIG = `
import { column, defineEvent, defineTable, fullState, group } from 'diascope';
import { z } from 'zod';
const Noted = defineEvent('noted', z.object({ id: z.string(), text: z.string() }));
// The event that stays is mapped once before the erasure's own transaction, to check the code, and again after it.
let times = 0;
const map = ({ text }) => (process.env.DIE && text === 'bob' && ++times > 1 ? process.kill(process.pid, 'SIGKILL') : { text });
const notes = defineTable('notes', {
  key: { id: column.text() },
  groups: { note: group({ version: 'log', owns: { text: column.text() }, on: [fullState(Noted, map)] }) },
});
export default { tables: [notes] };`;

const EVENTS = ['ann', 'bob']
  .map((person) =>
    JSON.stringify({
      id: person,
      type: 'noted',
      tenantId: 'acme',
      identifiers: { person },
      data: { id: 'n1', text: person },
    }),
  )
  .toReversed()
  .join('\n');

eachDatabase('diascope erase', (database) => {
  it('shows a dry run, survives a kill, and lets no import bring the events back', async () => {
    const project = userProject(CONFIG);
    const db = ['--db', await database.create()];
    const erase = ['erase', '--tenant', 'acme', '--identifier', 'person=ann', ...db];
    const query = () => project.json(['query', 'notes', '--tenant', 'acme', ...db]);
    await project.json(['import', '-', ...db], { input: EVENTS });
    await project.json(['run', '--once', ...db]);
    expect((await project.cli([...erase, '--dry-run'])).stdout).toMatch(
      /Would erase 1 event.*1 of type noted.*notes.*Nothing was changed/s,
    );
    expect(await project.cli(erase, { env: { DIE: '1' } })).toMatchObject({ signal: 'SIGKILL' });
    expect(await project.json(['status', ...db])).toMatchObject([
      { erasures: [{ tenantId: 'acme', pending: ['notes'] }] },
    ]);
    expect(await project.cli(['maintain', '--full', ...db])).toMatchObject({
      code: 3,
      stderr: expect.stringContaining('once the erasures are complete'),
    });
    expect(await project.cli(['import', '-', ...db], { input: EVENTS })).toMatchObject({ code: 3 });
    expect(await project.json(erase)).toMatchObject([{ events: 0, complete: true }]);
    expect(await query()).toEqual([{ id: 'n1', text: 'bob' }]);
  });
});

onSqlite('erasure at the edges', (database) => {
  it('refuses a command line without a selector, and exits with 3 when it lacks a definition', async () => {
    const [project, bare] = [userProject(CONFIG), userProject()];
    const db = ['--db', await database.create()];
    await project.json(['import', '-', ...db], { input: EVENTS });
    for (const selector of [[], ['--identifier', 'person='], ['--all', '--identifier', 'person=ann']])
      expect(await bare.cli(['erase', '--tenant', 'acme', ...selector, ...db])).toMatchObject({ code: 2 });
    const preview = (identifier: string) =>
      project.cli(['erase', '--tenant', 'acme', '--identifier', identifier, '--dry-run', ...db]);
    expect((await preview('Person=ann')).stdout).toContain('Nothing matched');
    expect((await preview('person=ann')).stdout).not.toContain('Nothing matched');
    expect(await bare.cli(['erase', '--tenant', 'acme', '--all', ...db])).toMatchObject({
      code: 3,
      stdout: expect.stringMatching(/Erased 2 events.*Not yet erased from notes/s),
    });
  });

  it("needs the admin right over HTTP, and reaches only the credential's tenant", async () => {
    const { app, as } = await startServer(database, { jwt: { secret: SECRET } }, { tables: [notes] });
    for (const tenant of ['acme', 'globex']) await app.tenant(tenant).append([noted('ann', 'n1')]);
    await app.catchUp();
    const erase = async (scope: string, body: unknown) => (await as('acme', scope))('POST', '/v1/erase', body);
    expect(await erase('read write', ANN)).toMatchObject({ status: 403 });
    for (const body of [{}, { identifiers: {} }, { ...ANN, tenantId: 'globex' }])
      expect(await erase('admin', body)).toMatchObject({ status: 400 });
    expect((await erase('admin', '{"identifiers":{"person":"ann","__proto__":"x"}}')).text).not.toContain('"events":1');
    expect((await erase('admin', { ...ANN, dryRun: true })).json).toMatchObject({ events: 1, dryRun: true });
    expect((await erase('admin', ANN)).json).toMatchObject({ tenantId: 'acme', events: 1, complete: true });
    expect([await textsIn(app), await textsIn(app, notes, 'globex')]).toEqual([[], ['by ann']]);
  });
});
