import type { Command } from 'commander';
import type { Cli } from '../cli.js';

/** For each command: what it takes, the app's method, and what goes with the name. */
const DROPS = {
  'drop-table': ['a table, a join or a rollup', 'dropTable', ' and its rows'],
  'drop-projector': ['a projector', 'dropProjector', ' and its documents'],
  'drop-effect': ['an effect', 'dropEffect', ''],
  'drop-timer': ['a timer', 'dropTimer', ''],
} as const;

export function define(command: Command, cli: Cli): void {
  const [noun, method, contents] = DROPS[command.name() as keyof typeof DROPS];
  command.argument('<name>', `${noun} that the config no longer has`).action(async (name: string) => {
    const app = await cli.open({ definitions: method === 'dropTable', existingStore: true });
    await app[method](name);
    await cli.print({ name }, `Dropped ${name}${contents}.`);
  });
}
