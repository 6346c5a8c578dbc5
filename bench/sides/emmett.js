// Emmett at its best: raw SQL in place of Pongo documents, one kept connection, large batches and no pause between them.
import { getPostgreSQLEventStore, postgreSQLProjection } from '@event-driven-io/emmett-postgresql';
import { getSQLiteEventStore, sqliteConnection } from '@event-driven-io/emmett-sqlite';
import pg from 'pg';
import { seconds } from '../harness/timing.js';
import { CREATE_ITEMS, UPSERT_POSTGRES, UPSERT_SQLITE, valuesOf } from './plain-sql.js';
import { checkRows, TYPE, writesOf } from './workload.js';

/** Where its rate levels off. The default is 100. */
const BATCH_SIZE = { postgres: 2000, sqlite: 20_000 };

const toEvents = (list) => list.map((data) => ({ type: TYPE, data }));

async function fillStore(store, workload) {
  for (const { tenant, list } of writesOf(workload)) await store.appendToStream(tenant, toEvents(list));
}

/** The clock stops at the last event's write, and so leaves out the last commit and the pause that follows it. */
async function timeConsumer(consumer, workload, addProjection) {
  let seen = 0;
  let reachEnd;
  const end = new Promise((resolve) => {
    reachEnd = resolve;
  });
  addProjection((upsert) => ({
    name: 'items',
    canHandle: [TYPE],
    async handle(events, context) {
      for (const { data, metadata } of events) await upsert(valuesOf(metadata.streamName, data), context);
      seen += events.length;
      if (seen === workload.events) reachEnd();
    },
  }));
  const time = await seconds(() => Promise.race([consumer.start(), end]));
  await consumer.stop();
  return time;
}

export async function openSqlite(fileName) {
  const connection = sqliteConnection({ fileName });
  for (const setting of ['journal_mode = wal', 'synchronous = full', 'cache_size = -64000']) {
    await connection.query(`pragma ${setting}`);
  }
  return { connection, store: getSQLiteEventStore({ fileName, connectionOptions: { singleton: true, connection } }) };
}

const sqlite = {
  async fill(database, workload) {
    const { connection, store } = await openSqlite(database);
    await fillStore(store, workload);
    await connection.command(`${CREATE_ITEMS} without rowid`);
  },

  async catchUp(database, workload) {
    const { connection, store } = await openSqlite(database);
    const consumer = store.consumer({ pulling: { batchSize: BATCH_SIZE.sqlite, pullingFrequencyInMs: 0 } });
    const time = await timeConsumer(consumer, workload, (projection) =>
      consumer.processor({ projection: projection((values) => connection.command(UPSERT_SQLITE, values)) }),
    );
    checkRows(await connection.query('select * from items'), workload);
    return time;
  },
};

const postgres = {
  async fill(database, workload) {
    await fillStore(getPostgreSQLEventStore(database), workload);
    await new pg.Pool({ connectionString: database }).query(CREATE_ITEMS);
  },

  async catchUp(database, workload) {
    const store = getPostgreSQLEventStore(database);
    const consumer = store.consumer({ pulling: { batchSize: BATCH_SIZE.postgres, pullingFrequencyInMs: 0 } });
    const upsert = (values, { connection }) => connection.client.query({ ...UPSERT_POSTGRES, values });
    const time = await timeConsumer(consumer, workload, (projection) =>
      consumer.projector({ projection: postgreSQLProjection(projection(upsert)) }),
    );
    checkRows((await new pg.Pool({ connectionString: database }).query('select * from items')).rows, workload);
    return time;
  },
};

export const projecting = { sqlite, postgres };

/** A write goes to one stream, which stands for one tag. By default Emmett opens the file anew for each write. */
export async function openWriter(database, { defaults }) {
  const kept = await openSqlite(database);
  // An idle second connection would spare the default settings their checkpoint on close.
  if (defaults) kept.connection.close();
  const store = defaults ? getSQLiteEventStore({ fileName: database }) : kept.store;
  // Now and then its commit overtakes one of its own statements, and it rolls back.
  const append = (stream, list) =>
    store
      .appendToStream(stream, toEvents(list))
      .catch((error) => (error.code === 'SQLITE_BUSY' ? append(stream, list) : Promise.reject(error)));
  return {
    append,
    count: async () =>
      (await sqliteConnection({ fileName: database }).querySingle('select count(*) as n from emt_messages')).n,
  };
}
