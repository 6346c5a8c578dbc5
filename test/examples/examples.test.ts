import { execFileSync } from 'node:child_process';
import { appendFileSync, chmodSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { requireProgram } from '../support/require-program.js';
import { scratchDirectory } from '../support/scratch-directory.js';
import { packageRoot, userProject } from '../support/user-project.js';

const project = userProject();
const jiti = join(packageRoot, 'node_modules/jiti/lib/jiti-cli.mjs');
const runExample = (name: string, database: string, ...args: string[]) =>
  project.node([jiti, join(packageRoot, 'examples', name, 'main.ts'), ...args], { env: { DIASCOPE_DB: database } })
    .exited;

describe.skipIf(!requireProgram('git'))('the git-history example', () => {
  it('agrees with git through merges, renames, deletions and odd names, and again after more commits', async () => {
    const repository = scratchDirectory();
    const path = (name: string) => join(repository, name);
    const identity = ['-c', 'user.name=Test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgsign=false'];
    const git = (...args: string[]) => execFileSync('git', [...identity, ...args], { cwd: repository, stdio: 'pipe' });
    const commit = (subject: string) => {
      git('add', '-A');
      git('commit', '--allow-empty', '--allow-empty-message', '-m', subject);
    };
    git('init', '-b', 'main');
    for (const name of ['busy', 'old', 'back', 'folder', ':100644 é\t"\n']) writeFileSync(path(name), name);
    commit('First');
    git('checkout', '-b', 'side');
    git('mv', 'old', 'new');
    symlinkSync('busy', path('link'));
    commit('Rename');
    git('checkout', 'main');
    for (const name of ['back', 'folder']) rmSync(path(name));
    mkdirSync(path('folder'));
    writeFileSync(path('folder/inner'), '');
    chmodSync(path('busy'), 0o755);
    commit('');
    git('merge', '--no-edit', 'side');
    commit('Nothing');

    const store = join(scratchDirectory(), 'git.db');
    expect((await runExample('git-history', store, repository)).stdout).toContain('5 files, which agree');
    writeFileSync(path('back'), 'again');
    appendFileSync(path('busy'), 'more');
    commit('Bring it back');
    const { code, stdout } = await runExample('git-history', store, path('folder'));
    expect(stdout).toContain('6 files, which agree');
    expect(stdout).toMatch(/'busy' +│ 3 .*'Bring it back'/);
    expect(code).toBe(0);
  });
});
