// Runs a command under another release of Node.js, taken from the npm package `node`:
//
//   node scripts/with-node.js 24 npm test
//
// The command runs in a copy of this checkout with its own node_modules, because better-sqlite3 loads only in the
// release that it was built for. Both stay in .cache/, so the next run starts at once.
import { execFileSync, spawnSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { root } from './build.js';

const [version, command, ...args] = process.argv.slice(2);
if (!/^\d+(\.\d+){0,2}$/.test(version) || !command) {
  console.error('Usage: node scripts/with-node.js VERSION COMMAND [ARGUMENT…]');
  process.exit(2);
}

const runtime = join(root, '.cache', `node-${version}`, 'runtime');
const copy = join(runtime, '../checkout');
const nodePackage = join(runtime, 'node_modules/node');

function npmInstall(cwd, env) {
  execFileSync('npm', ['install', '--include=dev', '--no-audit', '--no-fund'], { cwd, env, stdio: ['ignore', 2, 2] });
}

/** Installs the release, and gives the environment in which it is `node` and addons are built against its headers. */
function installRuntime() {
  mkdirSync(runtime, { recursive: true });
  writeFileSync(join(runtime, 'package.json'), JSON.stringify({ private: true, dependencies: { node: version } }));
  if (!existsSync(join(nodePackage, 'bin/node'))) npmInstall(runtime, process.env);
  const binaries = readdirSync(join(nodePackage, 'node_modules'))
    .map((name) => join(nodePackage, 'node_modules', name))
    .find((directory) => existsSync(join(directory, 'include/node')));
  return {
    ...process.env,
    PATH: join(nodePackage, 'bin') + delimiter + process.env.PATH,
    npm_config_nodedir: binaries,
  };
}

function copyCheckout() {
  mkdirSync(copy, { recursive: true });
  for (const name of readdirSync(copy)) if (name !== 'node_modules') rmSync(join(copy, name), { recursive: true });
  const listed = execFileSync('git', ['ls-files', '-zco', '--exclude-standard'], { cwd: root, encoding: 'utf8' });
  for (const file of listed.split('\0')) {
    if (file && existsSync(join(root, file))) cpSync(join(root, file), join(copy, file));
  }
}

const env = installRuntime();
copyCheckout();
npmInstall(copy, env);
process.exit(spawnSync(command, args, { cwd: copy, env, stdio: 'inherit' }).status ?? 1);
