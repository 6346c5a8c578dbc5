// A GIN index over a table of words. The words are taken as they are, so no parser, dictionary or locale has a say.

import { type FullText, quote, type Terms, withTagOnEach } from '../dialect.js';

/** A tsvector holds less than 1 MiB, and tags may double a text. A row with more words is indexed under this one, which every query asks for too. */
const TOO_LONG = '_';
const MAX_BYTES = 500_000;

const vectorOf = (words: string): string =>
  `array_to_tsvector(string_to_array(case when octet_length(${words}) > ${MAX_BYTES} then '${TOO_LONG}' else ${withTagOnEach(words)} end, ' '))`;

const allOf = ({ tag, groups, isWhole }: Terms): string =>
  groups.map((group) => `(${group.map((text) => `'${tag}${text}'${isWhole ? '' : ':*'}`).join(' | ')})`).join(' & ');

export const fullText = (schema: string): FullText => ({
  create: (name, keyColumns, key) => [
    `create table ${schema}.${quote(name)} (${keyColumns}, _words text collate "C", primary key (${key}))`,
    `create index ${quote(`${name}_words`)} on ${schema}.${quote(name)} using gin (${vectorOf('_words')})`,
  ],
  drop: () => [],
  // The planner takes every prefix to be common, and would walk the table to meet it. A subquery hides the words from it,
  // and also lets one plan serve them all.
  find: (table, placeholder) =>
    `from ${schema}.${quote(table)} e where ${vectorOf('e._words')} @@ (select ${placeholder}::tsquery)`,
  query: (wanted, unwanted) => `${allOf(wanted)}${unwanted ? ` & !(${allOf(unwanted)})` : ''} | '${TOO_LONG}'`,
  pending: {
    keep: `set local gin_pending_list_limit = '64MB'`,
    merge: (table) => `select gin_clean_pending_list('${schema}.${quote(`${table}_words`)}')`,
  },
  isAlwaysFound: `octet_length(e._words) > ${MAX_BYTES}`,
});
