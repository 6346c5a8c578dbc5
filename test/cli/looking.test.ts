import { expect, it, onTestFinished } from 'vitest';
import { open } from '../../src/index.js';
import { onSqlite } from '../support/databases.js';
import { userProject } from '../support/user-project.js';

const unreleased = userProject(`
  import { z } from 'zod';
  import { column, defineConfig, defineEvent, defineProjector, defineTable, evolve, fullState, group } from 'diascope';
  const Clicked = defineEvent('click', z.object({ id: z.string() }));
  const count = evolve(Clicked, 'count', { id: () => 'all', apply: () => '1' });
  const last = group({ version: 'log', owns: { seen: column.boolean() }, on: [fullState(Clicked, () => ({ seen: true }))] });
  export default defineConfig({
    tables: [defineTable('clicks', { key: { id: column.text() }, groups: { last } })],
    projectors: [defineProjector('counts', { mode: 'atomic', on: [count] })],
  });
`);

onSqlite('a command that looks at a store', (database) => {
  it('adds no read model of its config, so the running release writes as before', async () => {
    const target = await database.create();
    const app = await open({ database: target });
    onTestFinished(() => app.close());
    for (const command of ['status', 'export', 'dead-letters'])
      expect(await unreleased.cli([command, '--db', target])).toMatchObject({ code: 0 });
    expect((await app.status()).readModels).toEqual([]);

    for (const command of [
      ['query', 'clicks', '--tenant', 't'],
      ['verify', 'clicks'],
      ['purge', 'clicks', '--older-than', '90d'],
    ]) {
      const { code, stderr } = await unreleased.cli([...command, '--db', target]);
      expect([code, stderr]).toEqual([1, expect.stringMatching(/diascope run --once/)]);
    }

    const documents = { create: [{ type: 'count', id: 'all', payload: '7' }] };
    await app.tenant('t').append([{ type: 'click', payload: '{"id":"a"}' }], { documents });
  });
});
