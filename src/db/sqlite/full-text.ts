// An FTS5 index over a table of words. It keeps no copy of the text, and neither positions nor sizes.

import type Sqlite from 'better-sqlite3';
import { type FullText, quote, type Terms, withTagOnEach } from '../dialect.js';

/** FTS5 adds tables under this name that only it may write, so the name must not be that of a generation's table. */
const indexOf = (table: string): string => quote(`diascope_fts_${table}`);

/** It has a row while the index may hold deleted words. */
const markOf = (table: string): string => quote(`${table}_has_deleted`);

/** For each number, the key and `_row`. It is far smaller than the table with its words, so more lookups meet the cache. */
const keysOf = (table: string): string => quote(`${table}_keys`);

const allOf = ({ tag, groups, isWhole }: Terms): string =>
  groups.map((group) => `(${group.map((text) => `"${tag}${text}"${isWhole ? '' : '*'}`).join(' OR ')})`).join(' AND ');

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
  create(name, keyColumns, key) {
    const [table, index] = [quote(name), indexOf(name)];
    return [
      // The index knows rows by their numbers, which VACUUM keeps only if they are declared.
      // `_terms` takes no space. It lets a process of any release rebuild the index, whatever that release would index.
      `create table ${table} (_id integer primary key, ${keyColumns}, _words text,
        _terms text as (${withTagOnEach('_words')}) virtual, unique (${key}))`,
      `create table ${keysOf(name)} (_id integer primary key, ${keyColumns}, _row integer)`,
      `create virtual table ${index} using fts5(_terms, content = ${table}, content_rowid = _id,
        tokenize = ascii, detail = none, columnsize = 0)`,
      `insert into ${index} (${index}, rank) values ('hashsize', ${SEGMENT_BYTES})`,
      `create table ${markOf(name)} (mark integer primary key)`,
      `create trigger ${quote(`${name}_unindex`)} after delete on ${table} begin
        insert into ${index} (${index}, rowid, _terms) values ('delete', old._id, old._terms);
        delete from ${keysOf(name)} where _id = old._id;
        insert or ignore into ${markOf(name)} values (1);
      end`,
    ];
  },
  drop: (table) => [`drop table ${indexOf(table)}`],
  find: (table, placeholder, readsWords) =>
    `from ${indexOf(table)}(${placeholder}) f cross join ${readsWords ? quote(table) : keysOf(table)} e where e._id = f.rowid`,
  query: (wanted, unwanted) => (unwanted ? `(${allOf(wanted)}) NOT (${allOf(unwanted)})` : allOf(wanted)),
  numbered: {
    number: 'f.rowid',
    add(table, key, rowId, numbers) {
      const from = `from ${quote(table)} e where ${isAmong(numbers)} order by _id`;
      return [
        `insert into ${keysOf(table)} select _id, ${key}, ${rowId} ${from}`,
        `insert into ${indexOf(table)} (rowid, _terms) select _id, _terms ${from}`,
      ];
    },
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
