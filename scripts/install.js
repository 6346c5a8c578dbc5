import { execSync } from 'node:child_process';
import { existsSync, lstatSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

/** Installs the package in `directory` from its lock file, unless all that it depends on is there. */
export function installIfMissing(directory) {
  const modules = join(directory, 'node_modules');
  // A link leads to an install that other checkouts share, and `npm ci` would empty it.
  if (lstatSync(modules, { throwIfNoEntry: false })?.isSymbolicLink()) return;
  const { dependencies, devDependencies } = JSON.parse(readFileSync(join(directory, 'package.json'), 'utf8'));
  const names = Object.keys({ ...dependencies, ...devDependencies });
  // npm writes its own lock file last, so an interrupted install has none.
  if (['.package-lock.json', ...names].every((name) => existsSync(join(modules, name)))) return;
  execSync('npm ci --include=dev --no-audit --no-fund', { cwd: directory, stdio: ['ignore', 2, 2] });
}
