import { fromText, type ValueType } from '../src/columns/column-types.js';

const exact = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });
const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });

export const whole = (value: number): string => exact.format(value);
export const brief = (value: number): string => compact.format(value);
export const counted = (count: number, noun: string): string => `${whole(count)} ${noun}${count === 1 ? '' : 's'}`;

/** In UTC, as logs and databases have it. */
export const moment = (iso: string): string => iso.replace('T', ' ').replace(/\.\d+Z$/, '');

export function duration(milliseconds: number): string {
  const seconds = milliseconds / 1000;
  if (seconds < 60) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  return seconds < 5400 ? `${whole(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

/** Indents JSON, unless parsing would change it, as it does a long number. */
export function indented(text: string): string {
  try {
    const value: unknown = JSON.parse(text);
    return JSON.stringify(value) === text ? JSON.stringify(value, null, 2) : text;
  } catch {
    return text;
  }
}

/** `0–3, 8`. */
export function ranges(numbers: readonly number[]): string {
  const starts = numbers.filter((number) => !numbers.includes(number - 1));
  const ends = numbers.filter((number) => !numbers.includes(number + 1));
  return starts.map((start, index) => (start === ends[index] ? start : `${start}–${ends[index]}`)).join(', ');
}

/** The value that a field's text stands for. The console's times are in UTC, so a time needs no zone, and may be a day. */
export function fromTyped(text: string, type: ValueType | undefined): unknown {
  const [, day, minute = '00:00', second = ':00'] =
    /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(:[\d.]+)?)?$/.exec(text) ?? [];
  return type === 'timestamp' && day ? `${day}T${minute}${second}Z` : fromText(text, type);
}
