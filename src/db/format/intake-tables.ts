import type { TableDeclarations } from './table-declaration.js';

export const INTAKE_TABLES = {
  // One row is one append. It has its position by the time it commits.
  diascope_outbox: {
    key: { id: 'text' },
    others: { position: 'integer or null', tenant: 'text', time: 'integer', size: 'integer', events: 'text' },
    wide: true,
    indexes: {
      diascope_outbox_in_order: '(position) where position is not null',
      diascope_outbox_by_tenant: '(tenant, position) where position is not null',
    },
  },
  // Where an append went, if it had more ids than a token can hold.
  diascope_outbox_receipts: {
    key: { id: 'text' },
    others: { first_sequence: 'integer', last_sequence: 'integer', time: 'integer' },
    indexes: { diascope_outbox_receipts_by_time: '(time)' },
  },
  diascope_source_cursors: {
    key: { name: 'text', stream: 'text' },
    others: {
      position: 'integer',
      time: 'integer',
      /** How many messages the stream has dropped before the source read them. Null stands for none. */
      lost: 'integer or null',
    },
  },
  // The imports of files. `source` and `ordinal` make the id of an import's first event, and `sample` lists some others.
  diascope_imports: {
    key: { name: 'text', tenant: 'text', source: 'text' },
    others: { ordinal: 'integer', time: 'integer', sample: 'text' },
    wide: true,
  },
  // What could not enter the log. The tenant and the type are empty where they could not be read.
  diascope_parked: {
    key: { name: 'text', id: 'text' },
    others: { tenant: 'text', type: 'text', code: 'text', message: 'text', parked_at: 'integer', item: 'text' },
    wide: true,
  },
} as const satisfies TableDeclarations;
