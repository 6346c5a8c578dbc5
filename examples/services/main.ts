// Starts a NATS server and the two services, each in a process of its own, and removes them afterwards.
import { type ChildProcess, fork, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { jetstreamManager } from '@nats-io/jetstream';
import { connect } from '@nats-io/transport-node';
import { STREAM } from './events.js';

const here = (path: string): string => fileURLToPath(new URL(path, import.meta.url));
const directory = mkdtempSync(join(tmpdir(), 'diascope-services-'));
const children: ChildProcess[] = [];
process.on('exit', () => {
  for (const child of children) child.kill('SIGKILL');
  rmSync(directory, { recursive: true, force: true, maxRetries: 5 });
});
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

/** Gives the server's address. Debian installs it in a folder that is not on an ordinary user's PATH. */
function startNats(): Promise<string> {
  const env = { ...process.env, PATH: `${process.env.PATH}${delimiter}/usr/sbin` };
  const server = spawn('nats-server', ['-js', '-sd', directory, '-a', '127.0.0.1', '-p', '-1'], { env });
  children.push(server);
  server.on('error', () => {
    console.error('nats-server was not found. Install it (on Debian: apt-get install nats-server).');
    process.exit(1);
  });
  return new Promise((resolve) => {
    createInterface(server.stderr).on('line', (line) => {
      const [, address] = /Listening for client connections on (\S+)/.exec(line) ?? [];
      if (address) resolve(address);
    });
  });
}

function startService(name: string, servers: string): { stop(): void; ended: Promise<void> } {
  const args = [here(`${name}.ts`), join(directory, `${name}.db`), servers];
  const child = fork(here('../../node_modules/jiti/lib/jiti-cli.mjs'), args, { stdio: ['pipe', 1, 2, 'ipc'] });
  children.push(child);
  return {
    stop: () => void child.stdin?.end(),
    ended: once(child, 'exit').then(([code]) => (code === 0 ? undefined : process.exit(1))),
  };
}

const servers = await startNats();
const connection = await connect({ servers });
const manager = await jetstreamManager(connection);
await manager.streams.add({ name: STREAM, subjects: ['shop.>'] });

const reports = startService('reports', servers);
await startService('shop', servers).ended;

// A till that does not use Diascope: it sends a CloudEvent twice, and then one that is wrong.
const data = { orderId: 'till-1', product: 'teapot', cents: 2400, status: 'placed', version: 1 };
const sale = { specversion: '1.0', source: '/till', id: '1', type: 'shop.order.saved.v1', tenantid: 'acme', data };
for (const event of [sale, sale, { ...sale, id: '2', data: { ...data, cents: '24.00' } }]) {
  await manager.jetstream().publish('shop.till', JSON.stringify(event));
}
console.log('till: one sale is sent twice, and one with its price as text');

reports.stop();
await reports.ended;
process.exit(0);
