import { join } from 'node:path';
import { expect, it } from 'vitest';
import { compile } from '../support/compile.js';
import { cliPath, packageRoot, userProject } from '../support/user-project.js';
import { blocksOf, fileOf } from './pages.js';

it('getting started works step by step, and prints what it shows', async () => {
  const project = userProject();
  const programs = { diascope: cliPath, jiti: join(packageRoot, 'node_modules/jiti/lib/jiti-cli.mjs') };
  let printed = '';
  let compared = 0;
  for (const block of blocksOf('docs/start/getting-started.md')) {
    if (block.marks.includes('no-run')) continue;
    if (block.language === 'ts') project.write(fileOf(block)!, block.code);
    else if (block.language === 'sh') {
      for (const line of block.code.trim().split('\n')) {
        const [, program, ...args] = line.split(' ');
        const exit = await project.node([programs[program as keyof typeof programs], ...args]).exited;
        expect(exit.code, `${line}\n${exit.stderr}${exit.stdout}`).toBe(0);
        printed = exit.stdout;
      }
    } else {
      expect(printed).toBe(block.code);
      compared++;
    }
  }
  expect(compared).toBeGreaterThan(1);
  expect(await compile(project)).toBe('');
});
