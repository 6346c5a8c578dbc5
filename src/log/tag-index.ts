import { crc32 } from 'node:zlib';
import { storeShape } from '../db/store-tables.js';
import { type Tag, tagJson } from '../events/tags.js';

export const TAG_INDEX = storeShape('diascope_tags');

interface IndexedTags {
  /** The JSON of each tag. */
  readonly tags: readonly string[];
  readonly tagHashes: readonly number[];
}

/** Found in the stored tags of exactly those events that declare a subject sequence. */
export const SEQUENCED_TAG = '","subjectSequence",';

const NONE: IndexedTags = { tags: [], tagHashes: [] };

/**
 * Part of the stored format. An event's tags are a JSON array of these texts, and a search for one within it cannot
 * match across tags: `["i",` never follows a closing quote, nor stands unescaped inside a string.
 */
export function indexTags(tenant: string, list: readonly Tag[]): IndexedTags {
  if (list.length === 0) return NONE;
  const tags = list.map(tagJson);
  const hashes = tags.map((tag) => hashOf(tenant, tag));
  if (list.some(([, name]) => name === 'subjectSequence')) hashes.push(...sequencedTags(tenant).tagHashes);
  return { tags, tagHashes: hashes.length > 1 ? [...new Set(hashes)] : hashes };
}

let last = { tenant: '', tag: '', hash: 0 };

/** A condition mostly names the tag of its own event, and a hash costs as much as all its other checks. */
function hashOf(tenant: string, tag: string): number {
  if (tag !== last.tag || tenant !== last.tenant) last = { tenant, tag, hash: crc32(tenant + tag) };
  return last.hash;
}

/** Selects the events that declare a subject sequence, whatever its value. */
export function sequencedTags(tenant: string): IndexedTags {
  return { tags: [SEQUENCED_TAG], tagHashes: [crc32(tenant + SEQUENCED_TAG)] };
}
