export const PROMETHEUS_TYPE = 'text/plain; version=0.0.4; charset=utf-8';

export interface Metric {
  readonly name: string;
  readonly type: 'counter' | 'gauge';
  readonly help: string;
  readonly samples: readonly (readonly [value: number, labels?: Readonly<Record<string, string | number>>])[];
}

/** The text format that Prometheus scrapes. */
export function toPrometheus(metrics: readonly Metric[]): string {
  const lines = metrics.flatMap(({ name, type, help, samples }) => [
    `# HELP ${name} ${help}`,
    `# TYPE ${name} ${type}`,
    ...samples.map(([value, labels]) => `${name}${labels ? `{${Object.entries(labels).map(toLabel)}}` : ''} ${value}`),
  ]);
  return `${lines.join('\n')}\n`;
}

function toLabel([name, value]: [string, string | number]): string {
  return `${name}="${String(value).replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"`;
}
