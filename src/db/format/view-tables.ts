import type { Dialect } from '../dialect.js';

export function viewTables({ table, codecs, keyedTable }: Dialect): string[] {
  const [text, integer] = [codecs.text.sqlType, codecs.integer.sqlType];
  const snapshots = table('diascope_snapshots');
  return [
    // `key` and `view` are digests. The header holds the key in full.
    `create table ${snapshots} (
      key ${text} primary key,
      tenant ${text} not null,
      view ${text} not null,
      revision ${text} not null,
      refreshed_at ${integer} not null,
      header ${text} not null,
      data ${text} not null
    )`,
    `create index diascope_snapshots_by_tenant on ${snapshots} (tenant)`,
    // The epoch rises whenever the tenant's snapshots are dropped, which voids every save that was loaded before.
    `create table ${table('diascope_snapshot_epochs')} (
      tenant ${text} primary key,
      epoch ${integer} not null
    )${keyedTable}`,
    // The subject sequences of erased events, by a digest of tenant and subject. They cannot be rebuilt from the log.
    `create table ${table('diascope_erased_positions')} (
      subject ${text} not null,
      position ${integer} not null,
      primary key (subject, position)
    )${keyedTable}`,
  ];
}
