import { DummyDriver, Kysely, PostgresAdapter, PostgresIntrospector, PostgresQueryCompiler } from 'kysely';
import { codecsOf } from '../../columns/column-types.js';
import type { QueryBuilder } from '../database.js';
import { type Dialect, quote } from '../dialect.js';
import { EVENT_COLUMNS } from '../log-store.js';
import type { StoreTables } from '../store-tables.js';
import { CLAIM_NEW_EVENTS } from './effect-functions.js';
import { FORMAT_GUARD } from './format-guard.js';
import { fullText } from './full-text.js';
import { LOG_FUNCTIONS, typesOfTenant } from './log-functions.js';
import { OUTBOX_ORDER } from './outbox-order.js';
import { rowSecurity } from './row-security.js';
import { TRANSACTION_FUNCTIONS } from './transaction-functions.js';

export const SCHEMA = 'diascope';

const security = rowSecurity(SCHEMA);

const DROP_FUNCTIONS = `do $$ declare name text; begin
  for name in select oid::regprocedure from pg_proc where pronamespace = '${SCHEMA}'::regnamespace
    and proname ~ '^diascope_' and prorettype <> 'trigger'::regtype loop
    execute 'drop function ' || name;
  end loop;
end $$`;

export const dialect: Dialect = {
  codecs: codecsOf('postgres'),
  table: (name) => `${SCHEMA}.${quote(name)}`,
  parameter: (position) => `$${position}`,
  oneOf: (column, placeholder, values) => ({ sql: `${column} = any(${placeholder})`, parameter: values }),
  jsonEntries: (placeholder) => `json_each_text(${placeholder}::json)`,
  findText: 'strpos',
  fullText: fullText(SCHEMA),
  joinsSubqueries: true,
  ordersUnionParts: false,
  keepsJoinOrder: false,
  printExactly: (expression) => `case when (
    select set_config('extra_float_digits', '1', true) || set_config('DateStyle', 'ISO', true)
  ) is not null then ${expression} end`,
  hasLooseCollation: (column, from) => `select 1 from pg_collation where not collisdeterministic
    and oid = to_regcollation(pg_collation_for((select cast(${column} as text) ${from} limit 0)))`,
  jsonText: (column) =>
    `case when pg_typeof(${column})::text like '%[]' then to_json(${column})::text else ${column}::text end`,
  tableNames: `select tablename from pg_tables where schemaname = '${SCHEMA}'`,
  columnNames: `select relname, attname from pg_class join pg_attribute on attrelid = pg_class.oid
    where relnamespace = to_regnamespace('${SCHEMA}') and relkind = 'r' and attnum > 0 and not attisdropped`,
  indexNames: `select indexname from pg_indexes where schemaname = '${SCHEMA}'`,
  findDocument: `select * from ${SCHEMA}.diascope_find_document($1, $2, $3, $4, $5)`,
  // With an equality, the planner may walk the whole log in the order of its sequences.
  eventsOfType: (type) => `from ${SCHEMA}.diascope_events where type in (${type}, null) and payload is not null`,
  tenantTypes: typesOfTenant('$1::text'),
  // Comparing and ordering by all three columns leaves the planner no index but the one that has them.
  joinNextEvents: (limit) => `cross join lateral (
    select * from ${SCHEMA}.diascope_events
    where tenant = any(array[b.tenant]) and (type, sequence) >= (b.type, b.sequence) and type <= b.type and payload is not null
    order by tenant, type, sequence limit ${limit}) e`,
  claimNewEvents: `select ${EVENT_COLUMNS} from ${SCHEMA}.diascope_claim_new_events($1, $2, $3, $4, $5, $6)`,
  rowSecurity: security,
  now: '(extract(epoch from statement_timestamp()) * 1000)::bigint',
  randomUuid: 'gen_random_uuid()::text',
  hasOneWriter: false,
  keyedTable: '',
  nullsFirst: ' nulls first',
  afterIndexes: [],
  // With a list of columns, the server still counts the table as due for its own, fuller analysis.
  roughStatistics: (table, columns) => [
    'set local default_statistics_target = 10',
    `analyze (skip_locked) ${SCHEMA}.${quote(table)} (${columns})`,
  ],
  // CREATE SCHEMA IF NOT EXISTS would need the right to create schemas even when an administrator has made this one.
  beforeTables: [`do $$ begin if to_regnamespace('${SCHEMA}') is null then create schema ${SCHEMA}; end if; end $$`],
  afterTables: [...OUTBOX_ORDER, ...security.sealStore],
  routines: [DROP_FUNCTIONS, ...LOG_FUNCTIONS, CLAIM_NEW_EVENTS, ...TRANSACTION_FUNCTIONS],
  formatGuard: FORMAT_GUARD,
  identifyRows: (table) => [`alter table ${table} replica identity full`],
};

export const builder: QueryBuilder = new Kysely<StoreTables>({
  dialect: {
    createAdapter: () => new PostgresAdapter(),
    createDriver: () => new DummyDriver(),
    createIntrospector: (db) => new PostgresIntrospector(db),
    createQueryCompiler: () => new PostgresQueryCompiler(),
  },
}).withSchema(SCHEMA);
