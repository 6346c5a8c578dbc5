import { join } from 'node:path';
import { afterAll, describe } from 'vitest';
import { createDatabase, queryOnce } from './postgres.js';
import { requireProgram } from './require-program.js';
import { scratchDirectory } from './scratch-directory.js';

export interface TestDatabase {
  readonly kind: 'sqlite' | 'postgres';
  /** The path or URL of a new, empty database, which is removed afterwards. */
  create(): Promise<string>;
}

type Suite = (database: TestDatabase) => void;

async function serverUrl(): Promise<string> {
  if (process.env.DIASCOPE_TEST_POSTGRES) return process.env.DIASCOPE_TEST_POSTGRES;
  const response = await fetch(process.env.DIASCOPE_TEST_POSTGRES_STARTER!);
  if (!response.ok) throw new Error(await response.text());
  return response.text();
}

/** Where the server allows it, text sorts as English does, as on most real servers and unlike SQLite. */
async function createLinguisticDatabase(server: string): Promise<string> {
  const [{ icu }] = await queryOnce(
    server,
    `select current_setting('server_version_num')::int >= 150000
        and exists (select from pg_collation where collprovider = 'i') as icu`,
  );
  return createDatabase(server, icu ? "template template0 locale_provider icu icu_locale 'en-US'" : '');
}

/** Declares a suite that runs on SQLite. */
export function onSqlite(title: string, suite: Suite): void {
  describe(`${title} (sqlite)`, () => {
    suite({ kind: 'sqlite', create: async () => join(scratchDirectory(), 'test.db') });
  });
}

/** Declares a suite that runs on the run's own PostgreSQL server, or the one that `DIASCOPE_TEST_POSTGRES` names. */
export function onPostgres(title: string, suite: Suite): void {
  const available = process.env.DIASCOPE_TEST_POSTGRES || requireProgram('initdb', 'postgresql');
  describe.skipIf(!available)(`${title} (postgres)`, () => {
    let server: Promise<string> | undefined;
    const created: string[] = [];
    afterAll(async () => {
      for (const url of created) {
        await queryOnce(await server!, `drop database if exists ${new URL(url).pathname.slice(1)} with (force)`);
      }
    });
    suite({
      kind: 'postgres',
      async create() {
        server ??= serverUrl();
        const url = await createLinguisticDatabase(await server);
        created.push(url);
        return url;
      },
    });
  });
}

/**
 * Declares one suite for each kind of database.
 *
 * @example
 * eachDatabase('the log', (database) => {
 *   it('starts empty', async () => {
 *     const app = await open({ database: await database.create() });
 *   });
 * });
 */
export function eachDatabase(title: string, suite: Suite): void {
  onSqlite(title, suite);
  onPostgres(title, suite);
}
