import { execFileSync } from 'node:child_process';
import { statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Actor } from './actor.js';
import { dice } from './project/workload.js';
import { LEASE_MS, type Stage } from './stage.js';
import { storeFaults } from './store-faults.js';

export interface Fault {
  readonly kind: string;
  /** Two faults overlap unless they share a target. */
  readonly targets: readonly string[];
  /** Resolves once it is mended. */
  inject(): Promise<unknown>;
}

export type Roll = (bound: number) => number;
export type Kind = (roll: Roll) => Omit<Fault, 'kind'>;

/** How often a wave has each kind that strikes one process. The other kinds take longer, and it has them once. */
const PER_WAVE = 9;

function kindsOn(stage: Stage): Record<string, Kind> {
  const { workers, clients, actors, servers } = stage;
  const { postgres, wires, nats, redis, routes } = servers;
  const pick = <Item>(roll: Roll, items: readonly Item[]): Item => items[roll(items.length)]!;

  const restart = (roll: Roll, actor: Actor, signal: 'SIGKILL' | 'SIGTERM') => {
    const ms = roll(1.5 * LEASE_MS);
    const inject = async () => {
      await actor.end(signal);
      await sleep(ms);
      actor.start();
    };
    return { targets: [actor.name], inject };
  };
  const freeze = (roll: Roll, actor: Actor) => {
    const ms = LEASE_MS / 2 + roll(1.5 * LEASE_MS);
    const inject = async () => {
      actor.signal('SIGSTOP');
      await sleep(ms);
      actor.signal('SIGCONT');
    };
    return { targets: [actor.name], inject };
  };
  // Processes are struck in turn, so that no wave waits for one that has drawn most of its faults.
  const inTurn =
    (group: readonly Actor[], turn = 0) =>
    () =>
      group[turn++ % group.length]!;
  const [worker, client] = [inTurn(workers), inTurn(clients)];
  const ofProcesses: Record<string, Kind> = {
    'SIGKILL of a worker': (roll) => restart(roll, worker(), 'SIGKILL'),
    'SIGSTOP of a worker': (roll) => freeze(roll, worker()),
    'SIGTERM of a worker': (roll) => restart(roll, worker(), 'SIGTERM'),
    'SIGKILL of a client': (roll) => restart(roll, client(), 'SIGKILL'),
    'SIGSTOP of a client': (roll) => freeze(roll, client()),
  };
  const common: Record<string, Kind> = {
    ...ofProcesses,
    ...storeFaults(stage),
    'Redis crash'(roll) {
      const [isSaved, ms] = [roll(2) === 0, roll(LEASE_MS)];
      // It comes back with the last snapshot, or with nothing.
      const inject = async () => {
        if (isSaved) await redis.call('save');
        await sleep(ms);
        await redis.kill();
        await redis.start();
      };
      return { targets: ['redis'], inject };
    },
  };
  if (!postgres || !wires || !nats) {
    return {
      ...common,
      'full disk'(roll) {
        const share = roll(100) / 100;
        const limit = (bytes: number | string): void => {
          for (const { pid } of actors) execFileSync('prlimit', [`--pid=${pid}`, `--fsize=${bytes}:`]);
        };
        // No process can write past this offset of any file, so sooner or later a commit is torn.
        const inject = async () => {
          const { refused } = stage.counts;
          // After a restore the WAL is larger than writers will ever fill, so the limit falls until they meet it.
          let bytes = statSync(`${routes[0]}-wal`).size * share;
          await stage.until('a write is refused', async () => {
            limit(Math.floor(bytes));
            bytes /= 2;
            await sleep(LEASE_MS / 2);
            return stage.counts.refused > refused;
          });
          await sleep(LEASE_MS / 2);
          limit('unlimited');
        };
        return { targets: ['erasure', ...actors.map(({ name }) => name)], inject };
      },
    };
  }
  return {
    ...common,
    'PostgreSQL shutdown': () => ({ targets: ['postgres'], inject: () => postgres.restart('fast') }),
    'PostgreSQL crash': () => ({ targets: ['postgres'], inject: () => postgres.restart('immediate') }),
    'cut connections'(roll) {
      const [index, ms] = [roll(wires.length), roll(300)];
      return { targets: [`wire-${index}`], inject: () => wires[index]!.cut(ms) };
    },
    'failed NATS node'(roll) {
      const [node, ms] = [pick(roll, nats.nodes), roll(3 * LEASE_MS)];
      const inject = async () => {
        await node.stop();
        await sleep(ms);
        await node.start();
      };
      return { targets: ['nats'], inject };
    },
  };
}

/** The seed's faults, in waves. Each wave has every kind, or those in `only`, in an order of its own. */
export function planFaults(
  stage: Stage,
  seed: number,
  count: number,
  only?: readonly string[],
): (Fault & { gapMs: number })[][] {
  const roll = dice(seed, 'faults');
  const all = kindsOn(stage);
  const unknown = only?.find((kind) => !all[kind]);
  if (unknown) throw new Error(`There is no fault "${unknown}" here. There are: ${Object.keys(all).join(', ')}.`);
  const kinds = only ?? Object.keys(all);
  const ofProcesses = kinds.filter((kind) => kind.startsWith('SIG'));
  const wave = [...kinds, ...Array.from({ length: PER_WAVE - 1 }, () => ofProcesses).flat()];
  return Array.from({ length: Math.ceil(count / wave.length) }, (_, index) => {
    const left = wave.slice(0, count - index * wave.length);
    return Array.from({ length: left.length }, () => {
      const kind = left.splice(roll(left.length), 1)[0]!;
      return { kind, gapMs: roll(LEASE_MS / 2), ...all[kind]!(roll) };
    });
  });
}
