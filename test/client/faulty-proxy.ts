import { once } from 'node:events';
import { createServer, type IncomingMessage, request, type ServerResponse } from 'node:http';
import { onTestFinished } from 'vitest';

/** What becomes of one request. `forward` passes it on, and gives the server's reply. */
export type Fault = (response: ServerResponse, forward: () => Promise<IncomingMessage>) => unknown;

/** The server carries the request out, and the reply never arrives. */
export const loseReply =
  (meanwhile?: () => unknown): Fault =>
  async (response, forward) => {
    await (await forward()).toArray();
    await meanwhile?.();
    response.destroy();
  };

/** The reply ends, as if whole, after the part that `keep` gives. */
export const cutReply =
  (keep: (body: string) => string | Promise<string>): Fault =>
  async (response, forward) => {
    const reply = await forward();
    const { 'content-length': _, ...headers } = reply.headers;
    const body = await keep(Buffer.concat(await reply.toArray()).toString());
    response.writeHead(reply.statusCode!, headers).end(body);
  };

export const pass: Fault = async (response, forward) => {
  const reply = await forward();
  reply.pipe(response.writeHead(reply.statusCode!, reply.headers));
  response.on('close', () => reply.destroy());
};

/** A proxy on loopback. Each request takes the next of `faults`, and passes when there is none. */
export async function startProxy(target: string) {
  const faults: Fault[] = [];
  const requests: string[] = [];
  const proxy = createServer(async (incoming, response) => {
    const body = Buffer.concat(await incoming.toArray());
    requests.push(body.toString());
    await (faults.shift() ?? pass)(response, async () => {
      const { method, headers } = incoming;
      return (await once(request(target + incoming.url, { method, headers }).end(body), 'response'))[0];
    });
  }).listen(0, '127.0.0.1');
  await once(proxy, 'listening');
  onTestFinished(() => proxy.close().closeAllConnections());
  return {
    url: `http://127.0.0.1:${(proxy.address() as any).port}`,
    faults,
    requests,
    cut: () => proxy.closeAllConnections(),
  };
}
