import type { Dialect } from '../dialect.js';

export function logTables({ table, codecs, keyedTable, sequenceKey }: Dialect): string[] {
  const [text, integer] = [codecs.text.sqlType, codecs.integer.sqlType];
  const events = table('diascope_events');
  return [
    `create table ${table('diascope_store')} (
      format ${integer} not null,
      store_id ${text} not null,
      token_key ${text} not null,
      rules ${integer} not null
    )`,
    // An erased event keeps its row, with no payload and no tags: sequences stay gapless, and its id stays taken.
    `create table ${events} (
      sequence ${sequenceKey},
      time ${integer} not null,
      occurred_at ${integer},
      tenant ${text} not null,
      type ${text} not null,
      id ${text} not null,
      tags ${text},
      payload ${text}
    )`,
    `create unique index diascope_events_by_id on ${events} (tenant, id)`,
    `create index diascope_events_by_type on ${events} (type, sequence) where payload is not null`,
    `create index diascope_events_by_tenant on ${events} (tenant, type, sequence) where payload is not null`,
    `create index diascope_events_erased on ${events} (sequence) where payload is null`,
    // A hash of the tenant and the tag only narrows the search: the event's own tags decide.
    `create table ${table('diascope_tags')} (
      hash ${integer} not null,
      sequence ${integer} not null,
      primary key (hash, sequence)
    )${keyedTable}`,
  ];
}
