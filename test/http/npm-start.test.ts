import { join } from 'node:path';
import { expect, it } from 'vitest';
import { packageRoot, userProject } from '../support/user-project.js';
import { sender } from './start-server.js';

it('npm start prints the board, and then serves it at the address that it prints', async () => {
  const project = userProject();
  const env = { PORT: '0', DIASCOPE_DB: join(project.directory, 'taskboard.db') };
  const running = project.node([join(packageRoot, 'scripts/start.js')], { env });
  await expect.poll(() => running.stdout + running.stderr).toContain('curl');
  const [, url, path] = /curl (http:\/\/[^/]+)(\S+)/.exec(running.stdout)!;
  const { rows } = (await sender(url!)('GET', path!)).json;
  expect(running.stdout).toContain(rows[0].title);
  running.child.kill('SIGINT');
  expect(await running.exited).toMatchObject({ code: 0, stderr: '' });
});
