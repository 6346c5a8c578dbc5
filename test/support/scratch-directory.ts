import { chmodSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

let root = process.env.DIASCOPE_TEST_SCRATCH;

/** The folder that holds every scratch directory. The process that made it removes it on exit. */
export function scratchRoot(): string {
  if (root) return root;
  const made = mkdtempSync(join(tmpdir(), 'diascope-test-'));
  // Servers that refuse to run as root must be able to reach their own directories.
  chmodSync(made, 0o711);
  process.on('exit', () => rmSync(made, { recursive: true, force: true, maxRetries: 5 }));
  root = made;
  return made;
}

/** A new, empty directory that lasts until the run ends. */
export function scratchDirectory(): string {
  return mkdtempSync(join(scratchRoot(), 'scratch-'));
}
