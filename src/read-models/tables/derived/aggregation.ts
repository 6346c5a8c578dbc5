// A rollup's groups. Each row of the source makes a contribution to one group, and a change takes the old contribution
// out and puts the new one in. Sums and counts are kept in the group's row. Minimums, maximums and distinct counts each
// have a side table that counts every value of every group, so that removing one never reads the whole group.

import type { Value } from '../../../columns/column-type.js';
import { comparator } from '../../../columns/column-types.js';
import { formatDecimal, MAX_DIGITS, parseDecimal } from '../../../columns/decimal.js';
import type { Transaction } from '../../../db/database.js';
import type { RowMap } from '../../../db/row-map.js';
import {
  type ColumnShape,
  columnList,
  type Row,
  type RowShape,
  rowReader,
  selectList,
  toParameter,
} from '../../../db/row-shape.js';
import { type Columns, column } from '../define/column.js';
import { AGGREGATES, type Aggregate, type Rollup } from '../define/define-derived.js';
import { type Field, Layout } from '../fold/layout.js';
import type { TablePlan } from '../fold/table-plan.js';
import { acceptor, checker, fromUnits, toUnits } from '../fold/values.js';
import type { SideTable } from '../store/table-storage.js';

const ONE = 10n ** BigInt(MAX_DIGITS);
const NO_COUNTS: readonly Map<Value, number>[] = [];
const GROUPS_PER_READ = 64;
const ANY_DECIMAL = { type: 'decimal', isNullable: true } as const;

/** An exact sum of one column of the contributions: a `sums` column itself, or what a mean is computed from. */
interface Sum {
  readonly from: number;
  readonly field: Field;
  /** Where the group keeps the sum, and how many values it has, if that is needed. */
  readonly slot: number;
  readonly countSlot: number | undefined;
  readonly isMean: boolean;
}

/** A column whose values are counted in a side table. */
interface Counted {
  readonly from: number;
  readonly field: Field;
  readonly aggregate: Aggregate;
  readonly table: string;
}

/** What a set of changes adds to one group. */
export interface GroupChange {
  readonly key: Row;
  rows: number;
  /** By sum. They are unbounded, so that only the result can be out of range, and never a step on the way to it. */
  units: bigint[] | undefined;
  /** By sum, the whole numbers that have been added without the cost of a bigint. They are not in `units`. */
  readonly wholes: number[];
  readonly counts: number[];
  /** By counted column, how much each value's count changes. */
  readonly values: readonly Map<Value, number>[];
}

/** A group's row, with its sums beside it as exact counts of their smallest units. */
export interface Group {
  readonly row: Row;
  readonly units: bigint[];
  /** False if more has been taken out of it than was put in. */
  isPossible: boolean;
}

export class Aggregation {
  /** The group's key, and then one nullable value for each aggregate. */
  readonly contribution: Layout;
  readonly sideTables = new Map<string, SideTable>();
  /** By aggregate's name, what gives the value to contribute, or undefined for one that is not valid. */
  readonly checkers = new Map<string, (given: unknown) => Value | undefined>();
  readonly #layout: Layout;
  readonly #rowsSlot: number;
  readonly #sums: Sum[] = [];
  readonly #counted: Counted[] = [];
  /** One for each sum. */
  readonly #zeros: readonly number[];

  constructor({ key, aggregates }: Rollup, { layout }: TablePlan) {
    this.#layout = layout;
    this.#rowsSlot = layout.addSlot('_rows', 'integer', 0);
    this.contribution = new Layout(key);
    for (const aggregate of AGGREGATES) {
      for (const [name, declared] of Object.entries(aggregates[aggregate])) {
        const field = layout.field(name);
        const from = this.#addInput(aggregate, { [name]: aggregate === 'means' ? column.decimal() : declared });
        // The number must not depend on the order of the declarations, which is no part of the stored shape.
        const number = [...layout.fields.keys()].sort().indexOf(name);
        const hidden = (role: string, type: 'integer' | 'text'): number =>
          layout.addSlot(`_${role}_${number}`, type, type === 'text' ? '0' : 0);
        if (!field.isNullable) layout.blank[field.slot] = field.accept(0);
        if (aggregate === 'sums') {
          const countSlot = declared.isNullable ? hidden('n', 'integer') : undefined;
          this.#sums.push({ from, field, slot: field.slot, countSlot, isMean: false });
        } else if (aggregate === 'means') {
          this.#sums.push({ from, field, slot: hidden('s', 'text'), countSlot: hidden('n', 'integer'), isMean: true });
        } else {
          const table = `v${number}`;
          const columns = [...layout.columns.slice(0, layout.keyLength), { name: '_value', type: declared.type }];
          this.sideTables.set(table, {
            keyLength: columns.length,
            columns: [...columns, { name: '_count', type: 'integer' }],
          });
          this.#counted.push({ from, field, aggregate, table });
        }
      }
    }
    this.#zeros = this.#sums.map(() => 0);
  }

  /** The columns of the contributions that a side table indexes, each together with the group's key. */
  get indexed(): Field[][] {
    return this.#counted.map(({ field }) => [field]);
  }

  add(changes: RowMap<GroupChange>, contribution: Row, sign: 1 | -1): void {
    let change = changes.get(contribution);
    if (!change) {
      const values = this.#counted.length > 0 ? this.#counted.map(() => new Map()) : NO_COUNTS;
      change = {
        key: contribution,
        rows: 0,
        units: undefined,
        wholes: this.#zeros.slice(),
        counts: this.#zeros.slice(),
        values,
      };
      changes.add(contribution, change);
    }
    const { wholes, counts, values } = change;
    change.rows += sign;
    for (let index = 0; index < wholes.length; index++) {
      const { from, field, isMean } = this.#sums[index] as Sum;
      const value = contribution[from] as Value;
      if (value === null) continue;
      const isWhole = isMean ? !(value as string).includes('.') : typeof value === 'number';
      const amount = isWhole ? Number(value) : Number.NaN;
      const whole = (wholes[index] as number) + sign * amount;
      if (Number.isSafeInteger(amount) && Number.isSafeInteger(whole)) wholes[index] = whole;
      else {
        const exact = isMean ? (parseDecimal(value as string) as bigint) : toUnits(field, value);
        change.units ??= wholes.map(() => 0n);
        change.units[index] = (change.units[index] as bigint) + (sign > 0 ? exact : -exact);
      }
      counts[index] = (counts[index] as number) + sign;
    }
    for (let index = 0; index < values.length; index++) {
      const value = contribution[(this.#counted[index] as Counted).from] as Value;
      const counted = values[index] as Map<Value, number>;
      if (value !== null) counted.set(value, (counted.get(value) ?? 0) + sign);
    }
  }

  /** The group as it stood, with the change's sums and counts added. `parked` is what `toText` gave, if it has no row. */
  sum(change: GroupChange, stored: Row | undefined, parked: string | null | undefined): Group {
    const { keyLength, blank, columns } = this.#layout;
    const totals: [values: Record<string, Value>, sums: Record<string, string>] | undefined = parked
      ? JSON.parse(parked)
      : undefined;
    const row = stored?.slice() ?? (totals ? columns.map(({ name }) => totals[0][name] ?? null) : blank.slice());
    for (let slot = 0; slot < keyLength; slot++) row[slot] = change.key[slot] as Value;
    const rows = (row[this.#rowsSlot] as number) + change.rows;
    row[this.#rowsSlot] = rows;
    const units = this.#sums.map(({ field, slot, countSlot, isMean }, index) => {
      if (countSlot !== undefined) row[countSlot] = (row[countSlot] as number) + (change.counts[index] as number);
      const held =
        totals?.[1][field.name] ??
        (row[slot] === null ? 0 : isMean ? (row[slot] as string) : toUnits(field, row[slot] as Value));
      const wholes = BigInt(change.wholes[index] as number);
      return BigInt(held) + (change.units?.[index] ?? 0n) + (isMean ? wholes * ONE : wholes);
    });
    return { row, units, isPossible: rows > 0 || (rows === 0 && units.every((sum) => sum === 0n)) };
  }

  /** Stores the changed counts of values, and sets the minimums, maximums and distinct counts that follow from them. */
  async countValues(
    tx: Transaction,
    shapes: ReadonlyMap<string, RowShape>,
    changes: readonly GroupChange[],
    groups: readonly Group[],
  ): Promise<void> {
    const { keyLength } = this.#layout;
    for (const [index, { field, aggregate, table }] of this.#counted.entries()) {
      const shape = shapes.get(table) as RowShape;
      const entries = changes.flatMap(({ key, values }, at) =>
        [...(values[index] as Map<Value, number>)]
          .filter(([, count]) => count !== 0)
          .map(([value, count]) => ({
            group: groups[at] as Group,
            value,
            row: [...key.slice(0, keyLength), value, count],
          })),
      );
      const stored = await tx.loadRows(
        shape,
        entries.map(({ row }) => row),
      );
      const [kept, gone, lostShown]: [Row[], Row[], Set<Group>] = [[], [], new Set()];
      const [compare, direction] = [comparator(field), aggregate === 'minimums' ? 1 : -1];
      for (const [at, { group, value, row }] of entries.entries()) {
        const earlier = (stored[at]?.[keyLength + 1] ?? 0) as number;
        const count = earlier + (row.pop() as number);
        const shown = group.row[field.slot] as Value;
        (count > 0 ? kept : gone).push([...row, count]);
        if (count < 0) group.isPossible = false;
        if (aggregate === 'distinct') group.row[field.slot] = (shown as number) + Math.sign(count) - Math.sign(earlier);
        else if (count <= 0 && value === shown) lostShown.add(group);
        else if (count > 0 && (shown === null || compare(value, shown) * direction < 0)) group.row[field.slot] = value;
      }
      await tx.deleteRows(shape, gone);
      await tx.upsertRows(shape, kept);
      const left = [...lostShown].map(({ row }) => row).filter((row) => row[this.#rowsSlot] !== 0);
      for (let start = 0; start < left.length; start += GROUPS_PER_READ) {
        const rows = left.slice(start, start + GROUPS_PER_READ);
        const firsts = await firstValues(tx, shape, rows, direction);
        for (const [at, row] of rows.entries()) row[field.slot] = firsts[at] as Value;
      }
    }
  }

  /** The row to store, or undefined for a group without rows. It throws when a sum is out of range. */
  toRow({ row, units }: Group): Row | undefined {
    if (row[this.#rowsSlot] === 0) return undefined;
    for (let index = 0; index < units.length; index++) {
      const { field, slot, countSlot, isMean } = this.#sums[index] as Sum;
      const sum = units[index] as bigint;
      const count = countSlot === undefined ? 1 : (row[countSlot] as number);
      if (isMean) row[slot] = String(sum);
      row[field.slot] = count === 0 ? null : isMean ? mean(field, sum, BigInt(count)) : fromUnits(field, sum);
    }
    return row;
  }

  /** All that must be kept of a group that cannot be stored as a row. */
  toText({ row, units }: Group): string {
    const values = this.#layout.columns.map(({ name }, slot) => [name, row[slot]]);
    const sums = this.#sums.map(({ field }, index) => [field.name, String(units[index])]);
    return JSON.stringify([values, sums].map(Object.fromEntries));
  }

  /** Null is always allowed, and adds nothing. A missing value is a mistake unless the column is nullable. */
  #addInput(aggregate: Aggregate, columns: Columns): number {
    const [field] = this.contribution.addFields(columns, true) as [Field];
    const rules = aggregate === 'means' ? { ...ANY_DECIMAL, name: field.name } : field;
    const [checkOther, acceptOther] = [checker(rules), acceptor(rules)];
    const check = (given: unknown): Value | undefined => {
      if (given === null) return null;
      return aggregate === 'means' && Number.isSafeInteger(given) ? String((given as number) + 0) : checkOther(given);
    };
    const accept = (given: unknown): Value => (given === null ? null : (check(given) ?? acceptOther(given)));
    this.checkers.set(field.name, check);
    this.contribution.fields.set(field.name, { ...field, accept });
    return field.slot;
  }
}

export function isNoChange({ rows, units = [], wholes, counts, values }: GroupChange): boolean {
  if (rows !== 0) return false;
  return [units, wholes, counts, ...values.map((counted) => [...counted.values()])].flat().every((amount) => !amount);
}

/** A decimal is rounded to its scale, with halves away from zero, as SQL does. */
function mean({ type, scale }: Field, sum: bigint, count: bigint): Value {
  const places = scale ?? MAX_DIGITS;
  const divisor = count * 10n ** BigInt(MAX_DIGITS - places);
  const text = formatDecimal((2n * sum + (sum < 0n ? -divisor : divisor)) / (2n * divisor), scale, places) as string;
  return type === 'real' ? Number(text) + 0 : text;
}

/** The least or the greatest of each group's values, which is one step in the side table's key. */
async function firstValues(tx: Transaction, shape: RowShape, groups: Row[], direction: number): Promise<Value[]> {
  const { dialect } = tx;
  const key = shape.columns.slice(0, shape.keyLength - 1);
  const value = [shape.columns[key.length] as ColumnShape];
  const parameters: unknown[] = [];
  // The last group is repeated up to a power of two, so that there are few statements to prepare.
  const selects = Array.from({ length: 2 ** Math.ceil(Math.log2(groups.length)) }, (_, index) => {
    const group = (groups[index] ?? groups.at(-1)) as Row;
    const equal = key.map((each, slot) => {
      const number = parameters.push(toParameter(dialect, each.type, group[slot] as Value));
      return `${columnList([each], 't.')} = ${dialect.parameter(number)}`;
    });
    return `(select ${selectList(dialect, value)} from ${dialect.table(shape.table)} t where ${equal.join(' and ')}
      order by ${columnList(value, 't.')} ${direction > 0 ? 'asc' : 'desc'} limit 1)`;
  });
  const [found] = await tx.rows(`select ${selects.join(', ')}`, parameters);
  const read = rowReader(dialect, value);
  return (found as unknown[]).map((selected) => read([selected])[0] as Value);
}
