import type { Command } from 'commander';
import type { App } from '../../app.js';
import type { Cli } from '../cli.js';
import { EXIT } from '../exit-codes.js';
import { printStatus, reportParkedRecords } from '../print-status.js';
import { counted, logProgress } from '../terminal.js';

export function define(command: Command, cli: Cli): void {
  command
    .argument('[names...]', 'the read models to run (default: all)')
    .option('--once', 'catch up with the log, and exit')
    .action(async (given: string[], { once }: { once?: boolean }) => {
      const app = await cli.open({ definitions: true });
      const names = given.length > 0 ? given : undefined;
      if (once) return runOnce(cli, app, names);
      const stopped = cli.untilStopped();
      await app.start({ names });
      cli.note('Running. Stop with Ctrl-C.');
      await stopped;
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
  await printStatus(cli, { ...status, readModels, feeds });
  const parked = [...readModels, ...status.intakes].reduce((sum, { deadLetters }) => sum + deadLetters, 0);
  if (parked > 0) {
    cli.note(`${counted(parked, 'event')} could not be applied. See: diascope dead-letters list`);
    process.exitCode = EXIT.needsAttention;
  }
  reportParkedRecords(cli, feeds);
}
