import { byStoredType } from './by-stored-type.js';
import { type EventType, joinTags, TAGGED_BY, tagsOf } from './define-event.js';
import type { NewEvent, Tags } from './envelope.js';
import { checkNesting } from './payload.js';
import { tagFingerprint, tagOutcome } from './tag-fingerprint.js';
import { listTags, type Tag, tagJson } from './tags.js';

type Payload = Pick<NewEvent, 'type' | 'payload'>;

/** The event definitions that an app knows, by their stored types. */
export class EventCatalog {
  /** Every definition, where a type may have several. */
  readonly definitions: readonly EventType[];
  readonly #byType = new Map<string, EventType>();
  /** For each type that has upcasts, the stored types that read as it. */
  readonly #storedTypes = new Map<string, readonly string[]>();
  /** For each stored type, the definitions that derive tags from it: its own, and those that it upcasts to. */
  readonly #taggers = new Map<string, readonly EventType[]>();

  /** Where several definitions share a type, the first one validates its events. So list producers before readers. */
  constructor(events: Iterable<EventType>) {
    const queue = [...events];
    for (const event of queue) {
      if (!this.#byType.has(event.type)) this.#byType.set(event.type, event);
      queue.push(...event.upcasts.map(({ from }) => from));
    }
    this.definitions = [...new Set(queue)];
    for (const { type, storedTypes } of this.definitions.filter(({ upcasts }) => upcasts.length > 0))
      this.#storedTypes.set(type, this.storedTypesOf([type]).concat(storedTypes));
    const tagging = this.definitions.filter(({ deriveTags }) => deriveTags).map((event) => ({ event }));
    for (const [type, readers] of byStoredType(tagging))
      this.#taggers.set(
        type,
        readers.map(({ event }) => event),
      );
  }

  find(type: string): EventType | undefined {
    return this.#byType.get(type);
  }

  get hasUpcasts(): boolean {
    return this.#storedTypes.size > 0;
  }

  /** The types, and the older ones that upcast to them. It gives `types` itself when there are none. */
  storedTypesOf(types: readonly string[]): readonly string[] {
    if (!types.some((type) => this.#storedTypes.has(type))) return types;
    return [...new Set(types.flatMap((type) => this.#storedTypes.get(type) ?? type))];
  }

  /** The stored types for which some definition derives tags. */
  get taggedTypes(): string[] {
    return [...this.#taggers.keys()];
  }

  /** A fingerprint of the code that tags each of {@link taggedTypes}, in the order of their names. */
  tagFingerprints(): Map<string, string> {
    return new Map(this.taggedTypes.sort().map((type) => [type, tagFingerprint(type, this.#taggers.get(type) ?? [])]));
  }

  /** What today's definitions derive from a stored event, as text that two processes can compare. */
  tagOutcome(event: Payload): string {
    const outcomes = this.#taggers.get(event.type)?.map((each) => tagOutcome(each, () => each.decode(event)));
    return [...new Set(outcomes)].sort().join();
  }

  /** Validates and completes an event that arrived as text, if its type is defined. Any other stays opaque. */
  admit(event: NewEvent): NewEvent {
    return this.withDerivedTags(this.#byType.get(event.type)?.admit(event) ?? event);
  }

  /**
   * Gives a plain event the tenant and tags of its definition, by which conditions and erasure find it. It throws if
   * the payload cannot give them. An event that a definition made has been validated already.
   */
  complete(event: NewEvent): NewEvent {
    const definition = this.#byType.get(event?.type);
    if (!definition || ('data' in event && 'identifiers' in event)) return this.withDerivedTags(event);
    if (!definition.derives) {
      if (typeof event.payload === 'string') checkNesting(event.type, event.payload);
      return this.withDerivedTags(event);
    }
    const admitted = this.admit({ ...event, tenantId: undefined });
    return { ...admitted, tenantId: admitted.tenantId ?? event.tenantId };
  }

  /** Adds the tags of each definition that can read the event, other than the one that made it. It refuses nothing. */
  withDerivedTags(given: NewEvent & { readonly [TAGGED_BY]?: unknown }): NewEvent {
    let event = given;
    for (const definition of this.#taggers.get(given?.type) ?? []) {
      const derived = definition.deriveTags === given[TAGGED_BY] ? undefined : derive(definition, given);
      if (!derived) continue;
      const metadata = derived.metadata ? { ...derived.metadata, ...event.metadata } : event.metadata;
      event = { ...event, identifiers: joinTags(derived.identifiers, event.identifiers), metadata };
    }
    return event;
  }

  /**
   * The tags that today's definitions give a stored event, and that its stored `tags` lack. Metadata keeps the value that
   * it was written with. `unreadable` says that some definition failed on the payload.
   */
  missingTags(event: Payload & { readonly tags: string | null }): { missing: Tag[]; unreadable: boolean } {
    const missing: Tag[] = [];
    let unreadable = false;
    let known = event.tags ?? '';
    for (const definition of this.#taggers.get(event.type) ?? []) {
      const derived = derive(definition, event);
      unreadable ||= !derived;
      const lacking = derived?.list.filter((tag) => !known.includes(textOf(tag)));
      if (!lacking?.length) continue;
      missing.push(...lacking);
      known += JSON.stringify(lacking);
    }
    return { missing, unreadable };
  }
}

/** What the stored tags hold if they have this identifier, or any value for this name of metadata. */
function textOf(tag: Tag): string {
  return tag[0] === 'i' ? tagJson(tag) : `["m",${JSON.stringify(tag[1])},`;
}

/** Undefined when the definition cannot read the event, or gives tags that the log would refuse. */
function derive(
  { decode, deriveTags }: EventType,
  event: Payload,
): { identifiers: Tags | undefined; metadata: Tags | undefined; list: Tag[] } | undefined {
  try {
    const { identifiers, metadata } = tagsOf(deriveTags, decode(event));
    return { identifiers, metadata, list: listTags(identifiers, metadata) };
  } catch {
    return undefined;
  }
}
