import type { Command } from 'commander';
import type { Cli } from '../cli.js';

export function define(command: Command, cli: Cli): void {
  command.argument('<name>', 'a projector that the config no longer has').action(async (name: string) => {
    // Its successor may claim the same types, and could not be opened before it is gone.
    const projectors = (await cli.config()).projectors?.filter((projector) => projector.name === name);
    await (await cli.open({ existingStore: true }, { projectors })).dropProjector(name);
    await cli.print({ name }, `Dropped ${name} and its documents.`);
  });
}
