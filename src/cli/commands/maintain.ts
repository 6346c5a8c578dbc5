import type { Command } from 'commander';
import type { MaintainOptions } from '../../db/database.js';
import type { Cli } from '../cli.js';

const megabytes = (bytes: number): string => `${(bytes / 1e6).toFixed(1)} MB`;

export function define(command: Command, cli: Cli): void {
  command
    .option('--full', 'on PostgreSQL, rewrite each table, which nobody can use meanwhile')
    .action(async ({ full }: MaintainOptions) => {
      const result = await (await cli.open({ existingStore: true })).maintain({ full });
      await cli.print(
        result,
        `The store took ${megabytes(result.bytesBefore)}, and takes ${megabytes(result.bytesAfter)}.`,
      );
    });
}
