// No index leads from a row to its events, since every batch would pay for one. But most keys are a field of the event,
// unchanged, and then only a payload that holds the key's text can name the row. The rules decide among those payloads.

import type { Value } from '../../../db/dialect.js';
import type { Row } from '../../../db/row-shape.js';
import { isVerbatimField } from '../../../events/verbatim-field.js';
import type { PayloadTexts } from '../../../log/search-payloads.js';
import type { Mapping } from './event-mapping.js';
import type { Field, Layout } from './layout.js';

/** Looking for more texts than this takes longer than parsing every payload. */
const MAX_TEXTS = 32;

/** JSON can spell any character with this. It has shorter escapes only for those of `ESCAPABLE`. */
const UNICODE_ESCAPE = '\\u';
const ESCAPABLE = /[^ !#-.0-[\]-\uffff]/;

/**
 * The texts to look for in order to find every event that names one of some keys. `keysOf` gives those keys for a rule:
 * keys of the table or of the rule's lookup, or undefined if the rule's events are all wanted.
 */
export function textsOfKeys(
  layout: Layout,
  mappings: ReadonlyMap<string, readonly Mapping[]>,
  keysOf: (mapping: Mapping) => readonly Row[] | undefined,
): PayloadTexts {
  const textsOf = (type: string, mapping: Mapping): string[] | undefined => {
    const { event, rule, lookup } = mapping;
    const keys = keysOf(mapping);
    if (keys?.length === 0) return [];
    // A key mapper or an upcast may make the key from anything.
    if (!keys || rule.key || type !== event.type) return undefined;
    const columns = (lookup?.layout ?? layout).key.filter(
      ({ name, type }) =>
        (type === 'text' || type === 'uuid') && isVerbatimField(event.schema, lookup?.definition.aggregateKey ?? name),
    );
    if (columns.length === 0) return undefined;
    return [
      ...keys.map((key) => longest(columns.map((column) => textOf(column, key[column.slot] as Value)))),
      UNICODE_ESCAPE,
    ];
  };
  return new Map(
    [...mappings].map(([type, own]) => {
      const lists = own.map((mapping) => textsOf(type, mapping));
      const texts = [...new Set(lists.flat())];
      return [type, texts.includes(undefined) || texts.length > MAX_TEXTS ? undefined : (texts as string[])];
    }),
  );
}

/** A text that every spelling of the value has, unless it has a Unicode escape. A UUID's letters may be in either case. */
function textOf({ type }: Field, value: Value): string {
  const parts = String(value).split(type === 'uuid' ? /[a-f]/ : ESCAPABLE);
  return parts.length === 1 ? `${value}"` : longest(parts);
}

function longest(texts: readonly string[]): string {
  return texts.reduce((best, text) => (text.length > best.length ? text : best));
}
