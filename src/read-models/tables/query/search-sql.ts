// The SQL that tests the entries of a search index, which are aliased `e`.

import { type Dialect, quote, type Terms } from '../../../db/dialect.js';
import { TENANT_COLUMN } from '../define/sql-names.js';
import { columnTag, keyColumnAt, tenantTag } from '../search/entries.js';
import { anyOutOfOrder } from '../search/numbered-entries.js';
import type { WordsFilter } from './filter.js';
import type { QueryTable } from './query-table.js';
import type { SqlWriter } from './sql-text.js';

/** The columns of an entry that hold its row's key. */
export const entryKey = ({ columns }: QueryTable): string[] =>
  columns.key.map((_, position) => `e.${keyColumnAt(position)}`);

/** Where a search index is for one read. */
export interface IndexPlace {
  readonly table: string;
  /** True while a process that lacks the index has changed the tenant's rows. */
  readonly isBehind: boolean;
  /** Whether the numbers of all entries were lately seen to be in key order. See `numbered-entries.ts`. */
  readonly isInOrder: boolean;
}

/** Continues a statement with the SQL for one tenant's entries in one table's index. */
export class EntrySql {
  readonly isInOrder: boolean;
  readonly #sql: SqlWriter;
  readonly #dialect: Dialect;
  readonly #table: QueryTable;
  readonly #index: string;
  readonly #tenant: string;
  readonly #tag: string;

  constructor(sql: SqlWriter, dialect: Dialect, table: QueryTable, index: IndexPlace, tenant: string) {
    this.isInOrder = index.isInOrder;
    this.#sql = sql;
    this.#dialect = dialect;
    this.#table = table;
    this.#index = index.table;
    this.#tenant = tenant;
    this.#tag = tenantTag(tenant);
  }

  /** That the entry has the words, which this reads from the entry itself. */
  hasWords(filter: WordsFilter): void {
    const { parameter, findText } = this.#dialect;
    const { groups, isWhole } = this.#terms(filter);
    let position = this.#sql.parameters.length;
    for (const choices of groups)
      for (const word of choices) this.#sql.parameters.push(isWhole ? ` ${word} ` : ` ${word}`);
    const has = (): string => `${findText}(e._words, ${parameter(++position)}) > 0`;
    this.#sql.writeOnce(groups.length, filter.fields.length, () =>
      groups.map((choices) => `(${choices.map(has).join(' or ')})`).join(' and '),
    );
  }

  /** A query for the keys of the rows that have the words. */
  selectKeys(filter: WordsFilter): void {
    this.#sql.writeOnce('select entries', this.#table, () => `select ${entryKey(this.#table)}`);
    this.found(filter);
  }

  /**
   * The FROM and WHERE clauses for the entries that match `filter`, and do not match `except`. `readsWords` says that
   * the statement also uses `hasWords`.
   */
  found(filter: WordsFilter, except?: WordsFilter, readsWords = false): void {
    const sql = this.#sql;
    const { parameter, fullText } = this.#dialect;
    const terms = fullText.query(this.#terms(filter), except && this.#terms(except));
    const position = sql.parameters.push(terms, this.#tenant);
    sql.writeOnce(readsWords ? 'find words' : 'find keys', this.#index, () => {
      const from = fullText.find(this.#index, parameter(position - 1), readsWords);
      // With `=`, PostgreSQL might read all of the tenant's entries by their keys.
      return ` ${from} and e.${TENANT_COLUMN} is not distinct from ${parameter(position)}`;
    });
    if (!fullText.isAlwaysFound) return;
    sql.write(' and (not ').write(fullText.isAlwaysFound).write(' or ');
    this.hasWords(filter);
    if (except) {
      sql.write(' and not (');
      this.hasWords(except);
    }
    sql.write(except ? '))' : ')');
  }

  /** The same for the entry of the row with this alias, if it has the words. */
  of(alias: string, filter: WordsFilter): void {
    const key = this.#table.columns.key.map(({ sqlName }) => `${alias}.${quote(sqlName)}`);
    this.#sql.write(
      `from ${this.#dialect.table(this.#index)} e where (e.${TENANT_COLUMN}, ${entryKey(this.#table)}) = (${alias}.${TENANT_COLUMN}, ${key}) and `,
    );
    this.hasWords(filter);
  }

  /** A query that gives nulls for a row's key, ID and rank if the index is not in order after all. */
  nullsIfOutOfOrder(): SqlWriter {
    return this.#sql.writeOnce('check order', this.#index, () => {
      const names = [...this.#table.columns.key.map(({ sqlName }) => quote(sqlName)), '_row', '_rank'];
      const any = anyOutOfOrder(this.#dialect.table(this.#index));
      return `select ${names.map((name) => `null as ${name}`)} where exists (${any})`;
    });
  }

  /** For each word, that word with the tag of each column. */
  #terms({ fields, words, isWhole }: WordsFilter): Terms {
    const { indexed } = this.#table;
    const groups = words.map((word) => fields.map((field) => columnTag(indexed.indexOf(field), indexed) + word));
    return { tag: this.#tag, groups, isWhole };
  }
}
