import type { ValueType } from '../../db/dialect.js';

const NUMBER = /^\s*-?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?\s*$/i;

/** A value that a person typed. The column's type decides, so that `00123` stays text where the column is. */
export function fromText(text: string, type: ValueType | undefined): unknown {
  if ((type === 'integer' || type === 'real') && NUMBER.test(text)) return Number(text);
  if (type === 'boolean' && (text === 'true' || text === 'false')) return text === 'true';
  return text;
}
