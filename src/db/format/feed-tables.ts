import type { TableDeclarations } from './table-declaration.js';

export const FEED_TABLES = {
  // One for each feed and domain.
  diascope_feed_streams: {
    key: { id: 'integer' },
    others: {
      feed: 'text',
      domain: 'text',
      shape: 'text',
      watches: 'text',
      /** The fence of the stream, and the revision of the records that were last reserved. */
      revision: 'integer',
      progress: 'text',
      retry_at: 'integer',
      /** After a restore, the sequence that its tables must reach first. */
      held_until: 'integer',
      error: 'text or null',
      /** The database's `origin()` when the stream last sent. */
      origin: 'text or null',
      /** Names the stream to receivers. It is drawn at the first send, so copies of an unused store do not share it. */
      sender: 'text or null',
      /** The revision of the last page that had records to send. Unlike `revision`, no fence raises it. */
      sent_revision: 'integer or null',
      /** The revisions that are yet to be retracted. The first page after the loss sets their end. */
      lost_after: 'integer or null',
      lost_through: 'integer or null',
    },
    wide: true,
  },
  // `record` and `row_key` start with the stream's id.
  diascope_feed_ledger: {
    key: { record: 'text' },
    others: {
      row_key: 'text',
      hash: 'text',
      revision: 'integer',
      deleted: 'integer',
      changed_at: 'integer or null',
      earlier: 'integer',
      /** The keys of other live rows that give the record, one on each line. */
      rivals: 'text or null',
    },
    // Records arrive in no order, and a narrow index of them has far fewer pages to rewrite.
    wide: true,
    indexes: { diascope_feed_ledger_rows: '(row_key)' },
  },
  diascope_feed_queue: {
    key: { stream: 'integer', id: 'text' },
    others: {
      /** `changed` lists row keys, and the others identities. `erased` are tombstones that may have lost their rows. */
      kind: ['changed', 'owed', 'resend', 'erased'],
      size: 'integer',
      attempts: 'integer',
      due_at: 'integer',
      keys: 'text',
    },
    wide: true,
  },
  diascope_feed_parked: {
    key: { id: 'text' },
    others: {
      stream: 'integer',
      tenant: 'text',
      row_key: 'text',
      /** The identity, or null when the row gave no record. */
      record: 'text or null',
      code: 'text',
      message: 'text',
      parked_at: 'integer',
      /**
       * 1 once it is discarded or queued for a retry. It is then no dead letter, and only says that the receiver is behind.
       * 2 once it is confirmed as erased, which only says that a retraction must not travel with it.
       */
      released: 'integer',
    },
    wide: true,
    indexes: { diascope_feed_parked_streams: '(stream, id)' },
  },
} as const satisfies TableDeclarations;
