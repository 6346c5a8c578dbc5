import { invalidQuery } from '../common/check-options.js';
import { show } from '../common/text.js';
import type { Database } from '../db/database.js';
import { continuesParameters, continuesSql } from '../db/history.js';
import { type SharedPoll, waitUntil } from '../db/wait-until.js';
import type { Log } from '../log/log.js';
import type { Withdrawal } from '../log/pending-write.js';
import { positionOf } from '../log/tokens.js';
import { partitionCount, partitionOf } from './checkpoints.js';
import { withInputs } from './graph/graph.js';
import { awaitOwnBatch, type OwnPartition } from './own-commit.js';
import { pausedSql } from './paused.js';
import type { ReadModel } from './read-model.js';
import { passesOver } from './rollout.js';

const DEFAULT_WAIT_MS = 2000;
const MAX_WAIT_MS = 60_000;

export interface FreshnessOptions {
  /** From a write that this read must see. */
  readonly token?: string | undefined;
  /** How long to wait for that write, before serving what there is as stale. By default the config's, or 2,000. */
  readonly waitMs?: number | undefined;
  /** Ends that wait, and rejects the read. */
  readonly signal?: Withdrawal | undefined;
}

export interface FreshnessContext {
  readonly db: Database;
  readonly log: Log;
  /** The app's default. */
  readonly waitMs?: number | undefined;
  readonly ownPartition: (name: string, tenant: string) => OwnPartition | undefined;
  /** This process's definition of the read model, if it has one. */
  readonly definitionOf: (name: string) => ReadModel | undefined;
}

export function waitFault(waitMs: unknown): string | undefined {
  if (typeof waitMs === 'number' && waitMs >= 0 && waitMs <= MAX_WAIT_MS) return undefined;
  return `waitMs must be from 0 to ${MAX_WAIT_MS}, but is ${show(waitMs)}`;
}

/** Waits until the read model has applied the token's write. False when it has not, or the token proves nothing. */
export async function awaitToken(
  { db, log, ownPartition, definitionOf, waitMs: defaultWaitMs = DEFAULT_WAIT_MS }: FreshnessContext,
  model: Pick<ReadModel, 'name' | 'partitioned'>,
  tenant: string,
  { token, waitMs = defaultWaitMs, signal }: FreshnessOptions,
): Promise<boolean> {
  const fault = waitFault(waitMs);
  if (fault) throw invalidQuery(fault);
  const deadline = performance.now() + waitMs;
  const proven = log.tokens.verify(token, tenant);
  const claim = proven && 'append' in proven ? await log.outbox.locate(proven, waitMs, false, signal) : proven;
  if (typeof claim !== 'object') return false;
  const written = positionOf(claim);
  const definition = definitionOf(model.name);
  // A derived read model changes in the batches of its inputs, so it is not worth a look before one of those has ended.
  const [first = model] = definition?.inputs ? withInputs(definition) : [];
  const own = db.history.hasSeen(written) ? ownPartition(first.name, tenant) : undefined;
  if ((await awaitOwnBatch(own, claim, deadline - performance.now())) && first === model) return true;
  const { table } = db.dialect;
  const continues = continuesParameters(written);
  const parameter = (at: number): string => db.dialect.parameter(continues.length + at);
  const sql = `
    select ${continuesSql(db.dialect, 1)}, c.position, ${pausedSql(db.dialect)}, (
      select count(*) from ${table('diascope_dead_letters')} d
      where d.generation = g.id and d.sequence between ${parameter(1)} and ${parameter(2)} and d.tenant = ${parameter(3)}),
      g.id, g.version, g.unread_types
    from ${table('diascope_generations')} g join ${table('diascope_checkpoints')} c on c.generation = g.id
    where g.name = ${parameter(4)} and g.state = 'live' and g.state <> 'retired' and c.partition = ${parameter(5)}`;
  const partition = partitionOf(tenant, partitionCount(model));
  const parameters = [...continues, claim.first, claim.last, tenant, model.name, partition];
  let fresh = false;
  const isOver = async (): Promise<boolean> => {
    const [[hasWrite, position, paused, parked, id, version, unreadTypes] = []] = (await db.rows(sql, parameters)) as [
      number,
      number,
      number,
      number,
      number,
      number,
      string | null,
    ][];
    const isHopeless = hasWrite !== 1 || parked !== 0;
    fresh = !isHopeless && (position as number) >= claim.last;
    // The wait goes on, since the swap may come in time.
    if (fresh && (unreadTypes !== null || (definition && definition.version !== version)))
      fresh = !(await passesOver(db, id as number, definition, { ...claim, ahead: proven?.ahead }, tenant));
    return fresh || isHopeless || paused === 1;
  };
  const shared = checkpointAt(db, model.name, partition, claim.last);
  await waitUntil(db.signals, 'progress', deadline - performance.now(), isOver, { signal, shared });
  return fresh;
}

type Standing = [partition: number, position: number, paused: number, generation: number];

/** A wait is worth another look once for each generation that reaches its write, and when the read model is paused. */
function checkpointAt(db: Database, name: string, partition: number, sequence: number): SharedPoll<Standing[]> {
  let reachedIn: number | undefined;
  return {
    key: `checkpoints ${name}`,
    read() {
      const { table, parameter } = db.dialect;
      const sql = `select c.partition, c.position, ${pausedSql(db.dialect)}, g.id
        from ${table('diascope_generations')} g join ${table('diascope_checkpoints')} c on c.generation = g.id
        where g.name = ${parameter(1)} and g.state = 'live' and g.state <> 'retired'`;
      return db.rows(sql, [name]) as Promise<Standing[]>;
    },
    mayHold(standings) {
      const [, position = 0, paused, generation] = standings.find(([each]) => each === partition) ?? [];
      if (position < sequence || generation === reachedIn) return paused !== 0;
      reachedIn = generation;
      return true;
    },
  };
}
