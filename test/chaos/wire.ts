import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

export interface Wire {
  /** The same database, over this wire. */
  readonly url: string;
  /** Loses the replies on every open connection for `ms`, so that nobody knows what was committed, and then cuts them. */
  cut(ms: number): Promise<void>;
  stop(): void;
  /** Takes connections again after `stop`, at the same address. */
  start(): Promise<unknown>;
}

/** A TCP relay on loopback. */
export async function startWire(databaseUrl: string): Promise<Wire> {
  const { hostname, port } = new URL(databaseUrl);
  const upstreams = new Set<Socket>();
  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ host: hostname, port: Number(port), noDelay: true });
    upstreams.add(upstream);
    client.pipe(upstream).pipe(client);
    client.on('error', () => {}).on('close', () => upstream.destroy());
    upstream
      .on('error', () => {})
      .on('close', () => {
        upstreams.delete(upstream);
        client.destroySoon();
      });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const own = (server.address() as AddressInfo).port;
  return {
    url: Object.assign(new URL(databaseUrl), { port: own }).href,
    start: () => once(server.listen(own, '127.0.0.1'), 'listening'),
    async cut(ms) {
      const open = [...upstreams];
      for (const upstream of open) upstream.unpipe().resume();
      await sleep(ms);
      for (const upstream of open) upstream.destroy();
    },
    stop() {
      server.close();
      for (const upstream of upstreams) upstream.destroy();
    },
  };
}
