// Chooses the inputs on which code is fingerprinted. For each kind of input it keeps the first few, a random sample, and
// one example of every value of each field that has few values. The choice is deterministic, and offering only the chosen
// inputs to a new sampler gives the same choice, so nothing but the samples needs to be stored.

export const FIRST_PER_KIND = 6;
/** A branch that 1% of the inputs take is missed with a probability of 0.99 ** 1000, or one in 23,000. */
const RANDOM_PER_KIND = 1000;
/** A field with more values than this is not like an enum. */
const MAX_VALUES = 256;
const MAX_VALUE_LENGTH = 100;
const MAX_FIELDS = 200;
const MAX_DEPTH = 4;
const MAX_EXAMPLES = 3000;
const NOTHING = Symbol();

/** A place in the inputs' data. All the items of an array share one. */
class Field {
  /** The position of the first input with each value. Once the field has too many, the values' types stand for them. */
  examples = new Map<unknown, number>();
  isEnumLike = true;
  /** The example that was met last. Most inputs repeat it, which saves a lookup. */
  last: unknown = NOTHING;
  children: Map<string, Field> | undefined;
  /** The keys of the last object here, in order, and their fields. Most objects have the same keys. */
  readonly lastKeys: string[] = [];
  readonly lastChildren: (Field | undefined)[] = [];
}

/** Samples the inputs of one kind, such as the events of one type. An input is known by its position. */
export class Sampler {
  readonly #first: number[] = [];
  /** The inputs with the lowest ranks are the random sample. */
  #random: number[] = [];
  #highestRank = Number.POSITIVE_INFINITY;
  readonly #root = new Field();
  readonly #fields = [this.#root];
  #examples = 0;

  get hasAllFirst(): boolean {
    return this.#first.length === FIRST_PER_KIND;
  }

  /** Whether the input is chosen. It may later give way to another. */
  offer(position: number, data: unknown): boolean {
    let isChosen = this.#walk(this.#root, data, position, 0);
    if (!this.hasAllFirst) this.#first.push(position);
    if (rankOf(position) < this.#highestRank) {
      if (this.#random.push(position) >= 2 * RANDOM_PER_KIND) this.#thin();
      isChosen = true;
    }
    return isChosen;
  }

  chosen(): number[] {
    if (this.#random.length > RANDOM_PER_KIND) this.#thin();
    return [...this.#first, ...this.#random, ...this.#fields.flatMap(({ examples }) => [...examples.values()])];
  }

  #thin(): void {
    this.#random = this.#random.sort((a, b) => rankOf(a) - rankOf(b)).slice(0, RANDOM_PER_KIND);
    this.#highestRank = rankOf(this.#random.at(-1) as number);
  }

  /** Whether the value holds anything new. The size of an object or an array counts as its value. */
  #walk(field: Field, value: unknown, position: number, depth: number): boolean {
    if (typeof value !== 'object' || value === null) return this.#note(field, value, position);
    if (depth === MAX_DEPTH) return false;
    let isNew = false;
    let size = 0;
    if (Array.isArray(value)) {
      const items = this.#child(field, '');
      for (const item of value) if (items && this.#walk(items, item, position, depth + 1)) isNew = true;
      size = Math.min(value.length, 2);
    } else if (!ArrayBuffer.isView(value)) {
      const { lastKeys, lastChildren } = field;
      for (const key in value) {
        if (lastKeys[size] !== key) {
          lastKeys[size] = key;
          lastChildren[size] = this.#child(field, key);
        }
        const child = lastChildren[size];
        if (child && this.#walk(child, (value as Record<string, unknown>)[key], position, depth + 1)) isNew = true;
        size++;
      }
    }
    return this.#note(field, size, position) || isNew;
  }

  #note(field: Field, value: unknown, position: number): boolean {
    const isShort = typeof value !== 'string' || value.length <= MAX_VALUE_LENGTH;
    const seen = field.isEnumLike && isShort ? value : classOf(value);
    if (seen === field.last) return false;
    if (field.examples.has(seen)) {
      field.last = seen;
      return false;
    }
    if (this.#examples >= MAX_EXAMPLES) return false;
    field.examples.set(seen, position);
    this.#examples++;
    if (field.isEnumLike && field.examples.size > MAX_VALUES) {
      const classes = new Map([...field.examples].reverse().map(([each, at]) => [classOf(each), at]));
      this.#examples -= field.examples.size - classes.size;
      field.examples = classes;
      field.isEnumLike = false;
      field.last = NOTHING;
    }
    return true;
  }

  #child(parent: Field, key: string): Field | undefined {
    parent.children ??= new Map();
    let child = parent.children.get(key);
    if (child || this.#fields.length >= MAX_FIELDS) return child;
    child = new Field();
    parent.children.set(key, child);
    this.#fields.push(child);
    return child;
  }
}

/** What branches tell apart even in a field with many values: null, zero, the empty text and negative numbers. */
function classOf(value: unknown): unknown {
  if (!value) return value;
  return typeof value === 'number' ? Math.sign(value) : typeof value;
}

/** Scatters positions over 30 bits, so that no pattern in the inputs lines up with the sample. */
export function rankOf(position: number): number {
  const mixed = Math.imul(position ^ (position >>> 16), 0x7feb352d);
  const again = Math.imul(mixed ^ (mixed >>> 15), 0x846ca68b);
  return (again ^ (again >>> 16)) >>> 2;
}
