import type { Kysely } from 'kysely';
import type { Executor } from '../../db/database.js';

export type FeedTables = {
  /** One for each feed and domain. */
  diascope_feed_streams: {
    id: number;
    feed: string;
    domain: string;
    shape: string;
    watches: string;
    /** The fence of the stream, and the revision of the records that were last reserved. */
    revision: number;
    progress: string;
    retry_at: number;
    /** After a restore, the sequence that its tables must reach first. */
    held_until: number;
    error: string | null;
  };
  /** `record` and `row_key` start with the stream's id. */
  diascope_feed_ledger: { record: string; row_key: string; hash: string; revision: number; deleted: number };
  diascope_feed_queue: {
    stream: number;
    id: string;
    /** `changed` lists row keys. `owed` and `resend` list identities. */
    kind: 'changed' | 'owed' | 'resend';
    size: number;
    attempts: number;
    due_at: number;
    keys: string;
  };
  diascope_feed_parked: {
    id: string;
    stream: number;
    tenant: string;
    row_key: string;
    /** The identity, or null when the row gave no record. */
    record: string | null;
    code: string;
    message: string;
    parked_at: number;
  };
};

export function feedSql(db: Executor): Kysely<FeedTables> {
  return db.sql as unknown as Kysely<FeedTables>;
}
