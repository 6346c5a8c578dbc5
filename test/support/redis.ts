import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { Redis } from 'ioredis';
import { freePort } from './free-port.js';
import { scratchDirectory } from './scratch-directory.js';

export interface RedisServer {
  readonly url: string;
  /** Runs one command on a connection of its own. */
  call(command: string, ...args: (string | number)[]): Promise<any>;
  /** A crash: the next start has only what the last SAVE wrote. */
  kill(): Promise<void>;
  start(): Promise<void>;
}

/** Starts a throwaway Redis on loopback. */
export async function startRedis(program: string): Promise<RedisServer> {
  const port = await freePort();
  const url = `redis://127.0.0.1:${port}`;
  const cwd = scratchDirectory();
  let child: ChildProcess;
  const abandon = (): void => void child.kill('SIGKILL');
  const server: RedisServer = {
    url,
    async call(command, ...args) {
      const redis = new Redis(url);
      return redis.call(command, ...args).finally(() => redis.disconnect());
    },
    async start() {
      child = spawn(program, ['--port', String(port), '--bind', '127.0.0.1', '--save', ''], { cwd });
      process.prependListener('exit', abandon);
      await new Promise<void>((resolve, reject) => {
        let log = '';
        child.stdout!.on('data', (text) => {
          log += text;
          if (log.includes('Ready to accept')) resolve();
        });
        child.on('exit', () => reject(new Error(`Redis did not start:\n${log}`)));
      });
    },
    async kill() {
      process.off('exit', abandon);
      if (child.kill('SIGKILL')) await once(child, 'exit');
    },
  };
  await server.start();
  return server;
}
