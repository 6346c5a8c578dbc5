import type { Dialect } from '../dialect.js';

export function targetTables({ table, codecs, keyedTable }: Dialect): string[] {
  const [text, integer] = [codecs.text.sqlType, codecs.integer.sqlType];
  return [
    `create table ${table('diascope_spaces')} (
      store_id ${text} not null,
      generation ${integer} not null,
      epoch ${integer} not null,
      target ${text} not null,
      mark ${integer} not null,
      full_at ${integer} not null,
      primary key (store_id, generation, epoch)
    )${keyedTable}`,
  ];
}
