import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { findProgram } from './find-program.js';
import { freePort } from './free-port.js';
import { queryOnce } from './postgres.js';
import { scratchDirectory } from './scratch-directory.js';
import { unprivileged } from './unprivileged.js';

export interface PgBouncer {
  /** The same database, through the pooler. */
  readonly url: string;
  stop(): Promise<void>;
}

/** Starts PgBouncer on loopback, in transaction mode. Each transaction gets another session, when there is one. */
export async function startPgBouncer(databaseUrl: string): Promise<PgBouncer> {
  const program = findProgram('pgbouncer');
  if (!program) throw new Error('pgbouncer was not found. Install it (on Debian: apt-get install pgbouncer).');
  const target = new URL(databaseUrl);
  const directory = scratchDirectory();
  const port = await freePort();
  const password = target.password && `password=${decodeURIComponent(target.password)}`;
  writeFileSync(
    join(directory, 'pgbouncer.ini'),
    `[databases]
* = host=${target.hostname} port=${target.port || 5432} user=${target.username} ${password}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = ${port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
server_round_robin = 1
server_login_retry = 0.1
log_connections = 0
log_disconnections = 0
`,
  );
  const server = spawn(program, ['pgbouncer.ini'], { ...unprivileged(directory), stdio: ['ignore', 'ignore', 'pipe'] });
  let log = '';
  server.stderr.on('data', (text) => {
    log = (log + text).slice(-4000);
  });
  const abandon = (): void => void server.kill('SIGKILL');
  process.prependListener('exit', abandon);
  const url = Object.assign(new URL(databaseUrl), { hostname: '127.0.0.1', port }).href;
  while (!(await queryOnce(url, 'select 1').catch(() => undefined))) {
    if (server.exitCode !== null) throw new Error(`PgBouncer did not start:\n${log}`);
    await sleep(25);
  }
  return {
    url,
    async stop() {
      process.off('exit', abandon);
      if (server.kill('SIGKILL')) await once(server, 'exit');
    },
  };
}
