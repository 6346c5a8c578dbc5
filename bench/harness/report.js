import { arch, cpus } from 'node:os';
import { median } from './timing.js';

/** Holds the first side of a row against each of its targets. A target with no bound only reports its ratio. */
export function compare(row, results) {
  const [ourSide] = Object.keys(row.sides);
  const medianOf = (side, figure) => {
    const value = median(results[side].map((figures) => figures[figure]));
    if (!Number.isFinite(value)) throw new Error(`${side} gave no figure named "${figure}"`);
    return value;
  };
  return row.targets.map(({ figure, against, atLeast, atMost }) => {
    const ours = medianOf(ourSide, figure);
    const theirs = against && medianOf(against, figure);
    const ratio = against && ours / theirs;
    const judged = ratio ?? ours;
    const bounded = atLeast !== undefined || atMost !== undefined;
    const met = bounded ? judged >= (atLeast ?? -Infinity) && judged <= (atMost ?? Infinity) : undefined;
    return { figure, ours, against, theirs, ratio, atLeast, atMost, met };
  });
}

const number = (value) => value.toLocaleString('en', { maximumSignificantDigits: 3 });

export function formatComparisons(row, comparisons) {
  const lines = comparisons.map(({ figure, ours, against, theirs, ratio, atLeast, atMost, met }) => {
    const bound = atLeast === undefined ? `at most ${atMost}` : `at least ${atLeast}`;
    const cells = [
      `${number(ours).padStart(11)} ${figure.padEnd(12)}`,
      (against ? `${against} ${number(theirs)}` : '').padEnd(34),
      (against ? `${number(ratio)}×` : '').padStart(7),
      met === undefined ? '' : `  ${`${bound}${against ? '×' : ''}`.padEnd(15)} ${met ? 'met' : 'MISSED'}`,
    ];
    return cells.join(' ').trimEnd();
  });
  return [row.name, ...lines].join('\n');
}

export function describeMachine(postgresVersion) {
  const software = [`Node.js ${process.versions.node}`, postgresVersion && `PostgreSQL ${postgresVersion} on loopback`];
  return `${cpus().length} ${arch()} cores (${cpus()[0].model}), ${software.filter(Boolean).join(', ')}.`;
}
