import { describe, expect, it } from 'vitest';
import { requireProgram } from '../support/require-program.js';
import { runChaos } from './run-chaos.js';

const hasServers = [requireProgram('initdb', 'postgresql'), requireProgram('pgbouncer'), requireProgram('nats-server')];

describe('the fault suite', { timeout: 600_000 }, () => {
  it.skipIf(!hasServers.every(Boolean))('finds nothing lost or doubled on PostgreSQL', async () => {
    const { violations, injected, command } = await runChaos({ database: 'postgres', seed: 1, faults: 9 });
    expect(violations, command).toEqual([]);
    expect(Object.keys(injected)).toHaveLength(9);
  });

  it.skipIf(!requireProgram('prlimit', 'util-linux'))('finds nothing lost or doubled on SQLite', async () => {
    const { violations, injected, command } = await runChaos({ database: 'sqlite', seed: 1, faults: 6 });
    expect(violations, command).toEqual([]);
    expect(injected).toHaveProperty(['full disk']);
  });

  it.each([
    ['fence', /^ticks .*, and the fold gives/],
    ['deduplication', /is in the log twice/],
  ] as const)('fails a build whose %s is broken', async (sabotage, violation) => {
    const { violations } = await runChaos({ database: 'sqlite', seed: 1, faults: 0, sabotage });
    expect(violations).toContainEqual(expect.stringMatching(violation));
  });
});
