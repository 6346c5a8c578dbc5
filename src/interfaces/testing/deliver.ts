import type { App } from '../../app.js';
import { DiascopeError, invalidEvent } from '../../common/errors.js';
import { followCursor } from '../../common/follow-cursor.js';
import { show } from '../../common/text.js';
import { DEFAULT_TENANT, type NewEvent } from '../../events/envelope.js';
import { LIMITS } from '../../log/limits.js';
import type { DeadLetter } from '../../runner/dead-letters/source.js';

const FIRST_TIME = Date.UTC(2000, 0, 1);

export interface Delivery extends NewEvent {
  readonly tenantId: string;
}

export function checkEvents(events: readonly NewEvent[]): void {
  if (Array.isArray(events) && events.every((event) => typeof event?.payload === 'string')) return;
  throw invalidEvent(`Give an array of events, such as [TaskSaved({ … })], not ${show(events)}.`);
}

export function tenantOf(events: readonly NewEvent[], given: string | undefined): string {
  return given ?? events[0]?.tenantId ?? DEFAULT_TENANT;
}

/** Fills in what the log would take from chance or the clock, so that every run sees the same envelope. */
export function toDeliveries(events: readonly NewEvent[], tenant: string): Delivery[] {
  const firstWithId = new Map<string, number>();
  return events.map((event, index) => {
    const id = event.id ?? `test-event-${index + 1}`;
    const first = firstWithId.get(id) ?? index;
    firstWithId.set(id, first);
    const occurredAt = event.occurredAt ?? new Date(FIRST_TIME + first * 1000);
    return { ...event, id, occurredAt, tenantId: event.tenantId ?? tenant };
  });
}

/** Appends the events in order, and applies them. */
export async function deliver(app: App, events: readonly Delivery[]): Promise<void> {
  const appends: { tenant: string; events: Delivery[]; ids: Set<unknown> }[] = [];
  for (const event of events) {
    let last = appends.at(-1);
    if (last?.tenant !== event.tenantId || last.ids.has(event.id) || last.ids.size === LIMITS.eventsPerAppend) {
      last = { tenant: event.tenantId, events: [], ids: new Set() };
      appends.push(last);
    }
    last.events.push(event);
    last.ids.add(event.id);
  }
  for (const append of appends) await app.tenant(append.tenant).append(append.events);
  await app.catchUp();
}

export async function allDeadLetters(app: App): Promise<DeadLetter[]> {
  const all: DeadLetter[] = [];
  for await (const page of followCursor((cursor) => app.deadLetters.list({ cursor }))) all.push(...page.deadLetters);
  return all;
}

/** A result that silently lacked an event would pass for the wrong reason, or fail with no clue. */
export async function refuseParked(app: App, except?: string): Promise<void> {
  const deadLetter = (await allDeadLetters(app)).find(({ code }) => code !== except);
  if (!deadLetter) return;
  const { name, type, message, code } = deadLetter;
  throw new DiascopeError('PARKED', `${name} parked ${type}: ${message} [${code}]`);
}
