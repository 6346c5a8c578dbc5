import type { Dialect } from '../dialect.js';

export function erasureTables({ table, codecs, keyedTable }: Dialect): string[] {
  const [text, integer] = [codecs.text.sqlType, codecs.integer.sqlType];
  return [
    `create table ${table('diascope_erasure_debts')} (
      erasure ${text} not null,
      generation ${integer} not null,
      tenant ${text} not null,
      state ${text} not null,
      active_at ${integer} not null,
      primary key (erasure, generation)
    )${keyedTable}`,
  ];
}
