// CREATE INDEX holds SQLite's one write lock until it has sorted the whole table. So a large table's index is made apart:
//
//   create a draft table with the index ─▶ copy the rows in, from the last to the first ─▶ give the index to the table
//                                          triggers repeat every write meanwhile
//
// An entry of an index is its columns' values and a rowid (sqlite.org/fileformat2.html). The draft has the table's rowids
// and column types, so its index is already the table's, and only its row of `sqlite_schema` must say so.
//
// The draft holds every row from its lowest rowid upwards, because a new row gets a rowid above all the others. So it
// needs no other record of its progress, and any process can carry on with it.

import type { IndexDefinition } from '../database.js';
import { quote } from '../dialect.js';
import type { Connection } from './connection.js';
import { ASSUME_STATISTICS } from './maintain.js';

const ROWS_PER_STEP = 2000;
/** Up to this many rows, CREATE INDEX takes no longer than a few steps do. */
const MAX_ROWS_AT_ONCE = 20_000;
const TRIGGERS = ['insert', 'update', 'delete'] as const;

/** Does a bounded part of the work, inside a write transaction. True once the index exists. */
export function addIndexStep({ native }: Connection, { name, on }: IndexDefinition): boolean {
  const [, table, list] = /^"(\w+)" \((.+)\)$/.exec(on) as unknown as [string, string, string];
  const draft = `${name}_draft`;
  const value = (sql: string, ...parameters: unknown[]): unknown =>
    native
      .prepare(sql)
      .pluck()
      .get(...parameters);
  const exists = (object: string): boolean => !!value('select 1 from sqlite_schema where name = ?', object);
  if (exists(name)) return true;
  if (!exists(draft)) {
    const isSmall = !value(`select 1 from ${table} limit 1 offset ${MAX_ROWS_AT_ONCE}`);
    if (isSmall) native.exec([`create index ${name} on ${on}`, ...ASSUME_STATISTICS].join(';'));
    else {
      const declared = native.pragma(`table_info(${table})`) as { name: string; type: string }[];
      const types = new Map(declared.map((column) => [quote(column.name), column.type]));
      const columns = list.split(', ').map((column) => (column.startsWith('"') ? column : quote(column)));
      const values = columns.map((column) => `new.${column}`);
      const bodies = {
        insert: `insert into ${draft} values (new._rowid_, ${values});`,
        update: `update ${draft} set (${columns.map((_, at) => `c${at}`)}) = (${values}) where id = old._rowid_;`,
        delete: `delete from ${draft} where id = old._rowid_;`,
      };
      native.exec(`create table ${draft} (id integer primary key, ${columns.map((column, at) => `c${at} ${types.get(column)}`)});
        create index ${draft}_index on ${draft} (${columns.map((_, at) => `c${at}`)})`);
      for (const event of TRIGGERS)
        native.exec(`create trigger ${draft}_${event} after ${event} on ${table} begin ${bodies[event]} end`);
    }
    return isSmall;
  }
  const copy = `insert into ${draft} select _rowid_, ${list} from ${table}
    where _rowid_ < ? order by _rowid_ desc limit ${ROWS_PER_STEP}`;
  const lowest = value(`select min(id) from ${draft}`) ?? Number.POSITIVE_INFINITY;
  if (native.prepare(copy).run(lowest).changes === ROWS_PER_STEP) return false;

  for (const event of TRIGGERS) native.exec(`drop trigger ${draft}_${event}`);
  native.unsafeMode(true);
  try {
    native.exec('pragma writable_schema = on');
    native
      .prepare('update sqlite_schema set name = ?, tbl_name = ?, sql = ? where name = ?')
      .run(name, table, `CREATE INDEX ${name} on ${on}`, `${draft}_index`);
  } finally {
    native.exec('pragma writable_schema = reset');
    native.unsafeMode(false);
  }
  // Dropping a table also makes every other connection read the schema again.
  native.exec([`drop table ${draft}`, ...ASSUME_STATISTICS].join(';'));
  return true;
}
