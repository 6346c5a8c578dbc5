// The SQL that tests the entries of a search index, which are aliased `e`.

import { type Dialect, quote, type Terms } from '../../../db/dialect.js';
import { TENANT_COLUMN } from '../define/sql-names.js';
import { keyColumnAt, tagsOf } from '../search/entries.js';
import type { WordsFilter } from './filter.js';

/** Each method binds its parameters in the order in which its text has them. */
export class EntrySql {
  /** The columns that hold the row's key. */
  readonly key: readonly string[];
  readonly #dialect: Dialect;
  readonly #index: string;
  readonly #tenant: string;
  readonly #tags: readonly string[];
  readonly #filter: WordsFilter;
  readonly #bind: (value: unknown) => string;

  constructor(dialect: Dialect, index: string, tenant: string, filter: WordsFilter, bind: (value: unknown) => string) {
    this.key = filter.table.columns.key.map((_, position) => `e.${keyColumnAt(position)}`);
    this.#dialect = dialect;
    this.#index = index;
    this.#tenant = tenant;
    this.#tags = tagsOf(tenant, filter.table.indexed);
    this.#filter = filter;
    this.#bind = bind;
  }

  /** That the entry has the words, which this reads from the entry itself. */
  hasWords(filter = this.#filter): string {
    const end = filter.isWhole ? ' ' : '';
    const has = (word: string): string => `${this.#dialect.findText}(e._words, ${this.#bind(` ${word}${end}`)}) > 0`;
    return this.#terms(filter)
      .groups.map((choices) => `(${choices.map(has).join(' or ')})`)
      .join(' and ');
  }

  /**
   * The FROM and WHERE clauses for the tenant's entries that have the words, and do not match `except`. `readsWords`
   * says that the statement also uses `hasWords`.
   */
  found({ except, readsWords = false }: { except?: WordsFilter | undefined; readsWords?: boolean } = {}): string {
    const { find, query, isAlwaysFound } = this.#dialect.fullText;
    const terms = query(this.#terms(this.#filter), except && this.#terms(except));
    // With `=`, PostgreSQL might read all of the tenant's entries by their keys.
    const found = `${find(this.#index, this.#bind(terms), readsWords)} and e.${TENANT_COLUMN} is not distinct from ${this.#bind(this.#tenant)}`;
    if (!isAlwaysFound) return found;
    return `${found} and (not ${isAlwaysFound} or ${this.hasWords()}${except ? ` and not (${this.hasWords(except)})` : ''})`;
  }

  /** The same for the entry of the row with this alias, if it has the words. */
  of(alias: string): string {
    const key = this.#filter.table.columns.key.map(({ sqlName }) => `${alias}.${quote(sqlName)}`);
    return `from ${this.#dialect.table(this.#index)} e where (e.${TENANT_COLUMN}, ${this.key}) = (${alias}.${TENANT_COLUMN}, ${key}) and ${this.hasWords()}`;
  }

  /** A LIMIT that spares the search if no entry has a lower number. SQLite would test a condition only after searching. */
  unlessNoneBelow(number: number): string {
    return `limit -exists (select 1 from ${this.#dialect.table(this.#index)} where _id < ${number})`;
  }

  /** For each word, that word with the tag of each column. */
  #terms({ table, fields, words, isWhole }: WordsFilter): Terms {
    const tags = this.#tags;
    return { groups: words.map((word) => fields.map((field) => tags[table.indexed.indexOf(field)] + word)), isWhole };
  }
}
