// Turns the text of a search into a filter and a ranking, both bound by the access rules.

import { invalidQuery } from '../../../common/check-options.js';
import { andThen, type MaybePromise, mapInTurn } from '../../../common/maybe-promise.js';
import { show } from '../../../common/text.js';
import type { Field } from '../fold/layout.js';
import { searchedWords } from '../search/words.js';
import type { ReadAccess } from './access.js';
import { allOf, anyOf, type Filter, NO_ROW } from './filter.js';
import { QUERY_LIMITS } from './limits.js';
import { Ordering } from './ordering.js';
import type { Grant } from './parse-filter.js';
import type { Link, QueryTable } from './query-table.js';

/** For each word, tests from the best match to the worst. A row's rank is the sum of the places of the first that hold. */
export type Ranking = readonly (readonly Filter[])[];

export interface Search {
  readonly filter: Filter;
  /** Many pages are found without it. */
  ranking(): Ranking;
  /** The tables whose indexes it reads. */
  readonly tables: readonly QueryTable[];
}

/** The rank, as a column that only a ranked selection has. Lower is better. */
export const RANK: Field = {
  name: '_rank',
  sqlName: '_rank',
  type: 'integer',
  slot: -1,
  isNullable: false,
  readsNull: false,
  accept(given) {
    if (Number.isInteger(given) && Math.abs(given as number) < 2 ** 31) return given as number;
    throw new Error('A rank is a small whole number.');
  },
} as Field;

const rankOrderings = new WeakMap<QueryTable, Ordering>();

/** By rank, and then by key. */
export function rankOrdering(table: QueryTable): Ordering {
  const ordering = rankOrderings.get(table) ?? new Ordering(new Map([[RANK.name, RANK]]), table.columns.key, RANK.name);
  rankOrderings.set(table, ordering);
  return ordering;
}

/** The searched columns that a reader may see, of the row itself or at the end of one relation. */
interface Source {
  readonly grant: Grant;
  readonly fields: Field[];
  /** Makes a test of the row out of a test of this source's rows. */
  readonly reach: (filter: Filter) => Filter;
}

/** Undefined for a text without words, which filters nothing. */
export function parseSearch(text: unknown, grant: Grant, access: ReadAccess): MaybePromise<Search | undefined> {
  const words = wordsIn(text, grant.table);
  if (words.length === 0) return undefined;
  const reached = mapInTurn(grant.table.searchedLinks, (link) =>
    link ? sourceOf(grant, link, access) : ownSource(grant),
  );
  return andThen(reached, (each) => searchOf(words, grant.table, each));
}

/** `reached` has the source of each of the table's `searchedLinks`. */
function searchOf(words: string[], table: QueryTable, reached: readonly (Source | undefined)[]): Search {
  const columns: [Source, Field][] = [];
  const sources: Source[] = [];
  const tables: QueryTable[] = [];
  for (const { link, field } of table.search) {
    const source = reached[table.searchedLinks.indexOf(link)];
    if (!source?.grant.columns.fields.has(field.name)) continue;
    if (source.fields.push(field) === 1) sources.push(source);
    if (!tables.includes(source.grant.table)) tables.push(source.grant.table);
    columns.push([source, field]);
  }
  const test = (source: Source, some: string[], fields = source.fields, isWhole = false): Filter =>
    source.reach({ kind: 'search', table: source.grant.table, fields, words: some, isWhole });
  const anywhere = (word: string): Filter => {
    const found = anyOf(sources.map((source) => test(source, [word])));
    return found.kind === 'or' ? { ...found, unionIn: table } : found;
  };
  const own = reached[table.searchedLinks.indexOf(undefined)];
  const isOwn = own !== undefined && sources.every((source) => source === own);
  return {
    filter: sources.length === 0 ? NO_ROW : isOwn ? test(own, words) : allOf(words.map(anywhere)),
    ranking: () =>
      words
        .slice(0, QUERY_LIMITS.rankedWords)
        .map((word) =>
          columns.flatMap(([source, field]) => [true, false].map((isWhole) => test(source, [word], [field], isWhole))),
        ),
    tables,
  };
}

function wordsIn(text: unknown, { name, search }: QueryTable): string[] {
  const { searchLength, searchWords } = QUERY_LIMITS;
  if (search.length === 0) throw invalidQuery(`${name} cannot be searched. List its columns under \`search\`.`);
  if (typeof text !== 'string') throw invalidQuery(`search must be text, but is ${show(text)}`);
  if (text.length > searchLength) throw invalidQuery(`search must have at most ${searchLength} characters`);
  const words = searchedWords(text);
  if (words.length > searchWords) throw invalidQuery(`search must have at most ${searchWords} different words`);
  return words;
}

const ownSource = (grant: Grant): Source => ({ grant, fields: [], reach: (filter) => filter });

/** Undefined for a relation by a hidden column, which search passes over as it does the column. */
async function sourceOf(from: Grant, link: Link | undefined, access: ReadAccess): Promise<Source | undefined> {
  if (!link) return ownSource(from);
  const start = await sourceOf(from, link.via, access);
  const shows = ({ columns }: Grant, fields: readonly Field[]): boolean =>
    fields.every(({ name }) => columns.fields.has(name));
  if (!start || !shows(start.grant, link.own) || !shows(await access.grant(link.target), link.theirs)) return undefined;
  const grant = await access.follow(start.grant, link);
  const reach = (filter: Filter): Filter =>
    start.reach({ kind: 'related', link, filter: allOf([grant.filter, filter]) });
  return { grant, fields: [], reach };
}
