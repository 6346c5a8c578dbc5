import { DiascopeError, messageOf } from '../../common/errors.js';
import { groupBy } from '../../common/group-by.js';
import type { Database } from '../../db/database.js';
import type { Receiver } from '../../log/data-holder.js';
import { describeFault } from '../../log/fault.js';
import { rulesOf } from '../../read-models/kinds.js';
import { type Generation, generationsInUse } from '../../runner/generations.js';
import { inputsOf, isDerived, withUpstream } from '../../runner/graph/edges.js';
import { scrubFailures } from '../../runner/leases/worker-rows.js';
import { RebuildRefusedError } from '../../runner/rebuild/lost-events.js';
import { isBeingRebuilt } from '../../runner/rebuild/rebuild-record.js';
import { retire } from '../../runner/rebuild/retire.js';
import type { Runner } from '../../runner/runner.js';
import {
  AWAITING_SCRUB,
  addTasks,
  deleteTasks,
  type ErasureTask,
  firstWaiting,
  loadTasks,
  NOT_BEGUN,
  rowKeysOf,
  STANDBYS,
  stillNotBegun,
  THE_LOG,
  taskOwnerOf,
  updateTasks,
} from './erasure-tasks.js';
import type { PendingErasure } from './erasure-types.js';
import { forgetMessages, type Holders, loadReceivers } from './holders.js';
import { hasTakenAll, refold } from './refold.js';

/** A standby that lags must not hold up the erasures behind this one. */
const STANDBY_PATIENCE_MS = 5000;

export interface TaskOutcome {
  /** What this process could not do, and why. */
  readonly pending: PendingErasure[];
  /** Whether any of that was a failure, and not a missing definition. */
  readonly failed: boolean;
}

/** Runs those of one tenant's pending tasks for which this process has the definitions. One failure stops no other. */
export async function runPendingTasks(
  runner: Runner,
  holders: Holders,
  tasks: readonly ErasureTask[],
  signal: AbortSignal,
): Promise<TaskOutcome> {
  const { db } = runner.context;
  const inUse = await generationsInUse(db);
  const receivers = await loadReceivers(db, holders);
  const owners = [...inUse.map(({ id }) => id), ...receivers.map(taskOwnerOf)];
  const retired = tasks.filter(({ generation }) => !owners.includes(generation));
  await updateTasks(db, retired, AWAITING_SCRUB);
  const parts: TaskOutcome[] = [];
  const erasures = [...new Set(tasks.map(({ erasure }) => erasure))];
  for (const { id, name } of withUpstream(inUse, owners)) {
    // Finishing a generation may have given its dependents new tasks.
    const own = await stillNotBegun(db, id, erasures);
    if (own.length > 0)
      parts.push(await attempt(runner, name, own, signal, () => eraseFromGeneration(runner, holders, own, signal)));
  }
  for (const receiver of receivers) {
    const own = tasks.filter((task) => task.generation === taskOwnerOf(receiver));
    if (own.length > 0)
      parts.push(await attempt(runner, receiver.name, own, signal, () => correct(db, receiver, own, signal)));
  }
  return combine(parts);
}

/** `tasks` are of one tenant and one generation. Gives the reason why they cannot be finished yet, if there is one. */
async function eraseFromGeneration(
  runner: Runner,
  holders: Holders,
  tasks: readonly ErasureTask[],
  signal: AbortSignal,
): Promise<string | undefined> {
  const { db } = runner.context;
  const { generation: id, tenant } = tasks[0] as ErasureTask;
  await runner.followers.refresh();
  const inUse = await generationsInUse(db);
  const generation = inUse.find((each) => each.id === id);
  if (generation?.state === 'building') {
    if (!(await retireAbandoned(db, generation))) return 'It is being rebuilt, and the rebuild takes the erasure in.';
  } else if (generation) {
    const inputs = inUse.filter((each) => inputsOf(generation).includes(each.id));
    const input = await firstWaiting(db, tenant, inputs);
    if (input) return `It waits for ${input.name}.`;
    const scope = { generation, tenant, erasedKeys: rowKeysOf(tasks) };
    const model = runner.followers.writerOf(generation);
    if (model) await refold(runner, model, scope, signal);
    else if (!isDerived(generation) || !(await hasTakenAll(runner, scope))) {
      const { dropUnlessInUse } = rulesOf(generation);
      if (!dropUnlessInUse)
        return `It needs a process whose config has version ${generation.version} of it, or else to be rebuilt or dropped.`;
      if (!(await dropUnlessInUse(db, generation))) return 'It waits for the running worker that has it.';
    }
    // A dependent that was added after the erasure began may have copied the rows before they were recomputed.
    const dependents = (await generationsInUse(db)).filter((each) => inputsOf(each).includes(id));
    await addTasks(
      db,
      dependents.flatMap((each) =>
        tasks.map((task) => ({ ...task, generation: each.id, row_keys: null, reason: null })),
      ),
    );
  }
  await forgetMessages(db, holders, tenant);
  await updateTasks(db, tasks, AWAITING_SCRUB);
  return undefined;
}

/** `tasks` are of one tenant and this receiver. Gives the reason why they cannot be finished yet, if there is one. */
async function correct(
  db: Database,
  { tables, corrections }: Receiver,
  tasks: readonly ErasureTask[],
  signal: AbortSignal,
): Promise<string | undefined> {
  if (typeof corrections === 'string') return corrections;
  const { tenant } = tasks[0] as ErasureTask;
  if (tasks.some(({ state }) => state === NOT_BEGUN)) {
    const sources = (await generationsInUse(db)).filter(({ name, state }) => state === 'live' && tables.includes(name));
    const table = await firstWaiting(db, tenant, sources);
    if (table) return `It waits for ${table.name}.`;
    await corrections.queue(tenant, rowKeysOf(tasks));
    await updateTasks(db, tasks, { state: 'sending' });
  }
  const reason = await corrections.deliver(tenant, signal);
  if (reason === undefined) await updateTasks(db, tasks, AWAITING_SCRUB);
  return reason;
}

/** Retires a half-built generation whose rebuild has stopped, since nobody would ever run its tasks. */
function retireAbandoned(db: Database, generation: Generation): Promise<boolean> {
  return db.transaction(async (tx) => {
    await tx.lockSchema();
    const isBuilding = (await generationsInUse(tx)).some(({ id, state }) => id === generation.id && state !== 'live');
    if (!isBuilding || (await isBeingRebuilt(tx, generation.name))) return false;
    await retire(tx, rulesOf(generation), generation);
    return true;
  });
}

/** Clears the remains of all erasures at once: workers' messages, retired generations, and then the store's free space. */
export function scrubFiles(runner: Runner, holders: Holders, signal: AbortSignal): Promise<TaskOutcome> {
  const { db } = runner.context;
  return attempt(runner, 'files', [], signal, async () => {
    const tasks = (await loadTasks(db)).filter((task) => task.state === 'lingering' && task.standby_position === null);
    if (tasks.length === 0) return undefined;
    await scrubFailures(db);
    for (const holder of holders) {
      const reason = await holder.scrub?.();
      if (reason !== undefined) return reason;
    }
    if (!(await db.scrub()))
      throw new DiascopeError('DATABASE_UNAVAILABLE', 'A long read still needs the old pages of the file.');
    // A standby that has an erasure's transaction has its tasks too, so only the log's task must wait for it.
    const position = await db.standbys?.unflushedPosition();
    const isKept = ({ generation }: ErasureTask): boolean => position !== undefined && generation === THE_LOG;
    await updateTasks(db, tasks.filter(isKept), { standby_position: position ?? null });
    await deleteTasks(
      db,
      tasks.filter((task) => !isKept(task)),
    );
    return undefined;
  });
}

/** Ends the erasures that the standbys now have. It waits only at an erasure's first attempt. */
export async function awaitStandbys(runner: Runner, signal: AbortSignal): Promise<TaskOutcome> {
  const { db } = runner.context;
  const tasks = (await loadTasks(db)).filter(({ standby_position }) => standby_position !== null);
  return attempt(runner, STANDBYS, tasks, signal, async () => {
    let reason: string | undefined;
    for (const [position, own] of groupBy(tasks, (task) => task.standby_position as string)) {
      const waitMs = own.some((task) => task.reason === null) ? STANDBY_PATIENCE_MS : 0;
      if ((await db.standbys?.haveFlushed(position, waitMs, signal)) ?? true) await deleteTasks(db, own);
      else reason = 'A standby does not have the erasure yet, so a failover to it would undo it.';
    }
    return reason;
  });
}

export function combine(parts: readonly TaskOutcome[]): TaskOutcome {
  return { pending: parts.flatMap(({ pending }) => pending), failed: parts.some(({ failed }) => failed) };
}

/** `work` gives the reason why this process cannot finish `tasks`, if there is one. That is stored for status to show. */
async function attempt(
  { context }: Runner,
  name: string,
  tasks: readonly ErasureTask[],
  signal: AbortSignal,
  work: () => Promise<string | undefined>,
): Promise<TaskOutcome> {
  try {
    signal.throwIfAborted();
    const reason = await work();
    if (reason !== undefined) await updateTasks(context.db, tasks, { reason });
    return { pending: reason === undefined ? [] : [{ name, reason }], failed: false };
  } catch (error) {
    signal.throwIfAborted();
    context.logger.error({ name, err: error }, 'An erasure could not be finished');
    // Any other error's message may quote an erased value.
    const failed = `It failed with ${describeFault(error, 'an error').code}, and is retried. The log has the message.`;
    const reason = error instanceof RebuildRefusedError ? error.reason : failed;
    await updateTasks(context.db, tasks, { reason }).catch(() => {});
    return { pending: [{ name, reason: messageOf(error) }], failed: true };
  }
}
