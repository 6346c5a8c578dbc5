import type { Unit } from './units.js';
import type { Sample } from './use-live.js';

/** A value of undefined is a gap. */
export type Series = readonly { readonly at: number; readonly value: number | undefined }[];

type Reading = (sample: Sample) => number | undefined;

export const levels = (samples: readonly Sample[], read: Reading): Series =>
  samples.map((sample) => ({ at: sample.at, value: read(sample) }));

/** How fast a counter rises, a second. */
export function rates(samples: readonly Sample[], read: Reading): Series {
  const counts = levels(samples, read);
  return counts.map(({ at, value }, index) => {
    const before = counts[index - 1];
    if (value === undefined || before?.value === undefined || value < before.value) return { at, value: undefined };
    return { at, value: ((value - before.value) * 1000) / (at - before.at) };
  });
}

export const reading =
  ({ id }: Unit, field: 'lag' | 'position'): Reading =>
  ({ units }) =>
    units.find((unit) => unit.id === id)?.[field];
