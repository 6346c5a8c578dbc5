import { DiascopeError, hasCode } from '../../common/errors.js';
import type { NewEvent } from '../../events/envelope.js';
import { newEventId } from '../../log/event-id.js';
import type { AppendResult } from '../../log/log.js';
import type { AppendOptions } from '../../log/pending-write.js';
import type { ErasureOptions, ErasureReceipt, ErasureSelector } from '../../store/erasure/erasure-types.js';
import { toWantedTags } from '../../store/erasure/selector.js';
import { HEADERS } from './headers.js';
import type { Transport } from './transport.js';

/**
 * Every event gets its id and every document its next version here, so the server knows a repeat when it sees one.
 * Ids last for ever. A version lasts only until the document's next write, so for a write with no event, a conflict
 * after a lost reply may be with that very write.
 *
 * A write that only creates documents is never sent twice, since another writer may have deleted them in between. In its
 * place goes a replacement of versions that do not exist, which stores nothing, and succeeds if the first was stored.
 */
export async function sendWrite(
  transport: Transport,
  events: readonly NewEvent[],
  { conditions, documents, signal }: AppendOptions,
  madeFrom?: readonly number[],
): Promise<AppendResult> {
  if (!Array.isArray(events)) throw new DiascopeError('INVALID_ARGUMENT', 'The events of an append must be an array.');
  const now = Date.now();
  const versioned = <Change>(change: Change): Change => ({ nextVersion: crypto.randomUUID(), ...change });
  const write = {
    events: events.map(({ type, payload, id = newEventId(now), occurredAt, identifiers, metadata, tenantId }) => ({
      type,
      payload,
      id,
      occurredAt,
      identifiers,
      metadata,
      tenantId,
    })),
    conditions,
    madeFrom,
    documents: documents && {
      ...documents,
      create: documents.create?.map(versioned),
      replace: documents.replace?.map(versioned),
    },
  };
  const { create = [], replace = [], delete: deleted = [] } = write.documents ?? {};
  const settles = (error: unknown): boolean =>
    (events.length > 0 || create.length + replace.length + deleted.length === 0) &&
    hasCode(error, 'CONDITION_FAILED', 'DOCUMENT_CONFLICT', 'ID_CONFLICT');
  const onlyCreates = create.length > 0 && events.length + replace.length + deleted.length === 0;
  const bodyInDoubt = (): unknown =>
    onlyCreates && { documents: { replace: create.map((change) => ({ ...change, version: crypto.randomUUID() })) } };
  const { body, headers } = await transport.json<AppendResult>(
    { path: '/v1/write', body: write, signal },
    { repeatable: true, settles, bodyInDoubt },
  );
  return {
    storeId: headers.get(HEADERS.store) as string,
    token: headers.get(HEADERS.token) as string,
    events: body.events.map((event) => ({ ...event, time: new Date(event.time) })),
    documents: onlyCreates
      ? { create: [...body.documents.create, ...body.documents.replace], replace: [] }
      : body.documents,
  };
}

export async function erase(
  transport: Transport,
  selector: ErasureSelector,
  options: ErasureOptions,
): Promise<ErasureReceipt> {
  // Checked here too: JSON would drop an undefined identifier, and so widen the selector.
  toWantedTags(selector, options);
  const { signal, ...how } = options;
  const { body } = await transport.json<Omit<ErasureReceipt, 'time'> & { time: string }>(
    { path: '/v1/erase', body: { ...selector, ...how }, signal },
    // A repeat would also erase what was written after the first, and its receipt would count only that.
    how.dryRun ? undefined : { repeatable: false },
  );
  return { ...body, time: new Date(body.time) };
}
