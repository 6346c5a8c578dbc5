import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { isRetracted, parseEnvelope, type Retraction } from 'diascope';
import { Webhook } from 'standardwebhooks';
import { shop } from './domains.js';

const parse = (body: unknown) => parseEnvelope(shop.rootsWithDependents(), body);

export type ShopEnvelope = ReturnType<typeof parse>;

/** The other system: it verifies each request, and keeps the newest revision of each record. */
export async function startReceiver(secret: string, onChange: (envelope: ShopEnvelope) => void) {
  const copy = new Map<string, ShopEnvelope>();
  const retractions: Retraction[] = [];
  const verifier = new Webhook(secret);

  function take(envelope: ShopEnvelope): void {
    const { tenantId, domain, record, revision, retraction } = envelope;
    if (retraction) retract(retraction);
    if (retractions.some((each) => isRetracted(envelope, each))) return;
    const key = JSON.stringify([tenantId, domain, record.sourceSystem, record.sourceId]);
    // Delivery is at least once, and a request that timed out may arrive after its successor.
    if (revision <= (copy.get(key)?.revision ?? 0)) return;
    copy.set(key, envelope);
    onChange(envelope);
  }

  /** The shop's database has lost writes, and what only they made is deleted here. */
  function retract(retraction: Retraction): void {
    retractions.push(retraction);
    for (const [key, held] of copy) {
      if (!isRetracted(held, retraction)) continue;
      // Only the key stays, even of a tombstone, since an erasure can no longer reach these values.
      const { sourceId, sourceSystem } = held.record;
      const tombstone = { deletedAt: new Date(), reason: 'retracted' };
      const deleted = { ...held, record: { sourceId, sourceSystem }, tombstone };
      copy.set(key, deleted);
      if (!held.tombstone) onChange(deleted);
    }
  }

  const server = createServer(async (request, response) => {
    // 401 is retried for ever, so a wrong secret loses nothing. 422 parks the record that is at fault.
    let status = 401;
    try {
      const batch = verifier.verify(await text(request), request.headers as Record<string, string>) as unknown[];
      status = 422;
      batch.map(parse).forEach(take);
      response.writeHead(204).end();
    } catch {
      response.writeHead(status).end();
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/`, close: () => server.close() };
}
