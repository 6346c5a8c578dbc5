import { type Command, InvalidArgumentError, Option } from 'commander';
import type { ErasureReceipt, ErasureSelector } from '../../../store/erasure/erasure-types.js';
import type { Cli } from '../cli.js';
import { EXIT } from '../exit-codes.js';
import { counted } from '../terminal.js';

interface EraseOptions {
  readonly tenant: string;
  readonly identifier?: Record<string, string>;
  readonly all?: true;
  readonly dryRun?: boolean;
  readonly wait: boolean;
}

const UNMATCHED =
  'Nothing matched. Unless it was erased before, check the tenant and each identifier, including its case.';

export function define(command: Command, cli: Cli): void {
  command
    .requiredOption('--tenant <id>', 'whose events to erase')
    .option(
      '--identifier <name=value>',
      'the events that have this identifier; repeat it to require several',
      identifier,
    )
    .addOption(new Option('--all', 'all that the tenant has').conflicts('identifier'))
    .option('--dry-run', 'show what would go, and change nothing')
    .option('--no-wait', 'erase the events, and leave the read models and files to the workers')
    .action(async ({ tenant, identifier: identifiers, all, dryRun, wait }: EraseOptions) => {
      if (!identifiers && !all) command.error('error: give --identifier NAME=VALUE, or --all for the whole tenant');
      const app = await cli.open({ existingStore: true });
      const selector = { identifiers, all } as ErasureSelector;
      const receipt = await app.tenant(tenant).erase(selector, { dryRun, wait, signal: cli.signal });
      const isUnmatched = identifiers && receipt.events + receipt.listings + receipt.deadLetters === 0;
      await cli.print(receipt, [...describe(receipt), ...(isUnmatched ? [UNMATCHED] : [])]);
      if (receipt.pending.length > 0) process.exitCode = EXIT.needsAttention;
    });
}

function identifier(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [, name, value] = /^([^=]+)=(.+)$/s.exec(text) ?? [];
  if (!name || !value) throw new InvalidArgumentError('It must be NAME=VALUE.');
  if (Object.hasOwn(earlier, name))
    throw new InvalidArgumentError('Erase each value of a name with a command of its own.');
  return { ...earlier, [name]: value };
}

function describe(receipt: ErasureReceipt): string[] {
  const { id, tenantId, dryRun, events, types, readModels, complete, pending } = receipt;
  const others = {
    'listed event': receipt.listings,
    'dead letter': receipt.deadLetters,
    'view snapshot': receipt.snapshots,
    document: receipt.documents,
  };
  const unfinished =
    pending.length > 0 ? 'is not complete. Run this again to see what is left' : 'will be finished by a worker';
  return [
    `${dryRun ? 'Would erase' : 'Erased'} ${counted(events, 'event')} of tenant ${tenantId}`,
    ...Object.entries(types).map(([type, count]) => `  ${count} of type ${type}`),
    ...Object.entries(others).flatMap(([noun, count]) => (count > 0 ? `and ${counted(count, noun)}` : [])),
    ...(readModels.length > 0 ? [`Read models that it reaches: ${readModels.join(', ')}`] : []),
    ...pending.map(({ name, reason }) => `Not yet erased from ${name}. ${reason}`),
    dryRun ? 'Nothing was changed.' : `Erasure ${id} ${complete ? 'is complete' : unfinished}.`,
  ];
}
