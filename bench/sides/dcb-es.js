import { Query, SequencePosition, Tags } from '@dcb-es/event-store';
import { PostgresEventStore } from '@dcb-es/event-store-postgres';
import pg from 'pg';
import { TYPE } from './workload.js';

async function openStore(database, connections) {
  const pool = new pg.Pool({ connectionString: database, max: connections });
  const store = new PostgresEventStore({ pool });
  await store.ensureInstalled();
  return { pool, store };
}

const toEvent = (data) => ({ type: TYPE, tags: Tags.fromObj({ stream: data.item }), data, metadata: {} });

export async function openWriter(database, { conditional }) {
  // More connections make it no faster, and nor does its COPY path for 1,000 events.
  const { pool, store } = await openStore(database, 4);
  let seen = SequencePosition.initial();
  return {
    async append(stream, list) {
      const condition = conditional
        ? { failIfEventsMatch: Query.fromItems([{ types: [TYPE], tags: Tags.fromObj({ stream }) }]), after: seen }
        : undefined;
      seen = await store.append({ events: list.map((data) => toEvent(data)), condition });
    },
    count: async () => Number((await pool.query('select count(*) from events')).rows[0].count),
  };
}
