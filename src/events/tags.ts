import { type DiascopeError, invalidEvent } from '../common/errors.js';
import { isPlainObject, show, textFault } from '../common/text.js';
import type { Tags } from './envelope.js';

const MAX_TAGS = 20;

/** One tag: `i` for an identifier or `m` for metadata, then its name and value. */
export type Tag = readonly [kind: 'i' | 'm', name: string, value: string];

const FIELDS = { i: 'identifiers', m: 'metadata' } as const;

/** Checks both sets of tags, and lists them: by name, and within a name in the order given. */
export function listTags(identifiers: Tags | undefined, metadata: Tags | undefined): Tag[] {
  const tags: Tag[] = [];
  if (identifiers !== undefined) addTags(tags, 'i', identifiers);
  if (metadata !== undefined) addTags(tags, 'm', metadata);
  return tags;
}

/** Anything that `JSON.stringify` would escape, and a little more. */
const ESCAPED = /[^ !#-[\]-\ud7ff]/;

/** A tag as it is stored. */
export function tagJson(tag: Tag): string {
  return ESCAPED.test(tag[1]) || ESCAPED.test(tag[2]) ? JSON.stringify(tag) : `["${tag[0]}","${tag[1]}","${tag[2]}"]`;
}

/** The order of {@link listTags}, for a stable sort. */
export function compareTags([kind, name]: Tag, [otherKind, otherName]: Tag): number {
  const [left, right] = [kind + name, otherKind + otherName];
  return left < right ? -1 : Number(left > right);
}

/** One set of tags in its public form: a lone value as a text, several as an array. */
export function groupTags(tags: readonly Tag[], kind: Tag[0]): Tags {
  const grouped = new Map<string, string | string[]>();
  for (const [tagKind, name, value] of tags) {
    if (tagKind !== kind) continue;
    const earlier = grouped.get(name);
    grouped.set(name, earlier === undefined ? value : [earlier, value].flat());
  }
  return Object.fromEntries(grouped);
}

function addTags(tags: Tag[], kind: Tag[0], given: Tags): void {
  const refuse = (problem: string): DiascopeError => invalidEvent(FIELDS[kind] + problem);
  if (!isPlainObject(given)) throw refuse(` must be an object of tags, but is ${show(given)}`);
  const limit = tags.length + MAX_TAGS;
  const names = Object.keys(given);
  for (const name of names.length > 1 ? names.sort() : names) {
    const values: readonly unknown[] = Array.isArray(given[name]) ? given[name] : [given[name]];
    if (values.length === 0) throw refuse(`[${show(name)}] is an empty array`);
    if (tags.length + values.length > limit) throw refuse(` has more than ${MAX_TAGS} tags`);
    for (let index = 0; index < values.length; index++) {
      const value = values[index];
      if (typeof value !== 'string') throw refuse(`[${show(name)}] must be text, but is ${show(value)}`);
      const fault = textFault(name) ?? textFault(value);
      if (fault) throw refuse(`[${show(name)}] ${fault}`);
      if (values.indexOf(value) !== index) throw refuse(`[${show(name)}] repeats ${show(value)}`);
      tags.push([kind, name, value]);
    }
  }
}
