import type { Dialect } from '../dialect.js';

export function intakeTables({ table, codecs, keyedTable }: Dialect): string[] {
  const [text, integer] = [codecs.text.sqlType, codecs.integer.sqlType];
  const outbox = table('diascope_outbox');
  return [
    // One row is one append. It has its position by the time it commits.
    `create table ${outbox} (
      id ${text} primary key,
      position ${integer},
      tenant ${text} not null,
      time ${integer} not null,
      size ${integer} not null,
      events ${text} not null
    )`,
    `create index diascope_outbox_in_order on ${outbox} (position) where position is not null`,
    `create index diascope_outbox_by_tenant on ${outbox} (tenant, position) where position is not null`,
    // Where an append went, if it had more ids than a token can hold.
    `create table ${table('diascope_outbox_receipts')} (
      id ${text} primary key,
      first_sequence ${integer} not null,
      last_sequence ${integer} not null,
      time ${integer} not null
    )${keyedTable}`,
    `create index diascope_outbox_receipts_by_time on ${table('diascope_outbox_receipts')} (time)`,
    `create table ${table('diascope_source_cursors')} (
      name ${text} not null,
      stream ${text} not null,
      position ${integer} not null,
      time ${integer} not null,
      primary key (name, stream)
    )${keyedTable}`,
    // What could not enter the log. The tenant and the type are empty where they could not be read.
    `create table ${table('diascope_parked')} (
      name ${text} not null,
      id ${text} not null,
      tenant ${text} not null,
      type ${text} not null,
      code ${text} not null,
      message ${text} not null,
      parked_at ${integer} not null,
      item ${text} not null,
      primary key (name, id)
    )`,
  ];
}
