import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { type Nats, onceElected } from '../support/nats.js';
import { planFaults } from './faults.js';
import { fold } from './fold.js';
import { install, type Sabotage } from './install.js';
import { startReceiver } from './receiver.js';
import { startServers } from './servers.js';
import { Stage } from './stage.js';

export interface ChaosOptions {
  readonly database: 'postgres' | 'sqlite';
  readonly seed: number;
  readonly faults: number;
  /** The kinds of fault to inject. All by default. */
  readonly only?: readonly string[] | undefined;
  readonly sabotage?: Sabotage | undefined;
  readonly onFault?: (description: string) => void;
}

export interface Outcome {
  /** Empty when the run passed. */
  readonly violations: readonly string[];
  /** How many of each kind. */
  readonly injected: Record<string, number>;
  readonly events: number;
  readonly counts: Stage['counts'];
  /** Repeats the writes and the faults. How they interleave is up to the machine. */
  readonly command: string;
}

export async function runChaos(options: ChaosOptions): Promise<Outcome> {
  const { database, seed, faults, only, sabotage } = options;
  const violations: string[] = [];
  const injected: Record<string, number> = {};
  const stops: (() => unknown)[] = [];
  // Every child process and server has a listener that kills it at exit.
  setMaxListeners(30, process);
  try {
    const receiver = await startReceiver((message) => violations.push(message));
    stops.push(receiver.stop);
    const servers = await startServers(database, stops);
    const stage = new Stage({ seed, directory: install(sabotage), servers, receiver, violations });
    stops.push(() => stage.stop());
    try {
      await injectAll(stage, options, injected, violations);
      const dump = await stage.finish();
      violations.push(...stage.ledger.compare(dump.log), ...(await compareStore(stage, dump)));
      violations.push(...compareReactions(dump, receiver.performed));
      if (violations.length === 0) await stage.watchesAreCurrent();
      if (violations.length === 0) await stage.subscriptionsHave(dump.log);
    } catch (error) {
      violations.push(String(error));
    }
    const kinds = (only ?? []).map((kind) => ` --only '${kind}'`).join('');
    const command = `npm run chaos -- --db ${database} --seed ${seed} --faults ${faults}${kinds}${sabotage ? ` --break ${sabotage}` : ''}`;
    return { violations, injected, events: stage.ledger.events, counts: stage.counts, command };
  } finally {
    for (const stop of stops.reverse()) await stop();
  }
}

/** Each fault of a wave waits only for the earlier ones on its targets. After each wave, everything must be working again. */
async function injectAll(
  stage: Stage,
  { seed, faults, only, sabotage, onFault }: ChaosOptions,
  injected: Record<string, number>,
  violations: string[],
): Promise<void> {
  await stage.progress();
  // However short the run, a broken fence must have been leaned on.
  const enough = sabotage === 'fence' ? stage.counts.catchUps + 5 : 0;
  await stage.until('the operator overtakes the workers', () => stage.counts.catchUps >= enough);
  for (const wave of planFaults(stage, seed, faults, only)) {
    const mending = new Map<string, Promise<unknown>>();
    for (const { kind, targets, gapMs, inject } of wave) {
      const mended = Promise.all(targets.map((target) => mending.get(target)))
        .then(async () => {
          await sleep(gapMs);
          if (violations.length > 0) return;
          onFault?.(targets.length === 1 ? `${kind} (${targets})` : kind);
          injected[kind] = (injected[kind] ?? 0) + 1;
          await inject();
        })
        .catch((error) => violations.push(`${kind}: ${error}`));
      for (const target of targets) mending.set(target, mended);
    }
    await Promise.all(mending.values());
    if (violations.length > 0) throw new Error('The run ends here, since it has failed');
    await stage.progress();
  }
}

async function compareStore(stage: Stage, dump: any): Promise<string[]> {
  const { status, isSettled, log, state } = dump;
  const faults: string[] = [];
  if (!isSettled) faults.push(`The workers did not finish: ${JSON.stringify(status)}`);
  if (status.head !== log.length + stage.ledger.erased.length)
    faults.push(`The log's head is ${status.head}, and it has ${log.length} events`);
  for (const { name, state, deadLetters } of [
    ...status.readModels,
    ...status.feeds,
    ...status.effects,
    ...status.intakes,
  ])
    if (deadLetters > 0 && state !== 'refused') faults.push(`${name} has ${deadLetters} dead letters`);

  const expected = fold(log, stage.version);
  const differences = (found: Record<string, unknown>, isOfFeed: boolean): string[] =>
    Object.keys({ ...expected, ...found })
      .filter((key) => key.startsWith('feed ') === isOfFeed && !isDeepStrictEqual(found[key], expected[key]))
      .map((key) => `${key} is ${JSON.stringify(found[key])}, and the fold gives ${JSON.stringify(expected[key])}`);
  faults.push(...differences(state, false));
  if (faults.length > 0) return faults;

  // A feed may not yet have noticed the last rebuild, and then has no lag to show for it.
  const undelivered = () => differences(stage.received(), true);
  await stage.until('the feed is delivered', () => undelivered().length === 0).catch(() => {});
  const { nats } = stage.servers;
  const published = nats && (await onceElected(() => publishedIds(nats)));
  const unpublished = log.find(({ id }) => published?.has(id) === false);
  if (unpublished) faults.push(`Event ${unpublished.id} was not published to NATS`);
  return [...faults, ...undelivered()];
}

/** Every payment had its effect, under a key of its own. Each time that fired is in the log once, and whole. */
function* compareReactions({ log, unfired }: any, performed: ReadonlyMap<string, string>): Generator<string> {
  const parts = new Map<string, number[]>();
  for (const { id, tenant, type, data } of log) {
    if (type === 'paid' && !performed.has(id)) yield `The effect of ${id} was never performed`;
    const firing = `${tenant} ${data.lane} at ${data.at}`;
    if (type === 'rang') parts.set(firing, [...(parts.get(firing) ?? []), data.part]);
  }
  if (new Set(performed.values()).size < performed.size) yield 'The effects of two events share a key';
  for (const [firing, found] of parts) if (String(found) !== '0,1') yield `The timer of ${firing} appended ${found}`;
  for (const firing of unfired) yield `The timer of ${firing} never fired`;
  if (parts.size === 0 || performed.size === 0) yield 'No timer fired, or no effect ran';
}

async function publishedIds({ manager }: Nats): Promise<Set<string>> {
  const ids = new Set<string>();
  const consumer = await manager.jetstream().consumers.get('out');
  for await (const message of await consumer.consume()) {
    ids.add(message.json<{ id: string }>().id);
    if (message.info.pending === 0) break;
  }
  return ids;
}
