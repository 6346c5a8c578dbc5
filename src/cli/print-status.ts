import type { Status } from '../runner/status.js';
import type { Cli } from './cli.js';
import { counted } from './terminal.js';

export async function printStatus(cli: Cli, status: Status): Promise<void> {
  await cli.print(status, `Store ${status.storeId}: ${counted(status.head, 'event')}`);
  if (cli.json) return;
  await cli.printRows(
    status.readModels.map(({ name, kind, version, state, position, lag, deadLetters }) => ({
      name,
      kind,
      version,
      state,
      position,
      lag,
      parked: deadLetters,
    })),
  );
}
