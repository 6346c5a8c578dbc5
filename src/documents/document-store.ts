import type { Database } from '../db/database.js';
import { UNOWNED } from '../db/document-rows.js';
import { checkDocumentName } from '../log/document-changes.js';
import { lockLog } from '../log/lock-log.js';
import type { Log } from '../log/log.js';
import type { StoredDocument } from './document-type.js';

export interface DocumentLookup {
  /** From the same snapshot as the document. */
  readonly storeId: string;
  readonly document: StoredDocument | undefined;
}

/** Reads and bulk deletes. Every other change is part of a write to the log. Callers have checked the tenant. */
export class DocumentStore {
  readonly #db: Database;
  readonly #log: Log;
  readonly #lookUp: string;

  constructor(db: Database, log: Log) {
    this.#db = db;
    this.#log = log;
    const { table, parameter } = db.dialect;
    this.#lookUp = `select s.store_id, d.version, d.payload, o.projector, o.generation
      from ${table('diascope_store')} s
      left join ${table('diascope_document_owners')} o on o.type = ${parameter(1)}
      left join ${table('diascope_documents')} d on d.generation = coalesce(o.generation, ${UNOWNED})
        and d.tenant = ${parameter(2)} and d.type = ${parameter(3)} and d.id = ${parameter(4)}`;
  }

  async read(tenant: string, type: string, id: string): Promise<DocumentLookup> {
    checkDocumentName('type', type);
    checkDocumentName('id', id);
    const [row] = await this.#db.rows(this.#lookUp, [type, tenant, type, id]);
    const [storeId, version, payload] = row as [string, string | null, string];
    return { storeId, document: version === null ? undefined : { type, id, version, payload } };
  }

  async deleteAll(tenant: string, type: string | undefined, signal?: AbortSignal): Promise<number> {
    if (type !== undefined) checkDocumentName('type', type);
    const ofTenant = this.#db.sql
      .deleteFrom('diascope_documents')
      .where('generation', '=', UNOWNED)
      .where('tenant', '=', tenant);
    const remove = (): Promise<number> =>
      this.#db.transaction(async (tx) => {
        await lockLog(tx);
        return tx.run(type === undefined ? ofTenant : ofTenant.where('type', '=', type));
      });
    return this.#log.writer.alone(remove, signal);
  }
}
