import type { EventType } from './define-event.js';
import type { NewEvent } from './envelope.js';

/** The event definitions that an app knows, by their stored types. */
export class EventCatalog {
  /** Every definition, where a type may have several. */
  readonly definitions: readonly EventType[];
  readonly #byType = new Map<string, EventType>();

  /** Where several definitions share a type, the first speaks for it, so producers go before readers. */
  constructor(events: Iterable<EventType>) {
    const queue = [...events];
    for (const event of queue) {
      if (!this.#byType.has(event.type)) this.#byType.set(event.type, event);
      queue.push(...event.upcasts.map(({ from }) => from));
    }
    this.definitions = [...new Set(queue)];
  }

  get all(): EventType[] {
    return [...this.#byType.values()];
  }

  find(type: string): EventType | undefined {
    return this.#byType.get(type);
  }

  /** Validates and completes an event that arrived as text, if its type is defined. Any other stays opaque. */
  admit(event: NewEvent): NewEvent {
    return this.#byType.get(event.type)?.admit(event) ?? event;
  }

  /**
   * Gives a plain event of a defined type the tenant and tags of its definition, by which conditions and erasure find it.
   * One whose payload does not fit has none to derive. It stays as it is, and its readers park it.
   */
  complete(event: NewEvent): NewEvent {
    if (!this.#byType.has(event?.type) || 'data' in event) return event;
    try {
      const admitted = this.admit({ ...event, tenantId: undefined });
      return { ...admitted, tenantId: admitted.tenantId ?? event.tenantId };
    } catch {
      return event;
    }
  }
}
