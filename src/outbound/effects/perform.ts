// Calls an effect's own code for one event, and decides what a failure leads to.

import { hash } from 'node:crypto';
import { backoffMs } from '../../common/backoff.js';
import { refusePromise } from '../../common/callbacks.js';
import { DiascopeError } from '../../common/errors.js';
import { show } from '../../common/text.js';
import type { TimeLimit } from '../../common/time-limit.js';
import { traced } from '../../common/traced.js';
import type { Database } from '../../db/database.js';
import type { MarkedPosition } from '../../db/log-store.js';
import { describeFault } from '../../log/fault.js';
import type { Log } from '../../log/log.js';
import type { LogEntry } from '../../log/log-entry.js';
import { isOutage } from '../../read-models/tables/consumers/consumer-batch.js';
import type { Effect, EffectContext, EffectHandler } from './define-effect.js';
import { parked, type Task } from './queue.js';

const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 3_600_000;
/** An outage parks nothing, so this bounds how long events go on waiting once it is over. */
const LONGEST_OUTAGE_RETRY_MS = 30_000;

/** The code of a task whose last failure was an outage. */
export const OUTAGE = 'OUTAGE';

/** Receivers keep these keys, so the way in which they are made must never change. */
export function digestOf(...parts: readonly unknown[]): string {
  return hash('sha256', JSON.stringify(parts), 'hex').slice(0, 32);
}

function handlerOf({ handlers }: Effect, type: string): EffectHandler {
  return handlers.find(({ event }) => event.storedTypes.includes(type)) as EffectHandler;
}

export function orderKeyOf(effect: Effect, entry: LogEntry): string | null {
  if (!effect.orderBy) return null;
  const key = refusePromise(effect.orderBy(entry.data(handlerOf(effect, entry.type).event) as never), '`orderBy`');
  if (key === undefined || key === null) return null;
  if (typeof key === 'string' || typeof key === 'number') return digestOf(entry.tenantId, String(key));
  throw new DiascopeError('HANDLER_FAILED', `\`orderBy\` must give a text or a number, but gave ${show(key)}.`);
}

export interface HandlerHost {
  readonly db: Database;
  readonly log: Log;
  readonly timeLimit: TimeLimit;
  readonly tenantOf: (event: LogEntry) => EffectContext['tenant'];
}

interface Call {
  readonly signal: AbortSignal;
}

/** What is costly to make is made when it is asked for. Those are own properties too, so that a copy has them. */
class Context implements EffectContext {
  static readonly #SIGNAL = lazy((context) => context.#call.signal);
  static readonly #TOKEN = lazy((context) => {
    const { db, log } = context.#host;
    const { storeId } = db.history.newest as MarkedPosition;
    const { tenantId: tenant, sequence, time } = context.event;
    return log.tokens.issue({ storeId, tenant, first: sequence, last: sequence, mark: time.getTime() });
  });

  readonly tenantId: string;
  readonly idempotencyKey: string;
  readonly event: LogEntry;
  readonly attempt: number;
  declare readonly signal: AbortSignal;
  declare readonly token: string;
  readonly tenant: EffectContext['tenant'];
  readonly #host: HandlerHost;
  readonly #call: Call;

  constructor(host: HandlerHost, task: Task, event: LogEntry, call: Call) {
    this.tenantId = event.tenantId;
    this.idempotencyKey = digestOf(task.name, event.tenantId, event.id);
    this.tenant = host.tenantOf(event);
    this.event = event;
    this.attempt = task.attempts + 1;
    this.#host = host;
    this.#call = call;
    Object.defineProperty(this, 'signal', Context.#SIGNAL);
    Object.defineProperty(this, 'token', Context.#TOKEN);
  }
}

/** All contexts share one getter, or V8 would make each a dictionary. */
function lazy(make: (context: Context) => unknown): PropertyDescriptor {
  return {
    enumerable: true,
    get(this: Context): unknown {
      return make(this);
    },
  };
}

/** Rejects with what the handler threw, or with `HANDLER_TIMEOUT`. */
export function callHandler(effect: Effect, host: HandlerHost, task: Task, entry: LogEntry): Promise<unknown> {
  const { event, handle } = handlerOf(effect, entry.type);
  const work = (call: Call): unknown => handle(entry.data(event), new Context(host, task, entry, call));
  return traced(
    'effect',
    () => ({
      'diascope.effect': effect.name,
      'diascope.sequence': entry.sequence,
      'diascope.attempt': task.attempts + 1,
    }),
    () => host.timeLimit.run('The handler', work, { ms: effect.timeoutMs, option: 'timeoutMs' }),
    'root',
  );
}

/** What a task becomes when its handler has failed. */
export function afterFailure(effect: Effect, task: Task, error: unknown, now: number): Task {
  const fault = describeFault(error, 'HANDLER_FAILED');
  if (isOutage(error)) {
    const due_at = now + Math.ceil(backoffMs(task.outages, FIRST_RETRY_MS, LONGEST_OUTAGE_RETRY_MS));
    return { ...task, ...fault, code: OUTAGE, outages: task.outages + 1, claim: null, due_at };
  }
  const failed = { ...task, ...fault, attempts: task.attempts + 1, claim: null };
  if (failed.attempts >= effect.attempts) return parked(failed, fault);
  return { ...failed, due_at: now + Math.ceil(backoffMs(task.attempts, FIRST_RETRY_MS, LONGEST_RETRY_MS)) };
}
