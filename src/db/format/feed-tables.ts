import type { Dialect } from '../dialect.js';

export function feedTables({ table, codecs, keyedTable }: Dialect): string[] {
  const [text, integer] = [codecs.text.sqlType, codecs.integer.sqlType];
  return [
    `create table ${table('diascope_feed_streams')} (
      id ${integer} primary key,
      feed ${text} not null,
      domain ${text} not null,
      shape ${text} not null,
      watches ${text} not null,
      revision ${integer} not null,
      progress ${text} not null,
      retry_at ${integer} not null default 0,
      held_until ${integer} not null default 0,
      error ${text}
    )`,
    `create table ${table('diascope_feed_ledger')} (
      record ${text} primary key,
      row_key ${text} not null,
      hash ${text} not null,
      revision ${integer} not null,
      deleted ${integer} not null
    )${keyedTable}`,
    `create index diascope_feed_ledger_rows on ${table('diascope_feed_ledger')} (row_key)`,
    `create table ${table('diascope_feed_queue')} (
      stream ${integer} not null,
      id ${text} not null,
      kind ${text} not null,
      size ${integer} not null,
      attempts ${integer} not null,
      due_at ${integer} not null,
      keys ${text} not null,
      primary key (stream, id)
    )`,
    `create table ${table('diascope_feed_parked')} (
      id ${text} primary key,
      stream ${integer} not null,
      tenant ${text} not null,
      row_key ${text} not null,
      record ${text},
      code ${text} not null,
      message ${text} not null,
      parked_at ${integer} not null
    )`,
    `create index diascope_feed_parked_streams on ${table('diascope_feed_parked')} (stream, id)`,
  ];
}
