import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { isRetracted, type Retraction } from '../../src/outbound/feeds/wire/retraction.js';

/** A feed's receiver, which keeps the highest revision of each record, and applies retractions. It takes an effect's calls too. */
export async function startReceiver(violate: (message: string) => void) {
  const newest = new Map<string, any>();
  const contents = new Map<string, string>();
  const retractions: Retraction[] = [];
  const performed = new Map<string, string>();

  function take(envelope: any): void {
    const { domain, tenant_id, record, revision, sender, tombstone, retraction } = envelope;
    const key = `feed ${domain} ${tenant_id} ${record.source_id}`;
    const { title, owner, comments, project } = record;
    const row = tombstone ? undefined : { title, owner, comments, project };
    const content = JSON.stringify([row]);
    if (content !== (contents.get(`${key} ${revision}`) ?? content))
      violate(`Revision ${revision} of ${key} came with two contents`);
    contents.set(`${key} ${revision}`, content);
    if (retraction) {
      retractions.push(retraction);
      for (const held of newest.values()) if (isRetracted(held, retraction)) held.row = undefined;
    }
    if (retractions.some((each) => isRetracted(envelope, each))) return;
    if (revision > (newest.get(key)?.revision ?? -1)) newest.set(key, { revision, sender, row });
  }

  function takeEffect({ id, idempotencyKey }: any): void {
    if (idempotencyKey !== (performed.get(id) ?? idempotencyKey)) violate(`The effect of ${id} came with two keys`);
    performed.set(id, idempotencyKey);
  }

  const server = createServer(async (request, response) => {
    // A sender may be killed halfway.
    const body = await request.toArray().catch(() => undefined);
    if (body && request.url === '/effect') takeEffect(JSON.parse(Buffer.concat(body).toString()));
    else if (body) JSON.parse(Buffer.concat(body).toString()).forEach(take);
    response.writeHead(204).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/`,
    secret: `whsec_${Buffer.from('a secret for the fault suite').toString('base64')}`,
    state: () => Object.fromEntries([...newest].map(([key, { row }]) => [key, row])),
    performed,
    stop: () => server.close().closeAllConnections(),
  };
}
