import type { TableDeclarations } from './table-declaration.js';

export const DOCUMENT_TABLES = {
  diascope_documents: {
    key: { generation: 'integer', tenant: 'text', type: 'text', id: 'text' },
    others: { version: 'text', payload: 'text' },
    wide: true,
  },
  // One for each recent commit that had a write of documents alone.
  diascope_stamps: { key: { stamp: 'integer' } },
  // Says which generation a type is read from, once it has been built. Every change to it raises diascope_store.rules.
  diascope_document_owners: {
    key: { type: 'text' },
    others: { projector: 'text', generation: 'integer or null' },
  },
  diascope_document_holds: {
    key: { generation: 'integer', tenant: 'text', type: 'text', id: 'text', sequence: 'integer' },
    // All flags have the sequence 0. If the index had them, PostgreSQL might look for each flag among all the others.
    indexes: { diascope_document_holds_of_events: '(generation, sequence) where sequence > 0' },
  },
} as const satisfies TableDeclarations;

export const TARGET_TABLES = {
  diascope_spaces: {
    key: {
      store_id: 'text',
      generation: 'integer',
      /** Counts the refills. */
      epoch: 'integer',
    },
    others: {
      /** The store's name in the config. */
      target: 'text',
      /** The store's counter at the last checkpoint. If it is lower now, the store has lost writes. */
      mark: 'integer',
      /** The position that the space before it had reached. Until this one has too, it lacks rows that readers have seen. */
      full_at: 'integer',
    },
  },
} as const satisfies TableDeclarations;

export const VIEW_TABLES = {
  // `key` and `view` are digests. The header holds the key in full.
  diascope_snapshots: {
    key: { key: 'text' },
    others: { tenant: 'text', view: 'text', revision: 'text', refreshed_at: 'integer', header: 'text', data: 'text' },
    wide: true,
    indexes: { diascope_snapshots_by_tenant: '(tenant)' },
  },
  // The epoch rises whenever the tenant's snapshots are dropped, which voids every save that was loaded before.
  diascope_snapshot_epochs: { key: { tenant: 'text' }, others: { epoch: 'integer' } },
  // The subject sequences of erased events, by a digest of tenant and subject. They cannot be rebuilt from the log.
  diascope_erased_positions: { key: { subject: 'text', position: 'integer' } },
} as const satisfies TableDeclarations;
