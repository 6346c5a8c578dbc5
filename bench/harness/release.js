// The latest release, built beside the checkout, so that one run can hold both.
import { execSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { root } from '../../scripts/build.js';

/** The name of the side that runs our side's code on the release. */
export const RELEASE = 'the release';

const COMMIT = '78eff8c';
// It lies inside the checkout and installs nothing, so both sides use the same copy of each library.
const folder = join(root, '.cache', `release-${COMMIT}`);

function build() {
  const stamp = join(folder, '.built');
  if (!existsSync(stamp)) {
    mkdirSync(folder, { recursive: true });
    const run = (command, cwd) => execSync(command, { cwd, stdio: ['ignore', 2, 2] });
    run(`git archive ${COMMIT} src package.json tsconfig.json tsconfig.build.json -o .cache/release.tar`, root);
    run('tar -xf ../release.tar', folder);
    run('npm exec --no --prefix ../.. -- tsc -p tsconfig.build.json --noCheck', folder);
    // The release has its CLI, server and client at the top of `dist/`.
    symlinkSync('.', join(folder, 'dist/interfaces'));
    writeFileSync(stamp, '');
  }
  // A side imports `../../dist`, so a copy of today's sides gets the release's build.
  for (const part of ['bench/harness', 'bench/rows', 'bench/sides', 'test/support'])
    cpSync(join(root, part), join(folder, part), { recursive: true });
  return pathToFileURL(`${folder}/`).href;
}

let url;

/** The URL of a copy of the module that runs on the release. */
export function onRelease(module) {
  url ??= build();
  return module.replace(pathToFileURL(root).href, url);
}

/** The row with one more ratio for each of its figures: ours beside the release's. */
export function besideRelease(row) {
  const figures = [...new Set(row.targets.map(({ figure }) => figure))];
  const targets = figures.map(
    (figure) =>
      row.targets.find((target) => target.figure === figure && target.against === RELEASE) ?? {
        figure,
        against: RELEASE,
      },
  );
  return { ...row, targets };
}
