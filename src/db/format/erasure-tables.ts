import type { TableDeclarations } from './table-declaration.js';

export const ERASURE_TABLES = {
  diascope_erasure_debts: {
    key: { erasure: 'text', generation: 'integer' },
    others: {
      tenant: 'text',
      state: ['owed', 'sending', 'lingering'],
      /** When a process last said that it is working on it. This only saves work: paying a task twice does no harm. */
      active_at: 'integer',
      /** A JSON list of the keys of a feed's rows, or a projector's documents, that the events wrote to. Null if unknown. */
      row_keys: 'text or null',
      /** Why the last attempt did not finish it. It quotes no event. */
      reason: 'text or null',
      /** Set when only the standbys are left. It is the position in the write-ahead log that they must reach. */
      standby_position: 'text or null',
    },
  },
  // The parked messages that may be about what an erasure of the tenant removed. A row counts while its message is parked.
  diascope_erasure_doubts: {
    key: { name: 'text', id: 'text', tenant: 'text' },
    others: { erasure: 'text' },
  },
} as const satisfies TableDeclarations;
