import type { Dialect } from '../dialect.js';

export function documentTables({ table, codecs, keyedTable }: Dialect): string[] {
  const [text, integer] = [codecs.text.sqlType, codecs.integer.sqlType];
  return [
    `create table ${table('diascope_documents')} (
      generation ${integer} not null,
      tenant ${text} not null,
      type ${text} not null,
      id ${text} not null,
      version ${text} not null,
      payload ${text} not null,
      primary key (generation, tenant, type, id)
    )`,
    // Says which generation a type is read from. Every change to it raises diascope_store.rules.
    `create table ${table('diascope_document_owners')} (
      type ${text} primary key,
      projector ${text} not null,
      generation ${integer}
    )${keyedTable}`,
    `create table ${table('diascope_document_holds')} (
      generation ${integer} not null,
      tenant ${text} not null,
      type ${text} not null,
      id ${text} not null,
      sequence ${integer} not null,
      primary key (generation, tenant, type, id, sequence)
    )${keyedTable}`,
    `create index diascope_document_holds_by_event on ${table('diascope_document_holds')} (generation, sequence)`,
  ];
}
