// A state is stored as JSON. What JSON lacks is written as {"$": kind, "v": content}, and so is an object with a "$" key.
// An object that is reached twice stays one object: a reducer that changes it in place must see the same after a snapshot.
// A general codec such as devalue would not do: it silently drops subclasses and extra fields. Also, every warm read decodes a
// state, which for plain data is only `JSON.parse` here.

import { DiascopeError } from '../../common/errors.js';
import { exceedsBytes, extendPath, isPlainObject, show } from '../../common/text.js';

const MAX_BYTES = 64 * 2 ** 20;

/** The state as text from which {@link decodeState} makes an equal one. Anything else is refused, by its path. */
export function encodeState(state: unknown): string {
  const text = JSON.stringify(toTree(state, { root: 'state', keepShared: true }));
  if (exceedsBytes(text, MAX_BYTES)) {
    throw invalidState(`The state is larger than ${MAX_BYTES / 2 ** 20} MiB. Narrow the view's scope, or use a table.`);
  }
  return text;
}

export function decodeState(text: string): unknown {
  // Within a JSON string the quotes would be escaped, so this finds tags only.
  return text.includes('{"$":') ? fromTree(JSON.parse(text)) : JSON.parse(text);
}

/**
 * An encoded state by its values alone. Which objects are shared depends on where snapshots were taken, since a constant
 * that a reducer puts into the state is a copy after each of them.
 */
export function withoutSharing(text: string): string {
  if (!/\{"\$":"(same|dictionary)"/.test(text)) return text;
  return JSON.stringify(toTree(decodeState(text), { root: 'state', keepShared: false }));
}

/** `state` as a JSON value. Without `keepShared`, an object that is reached twice is written twice. */
export function toTree(state: unknown, { root, keepShared }: { root: string; keepShared: boolean }): unknown {
  const numbers = new Map<object, number>();
  const ancestors: object[] = [];
  const path: PropertyKey[] = [];
  const refuse = (problem: string): DiascopeError =>
    invalidState(`${path.slice(0, 20).reduce<string>(extendPath, root)}${path.length > 20 ? '…' : ''} ${problem}.`);

  function child(key: PropertyKey, value: unknown): unknown {
    if (typeof value === 'string' || typeof value === 'boolean' || value === null) return value;
    path.push(key);
    const tree = write(value);
    path.pop();
    return tree;
  }

  function write(value: unknown): unknown {
    if (typeof value === 'string' || typeof value === 'boolean' || value === null) return value;
    if (typeof value === 'number') {
      if (Object.is(value, -0)) return { $: 'number', v: '-0' };
      return Number.isFinite(value) ? value : { $: 'number', v: String(value) };
    }
    if (typeof value === 'bigint') return { $: 'bigint', v: String(value) };
    if (value === undefined) return { $: 'undefined' };
    if (typeof value !== 'object') throw refuse(`is ${show(value)}, which cannot be stored`);
    if (ancestors.includes(value)) throw refuse('contains itself. Refer to it by an id');
    if (ancestors.length >= MAX_DEPTH) throw refuse(`is nested deeper than ${MAX_DEPTH}`);
    if (keepShared) {
      if (numbers.has(value)) return { $: 'same', v: numbers.get(value) };
      numbers.set(value, numbers.size);
    }
    ancestors.push(value);
    const tree = isPlainObject(value) ? writeObject(value) : writeBuiltIn(value);
    ancestors.pop();
    return tree;
  }

  function writeObject(object: Record<PropertyKey, unknown>): unknown {
    // An assignment to "__proto__" would set the prototype of any other object.
    const tree: Record<string, unknown> = Object.hasOwn(object, '__proto__') ? Object.create(null) : {};
    for (const key of Reflect.ownKeys(object)) {
      const field = Object.getOwnPropertyDescriptor(object, key);
      if (typeof key !== 'string' || !field?.enumerable || !('value' in field)) {
        path.push(key);
        throw refuse('is a getter, a symbol or a hidden field, which cannot be stored');
      }
      tree[key] = child(key, field.value);
    }
    if (keepShared && Object.getPrototypeOf(object) === null) return { $: 'dictionary', v: Object.entries(tree) };
    return Object.hasOwn(object, '$') ? { $: 'object', v: Object.entries(tree) } : tree;
  }

  function writeBuiltIn(value: object): unknown {
    // By name, which leaves out subclasses and admits the built-ins of another realm.
    const kind: unknown = Object.getPrototypeOf(value).constructor?.name;
    if (kind !== 'Array' && kind !== 'Date' && kind !== 'Map' && kind !== 'Set') {
      throw refuse(`is a ${kind ?? 'class instance'}. Use plain objects, arrays, Dates, Maps and Sets`);
    }
    if (Object.keys(value).length !== (Array.isArray(value) ? value.length : 0)) {
      throw refuse('has holes or extra fields, which cannot be stored');
    }
    if (kind === 'Array') return (value as unknown[]).map((item, index) => child(index, item));
    if (kind === 'Date') return { $: kind, v: (value as Date).toJSON() };
    if (kind === 'Set') return { $: kind, v: Array.from(value as Set<unknown>, (item, index) => child(index, item)) };
    const pairs = Array.from(value as Map<unknown, unknown>, ([key, item], index) => [
      child(index, key),
      child(typeof key === 'string' ? key : index, item),
    ]);
    return { $: kind, v: pairs };
  }

  return write(state);
}

// The client imports this, so it uses nothing of Node.

export const MAX_DEPTH = 100;

/** The inverse of `toTree`. It takes `tree` apart. */
export function fromTree(tree: unknown): unknown {
  const objects: unknown[] = [];
  const numbered = <Value>(value: Value): Value => {
    objects.push(value);
    return value;
  };

  function read(node: unknown, depth: number): unknown {
    if (typeof node !== 'object' || node === null) return node;
    if (depth > MAX_DEPTH) throw invalidState(`A value is nested deeper than ${MAX_DEPTH}.`);
    const fields = node as Record<string, unknown>;
    if (!Object.hasOwn(fields, '$')) {
      for (const key of Object.keys(numbered(fields))) fields[key] = read(fields[key], depth + 1);
      return fields;
    }
    const pairs = fields.v as [string, unknown][];
    switch (fields.$) {
      case 'undefined':
        return undefined;
      case 'number':
        return Number(fields.v);
      case 'bigint':
        return BigInt(fields.v as string);
      case 'same':
        return objects[fields.v as number];
      case 'Date':
        return numbered(new Date((fields.v as string | null) ?? Number.NaN));
      case 'Set': {
        const set = numbered(new Set());
        for (const item of pairs) set.add(read(item, depth + 1));
        return set;
      }
      case 'Map': {
        const map = numbered(new Map());
        for (const [key, item] of pairs) map.set(read(key, depth + 1), read(item, depth + 1));
        return map;
      }
      case 'object':
      case 'dictionary': {
        const object: object = numbered(fields.$ === 'object' ? {} : Object.create(null));
        for (const [key, item] of pairs) {
          // An assignment to "__proto__" would set the prototype.
          const value = read(item, depth + 1);
          Object.defineProperty(object, key, { value, enumerable: true, writable: true, configurable: true });
        }
        return object;
      }
      default:
        throw invalidState(`${JSON.stringify(fields.$)} is not a kind of value.`);
    }
  }

  return read(tree, 0);
}

function invalidState(message: string): DiascopeError {
  return new DiascopeError('PROJECTION_STATE_INVALID', message);
}
