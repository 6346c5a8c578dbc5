import { findProgram } from './find-program.js';

/**
 * The path of a program that a suite needs. When it is missing, this says what to install and gives `undefined`, so
 * that the suite can skip itself. With `CI=true` it throws instead. The quick run finds no program, and says nothing.
 *
 * @example
 * const nats = requireProgram('nats-server');
 * describe.skipIf(!nats)('a NATS source', () => { ... });
 */
export function requireProgram(name: string, debianPackage: string = name): string | undefined {
  if (process.env.DIASCOPE_TEST_QUICK) return undefined;
  const path = findProgram(name);
  if (path) return path;
  const advice = `${name} was not found. Install it (on Debian: apt-get install ${debianPackage})`;
  if (process.env.CI === 'true') throw new Error(`${advice}: with CI=true no suite is skipped.`);
  process.stderr.write(`${advice} to run the suites that are skipped without it.\n`);
  return undefined;
}
