import type { CatalogEntry } from '../../src/interfaces/http/admin/catalog.js';
import type { Overview } from './use-live.js';

export type Tone = 'good' | 'busy' | 'warn' | 'bad' | 'plain';

/** A read model, view, feed, effect or intake: what is defined and what the store says of it, as one. */
export interface Unit {
  /** A view may share its name with something else. */
  readonly id: string;
  readonly name: string;
  readonly kind: string;
  readonly state: string;
  readonly tone: Tone;
  readonly deadLetters: number;
  readonly lag?: number;
  readonly position?: number;
  readonly error?: string;
  /** Undefined when only the store knows it, and for an intake. */
  readonly entry?: CatalogEntry;
  readonly serving?: Overview['readModels'][number];
  readonly building?: Overview['readModels'][number];
  /** No process is at work on `building`. */
  readonly isRebuildStopped?: boolean;
  /** No process keeps the generation that serves up to date, whatever else `state` says. */
  readonly isUnattended?: boolean;
  /** The version that serves is higher than this server's. */
  readonly isSuperseded?: boolean;
}

const sum = (numbers: readonly number[]): number => numbers.reduce((total, each) => total + each, 0);

export const deadLettersOf = (units: readonly Unit[]): number => sum(units.map(({ deadLetters }) => deadLetters));

export function unitsOf(overview: Overview): Unit[] {
  const { catalog, readModels, feeds, effects, intakes } = overview;
  const namesOf = (items: readonly { name: string }[]): string[] => [...new Set(items.map(({ name }) => name))];
  const stored = catalog.filter(({ name, kind }) => kind !== 'view' && readModels.some((each) => each.name === name));
  return [
    ...namesOf([...stored, ...readModels]).map((name) => modelUnit(overview, name)),
    ...catalog
      .filter(({ kind }) => kind === 'view')
      .map((entry): Unit => {
        const { name, kind } = entry;
        return { id: `view:${name}`, name, kind, state: 'on demand', tone: 'plain', deadLetters: 0, entry };
      }),
    ...namesOf(feeds).map((name) => feedUnit(overview, name)),
    ...effects.map((effect) => effectUnit(overview, effect)),
    ...intakes
      // Every store has an outbox, whether it is used or not.
      .filter(({ waiting, deadLetters, error }) => waiting !== 0 || deadLetters > 0 || error)
      .map(intakeUnit),
  ];
}

/** Why the rows of a read model may be behind the log, if it or one of its inputs stands still. */
export function cautionOf(units: readonly Unit[], id: string): string | undefined {
  const { name, state = '', entry, isUnattended } = units.find((unit) => unit.id === id) ?? {};
  const ofInput = modelInputs(entry)
    .map((input) => cautionOf(units, input))
    .find(Boolean);
  const why = ['paused', 'failing', 'outdated'].includes(state) ? state : isUnattended && 'not running';
  return ofInput ?? (why ? `${name} is ${why}, so what you see here may be out of date.` : undefined);
}

export const modelInputs = (entry: CatalogEntry | undefined): string[] =>
  entry?.inputs.flatMap(({ kind, name }) => (kind === 'model' ? name : [])) ?? [];

const entryOf = ({ catalog }: Overview, name: string): CatalogEntry | undefined =>
  catalog.find((each) => each.name === name && each.kind !== 'view');

const isLeased = ({ workers }: Overview, name: string): boolean =>
  workers.some(({ leases }) => leases.some((lease) => lease.name === name));

/** The read models that follow the log for this one: itself, or for a join or a rollup those that it is made from. */
function rootsOf(overview: Overview, name: string): string[] {
  const inputs = modelInputs(entryOf(overview, name));
  return inputs.length > 0 ? inputs.flatMap((input) => rootsOf(overview, input)) : [name];
}

function modelUnit(overview: Overview, name: string): Unit {
  const { readModels, readiness, stoppedRebuilds, tasks } = overview;
  // Generations are listed by age, so the one that serves comes first.
  const [serving, building] = readModels.filter((each) => each.name === name);
  const { kind, state, lag, position, error } = serving as NonNullable<typeof serving>;
  // The list has the dead letters of both generations, and shows one that both have parked once.
  const deadLetters = Math.max(serving?.deadLetters ?? 0, building?.deadLetters ?? 0);
  const entry = entryOf(overview, name);
  const roots = rootsOf(overview, name);
  // A timer fires under a lease of its own, and an atomic projector is run by each write.
  const leased = kind === 'timer' ? [...roots, name] : roots;
  const isRunning = entry?.kind === 'atomic projector' || leased.every((each) => isLeased(overview, each));
  const isRebuildStopped = stoppedRebuilds.some((id) => id === (building ?? serving)?.generation);
  // While a rebuild lists its source, it has no generation yet.
  const isRebuiltHere = tasks.some(
    (task) => task.name === name && task.action === 'rebuild' && task.state === 'running',
  );
  const problem = readiness.problems.find((each) => each.name === name)?.reason;
  const isUnattended = (entry && !isRunning) || problem === 'not-running';
  const isSuperseded = problem === 'superseded';
  const [shown, tone] = firstThatHolds([
    [state === 'paused', 'paused', 'warn'],
    [error, 'failing', 'bad'],
    [building?.refusal, 'refused', 'bad'],
    [isRebuiltHere || ((building || state === 'building') && !isRebuildStopped), 'rebuilding', 'busy'],
    [problem === 'building', 'outdated', 'warn'],
    [readModels.some((each) => each.state === 'paused' && roots.includes(each.name)), 'input paused', 'warn'],
    [isUnattended, 'not running', 'warn'],
    [isRebuildStopped, 'rebuild stopped', 'warn'],
    [problem, problem ?? '', 'warn'],
    [!entry, 'not defined here', 'plain'],
  ]);
  const known = {
    lag,
    position,
    deadLetters,
    error,
    entry,
    serving,
    building,
    isRebuildStopped,
    isUnattended,
    isSuperseded,
  };
  return { id: name, name, kind: entry?.kind ?? kind, state: shown, tone, ...known };
}

function firstThatHolds(states: readonly [holds: unknown, state: string, tone: Tone][]): [string, Tone] {
  const [, state = 'live', tone = 'good'] = states.find(([holds]) => holds) ?? [];
  return [state, tone];
}

function intakeUnit({ name, kind, waiting, deadLetters, lost, paused, error }: Overview['intakes'][number]): Unit {
  const running: [string, Tone] = lost ? [`${lost.toLocaleString('en')} lost`, 'warn'] : ['intake', 'plain'];
  const [state, tone]: [string, Tone] = paused ? ['paused', 'warn'] : error ? ['failing', 'bad'] : running;
  return { id: name, name, kind, state, tone, lag: waiting, deadLetters, error };
}

function effectUnit({ catalog, workers }: Overview, status: Overview['effects'][number]): Unit {
  const { name, lag, deadLetters, error } = status;
  const entry = catalog.find((each) => each.name === name && each.kind === 'effect');
  const [state, tone] = firstThatHolds([
    [status.state === 'paused', 'paused', 'warn'],
    // An effect takes no lease, so the store says only whether any process has been started.
    [workers.length === 0, 'not running', 'warn'],
    [error, 'retrying', 'bad'],
    [!entry, 'not defined here', 'plain'],
  ]);
  return { id: `effect:${name}`, name, kind: 'effect', state, tone, lag, deadLetters, error, entry };
}

function feedUnit(overview: Overview, name: string): Unit {
  const { catalog, feeds } = overview;
  const streams = feeds.filter((each) => each.name === name);
  const error = streams.find((each) => each.error)?.error;
  const [state, tone] = firstThatHolds([
    [streams.some(({ state }) => state === 'paused'), 'paused', 'warn'],
    [error, 'retrying', 'bad'],
    [!isLeased(overview, name), 'not running', 'warn'],
    [streams.some(({ state }) => state === 'walking'), 'walking', 'busy'],
  ]);
  return {
    id: `feed:${name}`,
    name,
    kind: 'feed',
    state,
    tone,
    lag: sum(streams.map(({ lag }) => lag)),
    deadLetters: sum(streams.map(({ deadLetters }) => deadLetters)),
    error,
    entry: catalog.find((each) => each.name === name && each.kind === 'feed'),
  };
}
