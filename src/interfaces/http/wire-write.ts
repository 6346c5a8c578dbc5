import { z } from 'zod';
import { DiascopeError, locate } from '../../common/errors.js';
import { isPlainObject } from '../../common/text.js';
import type { HttpLimits } from '../../config/http-config.js';
import type { NewEvent } from '../../events/envelope.js';
import type { EventCatalog } from '../../events/event-catalog.js';
import { listTags } from '../../events/tags.js';
import type { AppendCondition } from '../../log/append-condition.js';
import { type DocumentChanges, OPERATIONS, placeOf } from '../../log/document-changes.js';
import { PendingWrite } from '../../log/pending-write.js';
import { eventBytes } from '../../log/to-record.js';
import { invalidRequest, list, optional } from './read-input.js';
import { Sequence, WireQuery, WireTags } from './wire-events.js';

/** A required text. Its absence is a broken rule, which the log reports when that item's turn comes. */
const Text = z.string().optional() as unknown as z.ZodString;

function item<Required extends z.ZodRawShape, More extends z.ZodRawShape>(required: Required, more: More) {
  return z.strictObject({ ...required, ...more }).meta({ required: Object.keys(required) });
}

const Condition = z.strictObject({
  failIfEventsMatch: optional(WireQuery),
  afterSequence: optional(Sequence),
  store: optional(z.string()),
});

/** The parts of a write's body. `event`, `document` and `lists` are fields beyond the protocol's. */
export function writeSchemas<Event extends z.ZodRawShape, Document extends z.ZodRawShape, Lists extends z.ZodRawShape>(
  limits: HttpLimits,
  event: Event,
  document: Document,
  lists: Lists,
) {
  const perWrite = { count: limits.maxEventsPerWrite, name: 'maxEventsPerWrite' };
  const changes = <Item extends z.ZodType>(change: Item) =>
    optional(list(change, { count: limits.maxProjectionsPerWrite, name: 'maxProjectionsPerWrite' }));
  const envelope = {
    identifiers: optional(WireTags),
    metadata: optional(WireTags),
    id: optional(z.string()),
    occurredAt: optional(z.string()),
  };
  const key = { type: Text, id: Text };
  return {
    events: optional(list(item({ type: Text, payload: Text }, { ...envelope, ...event }), perWrite)),
    conditions: optional(list(Condition, perWrite)),
    documents: optional(
      z.strictObject({
        create: changes(item({ ...key, payload: Text }, document)),
        replace: changes(item({ ...key, version: Text, payload: Text }, document)),
        delete: changes(item({ ...key, version: Text }, {})),
        ...lists,
      }),
    ),
  };
}

export function checksSchema({ maxChecksPerWrite: count }: HttpLimits) {
  const check = item({ type: Text, id: Text }, { version: optional(z.string()) });
  return optional(list(check, { count, name: 'maxChecksPerWrite' }));
}

export interface Write {
  readonly events?: readonly NewEvent[] | undefined;
  readonly conditions?: readonly AppendCondition[] | undefined;
  readonly documents?: DocumentChanges | undefined;
}

/**
 * Checks a write against the server's limits, the event definitions and the log's rules. Its items are checked in
 * order, and the first fault is the one reported.
 */
export function admitWrite(tenant: string, write: Write, limits: HttpLimits, catalog: EventCatalog): NewEvent[] {
  const { events = [], conditions, documents } = write;
  const count = countDocuments(documents) - (documents?.check?.length ?? 0);
  if (count > limits.maxProjectionsPerWrite) {
    throw invalidRequest(
      `The write has ${count} projections, and the limit (maxProjectionsPerWrite) is ${limits.maxProjectionsPerWrite}`,
    );
  }
  // The log checks its rules later in any case. They are run here only to see if one was broken ahead of a fault.
  const admitted = events.map((event, index) => {
    try {
      const complete = catalog.find(event.type)
        ? catalog.admit({ ...event, tenantId: event.tenantId ?? tenant })
        : event;
      const bytes = mayBeOver(event, limits.maxEventSize)
        ? eventBytes(event, listTags(event.identifiers, event.metadata))
        : 0;
      if (bytes > limits.maxEventSize) throw tooLarge(bytes, 'maxEventSize', limits);
      return complete;
    } catch (error) {
      new PendingWrite(tenant, events.slice(0, index + 1), {});
      throw locate(error, `events[${index}]`);
    }
  });
  const ahead: Record<string, unknown> = {};
  for (const operation of OPERATIONS) {
    const changes: readonly { type: string; id: string; payload?: string }[] = documents?.[operation] ?? [];
    for (const [index, { type, id, payload = '' }] of changes.entries()) {
      const bytes = Buffer.byteLength(type + id + payload);
      if (bytes <= limits.maxProjectionSize) continue;
      new PendingWrite(tenant, events, {
        conditions,
        documents: { ...ahead, [operation]: changes.slice(0, index + 1) },
      });
      throw locate(tooLarge(bytes, 'maxProjectionSize', limits), placeOf({ operation, index }));
    }
    ahead[operation] = changes;
  }
  return admitted;
}

/** False only if the event is well-formed enough to tell without counting its bytes. A UTF-16 unit takes at most three. */
function mayBeOver({ type, payload, identifiers, metadata }: NewEvent, limit: number): boolean {
  let length = type?.length + payload?.length;
  for (const tags of [identifiers, metadata]) {
    if (tags !== undefined && !isPlainObject(tags)) return true;
    for (const name in tags) length += typeof tags[name] === 'string' ? name.length + tags[name].length : limit;
  }
  return !(length * 3 <= limit);
}

export function countDocuments(documents: DocumentChanges | undefined): number {
  return OPERATIONS.reduce((sum, operation) => sum + (documents?.[operation]?.length ?? 0), 0);
}

function tooLarge(bytes: number, limit: keyof HttpLimits, limits: HttpLimits): DiascopeError {
  return new DiascopeError('REQUEST_TOO_LARGE', `has ${bytes} bytes, and the limit (${limit}) is ${limits[limit]}`);
}
