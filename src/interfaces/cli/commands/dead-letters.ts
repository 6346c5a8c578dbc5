import type { Command } from 'commander';
import type { App } from '../../../app.js';
import { DiascopeError } from '../../../common/errors.js';
import { followCursor } from '../../../common/follow-cursor.js';
import {
  type DeadLetterChoice,
  type DeadLetterQuery,
  MAX_DEAD_LETTERS,
} from '../../../runner/dead-letters/read-input.js';
import type { DeadLetter } from '../../../runner/dead-letters/source.js';
import type { Cli } from '../cli.js';
import { EXIT } from '../exit-codes.js';
import { onChoice } from '../option-values.js';
import { counted, toJsonLine } from '../terminal.js';

export function define(command: Command, cli: Cli): void {
  command
    .command('list', { isDefault: true })
    .description('Print the dead letters')
    .argument('[name]', 'only those of this read model, feed or relay')
    .option('--tenant <id>', "only this tenant's")
    .action(async (name: string | undefined, { tenant }: { tenant?: string }) => {
      const app = await cli.open({ existingStore: true });
      await cli.printRows(pages(app, cli, { name, tenantId: tenant, limit: MAX_DEAD_LETTERS }));
    });

  command
    .command('show')
    .description('Print one dead letter, with what was parked')
    .argument('<name>')
    .argument('<id>')
    .action(async (name: string, id: string) => {
      const deadLetter = await find(await cli.open({ existingStore: true }), name, id);
      const lines = Object.entries(deadLetter).map(
        ([field, value]) => `${`${field}:`.padEnd(10)}${typeof value === 'string' ? value : toJsonLine(value)}`,
      );
      await cli.print(deadLetter, lines);
    });

  choosing('retry', 'Try dead letters again', async (app, name, choice) => {
    const { applied, failed } = await app.deadLetters.retry(name, choice, { signal: cli.signal });
    await cli.print({ applied, failed }, `Applied ${counted(applied, 'dead letter')}, and ${failed} failed again.`);
    if (failed > 0) process.exitCode = EXIT.needsAttention;
  });

  choosing('discard', 'Give dead letters up for good, in rebuilds too', async (app, name, choice) => {
    const { discarded } = await app.deadLetters.discard(name, choice);
    await cli.print({ discarded }, `Discarded ${counted(discarded, 'dead letter')}.`);
  });

  function choosing(
    verb: string,
    summary: string,
    act: (app: App, name: string, choice: DeadLetterChoice) => Promise<void>,
  ): void {
    const subcommand = command.command(verb).description(summary).argument('<name>', 'the read model, feed or relay');
    onChoice(subcommand, async (name, choice, ids) => {
      const app = await cli.open({ existingStore: true });
      for (const id of ids) await find(app, name, id);
      await act(app, name, choice);
    });
  }
}

async function* pages(app: App, cli: Cli, query: DeadLetterQuery): AsyncGenerator<DeadLetter[]> {
  let count = 0;
  for await (const { deadLetters } of followCursor((cursor) => app.deadLetters.list({ ...query, cursor }))) {
    yield deadLetters;
    count += deadLetters.length;
  }
  cli.note(`${counted(count, 'dead letter')}.`);
}

async function find(app: App, name: string, id: string): Promise<DeadLetter> {
  const deadLetter = await app.deadLetters.show(name, id);
  if (deadLetter) return deadLetter;
  throw new DiascopeError('DEAD_LETTER_NOT_FOUND', `${name} has no dead letter ${id}. See diascope dead-letters list.`);
}
