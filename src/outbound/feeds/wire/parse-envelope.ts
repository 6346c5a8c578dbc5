import { DiascopeError } from '../../../common/errors.js';
import { INSTANT_FORMS, toInstant } from '../../../common/instant.js';
import { isPlainObject, show } from '../../../common/text.js';
import type { Domain } from '../define/define-domain.js';
import type { FeedEnvelope, Tombstone } from './envelope.js';
import { presentRecord, RecordCodec, text } from './record-codec.js';
import type { Retraction } from './retraction.js';

/**
 * Checks one envelope, as JSON text or parsed, and gives its record with the type of its domain.
 *
 * @example
 * const envelope = parseEnvelope(shop.rootsWithDependents(), body);
 * if (envelope.domain === 'orders' && !envelope.tombstone) console.log(envelope.record.lineItems);
 */
export function parseEnvelope<const Member extends Domain>(
  domains: Member | readonly Member[],
  body: unknown,
): FeedEnvelope<Member> {
  const wire = typeof body === 'string' ? parseJson(body) : body;
  if (!isPlainObject(wire)) throw invalid('An envelope', 'an object', wire);
  const known = [domains].flat() as Domain[];
  const domain = known.find(({ name }) => name === wire.domain);
  if (!domain) throw invalid('domain', `one of ${known.map(({ name }) => name).join(', ')}`, wire.domain);
  const { id, revision, sender, tenant_id: tenantId, record } = wire;
  if (typeof id !== 'string') throw invalid('id', 'text', id);
  if (!Number.isSafeInteger(revision)) throw invalid('revision', 'a whole number', revision);
  if (sender !== undefined && typeof sender !== 'string') throw invalid('sender', 'text', sender);
  if (typeof tenantId !== 'string') throw invalid('tenant_id', 'text', tenantId);
  if (!isPlainObject(record)) throw invalid('record', 'an object', record);
  const tombstone = parseTombstone(wire.tombstone);
  const retraction = parseRetraction(wire.retraction);
  const key = {
    sourceId: text(record.source_id, 'source_id'),
    sourceSystem: text(record.source_system, 'source_system'),
  };
  const isKeyOnly = tombstone && Object.keys(record).length === 2;
  return {
    id,
    revision,
    ...(sender !== undefined && { sender }),
    ...(retraction && { retraction }),
    domain: domain.name,
    tenantId,
    record: isKeyOnly ? key : presentRecord(RecordCodec.of(domain).decode(record)),
    changedAt: time(wire.changed_at, 'changed_at'),
    ...(tombstone && { tombstone }),
  } as FeedEnvelope<Member>;
}

function parseTombstone(wire: unknown): Tombstone | undefined {
  if (wire === undefined || wire === null) return undefined;
  if (!isPlainObject(wire)) throw invalid('tombstone', 'an object', wire);
  const { reason = null } = wire;
  if (reason !== null && typeof reason !== 'string') throw invalid('tombstone.reason', 'text or null', reason);
  return { deletedAt: time(wire.deleted_at, 'tombstone.deleted_at'), reason };
}

function parseRetraction(wire: unknown): Retraction | undefined {
  if (wire === undefined || wire === null) return undefined;
  const { sender, after, through } = isPlainObject(wire) ? wire : ({} as Record<string, unknown>);
  if (typeof sender !== 'string' || !Number.isSafeInteger(after) || !Number.isSafeInteger(through))
    throw invalid('retraction', 'an object with a sender, and whole numbers as after and through', wire);
  return { sender, after, through } as Retraction;
}

function parseJson(body: string): unknown {
  try {
    return JSON.parse(body);
  } catch (cause) {
    throw new DiascopeError('INVALID_ENVELOPE', 'The envelope is not JSON.', { cause });
  }
}

function time(value: unknown, name: string): Date {
  const instant = toInstant(value);
  if (instant === undefined) throw invalid(name, INSTANT_FORMS, value);
  return new Date(instant);
}

function invalid(name: string, expected: string, given: unknown): DiascopeError {
  return new DiascopeError('INVALID_ENVELOPE', `${name} must be ${expected}, but is ${show(given)}.`);
}
