import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

export default defineConfig({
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
  },
});
