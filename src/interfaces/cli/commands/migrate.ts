import type { Command } from 'commander';
import { engineOf } from '../../../app.js';
import { openDriver } from '../../../db/connect.js';
import { migrationSql } from '../../../store/migration-sql.js';
import { type Cli, isMissingFile } from '../cli.js';
import { reportParked } from '../print-status.js';
import { logProgress } from '../terminal.js';

export function define(command: Command, cli: Cli): void {
  command
    .option('--print', 'print the SQL, and change nothing')
    .option('--accept-loss', 'swap new versions in although they park events that the old ones have applied')
    .action(({ print, acceptLoss }: { print?: boolean; acceptLoss?: boolean }) =>
      print ? printSql(cli) : migrate(cli, acceptLoss),
    );
}

async function migrate(cli: Cli, acceptLoss: boolean | undefined): Promise<void> {
  const app = await cli.open();
  const result = await app.migrate({
    acceptLoss,
    signal: cli.signal,
    onProgress: (progress) => cli.progress(logProgress(progress)),
  });
  await cli.print(result, [...result.rebuilt.map((name) => `Rebuilt ${name}.`), 'The store is up to date.']);
  if (result.rebuilt.length === 0) return;
  const { readModels } = await app.status();
  reportParked(
    cli,
    'event',
    readModels.filter(({ name }) => result.rebuilt.includes(name)),
  );
}

async function printSql(cli: Cli): Promise<void> {
  const { database = '' } = await cli.config();
  // The definitions are checked on a store of their own, so that this one is neither created nor changed.
  const { models } = engineOf(await cli.open({}, { database: ':memory:' })).runner;
  const db = await openDriver(isMissingFile(database) ? ':memory:' : database);
  try {
    const { statements, isUpgradeOnly } = await migrationSql(db, models);
    if (isUpgradeOnly) cli.note("This upgrades the store's format. Once it has run, print again for new read models.");
    if (statements.length === 0) cli.note('The store has all its tables.');
    await cli.print(
      { statements },
      statements.flatMap((statement) => `${statement.trim()};`.split('\n')),
    );
  } finally {
    await db.close();
  }
}
