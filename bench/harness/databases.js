import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { createJiti } from 'jiti';

const jiti = createJiti(import.meta.url);
const { queryOnce, startPostgres } = await jiti.import('../../test/support/postgres.ts');
const { scratchDirectory } = await jiti.import('../../test/support/scratch-directory.ts');

/** One cluster with default settings, so every side has full durability. It starts on first use. */
let postgres;

/** Gives `work` the path or URL of an empty database, and removes the database afterwards. */
export async function withDatabase(kind, work) {
  if (kind === 'sqlite') {
    const directory = scratchDirectory();
    return work(join(directory, 'bench.db')).finally(() => rmSync(directory, { recursive: true }));
  }
  postgres ??= await startPostgres();
  const url = await postgres.createDatabase();
  // Dropping a database also forces a checkpoint, so no run pays for the writes of the one before.
  return work(url).finally(() =>
    queryOnce(postgres.url, `drop database ${new URL(url).pathname.slice(1)} with (force)`),
  );
}

/** Brings a freshly filled database to the state that it would reach by itself, so that this does not happen mid-run. */
export async function settle(kind, database) {
  if (kind !== 'postgres') return;
  await queryOnce(database, 'vacuum analyze');
  await queryOnce(database, 'checkpoint');
}

export async function postgresVersion() {
  return postgres && (await queryOnce(postgres.url, 'show server_version'))[0].server_version.split(' ')[0];
}

export async function stopServers() {
  await postgres?.stop('immediate');
}
