import type { TableDeclarations } from './table-declaration.js';

export const RUNNER_TABLES = {
  // A generation is retired and never deleted, so no id is used twice.
  diascope_generations: {
    key: { id: 'integer' },
    others: {
      name: 'text',
      kind: 'text',
      version: 'integer',
      state: ['live', 'building', 'retired'],
      shape: 'text',
      /** Format 1's samples of code, which nothing reads. */
      samples: 'text or null',
      /** Format 1's pause, which nothing reads. A loaded generation has 1 here if `diascope_paused_jobs` pauses it. */
      paused: 'integer',
      created_at: 'integer',
      /** Why a generation that is fully built may not replace the live one. It quotes no event. */
      refusal: 'text or null',
      /** A JSON array of the event types that a later release has introduced, and that this generation passes over. */
      unread_types: 'text or null',
      /** For a derived generation, a JSON array of the generations that it reads. */
      inputs: 'text or null',
    },
    wide: true,
    uniqueIndexes: { diascope_generations_in_use: "(name, state) where state <> 'retired'" },
  },
  // What the code of a generation made of a sample of its inputs, as digests.
  diascope_fingerprints: {
    key: { generation: 'integer' },
    others: { through: 'integer', samples: 'text', histories: 'text or null' },
    wide: true,
  },
  diascope_checkpoints: {
    key: { generation: 'integer', partition: 'integer' },
    others: {
      position: 'integer',
      revision: 'integer',
      // The rest is for derived generations.
      /** How many changed rows wait in `diascope_backlog`. */
      backlog: 'integer or null',
      /** While it is being filled, the key of the last row of its source that it has taken in, as JSON. */
      filled_to: 'text or null',
      /** 1 once it has parked a row. The other partitions need not look for dead letters. */
      has_parked: 'integer or null',
    },
  },
  // Changed rows that a derived generation has yet to take in, as JSON.
  diascope_backlog: {
    key: { generation: 'integer', partition: 'integer', revision: 'integer' },
    others: { tenant: 'text', changes: 'text' },
    wide: true,
  },
  diascope_dead_letters: {
    key: { generation: 'integer', sequence: 'integer' },
    others: { tenant: 'text', type: 'text', code: 'text', message: 'text', parked_at: 'integer' },
  },
  // The dead letters of a join or a rollup, which are rows of its source or groups of its own, and not events.
  diascope_parked_rows: {
    key: { generation: 'integer', id: 'text' },
    others: {
      tenant: 'text',
      /** A JSON array that starts with the tenant. */
      row_key: 'text',
      /** For a group that is out of range, its exact totals. */
      totals: 'text or null',
      message: 'text',
      parked_at: 'integer',
    },
    wide: true,
    indexes: { diascope_parked_rows_by_tenant: '(generation, tenant)' },
  },
  diascope_workers: {
    key: { id: 'text' },
    others: {
      host: 'text',
      pid: 'integer',
      offers: 'text',
      claims: 'text',
      failures: 'text',
      /** How often an erasure has emptied `failures`. */
      scrubs: 'integer',
      expires_at: 'integer',
      /** The stored format that the worker's release writes. */
      format: 'integer or null',
    },
    wide: true,
  },
  // The tables that first had access rules. While it has a row, the right `read` is bound by rules in every process.
  diascope_access_rules: { key: { name: 'text' } },
  // The names of all paused work: read models, feeds and sources.
  diascope_paused_jobs: { key: { name: 'text' }, others: { paused_at: 'integer' } },
  diascope_discards: {
    key: { name: 'text', sequence: 'integer' },
    others: { discarded_at: 'integer' },
  },
} as const satisfies TableDeclarations;
