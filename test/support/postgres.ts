import { type ChildProcess, execFile, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import {
  appendFileSync,
  closeSync,
  openSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import pg from 'pg';
import { findProgram } from './find-program.js';
import { freePort } from './free-port.js';
import { scratchDirectory } from './scratch-directory.js';
import { unprivileged } from './unprivileged.js';

const STOP_SIGNALS = { fast: 'SIGINT', immediate: 'SIGQUIT' } as const;
/** `immediate` is a crash: the next start recovers from the write-ahead log. */
type StopMode = keyof typeof STOP_SIGNALS;

export interface PostgresServer {
  /** The URL of the `postgres` database, as a superuser with no password. */
  readonly url: string;
  readonly port: number;
  /** The path of one of this installation's programs, such as `pg_dump` or `psql`. */
  program(name: string): string;
  /** Makes an empty database, and gives its URL. */
  createDatabase(): Promise<string>;
  stop(mode?: StopMode): Promise<void>;
  /** Starts a stopped server again, with the same data and port. */
  start(): Promise<void>;
  restart(mode?: StopMode): Promise<void>;
  /** Takes a base backup, which stands for a replica that receives nothing from now on. It replaces an earlier one. */
  copy(): Promise<void>;
  /** Crashes the server, and promotes the last copy at the same address. All that was written since the copy is lost. */
  failOver(): Promise<void>;
}

/** The FROM and WHERE clauses for the connections that listen for commits. Each holds one advisory lock. */
export const LISTENERS = `from pg_locks join pg_stat_activity using (pid)
  where locktype = 'advisory' and granted and datname = current_database() and state = 'idle'`;

/** Runs one statement on a connection of its own. */
export async function queryOnce(url: string, text: string, values?: unknown[]): Promise<any[]> {
  const client = new pg.Client(url);
  await client.connect();
  try {
    return (await client.query(text, values)).rows;
  } finally {
    await client.end();
  }
}

/** Makes an empty database on the server that `serverUrl` names, and gives its URL. */
export async function createDatabase(serverUrl: string, clauses = ''): Promise<string> {
  const name = `diascope_test_${randomBytes(8).toString('hex')}`;
  await queryOnce(serverUrl, `create database ${name} ${clauses}`);
  return Object.assign(new URL(serverUrl), { pathname: name }).href;
}

/** Starts a throwaway PostgreSQL cluster on loopback, with default settings but for `settings`. With `primary`, it is its standby. */
export async function startPostgres(
  settings: Record<string, string | number> = {},
  primary?: PostgresServer,
): Promise<PostgresServer> {
  const initdb = findProgram('initdb');
  if (!initdb) throw new Error('PostgreSQL was not found. Install it (on Debian: apt-get install postgresql).');
  const program = (name: string): string => join(dirname(realpathSync(initdb)), name);
  const directory = scratchDirectory();
  const user = unprivileged(directory);
  const layout = ['-D', 'data', '-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--no-locale', '--no-sync'];
  const baseBackup = (from: string, ...options: string[]) =>
    promisify(execFile)(program('pg_basebackup'), ['-d', from, '-c', 'fast', '--no-sync', ...options], user);
  await (primary ? baseBackup(primary.url, '-D', 'data', '-R') : promisify(execFile)(initdb, layout, user));

  const port = await freePort();
  const url = `postgres://postgres@127.0.0.1:${port}/postgres`;
  const logFile = join(directory, 'log');
  const all = { port, listen_addresses: '127.0.0.1', unix_socket_directories: '', ...settings };
  const flags = Object.entries(all).flatMap(([name, value]) => ['-c', `${name}=${value}`]);

  let server: ChildProcess;
  const running = (): boolean => server.exitCode === null && server.signalCode === null;
  const abandon = (): void => void server.kill(STOP_SIGNALS.immediate);

  async function start(): Promise<void> {
    const log = openSync(logFile, 'a');
    server = spawn(program('postgres'), ['-D', 'data', ...flags], { ...user, stdio: ['ignore', log, log] });
    closeSync(log);
    process.prependListener('exit', abandon);
    while (!(await queryOnce(url, 'select 1').catch(() => undefined))) {
      if (!running()) throw new Error(`PostgreSQL did not start:\n${readFileSync(logFile, 'utf8')}`);
      await sleep(25);
    }
  }

  async function stop(mode: StopMode = 'fast'): Promise<void> {
    process.off('exit', abandon);
    if (!running()) return;
    server.kill(STOP_SIGNALS[mode]);
    await once(server, 'exit');
  }

  async function copy(): Promise<void> {
    rmSync(join(directory, 'replica'), { recursive: true, force: true });
    await baseBackup(url, '-D', 'replica');
  }

  async function failOver(): Promise<void> {
    await stop('immediate');
    rmSync(join(directory, 'data'), { recursive: true });
    renameSync(join(directory, 'replica'), join(directory, 'data'));
    // Archive recovery ends in a promotion to a new timeline. No client gets in before that.
    appendFileSync(join(directory, 'data/postgresql.auto.conf'), "hot_standby = off\nrestore_command = 'false'\n");
    writeFileSync(join(directory, 'data/recovery.signal'), '');
    await start();
  }

  await start();
  return {
    copy,
    failOver,
    url,
    port,
    program,
    start,
    stop,
    restart: (mode) => stop(mode).then(start),
    createDatabase: () => createDatabase(url),
  };
}
