import { randomBytes } from 'node:crypto';
import { afterAll, beforeAll } from 'vitest';
import { type Nats, startNats } from '../support/nats.js';
import { requireProgram } from '../support/require-program.js';

export const hasNats = requireProgram('nats-server') !== undefined;

/** One server for the enclosing suite. */
export function useNats(options?: Parameters<typeof startNats>[0]): () => Nats {
  let nats: Nats;
  beforeAll(async () => {
    nats = await startNats(options);
  });
  afterAll(() => nats?.stop());
  return () => nats;
}

export async function newStream(nats: Nats, config?: Parameters<Nats['addStream']>[1]): Promise<string> {
  const name = `s${randomBytes(6).toString('hex')}`;
  await nats.addStream(name, config);
  return name;
}

export const numbered = (from: number, to: number) => Array.from({ length: to - from }, (_, n) => `e${from + n}`);

export const envelope = (id: string) => JSON.stringify({ id, type: 'note', tenantId: 'acme', data: {} });

export async function publishNotes(nats: Nats, subject: string, ids: string[]): Promise<void> {
  const stream = nats.manager.jetstream();
  await Promise.all(ids.map((id) => stream.publish(subject, envelope(id), { timeout: 60_000 })));
}

export async function messagesOf(nats: Nats, stream: string) {
  const { state } = await nats.manager.streams.info(stream);
  const all = await Promise.all(
    Array.from({ length: state.messages }, (_, n) =>
      nats.manager.streams.getMessage(stream, { seq: state.first_seq + n }),
    ),
  );
  return all.map((message) => ({
    subject: message!.subject,
    id: message!.header.get('Nats-Msg-Id'),
    body: message!.json<any>(),
  }));
}

export const EVENTUALLY = { timeout: 90_000, interval: 50 };
