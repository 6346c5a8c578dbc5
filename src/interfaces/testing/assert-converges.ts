import { engineOf, open } from '../../app.js';
import { checkOptions } from '../../common/check-options.js';
import { DiascopeError, messageOf } from '../../common/errors.js';
import { show } from '../../common/text.js';
import type { NewEvent } from '../../events/envelope.js';
import type { ViewDefinition } from '../../read-models/views/define-view.js';
import { checkEvents, tenantOf } from './deliver.js';
import { type Folded, findDifference, type Outcome, oneLine, runSchedule, type Setup } from './run-schedule.js';
import type { ScenarioOptions } from './scenario.js';
import { CATCH_UP, inGivenOrder, type Schedule, schedules, shrink } from './schedule.js';
import { configFor, isFeed, isProjector, isView, untestable, type ViewOptions } from './subject.js';

export interface ConvergeOptions extends ScenarioOptions, Partial<ViewOptions> {
  /** How many ways of delivering are tried. 100 by default. */
  readonly runs?: number | undefined;
  /** The same seed tries the same ways. 1 by default. */
  readonly seed?: number | undefined;
  /** False when no event can be delivered twice. */
  readonly duplicates?: boolean | undefined;
}

/** The result depends on how the events are delivered. */
export class DivergenceError extends DiascopeError {
  /** The deliveries of the smallest case, in order. */
  readonly events: readonly NewEvent[];

  constructor(message: string, events: readonly NewEvent[]) {
    super('DIVERGED', message);
    this.events = events;
  }
}

/**
 * Delivers the events in many orders and batches, some of them twice, and rejects with the smallest case whose result
 * differs from that of the given order.
 *
 * @example
 * await assertConverges(board, [TaskSaved({ taskId: 't1', title: 'Ship', version: 1 }), TaskDeleted({ taskId: 't1', version: 2 })]);
 */
export async function assertConverges<State, Input>(
  definition: Exclude<Folded, ViewDefinition> | ViewDefinition<State, Input>,
  events: readonly NewEvent[],
  options: ConvergeOptions = {},
): Promise<void> {
  checkOptions(options, ['runs', 'seed', 'duplicates', 'tenantId', 'scope', 'parameters'], 'INVALID_ARGUMENT');
  const { runs = 100, seed = 1, duplicates = true, tenantId, scope, parameters } = options;
  const subject = definition as Folded;
  const config = configFor(subject);
  if (isFeed(subject)) throw untestable(`${subject.name} is a feed. Test the tables that it reads.`);
  checkEvents(events);
  if (!(Number.isSafeInteger(runs) && runs >= 1 && Number.isSafeInteger(seed))) {
    const message = `runs must be a whole number from 1, and seed a whole number. They are ${show(runs)} and ${show(seed)}.`;
    throw new DiascopeError('INVALID_ARGUMENT', message);
  }
  const app = await open({ ...config, database: ':memory:' });
  try {
    const setup = { app, subject, events, tenant: tenantOf(events, tenantId), view: { scope, parameters } };
    await checkGivenOrder(setup);
    for (const schedule of schedules(events.length, runs, seed, duplicates)) {
      let smallest = await tryCase(setup, schedule);
      if (!smallest) continue;
      await shrink(schedule, async (simpler) => {
        const found = await tryCase(setup, simpler);
        smallest = found ?? smallest;
        return found !== undefined;
      });
      const deliveries = smallest.schedule.filter((step) => step !== CATCH_UP).map((step) => events[step] as NewEvent);
      throw new DivergenceError(describeCase(setup, smallest), deliveries);
    }
  } finally {
    await app.close();
  }
}

/** Events that fail in their own order, or that the definition never reads, would converge for no good reason. */
async function checkGivenOrder(setup: Setup): Promise<void> {
  const { app, subject, events } = setup;
  const outcome = await runSchedule(setup, [...events.keys()]);
  if ('error' in outcome) throw outcome.error;
  if (!events.some(({ type }) => engineOf(app).events.find(type))) {
    throw untestable(`${subject.name} reads none of these events, so there is nothing to compare.`);
  }
}

/** A subset that fails in the given order lacks an event that it needs, and shows nothing. */
async function tryCase(setup: Setup, schedule: Schedule): Promise<Case | undefined> {
  const reference = await runSchedule(setup, inGivenOrder(schedule));
  if ('error' in reference) return undefined;
  const outcome = await runSchedule(setup, schedule);
  const differs = 'error' in outcome || findDifference(reference.values, outcome.values) !== undefined;
  return differs ? { schedule, expected: reference.values, outcome } : undefined;
}

/** A schedule, and how its outcome differs from that of the same events in their given order. */
interface Case {
  readonly schedule: Schedule;
  readonly expected: ReadonlyMap<string, unknown>;
  readonly outcome: Outcome;
}

function describeCase(setup: Setup, { schedule, expected, outcome }: Case): string {
  const given = inGivenOrder(schedule);
  const label = 'values' in outcome ? (findDifference(expected, outcome.values) as string) : undefined;
  const value = (values: ReadonlyMap<string, unknown>): string =>
    label === undefined ? 'it works' : `${label} is ${values.has(label) ? oneLine(values.get(label)) : 'absent'}`;
  const order = (steps: Schedule): string =>
    steps.map((step) => (step === CATCH_UP ? 'catch up' : `#${step + 1}`)).join(', ');
  return [
    `${setup.subject.name} does not converge. The smallest case that was found:`,
    '',
    ...given.map((index) => `  #${index + 1} ${describeEvent(setup.events[index] as NewEvent)}`),
    '',
    `  After ${order(given)}: ${value(expected)}`,
    `  After ${order(schedule)}: ${'values' in outcome ? value(outcome.values) : messageOf(outcome.error)}`,
    '',
    adviceFor(setup, schedule),
  ].join('\n');
}

function describeEvent(event: NewEvent): string {
  return `${event.type} ${oneLine((event as { data?: unknown }).data ?? event.payload)}`;
}

function adviceFor({ subject, events }: Setup, schedule: Schedule): string {
  const deliveries = schedule.filter((step) => step !== CATCH_UP);
  const repeated = deliveries.find((step, at) => deliveries.indexOf(step) !== at && events[step]?.id === undefined);
  if (repeated !== undefined) {
    return `#${repeated + 1} has no id, so it counts again when it is delivered again. Give it one, or set duplicates: false.`;
  }
  if (String(deliveries) === String(inGivenOrder(schedule))) {
    return 'The order is the same, so the code is not pure: look for a clock, a random number or a shared variable.';
  }
  return isView(subject) || isProjector(subject)
    ? 'Its code depends on the order of the log. Keep a version in the state, and skip older events.'
    : "Log order decides between equal versions, for insertOnly, and under version: 'log'. Give each change its own version.";
}
