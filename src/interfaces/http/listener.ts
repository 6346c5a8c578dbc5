import { once } from 'node:events';
import { chmod, lstat, rm } from 'node:fs/promises';
import type { Server as NodeServer } from 'node:http';
import { type AddressInfo, connect, type ListenOptions, type Socket } from 'node:net';
import { resolve } from 'node:path';

const SHUTDOWN_GRACE_MS = 5000;
/**
 * How many connections may wait to be accepted, which the system lowers to its own limit. After a restart all clients
 * come at once. Those that do not fit are not told, and try again together, after pauses that soon reach a minute.
 */
const BACKLOG = 65_535;

export async function listen(listener: NodeServer, options: ListenOptions): Promise<void> {
  await once(listener.listen({ ...options, backlog: BACKLOG }), 'listening');
}

export async function listenOnSocket(listener: NodeServer, path: string): Promise<void> {
  if (await isAbandonedSocket(path)) await rm(path);
  await listen(listener, { path });
  await chmod(path, 0o600);
}

/** A killed server leaves its socket behind. One that answers, or a file of any other kind, is not ours to remove. */
async function isAbandonedSocket(path: string): Promise<boolean> {
  if (!(await lstat(path).catch(() => undefined))?.isSocket()) return false;
  const probe = connect({ path });
  const failure = await once(probe, 'connect').catch((error: NodeJS.ErrnoException) => error.code);
  probe.destroy();
  return failure === 'ECONNREFUSED';
}

/** Node's own `close` leaves open the connections that are busy at that moment, and those that never sent anything. */
export function closerOf(listener: NodeServer): () => Promise<void> {
  const sockets = new Set<Socket>();
  listener.on('connection', (socket) => sockets.add(socket.once('close', () => sockets.delete(socket))));
  return async () => {
    const sweep = setInterval(() => {
      listener.closeIdleConnections();
      for (const socket of sockets) if (socket.bytesRead === 0) socket.destroy();
    }, 20);
    const deadline = setTimeout(() => listener.closeAllConnections(), SHUTDOWN_GRACE_MS);
    await once(listener.close(), 'close');
    clearInterval(sweep);
    clearTimeout(deadline);
  };
}

export function urlOf(bound: AddressInfo | string): string {
  if (typeof bound === 'string') return `unix:${resolve(bound)}`;
  return `http://${bound.family === 'IPv6' ? `[${bound.address}]` : bound.address}:${bound.port}`;
}
