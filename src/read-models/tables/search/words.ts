// Splits text into the words that search compares. Indexes store these words, so a change here needs a new WORDS_VERSION.
//
// Only characters that every supported release of Node.js knows reach `normalize` and the case mappings, and Unicode
// keeps those stable. So all processes agree.

import { WORD_CHARACTERS } from './word-characters.js';

export const WORDS_VERSION = 3;

/** A longer word counts by its beginning. PostgreSQL's index takes at most 2 kB for a word. */
const MAX_WORD = 200;
/** In a script without spaces, a word of up to this many characters begins at every character. */
const WINDOW = 8;

const ASCII = /^[\0-\x7f]*$/;
const ASCII_WORDS = /[a-z\d]+/g;
/** What stands between words, unless it is one space, as most of it is. */
const ASCII_SEPARATORS = /[^a-z\d]{2,}|[^a-z\d ]/g;
const SEPARATORS = new RegExp(`[^${WORD_CHARACTERS}]+`, 'gu');
/** Soft hyphens and joiners, which stand within words. */
const INVISIBLE = /\u00ad|\u200c|\u200d|\u2060/g;
/** Normalizing takes quadratic time in a run of marks, and no script has a longer one than this. */
const EXCESS_MARKS = /(\p{M}{30})\p{M}+/gu;
/** Diacritics, the optional vowels of Hebrew and Arabic, and variation selectors. The vowel signs of other scripts stay. */
const ACCENTS =
  // biome-ignore lint/suspicious/noMisleadingCharacterClass: each mark is meant to match by itself
  /[\u0300-\u036f\u0591-\u05c7\u0610-\u061a\u064b-\u065f\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe00-\ufe0f\ufe20-\ufe2f\u{e0100}-\u{e01ef}]|\u0640|\u0670/gu;
/** Letters that Unicode does not decompose, and that people type plainly all the same. */
const PLAIN: Readonly<Record<string, string>> = { æ: 'ae', œ: 'oe', ø: 'o', ł: 'l', đ: 'd', ħ: 'h', ŧ: 't', ς: 'σ' };
const NOT_PLAIN = new RegExp(`[${Object.keys(PLAIN).join('')}]`, 'g');
/** Thai, Lao, Myanmar, Khmer, the Tai scripts, Balinese, Javanese, kana, Bopomofo, Han and Yi. */
const UNSPACED =
  /([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u1950-\u19df\u1a20-\u1aaf\u1b00-\u1b7f\ua980-\ua9df\u3005-\u3007\u3040-\u312f\u31f0-\u31ff\u3400-\ua48f\u{20000}-\u{3ffff}]+)/u;

/** The words of a stored text. Some may occur twice. */
export function wordsOf(text: string): string[] {
  return split(text, (characters) => characters.map((_, start) => start));
}

/** The words of a stored text, each after `separator`, which holds no `$`. Some may occur twice. */
export function joinedWords(text: string, separator: string): string {
  // Most texts are short and plain. For them, making each word a string of its own would cost as much as indexing it.
  if (text.length <= MAX_WORD && ASCII.test(text)) {
    const words = ` ${text.toLowerCase()}`.replace(ASCII_SEPARATORS, ' ').trimEnd();
    return separator === ' ' ? words : words.replaceAll(' ', separator);
  }
  return ['', ...new Set(wordsOf(text))].join(separator);
}

/** The different words of a search. A long run without spaces gives overlapping pieces. */
export function searchedWords(text: string): string[] {
  const step = WINDOW / 2;
  const starts = ({ length }: readonly string[]): number[] => {
    const last = Math.max(0, length - WINDOW);
    return Array.from({ length: Math.ceil(last / step) + 1 }, (_, index) => Math.min(index * step, last));
  };
  return [...new Set(split(text, starts))];
}

/** `startsIn` says where words begin in a run of a script without spaces. */
function split(text: string, startsIn: (characters: readonly string[]) => number[]): string[] {
  if (ASCII.test(text)) return (text.toLowerCase().match(ASCII_WORDS) ?? []).map(shorten);
  const words: string[] = [];
  for (const [index, run] of fold(text).split(UNSPACED).entries()) {
    if (index % 2 === 0) {
      for (const word of run.split(' ')) if (word !== '') words.push(shorten(word));
      continue;
    }
    const characters = [...run];
    for (const start of startsIn(characters)) words.push(characters.slice(start, start + WINDOW).join(''));
  }
  return words;
}

/** The text without case and accents, and with spaces in place of all that is no part of a word. */
function fold(text: string): string {
  const known = text.replace(INVISIBLE, '').replace(SEPARATORS, ' ').replace(EXCESS_MARKS, '$1');
  // The way through capitals makes ß and ss alike.
  const lower = known.normalize('NFKD').replace(ACCENTS, '').toLowerCase().toUpperCase().toLowerCase();
  const plain = lower.replace(NOT_PLAIN, (letter) => PLAIN[letter] as string);
  return plain.replace(EXCESS_MARKS, '$1').normalize('NFC').replace(SEPARATORS, ' ');
}

function shorten(word: string): string {
  return word.length <= MAX_WORD ? word : [...word.slice(0, 2 * MAX_WORD)].slice(0, MAX_WORD).join('');
}
