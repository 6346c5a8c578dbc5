import { type Command, Option } from 'commander';
import type { App } from '../../../app.js';
import type { Cli } from '../cli.js';
import { wholeNumber } from '../option-values.js';
import { printStatus, reportParked } from '../print-status.js';
import { logProgress } from '../terminal.js';

interface Options {
  readonly once?: boolean;
  readonly metricsPort?: number;
  readonly metricsHost?: string;
  readonly token?: string;
}

export function define(command: Command, cli: Cli): void {
  command
    .argument('[names...]', 'the read models to run (default: all)')
    .addOption(new Option('--once', 'catch up with the log, and exit').conflicts(['metricsPort', 'metricsHost']))
    .option('--metrics-port <number>', 'serve /metrics, /health and /ready; 0 takes a free one', wholeNumber)
    .option('--metrics-host <address>', 'where to serve them; beyond loopback it needs authentication')
    .addOption(new Option('--token <token>', 'require this bearer token for them').env('DIASCOPE_TOKEN'))
    .action(async (given: string[], { once, metricsPort: port, metricsHost: host, token }: Options) => {
      const open = (): Promise<App> => cli.open({ definitions: true });
      const names = given.length > 0 ? given : undefined;
      if (once) return runOnce(cli, await open(), names);
      const app = await cli.whenAvailable(open);
      const stopped = cli.untilStopped();
      const http = (port ?? host) === undefined ? undefined : await import('../../http/serve.js');
      const server = await http?.serveMetrics(app, { host, port, token });
      try {
        await cli.whenAvailable(() => app.start({ names }));
        if (server) await cli.print({ url: server.url }, `Metrics are at ${server.url}/metrics`);
        cli.note('Running. Stop with Ctrl-C.');
        await stopped;
      } finally {
        await server?.close();
      }
    });
}

async function runOnce(cli: Cli, app: App, names: readonly string[] | undefined): Promise<void> {
  // Closing commits the batches under way, and ends the catch-up. Its own outcome is reported when the command ends.
  cli.signal.addEventListener('abort', () => app.close().catch(() => {}));
  try {
    await app.catchUp({
      names,
      onProgress: (progress) => cli.progress(logProgress(progress)),
    });
  } finally {
    cli.signal.throwIfAborted();
  }
  const status = await app.status();
  const readModels = status.readModels.filter(({ name }) => names?.includes(name) ?? true);
  const feeds = status.feeds.filter(({ name }) => names?.includes(name) ?? true);
  const effects = status.effects.filter(({ name }) => names?.includes(name) ?? true);
  await printStatus(cli, { ...status, readModels, feeds, effects });
  // What another release's version has parked is missing from no row that is served.
  const served = readModels.filter(({ state }) => state !== 'refused' && state !== 'building');
  reportParked(cli, 'event', [...served, ...effects, ...status.intakes]);
  reportParked(cli, 'record', feeds);
}
