// `JSON.parse` rounds a number with more digits than a double holds, before any schema or mapper sees it. The payload
// still has those digits, and a decimal column takes them if the mapper only passed the number on. An equal value does
// not show that: `Math.round` gives 5 for 4.999999999999999999, which is also 5 as a double. So the event is mapped
// again with a probe in the number's place, to see whether the output follows it.

import { MAX_DIGITS, parseDecimal } from '../../../columns/decimal.js';
import { dropPromise } from '../../../common/callbacks.js';
import { isDeepEqual } from '../../../common/deep-equal.js';
import { groupBy } from '../../../common/group-by.js';
import type { Row } from '../../../db/row-shape.js';
import type { EventType } from '../../../events/define-event.js';
import { mayRound, numbersIn, replaceLongNumbers } from '../../../events/exact-json.js';
import type { LogEntry } from '../../../log/log-entry.js';
import type { Field } from './layout.js';
import type { EventData } from './part.js';
import { invalidValue } from './values.js';

/** Puts a payload's own digits into the decimals of rows that were mapped from it. It throws if they do not fit. */
export type RestoreDigits = (rows: readonly Row[], entry: LogEntry) => void;

/** Runs a mapper, and gives what it returns for each row. */
type Outputs = (data: EventData, entry: LogEntry) => unknown;

/** What stands in for a long number. Both are without a sign, which the payload keeps. */
type Probe = (digits: string) => number;

/** A decimal of a row whose value is that of some long numbers of the payload, as a double. */
interface Match {
  readonly field: Field;
  readonly row: Row;
  readonly index: number;
  readonly double: number;
  readonly spellings: readonly string[];
}

/** The size of a match's value under a probe. Undefined if the event then fails, or does not give that row. */
type Observe = (probe: Probe) => number | undefined;

/** Every double of a large size may survive a rounding that changes this one. Mappers are unlikely to have it as a bound. */
const SMALL = 13.123456789012346;
const BEYOND_LIMIT = new RegExp(`(?<=\\.\\d{${MAX_DIGITS}})\\d+`);

const ownSide: Probe = (digits) => nextDouble(Number(digits), sideOf(digits));
const otherSide: Probe = (digits) => nextDouble(Number(digits), -sideOf(digits));
const small: Probe = () => SMALL;

/**
 * Undefined for fields without decimals, which then pay nothing. `itemKey` tells whether an item has kept its place
 * under a probe.
 */
export function digitRestorer(
  fields: readonly Field[],
  event: EventType,
  outputs: Outputs,
  itemKey: readonly Field[] = [],
): RestoreDigits | undefined {
  const decimals = fields.filter(({ type }) => type === 'decimal');
  if (decimals.length === 0) return undefined;
  const identity = itemKey.filter(({ type }) => type !== 'decimal');
  return (rows, entry) => {
    if (!mayRound(entry.payload)) return;
    const matches = findMatches(decimals, rows, entry.payload);
    const matched = new Set(matches.flatMap(({ spellings }) => spellings));
    // One run probes all the numbers, so an event with many items takes no more runs than one with a single number.
    const runs = new Map<Probe, readonly EventData[]>();

    function run(probe: Probe): readonly EventData[] {
      const payload = replaceLongNumbers(entry.payload, (number) =>
        number.replace(/[^-].*/, (digits) => (matched.has(digits) ? String(probe(digits)) : digits)),
      );
      try {
        const probed = entry.withPayload(payload);
        const items = outputs(probed.data(event) as EventData, probed);
        const isComplete = !dropPromise(items) && Array.isArray(items) && items.length === rows.length;
        return isComplete ? items.map((item, index) => (isItemOf(rows[index] as Row, item, identity) ? item : {})) : [];
      } catch {
        return [];
      }
    }

    for (const match of matches) {
      restore(match, (probe) => {
        if (!runs.has(probe)) runs.set(probe, run(probe));
        const value = runs.get(probe)?.[match.index]?.[match.field.name];
        return value === undefined ? undefined : Math.abs(Number(value));
      });
    }
  };
}

function isItemOf(row: Row, item: EventData, identity: readonly Field[]): boolean {
  return !dropPromise(item) && identity.every(({ name, slot, accept }) => isDeepEqual(accept(item[name]), row[slot]));
}

function findMatches(decimals: readonly Field[], rows: readonly Row[], payload: string): Match[] {
  const numbers = new Set(numbersIn(payload).map((number) => number.replace(/^-/, '')));
  const long = [...numbers].filter((number) => Number(number) > 0 && !isSameNumber(number, String(Number(number))));
  if (long.length === 0) return [];
  const byDouble = groupBy(long, (number) => String(Number(number)));
  return rows.flatMap((row, index) =>
    decimals.flatMap((field): Match[] => {
      const digits = (row[field.slot] as string | null)?.replace(/^-/, '') ?? '0';
      const double = Number(digits);
      const spellings = byDouble.get(String(double));
      return spellings && isSameNumber(digits, String(double)) ? [{ field, row, index, double, spellings }] : [];
    }),
  );
}

function restore(match: Match, observe: Observe): void {
  const { field, row, double, spellings } = match;
  try {
    const digits = passedDigits(match, observe);
    if (digits) row[field.slot] = field.accept((row[field.slot] as string)[0] === '-' ? `-${digits}` : digits);
  } catch (error) {
    // Some languages print every double with 17 digits, and so write 19.99 as 19.989999999999998.
    if (!spellings.every((digits) => isSameNumber(digits, double.toPrecision(17)))) throw error;
  }
}

/** The long number that the mapper passed on, or undefined if the value is its own. It throws if that cannot be told. */
function passedDigits({ field: { name }, double, spellings }: Match, observe: Observe): string | undefined {
  const followed = (probe: Probe): string[] => spellings.filter((digits) => probe(digits) === observe(probe));
  // The number's own side decides at a bound: `Math.min(x, 5)` passes 4.999…9 on, but not 5.000…1.
  if (observe(ownSide) === double) return undefined;
  // A schema may refuse one side.
  const [digits, ...others] = followed(observe(ownSide) === undefined ? otherSide : ownSide);
  if (digits === undefined) {
    if (observe(otherSide) === double) return undefined;
    throw invalidValue(
      name,
      `may be ${spellings[0]} from the payload or the mapper's own ${double}, which are one JavaScript number. Write it as a string.`,
    );
  }
  const other = others.find((each) => !isSameNumber(each, digits));
  if (other !== undefined)
    throw invalidValue(name, `may be ${digits} or ${other}, which are one JavaScript number. Write them as strings.`);
  if (double > SMALL && isRoundingOfSmall(observe(small) ?? SMALL))
    throw invalidValue(
      name,
      `is computed from ${digits} to more digits than a JavaScript number holds. Write it as a string.`,
    );
  return digits;
}

function isRoundingOfSmall(value: number): boolean {
  const places = String(value).split('.')[1]?.length ?? 0;
  return value !== SMALL && Math.abs(value - SMALL) < 10 ** -places;
}

/** Whether a long number is above (1) or below (-1) the number that a mapper sees for it. */
function sideOf(digits: string): number {
  const [exact, seen] = [parseDecimal(digits.replace(BEYOND_LIMIT, '')), parseDecimal(String(Number(digits)))];
  return exact !== undefined && seen !== undefined && exact < seen ? -1 : 1;
}

/** Positive doubles are in the order of their bits. */
function nextDouble(double: number, step: number): number {
  const bits = new DataView(new ArrayBuffer(8));
  bits.setFloat64(0, double);
  bits.setBigUint64(0, bits.getBigUint64(0) + BigInt(step));
  return bits.getFloat64(0);
}

function isSameNumber(left: string, right: string): boolean {
  if (left === right) return true;
  const units = parseDecimal(left);
  return units !== undefined && units === parseDecimal(right);
}
