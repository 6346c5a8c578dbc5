/** The tables of the store's core, for typed queries. Other parts add theirs with `db.sql.withTables()`. */
export interface StoreTables {
  diascope_store: { format: number; store_id: string; token_key: string; rules: number };
  diascope_events: {
    sequence: number;
    tenant: string;
    id: string;
    type: string;
    time: number;
    occurred_at: number | null;
    tags: string | null;
    /** Null once the event is erased. */
    payload: string | null;
  };
  diascope_tags: { hash: number; sequence: number };
  diascope_outbox_receipts: { id: string; first_sequence: number; last_sequence: number; time: number };
  diascope_parked: {
    name: string;
    id: string;
    tenant: string;
    type: string;
    code: string;
    message: string;
    parked_at: number;
    item: string;
  };
  diascope_documents: {
    generation: number;
    tenant: string;
    type: string;
    id: string;
    version: string;
    payload: string;
  };
  diascope_document_owners: {
    type: string;
    projector: string;
    /** Null until the type has been built. */
    generation: number | null;
  };
  diascope_document_holds: { generation: number; tenant: string; type: string; id: string; sequence: number };
  diascope_generations: {
    id: number;
    name: string;
    kind: string;
    version: number;
    state: 'live' | 'building' | 'retired';
    shape: string;
    samples: string | null;
    /** 1 or 0. */
    paused: number;
    created_at: number;
  };
  diascope_checkpoints: { generation: number; partition: number; position: number; revision: number };
  diascope_workers: {
    id: string;
    host: string;
    pid: number;
    offers: string;
    claims: string;
    failures: string;
    expires_at: number;
  };
  diascope_discards: { name: string; sequence: number; discarded_at: number };
  diascope_dead_letters: {
    generation: number;
    sequence: number;
    tenant: string;
    type: string;
    code: string;
    message: string;
    parked_at: number;
  };
}
