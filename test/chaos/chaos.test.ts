import { describe, expect, it } from 'vitest';
import { requireProgram } from '../support/require-program.js';
import type { Sabotage } from './install.js';
import { runChaos } from './run-chaos.js';

const hasServers = [requireProgram('initdb', 'postgresql'), requireProgram('pgbouncer'), requireProgram('nats-server')];

describe.skipIf(!requireProgram('redis-server'))('the fault suite', { timeout: 600_000 }, () => {
  it.skipIf(!hasServers.every(Boolean))('finds nothing lost or doubled on PostgreSQL', async () => {
    const { violations, injected, command } = await runChaos({ database: 'postgres', seed: 1, faults: 14 });
    expect(violations, command).toEqual([]);
    expect(Object.keys(injected)).toHaveLength(14);
  });

  it.skipIf(!requireProgram('prlimit', 'util-linux'))('finds nothing lost or doubled on SQLite', async () => {
    const { violations, injected, command } = await runChaos({ database: 'sqlite', seed: 1, faults: 11 });
    expect(violations, command).toEqual([]);
    expect(Object.keys(injected)).toHaveLength(11);
  });

  it.each<[Sabotage, string[], RegExp]>([
    ['fence', [], /^ticks .*, and the fold gives/],
    ['deduplication', [], /is in the log twice/],
    ['history', ['lossy failover'], /^lossy failover: .*whose events were lost|^A fresh .* read counts/],
    ['refusal', ['bad release'], /which fails on old events, was swapped in|^A fresh released read counts/],
    ['refold', ['erasure'], /The table still has gone0/],
  ])('fails a build whose %s is broken', async (sabotage, only, violation) => {
    const { violations } = await runChaos({ database: 'sqlite', seed: 1, faults: only.length, only, sabotage });
    expect(violations).toContainEqual(expect.stringMatching(violation));
  });
});
