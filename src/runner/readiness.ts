import { messageOf } from '../common/errors.js';
import type { Database } from '../db/database.js';
import type { Log } from '../log/log.js';
import { AHEAD_OF_LOG, loadCheckpoints } from './checkpoints.js';
import { errorOf } from './failures.js';
import { withInputs } from './graph/graph.js';
import { liveWorkers } from './leases/worker-rows.js';
import type { ReadModel } from './read-model.js';
import { boundsOf, type ReadinessConfig } from './readiness-config.js';
import type { Runner } from './runner.js';
import { type RunnerStatus, readRunnerStatus } from './status.js';
import { readOverview } from './work-status.js';

export interface ReadinessProblem {
  /** The read model. An `unavailable` store has none. */
  readonly name?: string;
  readonly reason:
    | 'unavailable'
    | 'not-running'
    | 'paused'
    | 'failing'
    | 'lagging'
    | 'building'
    | 'refused'
    | 'superseded';
  readonly message: string;
}

export interface Readiness {
  readonly ready: boolean;
  readonly problems: readonly ReadinessProblem[];
}

interface Parts {
  readonly db: Database;
  readonly log: Log;
  readonly runner: Runner;
  readonly config: { readonly readiness?: ReadinessConfig | undefined };
}

/** Never rejects: a store that cannot be asked is not ready. */
export async function readReadiness(parts: Parts): Promise<Readiness> {
  const problems: ReadinessProblem[] = [];
  try {
    const status = await readRunnerStatus(parts, await readOverview(parts.db, parts.runner));
    for (const model of parts.runner.models) {
      const [reason, detail] = (await problemOf(parts, model, status)) ?? [];
      if (reason) problems.push({ name: model.name, reason, message: `${model.name} ${detail}` });
    }
  } catch (error) {
    problems.push({ reason: 'unavailable', message: messageOf(error) });
  }
  return { ready: problems.length === 0, problems };
}

async function problemOf(
  { db, runner, config }: Parts,
  model: ReadModel,
  { readModels }: RunnerStatus,
): Promise<[ReadinessProblem['reason'], string] | undefined> {
  const { name, version } = model;
  const { required, maxLag, maxLagMs } = boundsOf(config.readiness ?? {}, name);
  if (!required) return undefined;
  // Generations are listed by age, so the live one comes first.
  const live = readModels.find((status) => status.name === name);
  if (live && live.version > version)
    return ['superseded', `is at version ${live.version}, and this process has ${version}.`];
  // A refused rebuild of the version that serves leaves nothing missing, so it takes no process out of service.
  const { refusal } = readModels.findLast((status) => status.name === name && status.version === version) ?? {};
  if (refusal && live?.version !== version) return ['refused', `cannot serve version ${version}. ${refusal}`];
  if (live?.state === 'paused') return ['paused', 'is paused.'];
  if (live?.state !== 'live' || live.version < version) return ['building', `has no version ${version} to serve yet.`];
  for (const input of runner.runs(name) ? [] : withInputs(model).filter(({ inputs }) => !inputs)) {
    const { generation } = readModels.find((status) => status.name === input.name) ?? live;
    if (!(await isKeptUp(db, generation)))
      return ['not-running', 'is not running. Call start(), here or in another process.'];
  }
  // Another worker's outage counts only through the lag, or one blip would take every process out of service.
  const { error } = errorOf(runner.failures(), name, live.generation);
  if (error !== undefined) return ['failing', `is retrying a failure: ${error}`];
  if (live.lag === 0) return undefined;
  if (live.lag > maxLag) return ['lagging', `is ${live.lag} events behind, and may be ${maxLag}.`];
  const [next] = await db.all(
    db.sql
      .selectFrom('diascope_events')
      .select('time')
      .where('sequence', '=', live.position + 1),
  );
  const lagMs = next ? Date.now() - next.time : 0;
  return lagMs > maxLagMs ? ['lagging', `is ${lagMs} ms behind, and may be ${maxLagMs}.`] : undefined;
}

/** Whether another worker or the log's own commits keep the generation up to date. */
async function isKeptUp(db: Database, id: number): Promise<boolean> {
  if ((await liveWorkers(db)).some(({ offers }) => offers.some(({ key }) => key === String(id)))) return true;
  return (await loadCheckpoints(db, id)).some(({ position }) => position >= AHEAD_OF_LOG);
}
