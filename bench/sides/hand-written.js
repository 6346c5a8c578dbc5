// What one would write for this one table: it validates nothing, keeps no checkpoint and knows no other event.
// `catchUp` is the best that we can write, with batches as large as Diascope's. `plainCatchUp` is a first attempt, which writes each page.
import Database from 'better-sqlite3';
import pg from 'pg';
import { seconds } from '../harness/timing.js';
import {
  CREATE_ITEMS,
  CREATE_ITEMS_POSTGRES,
  KEEP_NEWEST,
  keepNewest,
  UPSERT_SQLITE,
  upserts,
  valuesOf,
} from './plain-sql.js';
import { checkRows, writesOf } from './workload.js';

const PAGE = 20_000;
const BATCH = 240_000;

function newestOfEachKey(page, newest = new Map()) {
  for (const [, tenant, payload] of page) keepNewest(newest, tenant, JSON.parse(payload));
  return newest;
}

/** Reads the next page while it folds the last, and folds the next batch while it writes the last. */
async function foldInBatches(pageSize, pageAfter, write) {
  let newest = new Map();
  let lastWrite;
  for (let page = await pageAfter(0), events = 0; page.length > 0; ) {
    const nextPage = pageAfter(page.at(-1)[0]);
    newestOfEachKey(page, newest);
    events += pageSize;
    page = await nextPage;
    if (events < BATCH && page.length > 0) continue;
    await lastWrite;
    lastWrite = write(newest);
    [newest, events] = [new Map(), 0];
  }
  await lastWrite;
}

export function openSqlite(path) {
  const db = new Database(path);
  for (const setting of ['journal_mode = wal', 'synchronous = full', 'cache_size = -64000']) db.pragma(setting);
  return db;
}

const sqlite = {
  fill(database, workload) {
    const db = openSqlite(database);
    db.exec(
      `create table log (sequence integer primary key, tenant text, payload text); ${CREATE_ITEMS} without rowid`,
    );
    const append = db.prepare('insert into log (tenant, payload) values (?, ?)');
    db.transaction(() => {
      for (const { tenant, list } of writesOf(workload))
        for (const data of list) append.run(tenant, JSON.stringify(data));
    })();
    db.close();
  },

  async catchUp(database, workload) {
    const db = openSqlite(database);
    // A small page is garbage before the collector has to copy it.
    const pageSize = 500;
    const pageAfter = db.prepare(`select * from log where sequence > ? order by sequence limit ${pageSize}`).raw();
    const prepared = new Map();
    const write = db.transaction((newest) => {
      for (const { text, values } of upserts('sqlite', newest)) {
        if (!prepared.has(text)) prepared.set(text, db.prepare(text));
        prepared.get(text).run(values);
      }
    });
    const time = await seconds(() => foldInBatches(pageSize, (sequence) => pageAfter.all(sequence), write));
    checkRows(db.prepare('select * from items').all(), workload);
    db.close();
    return time;
  },

  async plainCatchUp(database, workload) {
    const db = openSqlite(database);
    const pageAfter = db.prepare(`select * from log where sequence > ? order by sequence limit ${PAGE}`).raw();
    const upsert = db.prepare(UPSERT_SQLITE);
    const write = db.transaction((rows) => {
      for (const row of rows) upsert.run(valuesOf(row.tenant, row));
    });
    const time = await seconds(() => {
      let page = pageAfter.all(0);
      while (page.length > 0) {
        write(newestOfEachKey(page).values());
        page = pageAfter.all(page.at(-1)[0]);
      }
    });
    checkRows(db.prepare('select * from items').all(), workload);
    db.close();
    return time;
  },
};

const postgres = {
  async fill(database, workload) {
    const pool = new pg.Pool({ connectionString: database });
    await pool.query(
      `create table log (sequence serial primary key, tenant text, payload text); ${CREATE_ITEMS_POSTGRES}`,
    );
    for (const { tenant, list } of writesOf(workload)) {
      const payloads = list.map((data) => JSON.stringify(data));
      await pool.query('insert into log (tenant, payload) select $1, unnest($2::text[])', [tenant, payloads]);
    }
    await pool.end();
  },

  async catchUp(database, workload) {
    const [reader, writer] = [new pg.Client(database), new pg.Client(database)];
    await Promise.all([reader.connect(), writer.connect()]);
    const pageSize = 4000;
    const text = `select * from log where sequence > $1 order by sequence limit ${pageSize}`;
    const pageAfter = async (sequence) =>
      (await reader.query({ name: 'page', text, values: [sequence], rowMode: 'array' })).rows;
    const write = async (newest) => {
      const statements = ['begin', ...upserts('postgres', newest), 'commit'];
      for (const statement of statements) await writer.query(statement);
    };
    const time = await seconds(() => foldInBatches(pageSize, pageAfter, write));
    checkRows((await reader.query('select * from items')).rows, workload);
    await Promise.all([reader.end(), writer.end()]);
    return time;
  },

  async plainCatchUp(database, workload) {
    const pool = new pg.Pool({ connectionString: database });
    await pool.query('select 1');
    const text = `select * from log where sequence > $1 order by sequence limit ${PAGE}`;
    const pageAfter = async (sequence) => (await pool.query({ text, values: [sequence], rowMode: 'array' })).rows;
    const upsert = `insert into items select * from json_populate_recordset(null::items, $1) ${KEEP_NEWEST}`;
    const time = await seconds(async () => {
      let page = await pageAfter(0);
      let lastWrite;
      while (page.length > 0) {
        const nextPage = pageAfter(page.at(-1)[0]);
        const rows = JSON.stringify([...newestOfEachKey(page).values()]);
        await lastWrite;
        lastWrite = pool.query(upsert, [rows]);
        page = await nextPage;
      }
      await lastWrite;
    });
    checkRows((await pool.query('select * from items')).rows, workload);
    await pool.end();
    return time;
  },
};

export const projecting = { sqlite, postgres };
