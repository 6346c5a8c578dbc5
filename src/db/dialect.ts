import type { Codec, Value } from '../columns/column-type.js';
import type { ValueType } from '../columns/column-types.js';

export type { Value, ValueType };

/** The SQL text that differs between the databases. */
export interface Dialect {
  readonly codecs: Readonly<Record<ValueType, Codec>>;
  /** The quoted, qualified name of one of the store's tables or views. */
  table(name: string): string;
  /** The placeholder of a parameter. Positions count from 1, and each stands once, in order. */
  parameter(position: number): string;
  /** A condition that `column` is one of `values`, and the one parameter that it takes. */
  oneOf(column: string, placeholder: string, values: readonly unknown[]): { sql: string; parameter: unknown };
  /** A table of the `key` and the `value`, as text, of each entry of the JSON object in a parameter. */
  jsonEntries(placeholder: string): string;
  /** The function that gives the place of its second text within its first, counted from 1, or else 0. */
  readonly findText: string;
  readonly fullText: FullText;
  /** Whether the planner can make a join of a correlated subquery, rather than run it for each outer row. */
  readonly joinsSubqueries: boolean;
  /** Whether the planner reads each part of an ordered union in that order, though the part does not ask for it. */
  readonly ordersUnionParts: boolean;
  /** Whether a cross or left join always gives its rows in the order of its left side. */
  readonly keepsJoinOrder: boolean;
  /**
   * Wraps the first item of a select list over columns of unknown types, so that reals and times come back exactly
   * whatever the session's settings. Undefined where they always do.
   */
  readonly printExactly?: (expression: string) => string;
  /**
   * A query that gives a row if the column's collation takes different texts to be equal. Undefined where no collation
   * ignores more than case and trailing spaces.
   */
  readonly hasLooseCollation?: (column: string, from: string) => string;
  /** A column of unknown type as JSON text, where it may be an array. */
  jsonText?(column: string): string;
  /** A query for the names of all tables in the store's file or schema. */
  readonly tableNames: string;
  /** Queries for the table and name of every column of the store's own tables, and for the names of all indexes. */
  readonly columnNames: string;
  readonly indexNames: string;
  /** The query for a `FoundDocument`. */
  readonly findDocument: string;
  /** A query for the types of a tenant's events, in order. Its parameter is the tenant. */
  readonly tenantTypes: string;
  /** The FROM and WHERE that seek one type's events in the index of types, when they are ordered by type and sequence. */
  eventsOfType(type: string): string;
  /**
   * Joins to each row `b` the first `limit` events `e` that have its `tenant` and `type`, from its `sequence` on. It seeks
   * them in the tenant's index, whatever the other tenants have written.
   */
  joinNextEvents(limit: string): string;
  /** Where round trips count: a query that claims an effect's new events by itself. See `postgres/effect-functions.ts`. */
  readonly claimNewEvents?: string;
  /** True where a transaction holds up every other write to the store. */
  readonly hasOneWriter: boolean;
  /** Undefined where the database has no roles. */
  readonly rowSecurity?: RowSecurity;
  /** An expression for the database's clock, in milliseconds since 1970. */
  readonly now: string;
  /** An expression for a random UUID, as text. */
  readonly randomUuid: string;
  /** The hidden column by which a row of a generation's table is found fastest. Undefined where an update changes it. */
  readonly rowId?: string;
  /** Ends a CREATE TABLE whose rows are reached by their primary key. */
  readonly keyedTable: string;
  /** Follows an index's column, to put null before every value. */
  readonly nullsFirst: string;
  /** Statements that follow the making of a generation's indexes, so that they are used from the first row on. */
  readonly afterIndexes: readonly string[];
  /** Statements that give the planner an idea of a table that has just been filled, until the server analyses it by itself. */
  roughStatistics?(table: string, columns: string): string[];
  /** Statements that come before, and after, the tables of a new store. */
  readonly beforeTables: readonly string[];
  readonly afterTables: readonly string[];
  /** Statements that replace the store's functions with today's. They hold no data, so every upgrade runs them. */
  readonly routines: readonly string[];
  /**
   * Statements after which only a release of this format can move a checkpoint or hold a lease. A process of an older one
   * may still run when the store is upgraded, and would fold by rules that the stored rows no longer follow.
   */
  readonly formatGuard: readonly string[];
  /** Statements that let replication name the rows of a table with no primary key, which could else not be changed. */
  identifyRows(table: string): string[];
}

/** A row has these if it has the tag and, for every group, one of its texts begins a word of the row, or with `isWhole` is one. */
export interface Terms {
  readonly tag: string;
  readonly groups: readonly (readonly string[])[];
  readonly isWhole: boolean;
}

export const TAG_LENGTH = 3;

/** SQL for what a full-text index takes of the column: each word with the tag in front, and a space between two. */
export function withTagOnEach(words: string): string {
  return `substr(replace(rtrim(${words}), ' ', ' ' || substr(${words}, 1, ${TAG_LENGTH})), ${TAG_LENGTH + 2})`;
}

/**
 * A database's full-text index over the column `_words` of a table. That column holds a tag and then words between spaces,
 * and their only ASCII characters are small letters and digits. Names of tables are neither quoted nor qualified.
 */
export interface FullText {
  /** Statements that make the table and its index. `keyColumns` declares the columns that `key` names. */
  create(table: string, keyColumns: string, key: string): string[];
  /** Statements that remove what is left once the table is dropped. */
  drop(table: string): string[];
  /**
   * The FROM and WHERE clauses for the rows, aliased `e`, that the index finds by a `query`. Without `readsWords`, the
   * statement must not name `_words`.
   */
  find(table: string, placeholder: string, readsWords: boolean): string;
  /** The parameter of `find`, for the rows that have all of `wanted` and not all of `unwanted`. */
  query(wanted: Terms, unwanted?: Terms): string;
  /** A condition on the rows that `find` gives whatever the query is, if there are such. */
  readonly isAlwaysFound?: string;
  /** Where new rows wait in a list until the index merges them: the statements that put that off in a transaction, and do it. */
  readonly pending?: { readonly keep: string; merge(table: string): string };
  readonly numbered?: NumberedRows;
}

/** An index that knows rows by the number that their writer puts in `_id`. New rows do not enter it by themselves. */
export interface NumberedRows {
  /** The number of a row that `find` gives. The index itself serves an order by it, and a range of it. */
  readonly number: string;
  /**
   * The statements that put these rows of the table into the index. `rowId` is an expression over such a row, `e`. Without
   * `readsWords`, `find` gives its value as `e._row`.
   */
  add(table: string, key: string, rowId: string, numbers: readonly number[]): string[];
  /** The statement that deletes these rows from both. */
  remove(table: string, numbers: readonly number[]): string;
}

/** The setting that holds the tenant which a transaction has bound. */
export const TENANT_SETTING = 'diascope.tenant';

/** How a database keeps plain SQL to one tenant's rows. Names are quoted and qualified. */
export interface RowSecurity {
  /** Follows a view's name in CREATE VIEW. */
  readonly viewOptions: string;
  /** Statements that hide a table's rows from all but its owner. */
  seal(table: string): string[];
  /** Statements that show the bound tenant's `visible` rows of a sealed table to whoever may read `view`. */
  admit(table: string, view: string, visible: readonly string[]): string[];
  /** Statements that seal the store's own tables. Whoever may insert into the outbox still can. */
  readonly sealStore: readonly string[];
  /** A query for the tables whose rows are hidden from this connection. */
  readonly hiddenTables: string;
  /**
   * A query for one row about the table or view that its parameter names: a table in or behind it whose policies may hide
   * rows from this connection, or null; whether it is a view; and whether it calls functions that may read other tables.
   */
  readonly hidesRows: string;
  /** For the rest of a transaction, makes every read fail to which policies apply, even those that admit all rows. */
  readonly failInsteadOfHiding: string;
}

export interface ViewShape {
  readonly name: string;
  /** The item of the select list for each column. */
  readonly columns: ReadonlyMap<string, string>;
  /** The rest of the query. */
  readonly from: string;
}

export function quote(identifier: string): string {
  return `"${identifier.replaceAll('"', '""')}"`;
}
