import type { TableDeclarations } from './table-declaration.js';

export const EFFECT_TABLES = {
  // Every event of the type up to `position` has been performed, or is in the queue or in a backlog. Each type has its own
  // position, so that during a rollout the older release does not pass over a type which only the newer one performs.
  diascope_effect_cursors: {
    key: { name: 'text', type: 'text' },
    others: { position: 'integer', since: ['now', 'start'] },
  },
  // The tenant's events of the type from `sequence` up to the cursor are still to be taken. The lowest `turn` is served first.
  diascope_effect_backlogs: {
    key: { name: 'text', tenant: 'text', type: 'text' },
    others: { sequence: 'integer', turn: 'integer' },
    indexes: { diascope_effect_backlogs_turn: '(name, turn, sequence)' },
  },
  // The events that an effect has taken from the log and not finished. `outbound/effects/queue.ts` has their states.
  diascope_effect_queue: {
    key: { name: 'text', sequence: 'integer' },
    others: {
      tenant: 'text',
      type: 'text',
      /** The bytes of the event's payload. */
      size: 'integer',
      /** A digest of the tenant and of what `orderBy` gave. */
      order_key: 'text or null',
      /** When a process may take it. For a claimed one, that is when the claim expires. */
      due_at: 'integer or null',
      claim: 'text or null',
      /** How often it has failed by its own fault, and how often by an outage. */
      attempts: 'integer',
      outages: 'integer',
      /** Of the last failure. */
      code: 'text or null',
      message: 'text or null',
      parked_at: 'integer or null',
      /** A JSON list of further sequences for which this row stands. See `outbound/effects/bundles.ts`. */
      bundled: 'text or null',
    },
    indexes: {
      diascope_effect_queue_due: '(name, due_at, sequence) where due_at is not null',
      diascope_effect_queue_turns: '(name, tenant, (due_at + 0), sequence) where claim is null and due_at + 0 > 0',
      diascope_effect_queue_first: '(name, order_key) where order_key is not null and due_at is not null',
      diascope_effect_queue_blocked: '(name, order_key, sequence) where order_key is not null and due_at is null',
    },
  },
  // Imported or moved events that an effect must pass over. A row goes when the effect has done so.
  diascope_effect_skips: { key: { name: 'text', tenant: 'text', id: 'text' } },
  // When the store first learned of each timer, in milliseconds since 1970. The tenant is empty, except where
  // one has brought its own time from another store.
  diascope_timers: { key: { name: 'text', tenant: 'text' }, others: { learned_at: 'integer' } },
} as const satisfies TableDeclarations;
