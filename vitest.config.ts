import { readdirSync, readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { defineConfig, type TestUserConfig } from 'vitest/config';

/** What a test file imports in order to start a process or an HTTP server of its own. */
const STARTERS = /from '.*(user-project\.js|start-[\w-]+\.js|node:child_process)'/;

/**
 * `npm run test:quick` runs what stays within one process, on SQLite. In that run `requireProgram` finds
 * nothing, so the suites that need a server or a browser skip themselves.
 */
function quick(): TestUserConfig {
  const files = readdirSync('test', { recursive: true, encoding: 'utf8' }).map((file) => `test/${file}`);
  return {
    include: files.filter((file) => file.endsWith('.test.ts') && !STARTERS.test(readFileSync(file, 'utf8'))),
    exclude: [
      // These are long by design: they use large inputs, wait for leases, or try many random cases.
      'test/{heavy,chaos,workers}/**',
      '**/*.property.test.ts',
      // These are not of the core: work on a whole store, the test kit, and the packed build.
      'test/{store,erasure,failover,upgrade,testing,package}/**',
    ],
    env: { DIASCOPE_TEST_QUICK: 'true' },
    // Each worker loads the source once, and not once for each file.
    isolate: false,
  };
}

export default defineConfig(({ mode }) => ({
  // Vite would give the source graphql's ES build, while Node gives a GraphQL server the other one.
  resolve: { alias: [{ find: /^graphql$/, replacement: 'graphql/index.js' }] },
  test: {
    include: ['test/**/*.test.ts'],
    globalSetup: 'test/support/global-setup.ts',
    // Many tests wait on other processes, so a small machine still runs several files at once.
    maxWorkers: Math.max(3, availableParallelism() - 1),
    // These only end a test that hangs. No test depends on the machine being fast.
    testTimeout: 120_000,
    hookTimeout: 120_000,
    teardownTimeout: 60_000,
    expect: { poll: { timeout: 60_000, interval: 25 } },
    ...(mode === 'quick' && quick()),
  },
}));
