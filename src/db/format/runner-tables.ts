import type { Dialect } from '../dialect.js';

export function runnerTables({ table, codecs, keyedTable }: Dialect): string[] {
  const [text, integer] = [codecs.text.sqlType, codecs.integer.sqlType];
  const generations = table('diascope_generations');
  return [
    // A generation is retired and never deleted, so no id is used twice.
    `create table ${generations} (
      id ${integer} primary key,
      name ${text} not null,
      kind ${text} not null,
      version ${integer} not null,
      state ${text} not null,
      shape ${text} not null,
      samples ${text},
      paused ${integer} not null default 0,
      created_at ${integer} not null
    )`,
    `create unique index diascope_generations_in_use on ${generations} (name, state) where state <> 'retired'`,
    `create table ${table('diascope_checkpoints')} (
      generation ${integer} not null,
      partition ${integer} not null,
      position ${integer} not null,
      revision ${integer} not null,
      primary key (generation, partition)
    )${keyedTable}`,
    `create table ${table('diascope_dead_letters')} (
      generation ${integer} not null,
      sequence ${integer} not null,
      tenant ${text} not null,
      type ${text} not null,
      code ${text} not null,
      message ${text} not null,
      parked_at ${integer} not null,
      primary key (generation, sequence)
    )${keyedTable}`,
    `create table ${table('diascope_workers')} (
      id ${text} primary key,
      host ${text} not null,
      pid ${integer} not null,
      offers ${text} not null,
      claims ${text} not null,
      failures ${text} not null,
      expires_at ${integer} not null
    )`,
    `create table ${table('diascope_discards')} (
      name ${text} not null,
      sequence ${integer} not null,
      discarded_at ${integer} not null,
      primary key (name, sequence)
    )${keyedTable}`,
  ];
}
