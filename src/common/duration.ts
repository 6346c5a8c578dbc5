import { DiascopeError } from './errors.js';
import { show } from './text.js';

/** A whole number and a unit, such as `'30d'`, or a number of milliseconds. */
export type Duration = `${number}${'ms' | 's' | 'm' | 'h' | 'd' | 'w'}` | number;

/** Node.js runs a timer at once if it is set for longer. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

const UNITS = { w: 604_800_000, d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000, ms: 1 };

export function toMilliseconds(duration: unknown, name: string): number {
  const [, count, unit] = (typeof duration === 'string' && /^(\d+)(ms|[smhdw])$/.exec(duration)) || [];
  const ms = unit ? Number(count) * UNITS[unit as keyof typeof UNITS] : duration;
  if (Number.isSafeInteger(ms) && (ms as number) >= 0) return ms as number;
  throw new DiascopeError(
    'INVALID_ARGUMENT',
    `${name} must be a whole number and one of the units ms, s, m, h, d and w, such as 30d, but is ${show(duration)}.`,
  );
}

/** Rounded up, in the largest unit up to a day that it fills. */
export function showDuration(ms: number): string {
  const [unit, size] = Object.entries(UNITS).find(([name, each]) => name !== 'w' && each <= ms) ?? ['ms', 1];
  return `${Math.ceil(ms / size)}${unit}`;
}
