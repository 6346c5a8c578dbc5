import { DummyDriver, Kysely, SqliteAdapter, SqliteIntrospector, SqliteQueryCompiler } from 'kysely';
import { codecsOf } from '../../columns/column-types.js';
import type { QueryBuilder } from '../database.js';
import { type Dialect, quote } from '../dialect.js';
import { findDocumentSql } from '../document-rows.js';
import { tenantTypesSql } from '../log-store.js';
import { FORMAT_GUARD } from './format-guard.js';
import { fullText } from './full-text.js';
import { ASSUME_STATISTICS } from './maintain.js';

/** One transaction writes at a time, so appends are in order as they are made. */
const OUTBOX_ORDER: readonly string[] = [
  `create trigger diascope_outbox_place after insert on diascope_outbox when new.position is null begin
    update diascope_outbox
    set position = (select coalesce(max(position), 0) + 1 from diascope_outbox where position is not null)
    where id = new.id;
  end`,
];

export const dialect: Dialect = {
  codecs: codecsOf('sqlite'),
  table: quote,
  parameter: () => '?',
  oneOf: (column, placeholder, values) => ({
    // The plus lets the column's affinity convert the values, as it would parameters.
    sql: `${column} in (select +value from json_each(${placeholder}))`,
    parameter: `[${values.map(toJson)}]`,
  }),
  jsonEntries: (placeholder) => `json_each(${placeholder})`,
  findText: 'instr',
  fullText,
  joinsSubqueries: false,
  ordersUnionParts: true,
  keepsJoinOrder: true,
  tableNames: "select name from sqlite_schema where type = 'table'",
  columnNames: `select t.name, c.name from sqlite_schema t, pragma_table_info(t.name) c
    where t.type = 'table' and t.name glob 'diascope_*'`,
  indexNames: "select name from sqlite_schema where type = 'index'",
  findDocument: findDocumentSql(quote, () => '?'),
  eventsOfType: (type) =>
    `from diascope_events indexed by diascope_events_by_type where type = ${type} and payload is not null`,
  // Under a comparison of both columns at once, SQLite would pass over every event of the type.
  tenantTypes: tenantTypesSql(
    'diascope_events e indexed by diascope_events_by_tenant',
    '?',
    (type) => `e.tenant = kinds.tenant and e.type > ${type}`,
  ),
  joinNextEvents: (limit) => `cross join diascope_events e on e.sequence in (
    select sequence from diascope_events indexed by diascope_events_by_tenant
    where tenant = b.tenant and type = b.type and sequence >= b.sequence and payload is not null order by sequence limit ${limit})`,
  now: "cast(unixepoch('subsec') * 1000 as integer)",
  randomUuid: `lower(${[4, 2, 2, 2, 6].map((bytes) => `hex(randomblob(${bytes}))`).join(" || '-' || ")})`,
  hasOneWriter: true,
  rowId: '_rowid_',
  keyedTable: ' without rowid',
  nullsFirst: '',
  afterIndexes: ASSUME_STATISTICS,
  beforeTables: [],
  afterTables: OUTBOX_ORDER,
  routines: [],
  formatGuard: FORMAT_GUARD,
  identifyRows: () => [],
};

export const builder: QueryBuilder = new Kysely({
  dialect: {
    createAdapter: () => new SqliteAdapter(),
    createDriver: () => new DummyDriver(),
    createIntrospector: (db) => new SqliteIntrospector(db),
    createQueryCompiler: () => new SqliteQueryCompiler(),
  },
});

/** The digits that JavaScript prints for a large real would be read as an integer, which is not quite that real. */
function toJson(value: unknown): string {
  if (typeof value === 'number' && !Number.isSafeInteger(value)) return value.toExponential();
  return typeof value === 'bigint' ? String(value) : JSON.stringify(value);
}
