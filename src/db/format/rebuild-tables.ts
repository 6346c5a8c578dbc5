import type { Dialect } from '../dialect.js';

export function rebuildTables({ table, codecs, keyedTable }: Dialect): string[] {
  const [text, integer] = [codecs.text.sqlType, codecs.integer.sqlType];
  return [
    `create table ${table('diascope_rebuilds')} (
      name ${text} primary key,
      active_at ${integer} not null,
      bookmark ${text},
      gathered ${integer} not null default 0
    )${keyedTable}`,
    // `purge` is the number of the table's last purge before the event was listed, and `position` the log's head then.
    `create table ${table('diascope_listings')} (
      name ${text} not null,
      tenant ${text} not null,
      identity ${text} not null,
      purge ${integer} not null,
      position ${integer} not null,
      type ${text} not null,
      id ${text} not null,
      time ${integer} not null,
      occurred_at ${integer} not null,
      tags ${text},
      payload ${text} not null,
      primary key (name, tenant, identity)
    )`,
    `create table ${table('diascope_purges')} (
      name ${text} not null,
      number ${integer} not null,
      position ${integer} not null,
      cutoff ${integer} not null,
      watermark ${integer} not null,
      primary key (name, number)
    )${keyedTable}`,
  ];
}
