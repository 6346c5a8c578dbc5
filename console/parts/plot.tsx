import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { brief, whole } from '../format.js';
import type { Series } from '../state/series.js';
import { SPAN_MS } from '../state/use-live.js';

/** A plot starts with this much time, and widens as samples come. */
const FIRST_SPAN_MS = 20_000;
/** Samples that lie further apart are not joined: nothing is known of the time between. */
const GAP_MS = 5000;

interface Point {
  readonly x: number;
  readonly y: number;
  readonly at: number;
  readonly value: number;
}

/** The series within a square of 100 by 100, as runs of points with no gap. */
function scale(series: Series): { runs: Point[][]; top: number; span: number; end: number } {
  const end = series.at(-1)?.at ?? 0;
  const span = Math.min(SPAN_MS, Math.max(FIRST_SPAN_MS, end - (series[0]?.at ?? 0)));
  const highest = Math.max(2, ...series.map(({ value = 0 }) => value));
  const unit = 10 ** Math.floor(Math.log10(highest));
  const top = unit * ([1, 2, 4, 6, 10].find((factor) => factor * unit >= highest) ?? 10);
  const runs: Point[][] = [];
  for (const { at, value } of series) {
    if (value === undefined) continue;
    if (at - (runs.at(-1)?.at(-1)?.at ?? 0) > GAP_MS) runs.push([]);
    runs.at(-1)?.push({ x: 100 - ((end - at) / span) * 100, y: 100 - (value / top) * 100, at, value });
  }
  return { runs, top, span, end };
}

function Lines({ runs }: { runs: readonly Point[][] }): JSX.Element {
  const line = (run: readonly Point[]): string =>
    `M${run.map(({ x, y }) => `${x.toFixed(2)} ${y.toFixed(2)}`).join('L')}`;
  return (
    <svg class="lines" viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true">
      <path class="area" d={runs.map((run) => `${line(run)}V100H${run[0]?.x}Z`).join('')} />
      <path class="line" d={runs.map((run) => `${line(run)}h0`).join('')} />
    </svg>
  );
}

/** The latest value, beside a small plot. */
export function Spark({ series, hue }: { series: Series; hue: 'lag' | 'rate' }): JSX.Element {
  const value = series.at(-1)?.value;
  const { runs } = scale(series);
  return (
    <span class={`spark ${hue}`}>
      <span>{value === undefined ? '–' : whole(value)}</span>
      <Lines runs={runs} />
    </span>
  );
}

interface PlotProps {
  readonly title: string;
  readonly unit: string;
  readonly series: Series;
  readonly hue: 'lag' | 'rate';
}

export function Plot({ title, unit, series, hue }: PlotProps): JSX.Element {
  const [pointer, setPointer] = useState<number>();
  const { runs, top, span, end } = scale(series);
  const distance = ({ x }: Point): number => Math.abs(x - (pointer ?? 100));
  const [shown] = runs.flat().sort((a, b) => distance(a) - distance(b));
  const follow = ({ clientX, currentTarget }: PointerEvent): void => {
    const { left, width } = (currentTarget as Element).getBoundingClientRect();
    setPointer(((clientX - left) / width) * 100);
  };
  return (
    <figure class={`card plot ${hue}`}>
      <figcaption>
        <h2>{title}</h2>
        <span>
          <strong>{shown ? whole(shown.value) : '–'}</strong> {unit}
          {shown && shown.at !== end && `, ${whole((end - shown.at) / 1000)} s ago`}
        </span>
      </figcaption>
      <div class="axis y" aria-hidden="true">
        <span>{brief(top)}</span>
        <span>{brief(top / 2)}</span>
        <span>0</span>
      </div>
      <div class="canvas" onPointerMove={follow} onPointerLeave={() => setPointer(undefined)}>
        <Lines runs={runs} />
        {shown && <i style={{ left: `${shown.x}%`, top: `${shown.y}%` }} />}
      </div>
      <div class="axis x" aria-hidden="true">
        <span>{whole(span / 1000)} s ago</span>
        <span>now</span>
      </div>
    </figure>
  );
}
