// Emmett at its best: a batch handler, raw SQL in place of Pongo documents, one kept connection, large batches and no pause between them.
import { getPostgreSQLEventStore } from '@event-driven-io/emmett-postgresql';
import { getSQLiteEventStore, sqliteConnection, storeProcessorCheckpoint } from '@event-driven-io/emmett-sqlite';
import pg from 'pg';
import { seconds } from '../harness/timing.js';
import { CREATE_ITEMS, CREATE_ITEMS_POSTGRES, keepNewest, upserts } from './plain-sql.js';
import { checkRows, TYPE, writesOf } from './workload.js';

/** Where its rate levels off. The default is 100. */
const BATCH_SIZE = 20_000;

const toEvents = (list) => list.map((data) => ({ type: TYPE, data }));

async function fillStore(store, workload) {
  for (const { tenant, list } of writesOf(workload)) await store.appendToStream(tenant, toEvents(list));
}

/**
 * Emmett's own projectors take one event at a time, and store a checkpoint after each, which is many times as slow.
 * Its consumer accepts any processor, though. This one is given the whole batch, folds it and writes it as the hand-written
 * loop does, with one checkpoint. The clock stops at the last commit, and so leaves out the pause that follows it.
 */
async function timeConsumer(store, kind, workload, commit) {
  let seen = 0;
  let reachEnd;
  const end = new Promise((resolve) => {
    reachEnd = resolve;
  });
  let checkpoint = null;
  const processor = {
    isActive: true,
    start: async () => 'BEGINNING',
    close: async () => {},
    async handle(batch) {
      const messages = batch.messages ?? batch;
      const newest = new Map();
      for (const { data, metadata } of messages) keepNewest(newest, metadata.streamName, data);
      const position = messages.at(-1).metadata.globalPosition;
      await commit(upserts(kind, newest), checkpoint, position);
      checkpoint = position;
      seen += messages.length;
      if (seen === workload.events) reachEnd();
    },
  };
  const pulling = { batchSize: BATCH_SIZE, pullingFrequencyInMs: 0 };
  const consumer = store.consumer({ pulling, processors: [processor] });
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
    const time = await timeConsumer(store, 'sqlite', workload, (statements, lastProcessedPosition, newPosition) =>
      connection.withTransaction(async () => {
        for (const { text, values } of statements) await connection.command(text, values);
        await storeProcessorCheckpoint(connection, { processorId: 'items', lastProcessedPosition, newPosition });
      }),
    );
    checkRows(await connection.query('select * from items'), workload);
    return time;
  },
};

const postgres = {
  async fill(database, workload) {
    await fillStore(getPostgreSQLEventStore(database), workload);
    await new pg.Pool({ connectionString: database }).query(
      `${CREATE_ITEMS_POSTGRES}; create table checkpoint as select 0::bigint as position`,
    );
  },

  async catchUp(database, workload) {
    const client = new pg.Client(database);
    await client.connect();
    const store = getPostgreSQLEventStore(database);
    const time = await timeConsumer(store, 'postgres', workload, async (statements, _, position) => {
      for (const statement of ['begin', ...statements, `update checkpoint set position = ${position}; commit`])
        await client.query(statement);
    });
    checkRows((await client.query('select * from items')).rows, workload);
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
