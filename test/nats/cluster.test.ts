import { describe, expect, it } from 'vitest';
import { natsPublisher, natsSource } from '../../src/connectors/nats/index.js';
import { idsInLog, note } from '../outbox/application.js';
import { onSqlite } from '../support/databases.js';
import { openApp } from '../tables/taskboard.js';
import { EVENTUALLY, hasNats, newStream, numbered, useNats } from './fixtures.js';

describe.skipIf(!hasNats)('a NATS cluster', () => {
  const cluster = useNats({ size: 3 });

  onSqlite('between two stores', (database) => {
    it('carries every event once and in order when the stream’s leader is killed', { timeout: 180_000 }, async () => {
      const nats = cluster();
      const stream = await newStream(nats);
      const leader = await nats.leaderOf(stream);
      // Both know only the node that will fail, and learn of the others from it.
      const from = await openApp(database, {
        connectors: [natsPublisher('out', { servers: leader.url, subject: `${stream}.a` })],
      });
      const to = await openApp(database, { connectors: [natsSource('in', { servers: leader.url, stream })] });
      await Promise.all([from.start(), to.start()]);
      const append = (first: number, end: number) =>
        from.tenant('acme').append(numbered(first, end).map((id) => note(id)));
      await append(0, 3000);
      await expect.poll(async () => (await to.status()).head, { ...EVENTUALLY, interval: 2 }).toBeGreaterThan(0);
      await leader.stop();
      await append(3000, 4000);
      await expect.poll(async () => (await to.status()).head, EVENTUALLY).toBe(4000);
      expect(await idsInLog(to)).toEqual(numbered(0, 4000));
    });
  });
});
