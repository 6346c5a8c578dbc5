import type { TableDeclarations } from './table-declaration.js';

export const LOG_TABLES = {
  diascope_store: {
    key: {},
    others: { format: 'integer', store_id: 'text', token_key: 'text', rules: 'integer' },
  },
  // The IDs that the store has had. `details` is JSON that describes a rewind, which is a loss of writes.
  diascope_former_ids: {
    key: { store_id: 'text' },
    others: { cause: ['reset', 'rewind', 'restore'], time: 'integer', details: 'text or null' },
    wide: true,
  },
  // An erased event keeps its row, with no payload and no tags: sequences stay gapless, and its id stays taken.
  diascope_events: {
    key: { sequence: 'integer' },
    others: {
      time: 'integer',
      occurred_at: 'integer or null',
      tenant: 'text',
      type: 'text',
      id: 'text',
      tags: 'text or null',
      payload: 'text or null',
    },
    wide: true,
    uniqueIndexes: { diascope_events_by_id: '(tenant, id)' },
    indexes: {
      diascope_events_by_type: '(type, sequence) where payload is not null',
      diascope_events_by_tenant: '(tenant, type, sequence) where payload is not null',
      diascope_events_erased: '(sequence) where payload is null',
    },
  },
  // A hash of the tenant and the tag only narrows the search: the event's own tags decide.
  diascope_tags: { key: { hash: 'integer', sequence: 'integer' } },
} as const satisfies TableDeclarations;

export const TAGGING_TABLES = {
  // One row for each set of event definitions in use that derives tags.
  diascope_taggers: {
    key: { id: 'integer' },
    others: {
      /** A JSON object with a fingerprint of the code that tags each stored type. */
      fingerprints: 'text',
      /** A JSON list of the types whose events from before the registration must be tagged. */
      backfill_types: 'text',
      backfill_position: 'integer',
      /** The log's head at the registration. */
      backfill_through: 'integer',
      used_at: 'integer',
    },
  },
} as const satisfies TableDeclarations;

export const MOVE_TABLES = {
  // Each tenant's latest move from or to this store. Every change of state raises diascope_store.rules.
  diascope_moves: {
    key: { tenant: 'text' },
    others: {
      /** The same in both stores. */
      id: 'text',
      /** The first four are the source's, and the others the target's. */
      state: ['copying', 'frozen', 'moved', 'removed', 'arriving', 'arrived', 'settled'],
      /** The other store's ID when the move began. */
      peer: 'text',
      /** This store's head when the move began. */
      began_at: 'integer',
      /** In the target, the source's sequence up to which events are copied. */
      position: 'integer',
      /** In the target, JSON that says which of the source's purges were copied, once they have been. */
      purges: 'text or null',
    },
  },
} as const satisfies TableDeclarations;
