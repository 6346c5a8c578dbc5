// An integer version names one state. An event that repeats its group's newest version with other values would lose to
// the first and leave no trace, so it is parked.
//
// That must not depend on where a batch ends. An event may tie with the stored state, and be replaced by a newer event
// of its own batch before the stored state is read. So a fold remembers the version and the sequence of each state that it
// replaces. In the rare case that one has the stored version, its event is read and mapped again. Where the events cannot
// be read again, the fold keeps a digest of each replaced state instead, which is slower.

import { normalized } from '../../../columns/column-types.js';
import type { Value } from '../../../db/dialect.js';
import type { RowMap } from '../../../db/row-map.js';
import type { Row } from '../../../db/row-shape.js';
import { EventFault } from '../../../runner/consumer.js';
import type { VersionedRegister } from './register.js';

export const VERSION_TIE = 'VERSION_TIE';

/** For each of these stored parents of a group with `each`, the digest of its items. */
export type StoredSets = (parents: readonly Row[]) => Promise<RowMap<number>>;

/** For each of these events, the rows that it gives for the key of the stored row beside it. An erased one gives none. */
export type Remap = (wanted: readonly (readonly [stored: Row, sequence: number])[]) => Promise<Row[][]>;

/** A replaced state, of the folded row with that index. */
type DigestedState = [index: number, version: number, sequence: number, digest: number];

/** What a watch has remembered, as plain data. */
export interface PackedWatch {
  readonly sets: Map<number, number>;
  readonly digested: DigestedState[];
  readonly states: Int32Array;
  readonly origin: number;
}

const STATE_WORDS = 3;
const DIGESTED_STATE_BYTES = 100;
const NO_STATES = new Int32Array(0);

/** Finds the ties of one register in one fold. A group has one, and with patches one more for each column. */
export class TieWatch {
  readonly #group: string;
  readonly #canRemap: boolean;
  readonly #register: VersionedRegister;
  /** For a group with `each`: the digest of the items that each folded parent lists, by the parent's index. */
  #sets = new Map<number, number>();
  /** The replaced states whose events cannot be read again. */
  #digested: DigestedState[] = [];
  /**
   * The other replaced states. Nearly every event adds one, so each takes just three words: its row's index, the low bits
   * of its version, and its sequence less `#origin`.
   */
  #states: Int32Array = NO_STATES;
  #words = 0;
  #origin = 0;

  constructor(group: string, register: VersionedRegister, canRemap: boolean) {
    this.#canRemap = canRemap;
    this.#group = group;
    this.#register = register;
  }

  get bytes(): number {
    return this.#words * Int32Array.BYTES_PER_ELEMENT + this.#digested.length * DIGESTED_STATE_BYTES;
  }

  /** Comes before `row` is merged into `held`, and throws if the two tie. `set` is the digest of its items. */
  offer(index: number, held: Row | undefined, row: Row, set?: number): void {
    const slot = this.#register.start;
    const version = row[slot] as number | null;
    if (version === null || (row[slot + 1] as number) < 0) return;
    const newest = held ? (held[slot] as number | null) : null;
    if (newest === null || version > newest) {
      if (held && newest !== null) this.#remember(index, held);
      if (set !== undefined) this.#sets.set(index, set);
    } else if (held && version === newest && follows(row[slot + 1], held[slot + 1])) {
      if (!this.#isRepeat(index, held, row, set)) throw this.#tie(version, held);
    }
  }

  /** Throws if a state of the fold ties with a stored one. `stored` has an entry for each of `folded`, which are in `all`. */
  async check(
    all: RowMap,
    folded: readonly Row[],
    stored: readonly (Row | undefined)[],
    remap: Remap,
    sets?: StoredSets,
  ): Promise<void> {
    const slot = this.#register.start;
    const hasReplaced = this.#words + this.#digested.length > 0;
    const befores = new Map<number, Row>();
    const repeats: [before: Row, digest: number][] = [];
    const hasVersion = (before: Row, version: unknown, sequence: unknown): boolean =>
      version === before[slot] && follows(sequence, before[slot + 1]);
    for (let at = 0; at < folded.length; at++) {
      const [row, before] = [folded[at] as Row, stored[at]];
      if (!before || before[slot] === null) continue;
      if (hasVersion(before, row[slot], row[slot + 1])) repeats.push([before, this.#digestHeld(all.indexOf(row), row)]);
      else if (hasReplaced) befores.set(all.indexOf(row), before);
    }
    for (const [index, version, sequence, digest] of this.#digested) {
      const before = befores.get(index);
      if (before && hasVersion(before, version, sequence)) repeats.push([before, digest]);
    }
    const suspects = befores.size > 0 ? this.#suspects(befores, all.size) : [];
    for (const [at, rows] of (suspects.length > 0 ? await remap(suspects) : []).entries()) {
      const [before] = suspects[at] as [Row, number];
      const row = rows.find((each) => each[slot] === before[slot]);
      if (row) repeats.push([before, this.#digest(row)]);
    }
    if (repeats.length === 0) return;
    const items = await sets?.(repeats.map(([before]) => before));
    for (const [before, digest] of repeats) {
      const isSame = items
        ? digest === (items.get(before) ?? 0)
        : digest === this.#quickDigest(before) || digest === this.#digest(before);
      if (!isSame) throw this.#tie(before[slot] as number, before);
    }
  }

  pack(): PackedWatch {
    const states = this.#states.slice(0, this.#words);
    return { sets: this.#sets, digested: this.#digested, states, origin: this.#origin };
  }

  unpack({ sets, digested, states, origin }: PackedWatch): void {
    this.#sets = sets;
    this.#digested = digested;
    this.#states = states;
    this.#words = states.length;
    this.#origin = origin;
  }

  /** The events of the replaced states that may have the version of their stored row. `befores` are those rows, by index. */
  #suspects(befores: ReadonlyMap<number, Row>, size: number): [before: Row, sequence: number][] {
    const [slot, states] = [this.#register.start, this.#states];
    const versions = new Int32Array(size);
    for (const [index, before] of befores) versions[index] = before[slot] as number;
    const suspects: [Row, number][] = [];
    for (let at = 0; at < this.#words; at += STATE_WORDS) {
      const index = states[at] as number;
      if (versions[index] !== states[at + 1]) continue;
      const [before, sequence] = [befores.get(index), this.#origin + (states[at + 2] as number)];
      if (before && follows(sequence, before[slot + 1])) suspects.push([before, sequence]);
    }
    return suspects;
  }

  #isRepeat(index: number, held: Row, row: Row, set: number | undefined): boolean {
    if (set !== undefined) return set === this.#digestHeld(index, held);
    return (
      this.#register.values.every(({ slot }) => row[slot] === held[slot]) ||
      this.#digest(row) === this.#digestHeld(index, held)
    );
  }

  #remember(index: number, held: Row): void {
    const slot = this.#register.start;
    const version = held[slot] as number;
    const sequence = held[slot + 1] as number;
    const at = this.#words;
    if (at === 0) this.#origin = sequence;
    const offset = sequence - this.#origin;
    const set = this.#sets.size > 0 ? this.#sets.get(index) : undefined;
    if (set !== undefined || !this.#canRemap || (offset | 0) !== offset) {
      this.#digested.push([index, version, sequence, set ?? this.#quickDigest(held)]);
      return;
    }
    if (at === this.#states.length) {
      const states = new Int32Array(Math.max(at * 2, 4 * STATE_WORDS));
      states.set(this.#states);
      this.#states = states;
    }
    this.#states[at] = index;
    this.#states[at + 1] = version;
    this.#states[at + 2] = offset;
    this.#words = at + STATE_WORDS;
  }

  #digestHeld(index: number, row: Row): number {
    return this.#sets.get(index) ?? this.#digest(row);
  }

  #digest(row: Row): number {
    return digestOf(this.#register.values, row);
  }

  /**
   * It takes JSON as it is written, so it may see a tie in the order of keys. The runner then halves the batch, and an
   * event that is alone in one is compared exactly.
   */
  #quickDigest(row: Row): number {
    const start = this.#register.start + 3;
    return digestSlots(row, start, this.#register.end);
  }

  #tie(version: number, held: Row): EventFault {
    const register = this.#register;
    const values = 'column' in register ? `another ${register.column}` : 'other values';
    return new EventFault(
      VERSION_TIE,
      `Group ${this.#group} already has version ${version}, with ${values}, as of sequence ${held[register.start + 1]}. ` +
        'If this event has the right values, append them under a higher version. Then discard it. If the source ' +
        "repeats versions, give the group a Date as its version, or `version: 'log'`: the later event then wins.",
    );
  }
}

/** A negative sequence is the rank of a Date version, which has no ties. */
function follows(sequence: unknown, first: unknown): boolean {
  return (first as number) >= 0 && (sequence as number) > (first as number);
}

const DIGESTS = 2 ** 52;

/** A number of 52 bits that is the same for rows whose `fields` have equal values. It is never stored. */
export function digestOf(fields: VersionedRegister['values'], row: Row): number {
  const values = fields.map((field) => normalized(field, row[field.slot] as Value));
  return digestSlots(values, 0, values.length);
}

/** The digest of a set, with one more item. The order of the items does not count. */
export function addDigest(set: number, item: number): number {
  return (set + item) % DIGESTS;
}

const DOUBLE = new Float64Array(1);
const WORDS = new Int32Array(DOUBLE.buffer);

/** This may run for every replaced state, so it takes two characters at a time and uses only local integers. */
function digestSlots(row: Row, start: number, end: number): number {
  let high = 1;
  let low = 1;
  for (let slot = start; slot < end; slot++) {
    const value = row[slot];
    if (typeof value === 'string') {
      const { length } = value;
      for (let index = 1; index < length; index += 2) {
        const word = (value.charCodeAt(index - 1) << 16) | value.charCodeAt(index);
        high = mix(high, word, 0x9e3779b1);
        low = mix(low, word, 0x5f356495);
      }
      WORDS[0] = length;
      WORDS[1] = length > 0 ? value.charCodeAt(length - 1) : 0;
    } else DOUBLE[0] = value === null ? Number.POSITIVE_INFINITY : Number(value);
    high = mix(mix(high, WORDS[0] as number, 0x9e3779b1), WORDS[1] as number, 0x9e3779b1);
    low = mix(mix(low, WORDS[0] as number, 0x5f356495), WORDS[1] as number, 0x5f356495);
  }
  return (high >>> 12) * 2 ** 32 + (low >>> 0);
}

function mix(hash: number, word: number, factor: number): number {
  const product = Math.imul(hash ^ word, factor);
  return product ^ (product >>> 15);
}
