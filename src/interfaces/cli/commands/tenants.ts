import type { Command } from 'commander';
import type { TenantsOptions } from '../../../log/names.js';
import type { Cli } from '../cli.js';
import { wholeNumber } from '../option-values.js';

export function define(command: Command, cli: Cli): void {
  command
    .option('--start <id>', 'the first name to consider')
    .option('--limit <tenants>', 'print no more than this', wholeNumber)
    .action(async ({ start, limit }: TenantsOptions) => {
      const tenants = await (await cli.open({ existingStore: true })).tenants({ start, limit });
      await cli.printRows(tenants.map((tenant) => ({ tenant })));
      if (tenants.length === 0) cli.note('No tenants.');
    });
}
