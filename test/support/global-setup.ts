import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buildIfStale } from '../../scripts/build.js';
import { type PostgresServer, startPostgres } from './postgres.js';
import { scratchRoot } from './scratch-directory.js';

/**
 * Builds `dist/`, and offers every test file one PostgreSQL server. The server starts when a file first asks for its
 * URL, so a run that needs none does not wait for it.
 */
export default async function setUp(): Promise<() => Promise<void>> {
  buildIfStale();
  process.env.DIASCOPE_TEST_SCRATCH = scratchRoot();

  let postgres: Promise<PostgresServer> | undefined;
  const starter = createServer((_, response) => {
    // A session time zone far from UTC shows up any code that leans on it.
    postgres ??= startPostgres({ fsync: 'off', max_connections: 400, timezone: 'Europe/Berlin' });
    postgres.then(
      ({ url }) => response.end(url),
      (error) => response.writeHead(500).end(String(error)),
    );
  }).listen(0, '127.0.0.1');
  await once(starter, 'listening');
  process.env.DIASCOPE_TEST_POSTGRES_STARTER = `http://127.0.0.1:${(starter.address() as AddressInfo).port}`;

  return async () => {
    starter.close();
    await postgres?.then((server) => server.stop('immediate')).catch(() => {});
  };
}
