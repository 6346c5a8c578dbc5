/** On a short text, one test of this takes a fraction of the time of the two exact ones. */
const NUL_OR_SURROGATE = /[\0\ud800-\udfff]/;

/** Why the databases could not keep `text` exactly, or undefined when they can. */
export function textFault(text: string): string | undefined {
  if (text.length < 64 && !NUL_OR_SURROGATE.test(text)) return undefined;
  if (text.includes('\0')) return 'contains U+0000, which cannot be stored';
  if (!text.isWellFormed()) return 'contains half of a surrogate pair, which cannot be stored';
  return undefined;
}

export function exceedsBytes(text: string, limit: number): boolean {
  // A UTF-16 unit takes at most three bytes, so most texts need no count.
  return text.length * 3 > limit && Buffer.byteLength(text) > limit;
}

/** A value as it appears in a message: short, on one line, and safe to store or print. */
export function show(value: unknown): string {
  if (typeof value === 'string') return JSON.stringify(value.length > 60 ? `${value.slice(0, 60)}…` : value);
  if (typeof value === 'bigint') return `${value}n`;
  if (typeof value === 'function') return 'a function';
  if (typeof value !== 'object' || value === null) return String(value);
  if (Array.isArray(value)) return 'an array';
  return isPlainObject(value) ? 'an object' : `a ${value.constructor?.name ?? 'class instance'}`;
}

const MOST_IDS_SHOWN = 20;

/** Some ids, as arguments for a command. */
export function showIds(items: readonly { readonly id: string }[]): string {
  const ids = items.slice(0, MOST_IDS_SHOWN).map(({ id }) => id);
  return ids.join(' ') + (items.length > ids.length ? ` (and ${items.length - ids.length} more)` : '');
}

export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== 'object' || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  // The last test admits plain objects of another realm, such as a test runner's sandbox.
  return prototype === Object.prototype || prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** An equal text that shares no memory. A piece of a long text, such as a page of the log, keeps all of it alive. */
export function detached(text: string): string {
  // Cutting makes V8 copy the two parts into one text first.
  return ` ${text}`.slice(1);
}

/** A replacer for `JSON.stringify`, which would throw at a bigint. */
export function bigintsAsText(_: string, value: unknown): unknown {
  return typeof value === 'bigint' ? String(value) : value;
}

export function extendPath(path: string, key: PropertyKey): string {
  if (typeof key === 'number') return `${path}[${key}]`;
  return path ? `${path}.${String(key)}` : String(key);
}
