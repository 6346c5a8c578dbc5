// An FTS5 index over a table of words. It keeps no copy of the text, and neither positions nor sizes.

import type Sqlite from 'better-sqlite3';
import { type FullText, quote, type Terms } from '../dialect.js';

/** FTS5 adds tables under this name that only it may write, so the name must not be that of a generation's table. */
const indexOf = (table: string): string => quote(`diascope_fts_${table}`);

/** It has a row while the index may hold deleted words. */
const markOf = (table: string): string => quote(`${table}_has_deleted`);

/** The keys of the rows by their numbers. It is far smaller than the table, so many more lookups meet the cache. */
const keysOf = (table: string): string => quote(`diascope_fts_${table}_keys`);

const allOf = ({ groups, isWhole }: Terms): string =>
  groups.map((group) => `(${group.map((text) => `"${text}"${isWhole ? '' : '*'}`).join(' OR ')})`).join(' AND ');

/** New rows mostly have consecutive numbers, and a range is read far faster than a list. */
function isAmong(numbers: readonly number[]): string {
  const first = numbers[0] as number;
  return numbers.every((number, index) => number === first + index)
    ? `_id between ${first} and ${numbers.at(-1)}`
    : `_id in (select value from json_each('[${numbers}]'))`;
}

/** FTS5 writes a segment whenever it holds this much in memory. Its default of 1 MiB is a few thousand different words. */
const SEGMENT_BYTES = 16 * 2 ** 20;

export const fullText: FullText = {
  create(name, columns, key) {
    const [table, index] = [quote(name), indexOf(name)];
    return [
      // The index knows rows by their numbers, which VACUUM keeps only if they are declared.
      `create table ${table} (_id integer primary key, ${columns}, unique (${key}))`,
      `create index ${keysOf(name)} on ${table} (_id, ${key})`,
      `create virtual table ${index} using fts5(_words, content = ${table}, content_rowid = _id,
        tokenize = ascii, detail = none, columnsize = 0)`,
      `insert into ${index} (${index}, rank) values ('hashsize', ${SEGMENT_BYTES})`,
      `create table ${markOf(name)} (mark integer primary key)`,
      `create trigger ${quote(`${name}_unindex`)} after delete on ${table} begin
        insert into ${index} (${index}, rowid, _words) values ('delete', old._id, old._words);
        insert or ignore into ${markOf(name)} values (1);
      end`,
    ];
  },
  drop: (table) => [`drop table ${indexOf(table)}`],
  find: (table, placeholder, readsWords) =>
    `from ${indexOf(table)}(${placeholder}) f cross join ${quote(table)} e${readsWords ? '' : ` indexed by ${keysOf(table)}`} where e._id = f.rowid`,
  query: (wanted, unwanted) => (unwanted ? `(${allOf(wanted)}) NOT (${allOf(unwanted)})` : allOf(wanted)),
  numbered: {
    number: 'f.rowid',
    add: (table, numbers) =>
      `insert into ${indexOf(table)} (rowid, _words) select _id, _words from ${quote(table)} where ${isAmong(numbers)} order by _id`,
    remove: (table, numbers) => `delete from ${quote(table)} where ${isAmong(numbers)}`,
  },
};

const INDEXED_TABLES = `select replace(name, 'diascope_fts_', '') from sqlite_schema
  where name glob 'diascope_fts_*' and sql like 'create virtual table%'`;

const indexedTables = (native: Sqlite.Database): string[] => native.prepare(INDEXED_TABLES).pluck().all() as string[];

/** Merges each index into one segment, since a search looks for its words in every segment. */
export function mergeFullTextIndexes(native: Sqlite.Database): void {
  for (const index of indexedTables(native).map(indexOf))
    native.exec(`insert into ${index} (${index}) values ('optimize')`);
}

/** A deleted word stays in an index as a note that it is deleted, which even a merge may keep. This leaves none. */
export function rewriteFullTextIndexes(native: Sqlite.Database): void {
  const rewrite = native.transaction(() => {
    for (const table of indexedTables(native)) {
      if (native.prepare(`delete from ${markOf(table)}`).run().changes > 0)
        native.exec(`insert into ${indexOf(table)} (${indexOf(table)}) values ('rebuild')`);
    }
  });
  rewrite.immediate();
}
