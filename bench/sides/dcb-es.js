import { Query, SequencePosition, Tags } from '@dcb-es/event-store';
import { ensureHandlersInstalled, PostgresEventStore, runHandler } from '@dcb-es/event-store-postgres';
import pg from 'pg';
import { TYPE } from './workload.js';

async function openStore(database, connections) {
  const pool = new pg.Pool({ connectionString: database, max: connections });
  const store = new PostgresEventStore({ pool });
  await store.ensureInstalled();
  return { pool, store };
}

const toEvent = (tags, data) => ({ type: TYPE, tags, data, metadata: {} });

export async function openWriter(database, { conditional }) {
  // More connections make it no faster, and nor does its COPY path for 1,000 events.
  const { pool, store } = await openStore(database, 4);
  let seen = SequencePosition.initial();
  return {
    async append(stream, list) {
      const tags = Tags.fromObj({ stream });
      const condition = conditional
        ? { failIfEventsMatch: Query.fromItems([{ types: [TYPE], tags }]), after: seen }
        : undefined;
      seen = await store.append({ events: list.map((data) => toEvent(tags, data)), condition });
    },
    count: async () => Number((await pool.query('select count(*) from events')).rows[0].count),
  };
}

/** An event has arrived once the handler is called: the handler writes no row, and has not yet committed. */
export async function openFollower(database) {
  const { pool, store } = await openStore(database, 10);
  await ensureHandlersInstalled(pool, ['items'], '_handler_bookmarks');
  const waiting = new Map();
  const when = { [TYPE]: ({ event }) => waiting.get(event.data.version)() };
  runHandler({ pool, eventStore: store, handlerName: 'items', handlerFactory: () => ({ when }) });
  return {
    async appendAndAwait(data) {
      const handled = new Promise((resolve) => waiting.set(data.version, resolve));
      await store.append({ events: toEvent(Tags.fromObj({ stream: data.item }), data) });
      await handled;
    },
  };
}
