import { join } from 'node:path';
import { expect, it } from 'vitest';
import { packageRoot, userProject } from '../support/user-project.js';

it("the taskboard example's view counts a project's tasks, though they move, are deleted and come late", async () => {
  const project = userProject();
  const env = { PORT: '0', DIASCOPE_DB: join(project.directory, 'taskboard.db') };
  for (const _ of ['cold', 'from its snapshot']) {
    const running = project.node([join(packageRoot, 'scripts/start.js')], { env });
    await expect.poll(() => running.stdout).toContain('curl');
    running.child.kill('SIGINT');
    const { stdout } = await running.exited;
    expect(stdout.match(/Project p1: .*/g)).toEqual([
      'Project p1: 0 open, 1 doing, 0 done',
      'Project p1: 0 open, 1 doing, 1 done',
    ]);
  }
});
