// Finds the live queries that a changed row can affect, without looking at the others. Each is filed under something that
// all its rows have in one column: a value, a range of values, or the beginning of a word.

import { comparator } from '../../../columns/column-types.js';
import { groupBy } from '../../../common/group-by.js';
import type { Value } from '../../../db/dialect.js';
import type { Row } from '../../../db/row-shape.js';
import type { RowChange } from '../../../runner/graph/change-set.js';
import type { Field } from '../fold/layout.js';
import { type Filter, matches, partsOf } from '../query/filter.js';
import { wordsOf } from '../search/words.js';
import type { VisibleChanges } from './change-log.js';
import { type Interval, IntervalTree } from './interval-tree.js';

export interface Listener {
  /** Any row may have changed. */
  invalidate(): void;
  /** It has been told of all the changes up to some commit. */
  flush(): void;
  /** Changes may have been committed that it cannot be told of for now. */
  interrupt(): void;
  fail(error: unknown): void;
}

export interface Interest {
  /** It tests only a row's own columns. */
  readonly filter: Filter;
  readonly listener: Listener;
  /** Is given the sides of a change that match `filter`. */
  changed(change: RowChange): void;
}

const MAX_INDEXED_VALUES = 1000;
/** So much of a searched word is filed. */
const WORD_START = 8;
const NO_RELATIONS = (): never[] => [];

type Range = Interval<Value> & { readonly kind: 'range'; readonly field: Field };
type Key = Range | { readonly kind: 'value' | 'word'; readonly field: Field; readonly values: Iterable<Value> };

/** Interests by value. A watch may have hundreds of values that no other has, so a value's only interest gets no set. */
class ValueIndex {
  readonly #interests = new Map<Value, Interest | Set<Interest>>();

  get isEmpty(): boolean {
    return this.#interests.size === 0;
  }

  /** Until the returned function is called. */
  add(values: Iterable<Value>, interest: Interest): () => void {
    for (const value of values) {
      const others = this.#interests.get(value);
      if (others instanceof Set) others.add(interest);
      else this.#interests.set(value, others ? new Set([others, interest]) : interest);
    }
    return () => {
      for (const value of values) {
        const all = this.#interests.get(value);
        if (all instanceof Set ? all.delete(interest) && all.size === 0 : all === interest)
          this.#interests.delete(value);
      }
    };
  }

  count(values: Iterable<Value>): number {
    let count = 0;
    for (const value of values) {
      const all = this.#interests.get(value);
      if (all) count += all instanceof Set ? all.size : 1;
    }
    return count;
  }

  collect(value: Value, found: Set<Interest>): void {
    const all = this.#interests.get(value);
    if (all instanceof Set) for (const interest of all) found.add(interest);
    else if (all) found.add(all);
  }
}

/** The interests that are filed under one column. */
class ColumnIndex {
  readonly #exact = { value: new ValueIndex(), word: new ValueIndex() };
  readonly #ranges: IntervalTree<Value, Interest>;

  constructor(field: Field) {
    this.#ranges = new IntervalTree<Value, Interest>(comparator(field));
  }

  add(key: Key, interest: Interest): () => void {
    return key.kind === 'range' ? this.#ranges.add(key, interest) : this.#exact[key.kind].add(key.values, interest);
  }

  /** How many interests share rows with this key. It may stop counting at `max`. */
  count(key: Key, max: number): number {
    return key.kind === 'range' ? this.#ranges.overlapping(key, max).length : this.#exact[key.kind].count(key.values);
  }

  /** Adds the interests that may want a row with this value. */
  collect(value: Value, found: Set<Interest>): void {
    const { value: byValue, word: byWord } = this.#exact;
    byValue.collect(value, found);
    if (value === null) return;
    for (const interest of this.#ranges.overlapping({ low: value, high: value })) found.add(interest);
    for (const word of byWord.isEmpty ? [] : new Set(wordsOf(value as string)))
      for (let end = Math.min(word.length, WORD_START); end > 0; end--) byWord.collect(word.slice(0, end), found);
  }
}

/** The interests in one tenant's rows of one table. */
export class InterestIndex {
  readonly all = new Set<Interest>();
  /** Those with no key, which are tested against every row. */
  readonly #unindexed = new Set<Interest>();
  readonly #bySlot = new Map<number, ColumnIndex>();

  /** Until the returned function is called. */
  add(interest: Interest): () => void {
    const removals = this.#keysOf(interest.filter)?.map((key) => this.#columnOf(key).add(key, interest));
    this.all.add(interest);
    if (!removals) this.#unindexed.add(interest);
    return () => {
      this.all.delete(interest);
      this.#unindexed.delete(interest);
      for (const remove of removals ?? []) remove();
    };
  }

  /** Adds the listeners that it tells to `touched`. */
  deliver(changes: VisibleChanges, touched: Set<Listener>): void {
    if (!changes) for (const { listener } of this.all) listener.invalidate();
    for (const change of changes ?? []) {
      const candidates = new Set(this.#unindexed);
      for (const row of [change.before, change.after])
        if (row) for (const [slot, column] of this.#bySlot) column.collect(row[slot] as Value, candidates);
      for (const interest of candidates) if (offer(interest, change)) touched.add(interest.listener);
    }
  }

  #columnOf({ field }: Key): ColumnIndex {
    const column = this.#bySlot.get(field.slot) ?? new ColumnIndex(field);
    this.#bySlot.set(field.slot, column);
    return column;
  }

  /** Keys of which every matching row has one. */
  #keysOf(filter: Filter): Key[] | undefined {
    switch (filter.kind) {
      case 'null':
        return [{ kind: 'value', field: filter.field, values: [null] }];
      case 'in':
        if (filter.values.size > MAX_INDEXED_VALUES) return undefined;
        return [{ kind: 'value', field: filter.field, values: filter.values }];
      case 'compare':
        if (filter.operator === '=') return [{ kind: 'value', field: filter.field, values: [filter.value] }];
        return rangesOf(filter)[0];
      case 'search': {
        const longest = filter.words.reduce((best, word) => (word.length > best.length ? word : best));
        return filter.fields.map((field) => ({ kind: 'word', field, values: [longest.slice(0, WORD_START)] }));
      }
      case 'or': {
        const parts = filter.parts.map((part) => this.#keysOf(part));
        return parts.includes(undefined) ? undefined : (parts as Key[][]).flat();
      }
      case 'and': {
        const others = filter.parts.filter((part) => !isBound(part)).map((part) => this.#keysOf(part));
        return this.#leastShared([...others.filter((keys) => keys !== undefined), ...rangesOf(filter)]);
      }
      default:
        return undefined;
    }
  }

  #leastShared(choices: readonly Key[][]): Key[] | undefined {
    let [best, least] = [choices[0], Number.POSITIVE_INFINITY];
    for (const keys of choices.length > 1 ? choices : []) {
      const shared = keys.reduce((sum, key) => sum + this.#columnOf(key).count(key, least), 0);
      if (shared < least) [best, least] = [keys, shared];
    }
    return best;
  }
}

/** Tells the interest of a change if either side matches, and says whether it did. */
export function offer(interest: Interest, change: RowChange): boolean {
  const matching = (row: Row | undefined): Row | undefined =>
    row && matches(interest.filter, row, NO_RELATIONS) ? row : undefined;
  const [before, after] = [matching(change.before), matching(change.after)];
  if (before || after) interest.changed({ before, after });
  return Boolean(before || after);
}

type Bound = Filter & { readonly kind: 'compare' };

function isBound(filter: Filter): boolean {
  return filter.kind === 'compare' && filter.operator !== '=' && filter.operator !== '<>';
}

/** For each column that the filter bounds, a range that holds all its rows. */
function rangesOf(filter: Filter): [Range][] {
  const all = partsOf(filter).filter(isBound) as Bound[];
  return Array.from(groupBy(all, ({ field }) => field.name).values(), (bounds) => {
    const [low, high] = ['>', '<'].map((side) => bounds.find(({ operator }) => operator[0] === side)?.value);
    return [{ kind: 'range', field: (bounds[0] as Bound).field, low, high }];
  });
}
