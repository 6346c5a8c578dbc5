import type { Dialect } from './dialect.js';
import { UNOWNED } from './document-rows.js';

/** What `Dialect.findDocument` gives: always one row. Its parameters are the type, the tenant, the type and the id. */
export type FoundDocument = [
  storeId: string,
  version: string | null,
  payload: string,
  projector: string | null,
  /** Of the generation that serves the projector's documents, if one does. */
  shape: string | null,
];

export function findDocumentSql(table: Dialect['table'], parameter: Dialect['parameter']): string {
  return `select s.store_id, d.version, d.payload, o.projector,
      (select g.shape from ${table('diascope_generations')} g where g.id = o.generation)
    from ${table('diascope_store')} s
    left join ${table('diascope_document_owners')} o on o.type = ${parameter(1)}
    left join ${table('diascope_documents')} d on d.generation = coalesce(o.generation, ${UNOWNED})
      and d.tenant = ${parameter(2)} and d.type = ${parameter(3)} and d.id = ${parameter(4)}`;
}
