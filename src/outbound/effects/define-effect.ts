// The browser's entry imports this file, so it must run without Node.

import { refuseFaults } from '../../common/errors.js';
import { FaultList, refuseUnknownOptions } from '../../common/fault-list.js';
import { show } from '../../common/text.js';
import { type EventType, isEventType } from '../../events/define-event.js';
import type { StoredEnvelope } from '../../events/envelope.js';
import { LIMITS } from '../../log/limits.js';
import { nameFault } from '../../log/names.js';

const OPTIONS = ['version', 'on', 'since', 'attempts', 'timeoutMs', 'concurrency', 'orderBy'];

/** What a handler is given beside the event's data. */
export interface EffectContext {
  readonly tenantId: string;
  /** The same whenever this effect handles this event, and different for any other. Pass it to whatever you call. */
  readonly idempotencyKey: string;
  /** Aborts when the call has timed out, or the app is closing. */
  readonly signal: AbortSignal;
  readonly event: StoredEnvelope;
  /** Stands for the event, as a write's token does. A read with it waits until its table has applied the event. */
  readonly token: string;
  /** Counts from 1. Outages and crashes do not raise it. */
  readonly attempt: number;
}

export interface EffectHandler<Data = unknown> {
  readonly event: EventType<Data>;
  handle(data: Data, context: EffectContext): unknown;
}

/** Whether an effect or a timer also acts on what came before the store learned of it. */
export type Since = 'now' | 'start';

type DataOf<Handler> = Handler extends EffectHandler<infer Data> ? Data : never;

export interface EffectOptions<Handlers extends readonly EffectHandler[]> {
  /** It is only a label: no new version performs an event again. */
  readonly version?: number;
  readonly on: Handlers;
  /** `'start'` performs the events that are already in the log too. */
  readonly since?: Since;
  /** How often an event is tried before it is parked. 10 by default. */
  readonly attempts?: number;
  /** How long one call may take. By default the config's `handlerTimeoutMs`. */
  readonly timeoutMs?: number;
  /** How many calls each process makes at once. 10 by default. */
  readonly concurrency?: number;
  /** A tenant's events with the same key run in log order. An event without a key waits for no other. */
  readonly orderBy?: (data: NoInfer<DataOf<Handlers[number]>>) => string | number | null | undefined;
}

export interface Effect {
  readonly kind: 'effect';
  readonly name: string;
  readonly handlers: readonly EffectHandler[];
  readonly events: readonly EventType[];
  /** The stored types that its handlers take. */
  readonly types: readonly string[];
  readonly since: Since;
  readonly attempts: number;
  readonly timeoutMs: number | undefined;
  readonly concurrency: number;
  readonly orderBy: ((data: never) => unknown) | undefined;
}

/**
 * Says what an effect does for one type of event. The handler may be asynchronous, and fails by throwing.
 *
 * @example
 * perform(TicketAssigned, (e, { idempotencyKey, signal }) => mail.send(e, { idempotencyKey, signal }));
 */
export function perform<Data>(
  event: EventType<Data>,
  handle: (data: NoInfer<Data>, context: EffectContext) => unknown,
  ...rest: []
): EffectHandler<Data> {
  refuseUnknownOptions(`The handler perform(${event?.type})`, (rest as unknown[])[0]);
  return { event, handle };
}

/**
 * Defines what acts on the outside world for each new event. No rebuild or erasure runs it again. List it under `effects`.
 *
 * @example
 * const notify = defineEffect('helpdesk.notify', {
 *   on: [perform(TicketAssigned, (e, { idempotencyKey }) => mail.send(e, { idempotencyKey }))],
 *   orderBy: (e) => e.ticketId,
 * });
 */
export function defineEffect<const Handlers extends readonly EffectHandler[]>(
  name: string,
  options: EffectOptions<Handlers>,
): Effect {
  const { version = 1, on, since = 'now', attempts = 10, timeoutMs, concurrency = 10, orderBy } = options ?? {};
  const list = new FaultList();
  list.checkOptions('It', options ?? {}, OPTIONS);
  const badName = nameFault(name, LIMITS.tenantBytes);
  list.need(!badName, 'INVALID_NAME', `Its name ${badName}.`);
  list.checkVersion(version);
  list.checkCounts({ attempts, timeoutMs, concurrency });
  checkSince(list, since);
  if (orderBy !== undefined && typeof orderBy !== 'function')
    list.add('INVALID_OPTION', `\`orderBy\` must be a function of an event's data, but is ${show(orderBy)}.`);
  const isHandler = (each: EffectHandler): boolean => isEventType(each?.event) && typeof each.handle === 'function';
  const handlers: readonly EffectHandler[] = Array.isArray(on) && on.every(isHandler) ? on : [];
  list.need(handlers.length > 0, 'INVALID_RULE', '`on` must list at least one perform(Event, handler).');
  const events = handlers.map(({ event }) => event);
  const types = events.flatMap(({ storedTypes }) => storedTypes);
  for (const type of new Set(types.filter((each, index) => types.indexOf(each) !== index))) {
    const advice = 'They would share one idempotency key and one retry. Give the second an effect of its own.';
    list.add('DUPLICATE_EVENT', `Two of its handlers take ${type}. ${advice}`);
  }
  refuseFaults(`Effect ${show(name)}`, list.faults);
  return { kind: 'effect', name, handlers, events, types, since, attempts, timeoutMs, concurrency, orderBy };
}

export function checkSince(list: FaultList, since: unknown): void {
  if (since !== 'now' && since !== 'start')
    list.add('INVALID_OPTION', `\`since\` must be "now" or "start", but is ${show(since)}.`);
}
