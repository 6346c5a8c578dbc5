import { RetentionPolicy } from '@nats-io/jetstream';
import { describe, expect, it } from 'vitest';
import { natsPublisher, natsSource } from '../../src/connectors/nats/index.js';
import { EVENTUALLY, hasNats, newStream, numbered, publishNotes, useNats } from '../nats/fixtures.js';
import { idsInLog } from '../outbox/application.js';
import { eachLossyDatabase } from '../support/failover.js';
import { openApp } from '../tables/taskboard.js';

describe.skipIf(!hasNats)('NATS', () => {
  const server = useNats();

  eachLossyDatabase('beside a log that has gone back', (create) => {
    /** A running source that has acknowledged the messages 3 to 5, which the log then loses. */
    async function loseAcknowledged(retention: RetentionPolicy) {
      const nats = server();
      const [lossy, stream] = [await create(), await newStream(nats, { retention })];
      const app = await openApp(lossy.database, { connectors: [natsSource('in', { servers: nats.servers, stream })] });
      const publish = (from: number, to: number) => publishNotes(nats, `${stream}.a`, numbered(from, to));
      await publish(0, 3);
      await app.catchUp();
      await lossy.copy();
      await app.start();
      await publish(3, 6);
      const consumer = () => nats.manager.consumers.info(stream, 'in');
      await expect.poll(consumer, EVENTUALLY).toMatchObject({ num_pending: 0, num_ack_pending: 0 });
      await lossy.goBack();
      return { app, publish };
    }

    it('reads the lost messages again, with no new one to prompt it', async () => {
      const { app } = await loseAcknowledged(RetentionPolicy.Limits);
      await expect.poll(() => idsInLog(app), EVENTUALLY).toEqual(numbered(0, 6));
    });

    it('reports the lost messages that the stream has deleted', async () => {
      const { app, publish } = await loseAcknowledged(RetentionPolicy.Workqueue);
      await publish(6, 8);
      await expect.poll(() => idsInLog(app), EVENTUALLY).toEqual([...numbered(0, 3), ...numbered(6, 8)]);
      // The source counts the loss when it saves its cursor, which is after it has written the events.
      await expect.poll(async () => (await app.status()).intakes[1], EVENTUALLY).toMatchObject({ lost: 3 });
    });

    it('publishes an event that has the id of a lost one', async () => {
      const nats = server();
      const [lossy, stream] = [await create(), await newStream(nats)];
      const publisher = natsPublisher('out', { servers: nats.servers, subject: `${stream}.a` });
      const app = await openApp(lossy.database, { connectors: [publisher] });
      await lossy.copy();
      for (const payload of ['lost', 'new']) {
        if (payload === 'new') await lossy.goBack();
        await app.tenant('acme').append([{ id: 'e1', type: 'noted', payload }]);
        await app.catchUp();
      }
      expect((await nats.manager.streams.info(stream)).state.messages).toBe(2);
    });
  });
});
