import { DiascopeError, invalidEvent, TenantMismatchError } from '../common/errors.js';
import { INSTANT_FORMS, toInstant } from '../common/instant.js';
import { show, textFault } from '../common/text.js';
import type { EventRecord } from '../db/log-store.js';
import type { NewEvent } from '../events/envelope.js';
import { listTags, type Tag } from '../events/tags.js';
import { newEventId } from './event-id.js';
import { LIMITS } from './limits.js';
import { LogEntry } from './log-entry.js';
import { nameFault } from './names.js';
import { indexTags } from './tag-index.js';

interface CheckedTags extends Pick<NewEvent, 'identifiers' | 'metadata'>, Pick<EventRecord, 'tags' | 'tagHashes'> {
  readonly list: readonly Tag[];
}

/**
 * Checks an event against every rule of the log, and gives it the form in which it is stored. The events of one append
 * often share their tags: give them one `memo`, and those are checked once.
 */
export function toRecord(tenant: string, event: NewEvent, now: number, memo: { last?: CheckedTags } = {}): EventRecord {
  if (typeof event !== 'object' || event === null)
    throw invalid('An event', `must be an object, but is ${show(event)}`);
  const { type, payload, id, tenantId } = event;
  refuse('type', nameFault(type, LIMITS.typeBytes));
  if (tenantId !== undefined && tenantId !== tenant)
    throw new TenantMismatchError(`This ${type} event`, tenantId, tenant);
  if (id !== undefined) refuse('id', nameFault(id, LIMITS.idBytes));
  refuse('payload', typeof payload === 'string' ? textFault(payload) : `must be text, but is ${show(payload)}`);
  const occurredAt = event.occurredAt === undefined ? null : toInstant(event.occurredAt);
  if (occurredAt === undefined)
    throw invalid('occurredAt', `must be ${INSTANT_FORMS}, but is ${show(event.occurredAt)}`);

  if (!memo.last || memo.last.identifiers !== event.identifiers || memo.last.metadata !== event.metadata)
    memo.last = checkTags(tenant, event);
  const { list, tags, tagHashes } = memo.last;
  // A UTF-16 unit takes at most three bytes, so most events need no count.
  if ((type.length + payload.length + (tags?.length ?? 0)) * 3 > LIMITS.eventBytes) checkSize(eventBytes(event, list));
  return { tenant, type, payload, occurredAt, tags, tagHashes, id: id ?? newEventId(now) };
}

/** For an event that no log holds. */
export function toEntry(
  { tenant, type, id, occurredAt, tags, payload }: EventRecord,
  sequence: number,
  time: number,
): LogEntry {
  return new LogEntry([sequence, tenant, type, id, time, occurredAt ?? time, tags, payload]);
}

function checkTags(tenant: string, { identifiers, metadata }: NewEvent): CheckedTags {
  const list = listTags(identifiers, metadata);
  const { tags, tagHashes } = indexTags(tenant, list);
  return { identifiers, metadata, list, tagHashes, tags: list.length > 0 ? `[${tags.join()}]` : null };
}

function checkSize(bytes: number): void {
  if (bytes <= LIMITS.eventBytes) return;
  throw new DiascopeError('EVENT_TOO_LARGE', `The event has ${bytes} bytes, and the limit is ${LIMITS.eventBytes}.`);
}

/** The UTF-8 size of the type, the payload, and each tag's name and value. */
export function eventBytes({ type, payload }: NewEvent, tags: readonly Tag[]): number {
  let bytes = Buffer.byteLength(type) + Buffer.byteLength(payload);
  for (const [, name, value] of tags) bytes += Buffer.byteLength(name) + Buffer.byteLength(value);
  return bytes;
}

function refuse(field: string, fault: string | undefined): void {
  if (fault) throw invalid(field, fault);
}

function invalid(field: string, fault: string): DiascopeError {
  return invalidEvent(`${field} ${fault}`);
}
