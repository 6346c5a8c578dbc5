import { expect, it } from 'vitest';
import { userProject } from '../support/user-project.js';

const CONFIG = `
import { column, defineConfig, defineEvent, defineTable, delta, group } from 'diascope';
import { z } from 'zod';
const Counted = defineEvent('counted.v1', z.object({ key: z.string(), n: z.int() }));
const count = (e) => {
  if (e.n > Number(process.env.MOST ?? 1)) throw new Error('too \\u001b[31mmany');
  return { total: e.n };
};
const sums = defineTable('sums', {
  key: { key: column.text() },
  groups: { sum: group({ owns: { total: column.integer() }, on: [delta(Counted, count)] }) },
});
export default defineConfig({ tables: [sums] });`;

it('pauses, resumes, and lists, shows, retries and discards dead letters', { timeout: 120_000 }, async () => {
  const project = userProject(CONFIG);
  const input = [1, 10, 100].map((n) => JSON.stringify({ type: 'counted.v1', data: { key: 'k', n } })).join('\n');
  await project.json(['import', '-'], { input });
  expect(await project.json(['pause', 'sums'])).toEqual([{ name: 'sums', paused: true }]);
  expect(await project.json(['resume', 'sums'])).toEqual([{ name: 'sums', paused: false }]);
  await project.cli(['run', '--once']);

  const [listed, shown, unclear, missing] = await Promise.all([
    project.json(['dead-letters', 'list']),
    project.cli(['dead-letters', 'show', 'sums', '2']),
    project.cli(['dead-letters', 'discard', 'sums']),
    project.cli(['dead-letters', 'discard', 'sums', '2', '9']),
  ]);
  expect(listed).toMatchObject([{ name: 'sums', id: '2' }, { id: '3' }]);
  expect(shown.stdout).toContain('message:  too \\u001b[31mmany');
  expect(unclear.code).toBe(2);
  expect(missing).toMatchObject({ code: 1, stderr: expect.stringContaining('no dead letter 9') });

  const retried = await project.cli(['dead-letters', 'retry', 'sums', '--all', '--json'], { env: { MOST: '10' } });
  expect(retried).toMatchObject({ code: 3, stdout: '{"applied":1,"failed":1}\n' });
  expect(await project.json(['dead-letters', 'discard', 'sums', '3'])).toEqual([{ discarded: 1 }]);
  expect(await project.json(['query', 'sums', '--tenant', 'default'])).toEqual([{ key: 'k', total: 11 }]);
});
